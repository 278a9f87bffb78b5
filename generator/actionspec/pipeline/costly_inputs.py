"""Keeping slow work on an input off the event loop, so that other calls go on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio.to_thread

from ..errors import RateLimited
from .calls import Refused

T = TypeVar("T")

LARGE_VALUES = 1_000
MOST_WAITING_VALUES = 16_000_000

_MOST_COUNTED = 1_000_000
_FULL = "Too many large inputs wait to be checked, so this call did not run. Retry shortly."


def count_values(arguments: Any) -> int:
    """How many values they hold, at any depth. The count stops at a million."""
    values = [arguments]
    for value in values:
        if type(value) is dict or type(value) is list:
            if len(values) + len(value) > _MOST_COUNTED:
                return _MOST_COUNTED
            values += value.values() if type(value) is dict else value
    return len(values)


@dataclass
class _Line:
    """The waiting inputs of one sender."""

    front: anyio.Lock = field(default_factory=anyio.Lock)
    values: int = 0


class CostlyInputs:
    """One thread, in which senders take turns, however many inputs each has waiting."""

    def __init__(self) -> None:
        self._thread = anyio.CapacityLimiter(1)
        self._lines: dict[str | None, _Line] = {}
        self._free = MOST_WAITING_VALUES

    async def run(self, sender: str | None, values: int, work: Callable[[], T]) -> T:
        """Do work on an input of this many values. Raises Refused if there is no room to wait."""
        line = self._lines.get(sender) or _Line()
        # A sender may hold no more than remains free, so that one cannot shut the others out.
        if line.values >= self._free:
            raise Refused(RateLimited(1, _FULL))
        self._lines[sender] = line
        line.values += values
        self._free -= values
        try:
            async with line.front:
                return await anyio.to_thread.run_sync(work, limiter=self._thread)
        finally:
            line.values -= values
            self._free += values
            if not line.values:
                del self._lines[sender]
