"""The client of one HTTP request, and what becomes of its call when it goes."""

from collections.abc import Awaitable, Callable

from starlette.types import Scope

from ..context import Caller
from ..errors import Forbidden, Unauthenticated
from ..mcp.server.peer import Peer
from ..owners import Owners
from ..pipeline.calls import Call, Failure, Outcome
from .asgi import address


class HttpPeer(Peer):
    """The client of one HTTP request."""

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
        self._call: Call | None = None

    @property
    def is_calling(self) -> bool:
        return self._call is not None

    async def run(self, answer: Callable[[Call], Awaitable[Outcome]], call: Call) -> Outcome:
        self._call = call
        try:
            outcome = await answer(call)
        finally:
            self._call = None
        if isinstance(outcome, Failure):
            self.refused(outcome)
        return outcome

    def refused(self, failure: Failure) -> None:
        self.refusal = _auth_error(failure)

    def leave(self) -> None:
        """Note that nobody is left to answer."""
        self.gone = True

    def abandon(self) -> None:
        """Leave, and cancel the request unless it is running a write that has started."""
        self.leave()
        if not (self._call and self._call.effect.possible):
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
