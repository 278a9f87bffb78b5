"""Gives a name to each shape that a spec would otherwise spell out several times."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from .. import names
from ..normalise.upgrade import type_name
from .shorten import Definition, container

_Path: TypeAlias = tuple[str, ...]
"""The names of the type or action, and of the fields, that lead to a definition."""

_NAMED_FOR_AN_ACTION = re.compile("(Output|Response|Result|Success)$")
_LONGEST_NAME = 60
_SHAPE = ("by", "union", "open", "fields", "enum", "schema")
"""The keys of a definition that make its shape. A description and the like stay in place."""
_SMALLEST = 100
"""A shape with fewer characters of JSON than this is easier to read where it is used."""


def name_repeats(types: dict[str, Definition], actions: dict[str, dict[str, Any]]) -> None:
    """Adds each shape that is used more than once to `types`, and puts its name in its places."""
    namer = _Namer(types)
    for definition in types.values():
        namer.count(definition)
    for action in actions.values():
        for _, field in _fields(action.get("input")):
            namer.count(field)
        namer.count(_as_definition(action.get("success", "any")))
    # The fields that hold a shape suggest better names than the actions that return it.
    for name, action in actions.items():
        for key in ("input", "success"):
            if isinstance(fields := action.get(key), dict) and not (
                key == "success" and namer.is_repeated({"fields": fields})
            ):
                action[key] = {k: namer.replaced(v, (name, k)) for k, v in fields.items()}
    originals = dict(types)
    for name, definition in originals.items():
        if not namer.is_repeated(definition):
            types[name] = _map_inner(definition, (name,), namer.replaced)
    for name, definition in originals.items():
        if namer.is_repeated(definition):
            namer.redefine(name, definition)
    for name, action in actions.items():
        if isinstance(fields := action.get("success"), dict) and namer.is_repeated(
            {"fields": fields}
        ):
            action["success"] = namer.replaced({"fields": fields}, (f"{name} Success",))
        elif isinstance(fields, str) and str(alias := types.get(fields)) in namer.names.values():
            action["success"] = alias


def types_used(actions: Iterable[dict[str, Any]], types: dict[str, Definition]) -> list[str]:
    """Returns the names of the types that these actions need, at any depth."""
    waiting = [_as_definition(a[key]) for a in actions for key in ("input", "success") if key in a]
    found: dict[str, None] = {}
    for definition in waiting:
        expression = definition if isinstance(definition, str) else definition.get("type", "")
        for word in re.findall(r"\w+", expression):
            if word in types and word not in found:
                found[word] = None
                waiting.append(types[word])
        waiting += _inner(definition)
    return list(found)


class _Namer:
    def __init__(self, types: dict[str, Definition]) -> None:
        self.types = types
        self.uses: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        for name in sorted(types, key=len):
            if set(types[name]) <= set(_SHAPE) and not _NAMED_FOR_AN_ACTION.search(name):
                self.names.setdefault(_identity(types[name]), name)

    def count(self, definition: Definition) -> None:
        """Counts what is inside a shape only once, since the shape will be written only once."""
        if key := _identity(definition):
            self.uses[key] += 1
        if not key or self.uses[key] == 1:
            for inner in _inner(definition):
                self.count(inner)

    def is_repeated(self, definition: Definition) -> bool:
        return self.uses[_identity(definition)] > 1

    def redefine(self, name: str, definition: Definition) -> None:
        """Makes a named type the home of its shape or, if the shape has one, a name for that."""
        key = _identity(definition)
        if set(definition) <= set(_SHAPE) and self.names.setdefault(key, name) == name:
            self.types[name] = _map_inner(definition, (name,), self.replaced)
        else:
            self.types[name] = self.replaced(definition, (f"{name} Fields",))

    def replaced(self, definition: Definition, path: _Path) -> Definition:
        key = _identity(definition)
        if isinstance(definition, str) or self.uses[key] < 2:
            return _map_inner(definition, path, self.replaced)
        if key not in self.names:
            name = self.names[key] = self.new_name(path)
            self.types[name] = shape = {k: v for k, v in definition.items() if k in _SHAPE}
            self.types[name] = _map_inner(shape, (name,), self.replaced)
        rest = {k: v for k, v in definition.items() if k not in _SHAPE}
        expression = self.names[key] + (" | null" if rest.pop("nullable", False) else "")
        return {"type": expression} | rest if rest else expression

    def new_name(self, path: _Path) -> str:
        """Names a shape for its field or, if that name is taken, for the fields above it too."""
        wanted = [type_name(" ".join(path[-length:])) for length in range(1, len(path) + 1)]
        free = (name for name in wanted if name not in self.types and len(name) <= _LONGEST_NAME)
        return next(free, None) or names.unused(wanted[0], self.types)


def _identity(definition: Definition) -> str:
    """Returns text that is equal for equal shapes, or "" for what is not worth a name."""
    if isinstance(definition, str):
        return ""
    text = json.dumps([definition.get(key) for key in _SHAPE])
    fields = definition.get("fields")
    is_wrapper = fields is not None and len(fields) < 2
    return text if len(text) >= _SMALLEST + len("null, " * 5) and not is_wrapper else ""


def _as_definition(shape: Any) -> Definition:
    """Under `input` and `success`, a mapping is a map of fields."""
    return {"fields": shape} if isinstance(shape, dict) else str(shape)


def _singular(field: str) -> str:
    """Returns a name for one item of the list or map in a field."""
    name = field.rstrip("?")
    if re.search("[^sui]s$", name):
        return (
            re.sub("ies$", "y", name)
            if name.endswith("ies")
            else re.sub("((?<=ss)e|(?<=x)e)?s$", "", name)
        )
    return f"{name} Item"


def _fields(shape: Any) -> Iterable[tuple[str, Definition]]:
    return shape.items() if isinstance(shape, dict) else ()


def _inner(definition: Definition) -> Iterator[Definition]:
    if isinstance(definition, dict):
        yield from definition.get("fields", {}).values()
        yield from definition.get("union", ())
        yield from (definition[key] for key in ("items", "values") if key in definition)


def _map_inner(
    definition: Definition, path: _Path, change: Callable[[Definition, _Path], Definition]
) -> Definition:
    """Returns a copy with `change` applied to each definition directly inside, and its path."""
    if isinstance(definition, str):
        return definition
    changed = dict(definition)
    if "fields" in changed:
        changed["fields"] = {
            key: change(value, (*path, key)) for key, value in changed["fields"].items()
        }
    if "union" in changed:
        changed["union"] = members = [change(member, path) for member in changed["union"]]
        if "by" not in changed and all(isinstance(member, str) for member in members):
            del changed["union"]
            null = ["null"] if changed.pop("nullable", False) else []
            changed = {"type": " | ".join([*map(str, members), *null])} | changed
    for key, word in (("items", "list"), ("values", "map")):
        if key in changed:
            inner = change(changed.pop(key), (*path[:-1], _singular(path[-1])))
            changed |= container(word, key, inner)
    return changed["type"] if changed.keys() == {"type"} else changed
