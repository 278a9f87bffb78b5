from ..context import Context
from ..models import TestSimplePromptInput


async def test_simple_prompt(input: TestSimplePromptInput, ctx: Context) -> str:
    return "This is a simple prompt for testing."
