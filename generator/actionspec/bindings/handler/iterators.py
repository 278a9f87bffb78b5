"""Reading the generators in a result, which is part of the handler's work and of its time."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any

import anyio
from pydantic import BaseModel

from ...contract import Action
from ...invoke import await_user_code

_SECONDS_BETWEEN_TURNS = 0.005


async def read_iterators(action: Action, result: Any) -> Any:
    """The result of a function that ran on the event loop, with any iterator in it read."""
    return await await_user_code(_read_on_loop(result)) if is_unread(action, result) else result


async def read_all(result: Any) -> Any:
    """The result with no iterator left in it, so that it can be encoded more than once."""
    return await await_user_code(_read_on_loop(result)) if _holds_iterator(result) else result


def is_unread(action: Action, result: Any) -> bool:
    # Searching models costs time. Without a timeout, the encoder can read what they hold.
    return _holds_iterator(result, in_models=action.timeout is not None)


def _holds_iterator(result: Any, *, in_models: bool = True) -> bool:
    """Whether it is an iterator, or has one in a container, a dataclass or a model at any depth."""
    if not in_models and isinstance(result, BaseModel):
        return False
    containers = (dict, list, tuple, BaseModel) if in_models else (dict, list, tuple)
    level, seen = [result], set()
    while level:
        kinds = set(map(type, level))
        if any(issubclass(kind, Iterator) for kind in kinds):
            return True
        opened = {kind for kind in kinds if issubclass(kind, containers) or is_dataclass(kind)}
        below: list[Any] = []
        for item in level if opened else ():
            if type(item) in opened and id(item) not in seen:
                seen.add(id(item))
                if isinstance(item, BaseModel):
                    below += (field for _, field in item)
                elif is_dataclass(item):
                    below += _fields(item).values()
                else:
                    below += item.values() if isinstance(item, dict) else item
        level = below
    return False


def read_in_thread(result: Any, cancelled: Callable[[], bool]) -> Any:
    """The result with a list in place of each iterator. It gives up once the call is cancelled."""
    copies: list[Any] = []
    for _ in _copy(result, copies.append):
        if cancelled():
            return None
    return copies[0]


async def _read_on_loop(result: Any) -> Any:
    """The result with a list in place of each iterator. Other calls run between the items.

    What an `async` handler returns may be tied to the loop's thread, as a sqlite3 cursor is.
    """
    copies: list[Any] = []
    turn = time.monotonic()
    for _ in _copy(result, copies.append):
        if time.monotonic() - turn > _SECONDS_BETWEEN_TURNS:
            await anyio.sleep(1e-6)
            turn = time.monotonic()
    return copies[0]


def _copy(value: Any, deliver: Callable[[Any], None]) -> Iterator[None]:
    """Passes a copy of the value to `deliver`, and pauses after each item that it reads."""
    if isinstance(value, BaseModel):
        fields = {name: item for name, item in value if _holds_iterator(item)}
        yield from _copy(fields, lambda read: deliver(value.model_copy(update=read)))
    elif is_dataclass(type(value)) and _holds_iterator(value):
        yield from _copy(_fields(value), deliver)
    elif isinstance(value, dict | list | tuple | Iterator):
        items: list[Any] = []
        for item in value.values() if isinstance(value, dict) else value:
            yield from _copy(item, items.append)
            yield
        deliver(dict(zip(value, items, strict=True)) if isinstance(value, dict) else items)
        yield
    else:
        deliver(value)


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
