"""Running a function that the user wrote, on the event loop or in a thread."""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import Any

import anyio.to_thread

from .errors import ActionError, RateLimited
from .logs import log

MAX_THREADS = 40

_STUCK = "This action is held up by earlier calls, and did not run. Retry later."


class Threads:
    """The threads of one action's handler, or of some hooks, so that a hang stops nothing else.

    A thread cannot be stopped. When its call ends first it is abandoned, and keeps its place
    until the function returns.
    """

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._awaited = 0
        self._abandoned: list[threading.Lock] = []
        self._reported = False

    @property
    def abandoned(self) -> int:
        """How many threads run on although their calls have ended."""
        self._abandoned = [running for running in self._abandoned if running.locked()]
        return len(self._abandoned)

    async def run(self, function: Callable[[], Any], running: "threading.Lock") -> Any:
        """Waits for a place, and raises RateLimited if abandoned threads hold every one.

        The thread holds `running` for as long as the function runs.
        """
        wanted = True

        def work() -> Any:
            with running:
                return function() if wanted else None

        async with self._queue:
            while self._awaited + self.abandoned >= MAX_THREADS:
                self._refuse_if_stuck()
                await anyio.sleep(0.02)
            self._reported = False
            self._awaited += 1
            try:
                return await anyio.to_thread.run_sync(
                    work, abandon_on_cancel=True, limiter=self._no_limit
                )
            finally:
                # From here on, `work` either holds the lock already or will do nothing.
                wanted = False
                self._awaited -= 1
                if running.locked():
                    self._abandoned.append(running)

    def _refuse_if_stuck(self) -> None:
        if self._awaited:
            return
        if not self._reported:
            self._reported = True
            log.warning(
                "%s is refused until a thread returns: all %d of its threads are stuck in calls "
                "that timed out or were cancelled",
                self._owner,
                MAX_THREADS,
            )
        raise RateLimited(5, _STUCK)

    @cached_property
    def _queue(self) -> anyio.Semaphore:
        return anyio.Semaphore(MAX_THREADS, fast_acquire=True)

    @cached_property
    def _no_limit(self) -> anyio.CapacityLimiter:
        return anyio.CapacityLimiter(math.inf)


async def invoke(
    function: Callable[..., Any],
    *arguments: Any,
    threads: Threads | None = None,
    running: "threading.Lock | None" = None,
) -> Any:
    """Await it, or run a plain `def` in a thread. Its failures all come out as Exception."""
    if inspect.iscoroutinefunction(function):
        return await contained(function(*arguments))
    return await contained(_in_thread(partial(function, *arguments), threads, running))


async def _in_thread(
    function: Callable[[], Any], threads: Threads | None, running: "threading.Lock | None"
) -> Any:
    if threads is None:
        result = await anyio.to_thread.run_sync(function, abandon_on_cancel=True)
    else:
        result = await threads.run(function, running or threading.Lock())
    # A decorator that is a plain `def` hides the coroutine function inside it.
    return await result if inspect.isawaitable(result) else result


async def contained(work: Awaitable[Any]) -> Any:
    """Await the user's code. Whatever it raises, `sys.exit` too, comes out as an Exception."""
    try:
        return await work
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("it awaited something that was cancelled") from error
    except ExceptionGroup as group:
        # A task group wraps what its tasks raise. Anything else in it is a fault, and must show.
        first: BaseException = group
        if group.split(ActionError)[1] is not None:
            raise
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None
    except Exception:
        raise
    except BaseException as error:
        raise RuntimeError(f"it raised {type(error).__name__}") from error
