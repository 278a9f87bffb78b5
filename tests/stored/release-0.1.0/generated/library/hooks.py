from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from actionspec import Caller
from mcp.server import MCPServer

from .models import Book


@dataclass
class Services:
    books: dict[int, Book]


@asynccontextmanager
async def lifespan() -> AsyncIterator[Services]:
    yield Services({1: Book(id=1, title="Maps", due=None)})


async def authorize(
    caller: Caller | None,
    action: str,
    input: object,
    services: Services,
) -> bool:
    return caller is None or caller.id != "barred"


async def verify_token(token: str, services: Services) -> Caller | None:
    return None


def features(server: MCPServer[Services]) -> None:
    @server.resource("library://hours")
    def hours() -> str:
        return "Nine to five."
