"""Running a function that the user wrote."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

import anyio.to_thread

from ..errors import ActionError


async def invoke(function: Callable[..., Any], *arguments: Any) -> Any:
    """Await it, or run a plain `def` in a thread. Its failures all come out as Exception."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        result = await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)
        # A decorator that is a plain `def` hides the coroutine function inside it.
        return await result if inspect.isawaitable(result) else result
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
