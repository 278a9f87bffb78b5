from ..context import Context
from ..errors import AlwaysFails
from ..models import TestErrorHandlingInput


async def test_error_handling(input: TestErrorHandlingInput, ctx: Context) -> None:
    raise AlwaysFails
