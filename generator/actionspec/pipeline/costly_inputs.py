"""Keeping slow work on an input off the event loop, so that other calls go on."""

import gc
import threading
import time
from asyncio import Lock
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio.to_thread

from ..errors import RateLimited
from ..shares import Budget
from .calls import Refused

T = TypeVar("T")

LARGE_VALUES = 5_000
"""Fewer take a millisecond or two, and a thread would keep the GIL for up to five anyway."""
HUGE_VALUES = 50_000
MAX_COUNTED_VALUES = 1_000_000
MAX_WAITING_VALUES = 16_000_000

_MAX_CPU_SECONDS_POSTPONED = 30
_NEVER = 2**31 - 1
_FULL = "Too many large inputs wait to be checked, so this call did not run. Retry shortly."


class CostlyInputs:
    """One thread, in which senders take turns, however many inputs each has waiting."""

    def __init__(self) -> None:
        self._room = Budget(MAX_WAITING_VALUES)
        self._turns: WeakValueDictionary[str | None, Lock] = WeakValueDictionary()
        self._thread = anyio.CapacityLimiter(1)

    async def run(self, sender: str | None, values: int, work: Callable[[], T]) -> T:
        """Do work on an input of this many values. Raises Refused if there is no room to wait."""
        if not self._room.take(sender, values):
            raise Refused(RateLimited(1, _FULL))
        try:
            async with self._turns.setdefault(sender, Lock()):
                return await anyio.to_thread.run_sync(work, limiter=self._thread)
        finally:
            self._room.release(sender, values)


class _FullCollectionsPostponed:
    """Keeps the garbage collector from scanning all objects while huge inputs are in use.

    Such a scan stops every thread, for a second for each million values, and building an input
    would start many. Young objects are still collected, and old ones wait for a limited time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual = gc.get_threshold()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._usual = gc.get_threshold()
                gc.set_threshold(*self._usual[:2], _NEVER)
                self._ended = threading.Event()
                threading.Thread(target=self._limit, args=[self._ended], daemon=True).start()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._ended.set()
                gc.set_threshold(*self._usual)

    def _limit(self, ended: threading.Event) -> None:
        # Garbage grows with the work that is done, so the limit is on CPU time.
        deadline = time.process_time() + _MAX_CPU_SECONDS_POSTPONED
        while not ended.wait(0.5):
            if time.process_time() > deadline:
                return gc.set_threshold(*self._usual)


full_collections_postponed = _FullCollectionsPostponed()
