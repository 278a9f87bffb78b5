from typing import Any

from actionspec import File, Image

from ..context import Context
from ..media import red_pixel
from ..models import TestMultipleContentTypesInput


async def test_multiple_content_types(input: TestMultipleContentTypesInput, ctx: Context) -> Any:
    data = b'{"test":"data","value":123}'
    return [
        "Multiple content types test:",
        Image(data=red_pixel(), mime_type="image/png"),
        File(data=data, mime_type="application/json", uri="test://mixed-content-resource"),
    ]
