"""The other end of a request, as its transport sees it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ...context import Caller
from ...pipeline.calls import Approval, Call, Failure, Outcome


@dataclass(eq=False)
class Peer:
    """What the transport knows about the other end of one request."""

    caller: Caller | None = None
    address: str | None = None
    token: str | None = field(default=None, repr=False)
    approval: Approval = Approval()  # noqa: RUF009
    """What the transport has for approval, whatever its client can do."""
    signed_out: bool = False
    """True if there is a way to sign in, and this client has not."""

    async def run(self, answer: Callable[[Call], Awaitable[Outcome]], call: Call) -> Outcome:
        """Await the answer to this peer's call. HTTP adds what a disconnect does to it."""
        return await answer(call)

    def refused(self, failure: Failure) -> None:
        """Note how the request ended. HTTP challenges if another token could cure that."""
