from ..context import Context
from ..models import TestPromptWithArgumentsInput


async def test_prompt_with_arguments(input: TestPromptWithArgumentsInput, ctx: Context) -> str:
    return f"Prompt with arguments: arg1='{input.arg1}', arg2='{input.arg2}'"
