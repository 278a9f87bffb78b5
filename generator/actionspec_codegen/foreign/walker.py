"""The walk through a foreign schema, which names and collects what its references lead to."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from actionspec.schema.walk import HOLD_LIST, HOLD_MAP, HOLD_ONE, Schema

from ..keywords import DEFS, Steps
from ..names import unused

ONE = HOLD_ONE - {"contentSchema"}
LIST = HOLD_LIST
MAP = HOLD_MAP - {"$defs", "definitions"}
APPLICATORS = ONE | LIST | MAP
"""The keywords whose subschemas validate a value: one subschema, a list of them, or a map."""

Location = TypeVar("Location")
"""Whatever a dialect needs to know about where a schema stands."""


class Walker(ABC, Generic[Location]):
    """Converts schemas to 2020-12, in which every `$ref` names an entry of `defs`.

    The targets of references wait in a queue, so that a long chain of them needs no deep stack.
    """

    hold_one = ONE
    hold_list = LIST
    depth_first = False

    def __init__(self, defs: dict[str, Any] | None = None) -> None:
        self.defs: dict[str, Any] = {} if defs is None else defs
        self._names: dict[Hashable, str] = {}
        self._waiting: deque[tuple[str, Any, Location]] = deque()

    @abstractmethod
    def schema(self, written: Any, at: Location) -> Any:
        """Converts a value that stands where a schema should, by way of `keywords` and `define`."""

    @abstractmethod
    def keeps(self, key: str, value: Any, at: Location) -> bool:
        """Whether to copy a keyword that holds no subschemas, or holds them in the wrong shape."""

    @abstractmethod
    def inside(self, at: Location, steps: Steps) -> Location:
        """Returns the location of a subschema."""

    def definition(self, written: Any, at: Location) -> Any:
        """Converts the target of a reference."""
        return self.schema(written, at)

    def read(self, written: Any, at: Location) -> Any:
        """Converts one schema, and adds all that it refers to to `defs`."""
        schema = self.schema(written, at)
        while self._waiting:
            name, target, at = self._waiting.pop() if self.depth_first else self._waiting.popleft()
            self.defs[name] = self.definition(target, at)
        return schema

    def keywords(self, schema: Schema, at: Location) -> Schema:
        """Returns the keywords that stay, with their subschemas converted."""

        def convert(child: Any, *steps: str | int) -> Any:
            return self.schema(child, self.inside(at, steps))

        kept: Schema = {}
        for key, value in schema.items():
            if key in self.hold_one and isinstance(value, dict | bool):
                kept[key] = convert(value, key)
            elif key in self.hold_list and isinstance(value, list) and value:
                kept[key] = [convert(child, key, n) for n, child in enumerate(value)]
            elif key in MAP and isinstance(value, dict):
                kept[key] = {name: convert(child, key, name) for name, child in value.items()}
            elif self.keeps(key, value, at):
                kept[key] = value
        return kept

    def define(self, key: Hashable, name: Callable[[], str], target: Any, at: Location) -> str:
        """Returns the `$ref` of a target, which is named and queued when `key` is first seen."""
        if key not in self._names:
            own = self._names[key] = unused(name(), self.defs)
            self.defs[own] = {}
            self._waiting.append((own, target, at))
        return DEFS + self._names[key]
