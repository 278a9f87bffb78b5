"""Keeping the work on a very large input off the event loop, so that other calls go on."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio.to_thread

T = TypeVar("T")

LARGE_VALUES = 10_000

_MOST_WAITING = 8


def is_large(arguments: Any) -> bool:
    """Whether they hold more than `LARGE_VALUES` values. It looks at no more than those."""
    values = [arguments]
    for value in values:
        if type(value) is dict or type(value) is list:
            if len(values) + len(value) > LARGE_VALUES:
                return True
            values += value.values() if type(value) is dict else value
    return False


class LargeInputs:
    """One thread, in which the large inputs of a server take turns."""

    def __init__(self) -> None:
        self._turns = anyio.CapacityLimiter(1)

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        # Each waiting input holds its memory. Work on the loop stops more from being read.
        if self._turns.statistics().tasks_waiting >= _MOST_WAITING:
            return work(*arguments)
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._turns)
