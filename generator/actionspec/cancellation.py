"""Cancelling the user's code once, as asyncio does, and not at every `await`, as AnyIO does.

A driver such as psycopg answers a cancellation by telling its server to stop, and a transaction
answers by rolling back. Both need to await, which AnyIO's rule would cancel too.
"""

import asyncio
import math
import types
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

import anyio

SECONDS_TO_CLEAN_UP = 2

T = TypeVar("T")


@types.coroutine
def with_time_to_clean_up(work: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
    """Await the work. If it awaits again after it is cancelled, let it go on for a short while."""
    thrown: BaseException | None = None
    timer: asyncio.TimerHandle | None = None
    with anyio.CancelScope() as scope:
        try:
            while True:
                try:
                    awaited = work.send(None) if thrown is None else work.throw(thrown)
                except StopIteration as finished:
                    result: T = finished.value
                    return result
                if thrown is not None and timer is None and _is_cancelled():
                    scope.shield = True
                    timer = asyncio.get_running_loop().call_later(
                        SECONDS_TO_CLEAN_UP, setattr, scope, "shield", False
                    )
                try:
                    thrown = None
                    yield awaited
                except BaseException as error:  # noqa: BLE001
                    thrown = error
        finally:
            # An exception that this frame held on to would be in a cycle with it.
            thrown = None
            if timer is not None:
                timer.cancel()
    raise AssertionError("nothing cancels this scope")


def _is_cancelled() -> bool:
    return anyio.current_effective_deadline() == -math.inf
