"""Reading request bodies, within bounds on their size, their time and their total memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from starlette.types import Message, Receive, Scope

from ..errors import Refusal
from ..shares import Budget, EvictingPool
from .asgi import Disconnected, Rejected, address, header
from .peer import HttpPeer

SECONDS_TO_ARRIVE = 65.0
"""A little more than the 60 for which balancers hold a connection that they opened in advance."""
SMALL_BYTES = 64 * 2**10

_MAX_UNFINISHED = 32
"""Unfinished bodies may hold as much memory as this many of the largest."""
_MAX_IN_USE = 64
"""The large bodies of calls in flight may hold as much memory as this many of the largest."""
_SECONDS_TO_PEEK = 0.25


def too_slow() -> Rejected:
    problem = Refusal(f"A request must arrive within {SECONDS_TO_ARRIVE:g} seconds.")
    return Rejected(problem, 408, {"Connection": "close"})


def _too_many() -> Rejected:
    problem = Refusal("The server has too many large requests at once. Nothing ran; retry.")
    return Rejected(problem, 503, {"Retry-After": "1"})


class Bodies:
    """Reads bodies of at most `limit` bytes.

    When unfinished ones hold too much, the oldest of the client that holds most is refused, so that
    stalled uploads make way for live ones. Signed-out clients have a budget of their own.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        largest = max(limit, 2**20)
        # Both are keyed by whether the client is signed in.
        self._unfinished = {
            key: EvictingPool[anyio.CancelScope](_MAX_UNFINISHED * largest) for key in (True, False)
        }
        self._in_use = {key: Budget(_MAX_IN_USE * largest) for key in (True, False)}

    async def read(self, scope: Scope, receive: Receive, peer: HttpPeer) -> bytes:
        return await self._read(scope, receive, peer.owner.name, signed_in=peer.caller is not None)

    async def _read(
        self, scope: Scope, receive: Receive, owner: str | None, *, signed_in: bool
    ) -> bytes:
        self._check_size(_declared_size(scope))
        message = await receive()
        self._check_size(len(_chunk(message)))
        if not message.get("more_body"):
            return _chunk(message)

        unfinished = self._unfinished[signed_in]
        with anyio.move_on_after(SECONDS_TO_ARRIVE) as reading:
            body = bytearray(_chunk(message))
            try:
                while message.get("more_body"):
                    unfinished.put(reading, owner, len(body))
                    for stalled in unfinished.evict():
                        stalled.cancel()
                    message = await receive()
                    body += _chunk(message)
                    self._check_size(len(body))
                return bytes(body)
            finally:
                unfinished.discard(reading)
                body.clear()
        if anyio.current_time() >= reading.deadline:
            raise too_slow()
        raise _too_many()

    @contextmanager
    def in_use(self, body: bytes, peer: HttpPeer) -> Iterator[None]:
        """Count a large body for as long as its call lasts, or refuse it if there is no room."""
        if len(body) <= SMALL_BYTES:
            yield
            return
        budget = self._in_use[peer.caller is not None]
        if not budget.take(peer.owner.name, len(body)):
            raise _too_many()
        try:
            yield
        finally:
            budget.release(peer.owner.name, len(body))

    async def peek(self, scope: Scope, receive: Receive) -> bytes:
        """The body of a request that is being refused, if it is small and here, for the log."""
        if 0 < _declared_size(scope) <= SMALL_BYTES and header(scope, b"expect") is None:
            with anyio.move_on_after(_SECONDS_TO_PEEK), suppress(Rejected, Disconnected):
                return await self._read(scope, receive, address(scope), signed_in=False)
        return b""

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            raise Rejected(Refusal(f"A request may hold {self.limit} bytes."), 413)


def _declared_size(scope: Scope) -> int:
    declared = header(scope, b"content-length") or ""
    return int(declared) if declared.isdecimal() and len(declared) < 20 else 0


def _chunk(message: Message) -> bytes:
    if message["type"] != "http.request":
        raise Disconnected
    chunk: bytes = message.get("body", b"")
    return chunk
