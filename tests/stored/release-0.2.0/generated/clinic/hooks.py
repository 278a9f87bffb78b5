"""What handlers share, and your own rules. This file is yours: no build changes it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from actionspec import ActionCall, Caller, Proceed

from .errors import NoVisit
from .models import Settings, Visit


@dataclass
class Services:
    desk: str
    visits: dict[int, Visit] = field(default_factory=dict)


@asynccontextmanager
async def lifespan(settings: Settings) -> AsyncIterator[Services]:
    yield Services(settings.desk)


async def authorize(
    caller: Caller | None,
    action: str,
    input: object,
    services: Services,
) -> bool:
    return caller is None or caller.id != "barred"


async def around(call: ActionCall[Services], proceed: Proceed) -> object:
    try:
        return await proceed()
    except KeyError as error:
        raise NoVisit(id=error.args[0]) from None


async def credentials(
    upstream: str,
    caller: Caller | None,
    services: Services,
) -> dict[str, str]:
    return {"X-Desk": services.desk}


verify_token = features = None
