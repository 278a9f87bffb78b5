from ..context import Context
from ..models import StaticTextInput


async def static_text(input: StaticTextInput, ctx: Context) -> str:
    return "This is the content of the static text resource."
