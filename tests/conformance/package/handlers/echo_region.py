from ..context import Context
from ..models import EchoRegionInput


async def echo_region(input: EchoRegionInput, ctx: Context) -> str:
    return input.region
