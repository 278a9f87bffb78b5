"""The client of one HTTP request, and what becomes of its call when it goes."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import anyio
from mcp import MCPError
from mcp.types import INTERNAL_ERROR
from starlette.types import Receive, Scope

from ..context import Caller
from ..errors import Forbidden, Unauthenticated
from ..mcp.server.peer import Peer
from ..pipeline.calls import Call, Failure, Outcome
from .asgi import address

_Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

_SECONDS_UNWATCHED = 0.02
"""Most calls end sooner, and so never pay for a task that watches their connection."""


class HttpPeer(Peer):
    """The client of one HTTP request.

    When it disconnects, its call is cancelled, unless that is a write which has started.
    """

    def __init__(self, scope: Scope, caller: Caller | None, token: str | None) -> None:
        super().__init__(caller, address(scope), token)
        self.disconnect_cancels = False
        """Whether a disconnect cancels a started write too, as it does on 2026-07-28."""
        self.shielded = False
        """Whether to keep the SDK from cancelling the call when it ends the request."""
        self.refusal: Unauthenticated | Forbidden | None = None
        """Set once the request is refused as Unauthenticated, or for a missing scope."""
        self._gone = False
        self._running: tuple[Call, anyio.CancelScope] | None = None
        self._ended: asyncio.Event | None = None

    @property
    def is_calling(self) -> bool:
        return self._running is not None

    async def run(self, answer: Callable[[Call], Awaitable[Outcome]], call: Call) -> Outcome:
        if not self._gone:
            with anyio.CancelScope(shield=self.shielded) as scope:
                self._running = call, scope
                try:
                    outcome = await answer(call)
                finally:
                    self._running = None
                    if self._ended:
                        self._ended.set()
                if isinstance(outcome, Failure):
                    self.refused(outcome)
                return outcome
        raise MCPError(INTERNAL_ERROR, "The client closed the connection.")

    def refused(self, failure: Failure) -> None:
        self.refusal = _auth_error(failure)

    def leave(self) -> None:
        """Note that nobody is left to answer."""
        self._gone = True
        if self._running:
            call, scope = self._running
            if self.disconnect_cancels or not call.effect.possible:
                scope.cancel()

    async def call_ended(self) -> None:
        """Wait until no call of this client is running."""
        if self._running:
            self._ended = self._ended or asyncio.Event()
            await self._ended.wait()

    @contextmanager
    def watching(self, receive: Receive, *meanwhile: _Job) -> Iterator[None]:
        """Notice a disconnect, where nothing else reads from the connection.

        If the call takes a while, the jobs in `meanwhile` also run until it ends.
        """
        tasks: list[asyncio.Task[None]] = []

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self.leave()

        def begin() -> None:
            tasks.extend(asyncio.create_task(job()) for job in (watch, *meanwhile))

        timer = asyncio.get_running_loop().call_later(_SECONDS_UNWATCHED, begin)
        try:
            yield
        finally:
            timer.cancel()
            for task in tasks:
                task.cancel()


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
