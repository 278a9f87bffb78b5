import anyio

from ..context import Context
from ..models import TestToolWithProgressInput


async def test_tool_with_progress(input: TestToolWithProgressInput, ctx: Context) -> str:
    for done in (0, 50, 100):
        await ctx.progress(done, 100)
        await anyio.sleep(0.05)
    return "Done."
