from actionspec import MISSING

from ..context import CallerContext
from ..models import ReportInput


async def report(input: ReportInput, ctx: CallerContext) -> str:
    await ctx.progress(1, 1)
    title = "Visits" if input.title is MISSING else input.title.upper()
    return f"{title} at the {ctx.settings.desk} desk: {len(ctx.services.visits)}"
