from actionspec import Image

from ..context import Context
from ..media import red_pixel
from ..models import TestImageContentInput


async def test_image_content(input: TestImageContentInput, ctx: Context) -> Image:
    return Image(data=red_pixel(), mime_type="image/png")
