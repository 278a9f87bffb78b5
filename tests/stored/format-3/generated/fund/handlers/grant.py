from ..context import CallerContext
from ..models import GrantInput


async def grant(input: GrantInput, ctx: CallerContext) -> str:
    return f"{ctx.tenant} granted {input.amount}."
