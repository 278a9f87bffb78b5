"""The other end of a request, as its transport sees it."""

from dataclasses import dataclass, field
from typing import Any

from ..context import Caller
from ..pipeline.calls import Call, Failure, Outcome
from ..pipeline.server import Server


@dataclass(eq=False)
class Peer:
    """What the transport knows about the other end of one request."""

    caller: Caller | None = None
    address: str | None = None
    token: str | None = field(default=None, repr=False)
    can_ask: bool = True
    """False if the reply can carry no request to the client, as when it takes only JSON."""
    signed_out: bool = False
    """True if there is a way to sign in, and this client has not."""

    async def run(self, server: Server[Any], call: Call) -> Outcome:
        """Send this peer's call through the pipeline. HTTP adds what a disconnect does to it."""
        return await server.call(call)

    def refused(self, failure: Failure) -> None:
        """Note how the request ended. HTTP challenges if another token could cure that."""
