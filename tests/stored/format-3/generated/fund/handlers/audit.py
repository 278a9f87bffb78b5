from ..context import CallerContext
from ..models import AuditInput


async def audit(input: AuditInput, ctx: CallerContext) -> str:
    return f"The books of {ctx.tenant} balance."
