from ..context import CallerContext
from ..models import SendInput


async def send(input: SendInput, ctx: CallerContext) -> str:
    return f"Sent {input.parcel['grams']} g from {ctx.services.site}."


async def question(input: SendInput, ctx: CallerContext) -> str:
    return f"Send {input.count} from {ctx.settings.site}?"
