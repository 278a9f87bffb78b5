from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from actionspec import ActionCall, Proceed

from .models import Settings


@dataclass
class Services:
    site: str


@asynccontextmanager
async def lifespan(settings: Settings) -> AsyncIterator[Services]:
    yield Services(settings.site)


async def around(call: ActionCall[Services], proceed: Proceed) -> object:
    result = await proceed()
    return f"{result} Thanks." if call.action == "send" else result


authorize = None
credentials = None
verify_token = None
features = None
