from actionspec import File

from ..context import Context
from ..models import TestEmbeddedResourceInput


async def test_embedded_resource(input: TestEmbeddedResourceInput, ctx: Context) -> File:
    text = b"This is an embedded resource content."
    return File(data=text, mime_type="text/plain", uri="test://embedded-resource")
