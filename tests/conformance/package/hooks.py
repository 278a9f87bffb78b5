"""Everything that the suite asks for and an action cannot be."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp.server import MCPServer

from .content import add_content
from .notifications import add_notifications
from .questions import add_questions
from .rounds import add_rounds


@dataclass
class Services:
    pass


@asynccontextmanager
async def lifespan() -> AsyncIterator[Services]:
    yield Services()


authorize = None
verify_token = None


def features(server: MCPServer[Services]) -> None:
    add_content(server)
    add_notifications(server)
    add_questions(server)
    add_rounds(server)
