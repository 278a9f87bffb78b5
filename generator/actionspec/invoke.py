"""Running a function that the user wrote, on the event loop or in a thread."""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import anyio.to_thread

from .errors import ActionError, RateLimited
from .logs import log
from .shares import Slots, is_fair

MAX_THREADS = 80
"""Of these, a caller that is alone gets half."""

_STUCK = "This action is held up by earlier calls, and did not run. Retry later."


class Threads:
    """The threads of one action's handler, or of some hooks, so that a hang stops nothing else.

    Callers share them. A thread cannot be stopped: when its call ends first it is abandoned, and
    counts against its caller until the function returns.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._slots = Slots(MAX_THREADS)
        self._abandoned: dict[threading.Lock, Hashable] = {}
        self._reported = False

    @property
    def abandoned(self) -> int:
        """How many threads run on although their calls have ended."""
        self._reclaim()
        return len(self._abandoned)

    async def run(
        self, function: Callable[[], Any], owner: Hashable, running: "threading.Lock"
    ) -> Any:
        """Waits for a slot, and raises RateLimited if only abandoned threads could free one.

        The thread holds `running` for as long as the function runs.
        """
        wanted, loop = True, asyncio.get_running_loop()

        def work() -> Any:
            try:
                with running:
                    return function() if wanted else None
            finally:
                if not wanted:
                    # The loop may have closed by now.
                    with suppress(RuntimeError):
                        loop.call_soon_threadsafe(self._reclaim)

        if self.abandoned and self._is_stuck(owner):
            raise self._refusal()
        await self._slots.acquire(owner)
        try:
            return await anyio.to_thread.run_sync(
                work, abandon_on_cancel=True, limiter=self._no_limit
            )
        finally:
            # From here on, `work` either holds the lock already or will do nothing.
            wanted = False
            if running.locked():
                self._abandoned[running] = owner
            else:
                self._slots.release(owner)
            if self._abandoned:
                for stuck in list(filter(self._is_stuck, self._slots.waiting)):
                    self._slots.refuse(stuck, self._refusal)

    def _reclaim(self) -> None:
        for running in [running for running in self._abandoned if not running.locked()]:
            self._slots.release(self._abandoned.pop(running))
            self._reported = False

    def _is_stuck(self, owner: Hashable) -> bool:
        """Whether the owner would have no room even if every call that is awaited ended."""
        held = list(self._abandoned.values()).count(owner)
        return not is_fair(held, 1, MAX_THREADS - len(self._abandoned))

    def _refusal(self) -> RateLimited:
        if not self._reported:
            self._reported = True
            log.warning(
                "%s is refused until a thread returns: %d of its threads are stuck in "
                "calls that timed out or were cancelled",
                self._name,
                len(self._abandoned),
            )
        return RateLimited(5, _STUCK)

    @cached_property
    def _no_limit(self) -> anyio.CapacityLimiter:
        return anyio.CapacityLimiter(math.inf)


async def invoke(
    function: Callable[..., Any],
    *arguments: Any,
    threads: Threads | None = None,
    owner: Hashable = None,
    running: "threading.Lock | None" = None,
) -> Any:
    """Await it, or run a plain `def` in a thread. Its failures all come out as Exception."""
    if inspect.iscoroutinefunction(function):
        return await await_user_code(function(*arguments))
    return await await_user_code(_in_thread(partial(function, *arguments), threads, owner, running))


async def _in_thread(
    function: Callable[[], Any],
    threads: Threads | None,
    owner: Hashable,
    running: "threading.Lock | None",
) -> Any:
    if threads is None:
        result = await anyio.to_thread.run_sync(function, abandon_on_cancel=True)
    else:
        result = await threads.run(function, owner, running or threading.Lock())
    # A decorator that is a plain `def` hides the coroutine function inside it.
    return await result if inspect.isawaitable(result) else result


async def await_user_code(work: Awaitable[Any]) -> Any:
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
