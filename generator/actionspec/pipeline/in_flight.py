"""The calls in flight: their concurrency limit, and the writes that a shutdown must drain."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from ..logs import log
from ..shares import Budget

MAX_CALLS = 1000
DRAIN_SECONDS = 10

_SECONDS_TO_ANSWER = 2


class Capacity:
    """Counts the calls in flight, so that no busy caller or slow action shuts the others out.

    One caller of one action can have `limit` calls. A further tenth is kept for the others, and
    that same action gets only half of it.
    """

    def __init__(self, limit: int) -> None:
        total = limit + limit // 10
        self._by_action, self._by_sender = Budget(total, ratio=21), Budget(total, ratio=10)

    def take(self, action: str, sender: str | None) -> bool:
        """Count one more call, if there is room for it."""
        if not (self._by_action.has_room(action) and self._by_sender.take((action, sender))):
            return False
        self._by_action.add(action)
        return True

    def release(self, action: str, sender: str | None) -> None:
        self._by_action.release(action)
        self._by_sender.release((action, sender))


@dataclass(eq=False, slots=True)
class Write:
    """A write that has started. It is open until its call has ended and its thread has returned."""

    action: str
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    thread: "threading.Lock | None" = None
    """Held for as long as a `def` handler runs."""
    ended: bool = False

    @property
    def is_open(self) -> bool:
        return not self.ended or (self.thread is not None and self.thread.locked())


class Writes:
    """The writes that have started, which a server finishes before it closes its services."""

    def __init__(self) -> None:
        self.draining = False
        self.queued: dict[str, str] = {}
        """The action of each write that waits as a task in this process alone, by its call's id."""
        self._open: set[Write] = set()

    def start(self, action: str) -> Write:
        self._open.add(write := Write(action))
        return write

    def end(self, write: Write) -> None:
        """Note that its call has ended."""
        write.ended = True
        if write.is_open:
            self._open = {other for other in self._open if other.is_open}
        else:
            self._open.discard(write)

    async def drain(self, seconds: float) -> int:
        """Wait for open and queued writes, cut those that outlast the time, and count them."""
        self.draining = True
        await _until(lambda: not (self.queued or any(w.is_open for w in self._open)), seconds)
        dropped, self.queued = self.queued, {}
        for action in dropped.values():
            log.error("the shutdown dropped a task of %s, which had not started", action)
        cut = [write for write in self._open if write.is_open]
        self._open = set()
        for write in cut:
            log.error("the shutdown cut %s, which may have taken effect in part", write.action)
            write.scope.cancel()
        await _until(lambda: all(write.ended for write in cut), _SECONDS_TO_ANSWER)
        return len(cut) + len(dropped)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(0.01)
