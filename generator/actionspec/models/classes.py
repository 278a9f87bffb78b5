"""Which class an object gets, where its annotation names several.

`A | B` keeps neither the order nor the nesting of a schema's union. So for such places the
compiler writes a table, `_CLASSES`, into `models.py`. An entry has the shape of its schema:

    "Owner": ["User", "Team", None]        a union; its last member holds no class
    "Page.owners": {"items": "Owner"}      a field that is a list of that union
    "input of assign": "Owner"             an action's whole input; or "success of assign"

A name is another entry or a class. A map has "values", and "object" stands beside "items" in a
schema that takes both.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeAlias

from . import Model

TABLE = "_CLASSES"

Entry: TypeAlias = "str | list[Entry] | dict[str, Entry] | None"


@dataclass(frozen=True)
class _Deferred:
    module: str
    name: str


class LazyModels:
    """Stands for a package's `models.py`, which is imported when a value first needs a class.

    A server with no handlers works on plain JSON, and an imported API has thousands of classes.
    """

    def __init__(self, package: str) -> None:
        self._module = f"{package}.models"

    def __getattr__(self, name: str) -> _Deferred:
        return _Deferred(self._module, name)


@dataclass(frozen=True, eq=False)
class Classes:
    """One place in the table of a `models.py`."""

    models: ModuleType
    entry: Entry

    @property
    def key(self) -> object:
        """Equal for two that are the same place."""
        return id(self._resolved)

    @property
    def model(self) -> type[Model] | None:
        """The class of an object at this place."""
        entry = self._resolved
        name = entry.get("object") if isinstance(entry, dict) else entry
        return getattr(self.models, name) if isinstance(name, str) else None

    def inside(self, step: str) -> "Classes":
        """The place of a list's "items" or a map's "values"."""
        entry = self._resolved
        return Classes(self.models, entry.get(step) if isinstance(entry, dict) else None)

    def members(self, count: int) -> "list[Classes]":
        """The place of each of a union's `count` members."""
        entry = self._resolved
        entries: list[Entry] = entry if isinstance(entry, list) else [None] * count
        return [Classes(self.models, each) for each in entries]

    def alternatives(self) -> "Iterator[Classes]":
        """Its members at any depth, as a union that is a whole input is published."""
        if not isinstance(self._resolved, list):
            yield self
        for member in self.members(0):
            yield from member.alternatives()

    @property
    def _resolved(self) -> Entry:
        table, entry = getattr(self.models, TABLE), self.entry
        while isinstance(entry, str) and entry in table:
            entry = table[entry]
        return entry


class ActionType(NamedTuple):
    """The annotation of an action's input or success, and where the table may describe it."""

    annotation: Any
    package: str | None
    key: str


def action_key(side: Literal["input", "success"], action: str) -> str:
    return f"{side} of {action}"


def of_root(root: Any) -> tuple[Any, Classes | None]:
    """The annotation of a whole value, and for an `ActionType` its place in the table."""
    annotation, package, key = root if isinstance(root, ActionType) else (root, None, "")
    if isinstance(annotation, _Deferred):
        annotation = getattr(import_module(annotation.module), annotation.name)
    return annotation, _at(sys.modules.get(f"{package}.models"), key)


def of_field(owner: type, wire: str) -> Classes | None:
    """The place of a field of a generated model or error."""
    package, _, module = owner.__module__.rpartition(".")
    prefix = "errors." if module == "errors" else ""
    return _at(sys.modules.get(f"{package}.models"), f"{prefix}{owner.__name__}.{wire}")


def _at(models: ModuleType | None, key: str) -> Classes | None:
    return Classes(models, key) if models and key in getattr(models, TABLE, ()) else None
