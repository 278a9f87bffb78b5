"""Reading the generators in a result, which is part of the handler's work and of its time."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import anyio

_CONTAINERS = (dict, list, tuple)
_SECONDS_BETWEEN_TURNS = 0.005


def read_in_thread(result: Any, cancelled: Callable[[], bool]) -> Any:
    """The result with a list in place of each iterator. It gives up once the call is cancelled."""
    if not _holds_iterator(result):
        return result
    whole: list[Any] = []
    for _ in _copy(result, whole.append):
        if cancelled():
            return None
    return whole[0]


async def read_on_loop(result: Any) -> Any:
    """The result with a list in place of each iterator. Other calls run between the items.

    What an `async` handler returns may be tied to the loop's thread, as a sqlite3 cursor is.
    """
    if not _holds_iterator(result):
        return result
    whole: list[Any] = []
    turn = time.monotonic()
    for _ in _copy(result, whole.append):
        if time.monotonic() - turn > _SECONDS_BETWEEN_TURNS:
            await anyio.sleep(1e-6)
            turn = time.monotonic()
    return whole[0]


def _holds_iterator(result: Any) -> bool:
    level, seen = [result], set()
    while level:
        kinds = set(map(type, level))
        if any(issubclass(kind, Iterator) for kind in kinds):
            return True
        if not any(issubclass(kind, _CONTAINERS) for kind in kinds):
            break
        below: list[Any] = []
        for item in level:
            if isinstance(item, _CONTAINERS) and id(item) not in seen:
                seen.add(id(item))
                below += item.values() if isinstance(item, dict) else item
        level = below
    return False


def _copy(value: Any, deliver: Callable[[Any], None]) -> Iterator[None]:
    """Passes a copy of the value to `deliver`, and pauses after each item that it reads."""
    if not isinstance(value, dict | list | tuple | Iterator):
        deliver(value)
        return
    items: list[Any] = []
    for item in value.values() if isinstance(value, dict) else value:
        yield from _copy(item, items.append)
        yield
    deliver(dict(zip(value, items, strict=True)) if isinstance(value, dict) else items)
    yield
