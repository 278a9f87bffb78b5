"""Running a function that the user wrote."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

import anyio.to_thread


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
    except (Exception, GeneratorExit):
        raise
    except BaseException as error:
        raise RuntimeError(f"it raised {type(error).__name__}") from error
