"""The client of one HTTP request, and what becomes of its call when it goes."""

from collections.abc import Awaitable, Callable

import anyio
from mcp import MCPError
from mcp.types import INTERNAL_ERROR
from starlette.types import Scope

from ..context import Caller
from ..errors import Forbidden, Unauthenticated
from ..mcp.server.peer import Peer
from ..owners import Owners
from ..pipeline.calls import Call, Failure, Outcome
from .asgi import address


class HttpPeer(Peer):
    """The client of one HTTP request.

    When it disconnects, its call is cancelled, unless that is a write which has started.
    """

    def __init__(
        self, scope: Scope, owners: Owners, caller: Caller | None, token: str | None
    ) -> None:
        super().__init__(caller, address(scope), token)
        self.owner = owners.of(caller, self.address)
        self.cancel_request: Callable[[], None] = lambda: None
        """Cancels whatever the request is doing, even a write that has started."""
        self.refusal: Unauthenticated | Forbidden | None = None
        """Set once the request is refused as Unauthenticated, or for a missing scope."""
        self.gone = False
        self._running: tuple[Call, anyio.CancelScope] | None = None

    @property
    def is_calling(self) -> bool:
        return self._running is not None

    async def run(self, answer: Callable[[Call], Awaitable[Outcome]], call: Call) -> Outcome:
        if not self.gone:
            with anyio.CancelScope() as scope:
                self._running = call, scope
                try:
                    outcome = await answer(call)
                finally:
                    self._running = None
                if isinstance(outcome, Failure):
                    self.refused(outcome)
                return outcome
        raise MCPError(INTERNAL_ERROR, "The client closed the connection.")

    def refused(self, failure: Failure) -> None:
        self.refusal = _auth_error(failure)

    def leave(self) -> None:
        """Note that nobody is left to answer."""
        self.gone = True
        if self._running:
            call, scope = self._running
            if not call.effect.possible:
                scope.cancel()

    def abandon(self) -> None:
        """Leave, and cancel the request too if it is not running an action."""
        self.leave()
        if not self.is_calling:
            self.cancel_request()


def _auth_error(failure: Failure) -> Unauthenticated | Forbidden | None:
    """The failure as an error, if signing in or getting more scopes would fix it."""
    message, scopes = failure.body.get("message"), failure.body.get("scopes", ())
    if failure.tag == "Unauthenticated":
        return Unauthenticated(message, scopes=scopes)
    if failure.tag == "Forbidden" and scopes:
        return Forbidden(
            message, scopes=scopes, hint=failure.body.get("remediation", {}).get("hint")
        )
    return None
