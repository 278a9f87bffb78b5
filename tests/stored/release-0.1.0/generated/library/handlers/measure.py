from actionspec import MISSING

from ..context import Context
from ..errors import UpstreamFailed
from ..models import MeasureInput, MeasureSuccess, Settings, Text


async def measure(input: MeasureInput, ctx: Context) -> MeasureSuccess:
    words = input.query["words"]
    if not words:
        raise UpstreamFailed()
    if input.range is not MISSING:
        words = words[input.range[0] : input.range[1]]
    size = Text(words=min(len(words), input.limit))
    return MeasureSuccess(size=size, settings=Settings(open=True))
