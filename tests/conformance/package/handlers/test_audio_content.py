from actionspec import Audio

from ..context import Context
from ..media import silence
from ..models import TestAudioContentInput


async def test_audio_content(input: TestAudioContentInput, ctx: Context) -> Audio:
    return Audio(data=silence(), mime_type="audio/wav")
