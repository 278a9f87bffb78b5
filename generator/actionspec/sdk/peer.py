"""The other end of a request, as its transport sees it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError
from mcp.types import INVALID_PARAMS

from ..context import Caller
from ..pipeline.calls import Call, Outcome
from ..pipeline.server import Server


@dataclass(slots=True)
class Peer:
    """What the transport knows about the other end of one request."""

    caller: Caller | None = None
    address: str | None = None
    token: str | None = field(default=None, repr=False)
    can_ask: bool = True
    """False if the reply can carry no request to the client, as when it takes only JSON."""
    signed_out: bool = False
    """True if there is a way to sign in, and this client has not."""
    connection: AbstractContextManager[object] = nullcontext()  # noqa: RUF009
    """Cancels what runs inside it if the client goes, where the SDK would not."""

    async def run(self, server: Server[Any], call: Call) -> Outcome:
        """Send this peer's call through the pipeline."""
        with self.connection:
            return await server.call(call)
        raise MCPError(INVALID_PARAMS, "The client closed the connection.")
