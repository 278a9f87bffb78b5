from typing import Any

from ..context import Context
from ..models import SearchActionsInput


async def search_actions(input: SearchActionsInput, ctx: Context) -> Any:
    return {"can": ["measure"]}
