from ..context import Context
from ..models import RulesInput


async def rules(input: RulesInput, ctx: Context) -> str:
    return "No liquids."
