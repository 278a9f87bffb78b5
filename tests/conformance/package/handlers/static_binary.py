from actionspec import Image

from ..context import Context
from ..media import red_pixel
from ..models import StaticBinaryInput


async def static_binary(input: StaticBinaryInput, ctx: Context) -> Image:
    return Image(data=red_pixel(), mime_type="image/png")
