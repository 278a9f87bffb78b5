from ..context import Context
from ..models import TestSimpleTextInput


async def test_simple_text(input: TestSimpleTextInput, ctx: Context) -> str:
    return "This is a simple text response for testing."
