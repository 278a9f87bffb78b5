"""Gives a name to each shape that a spec would otherwise spell out several times."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from .. import names
from ..foreign.upgrade import as_type_name
from .definitions import Definition, container

_Path: TypeAlias = tuple[str, ...]
"""The names of the type or action, and of the fields, that lead to a definition."""

_NAMED_FOR_AN_ACTION = re.compile("(Output|Response|Result|Success)$")
_MAX_NAME_LENGTH = 60
_SHAPE = ("by", "union", "open", "fields", "enum", "schema")
"""The keys of a definition that make its shape. A default and the like stay in place."""
_MIN_SHAPE_SIZE = 130
"""A shape whose `_identity` has fewer characters than this is easier to read where it is used."""


def name_repeats(types: dict[str, Definition], actions: dict[str, dict[str, Any]]) -> None:
    """Adds each shape that is used more than once to `types`, and puts its name in its places."""
    namer = _Namer(types)
    for definition in types.values():
        namer.count(definition)
    for action in actions.values():
        for field in _inner(_as_definition(action.get("input", "any"))):
            namer.count(field)
        namer.count(_as_definition(action.get("success", "any")))
    namer.keep_given_names()
    # Fields go first, since they suggest better names for a shape than the actions that return it.
    successes = {name: action.get("success", "any") for name, action in actions.items()}
    returning = {
        n for n, success in successes.items() if namer.is_repeated(_as_definition(success))
    }
    for name, action in actions.items():
        for key in ("input",) if name in returning else ("input", "success"):
            if isinstance(fields := action.get(key), dict):
                action[key] = {k: namer.replaced(v, (name, k)) for k, v in fields.items()}
    for name, definition in sorted(types.items(), key=lambda item: namer.is_repeated(item[1])):
        namer.redefine(name, definition)
    for name, action in actions.items():
        if name in returning:
            action["success"] = namer.replaced({"fields": action["success"]}, (f"{name} Success",))
        elif (alias := types.get(str(action.get("success")))) in namer.names.values():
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


def rename_types(
    types: dict[str, Definition], actions: dict[str, dict[str, Any]], renamed: dict[str, str]
) -> None:
    """Gives types new names, in their definitions and wherever they are used."""

    def change(definition: Definition, path: _Path = ("",)) -> Definition:
        if isinstance(definition, str):
            return re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), definition)
        own = {"type": change(definition["type"])} if "type" in definition else {}
        return _map_inner(definition | own, path, change)

    changed = {renamed.get(name, name): change(each) for name, each in types.items()}
    types.clear()
    types |= changed
    for action in actions.values():
        for key in action.keys() & {"input", "success"}:
            shape = change(_as_definition(action[key]))
            action[key] = shape if isinstance(shape, str) else shape["fields"]


class _Namer:
    """Counts the uses of each shape, and then replaces them. A shape's key is its `_identity`."""

    def __init__(self, types: dict[str, Definition]) -> None:
        self.types = types
        self.uses: Counter[str] = Counter()
        self.descriptions: defaultdict[str, set[str | None]] = defaultdict(set)
        self.names: dict[str, str] = {}
        self.described: dict[str, str | None] = {}
        """The description of the type that holds a shape, which its uses need not repeat."""

    def count(self, definition: Definition) -> None:
        """Counts what is inside a shape only once, since the shape will be written only once."""
        if key := _identity(definition):
            self.uses[key] += 1
            # The description of a nullable use stays there, and does not replace the type's.
            self.descriptions[key].add(
                None if "nullable" in definition else _description(definition)
            )
        if not key or self.uses[key] == 1:
            for inner in _inner(definition):
                self.count(inner)

    def is_repeated(self, definition: Definition) -> bool:
        return self.uses[_identity(definition)] > 1

    def keep_given_names(self) -> None:
        """Lets a type that has a name already hold its shape, unless the name is an action's."""
        for name in sorted(self.types, key=len):
            if not _NAMED_FOR_AN_ACTION.search(name):
                self.adopt(name, self.types[name])

    def adopt(self, name: str, definition: Definition) -> None:
        """Makes a type the holder of its shape, if there is none and no other use would change."""
        key, description = _identity(definition), _description(definition)
        if (
            key not in self.names
            and set(definition) <= {*_SHAPE, "description"}
            and (description is None or None not in self.descriptions[key])
        ):
            self.names[key], self.described[key] = name, description

    def redefine(self, name: str, definition: Definition) -> None:
        """Rewrites a named type, as a name for another if that one holds its shape."""
        self.adopt(name, definition)
        if not self.is_repeated(definition) or self.names.get(_identity(definition)) == name:
            self.types[name] = _map_inner(definition, (name,), self.replaced)
        else:
            self.types[name] = self.replaced(definition, (f"{name} Fields",))

    def replaced(self, definition: Definition, path: _Path) -> Definition:
        key = _identity(definition)
        if isinstance(definition, str) or self.uses[key] < 2:
            return _map_inner(definition, path, self.replaced)
        if key not in self.names:
            name = self.names[key] = self.new_name(path)
            is_shared = self.descriptions[key] == {_description(definition)}
            own = (*_SHAPE, "description") if is_shared else _SHAPE
            self.types[name] = shape = {k: v for k, v in definition.items() if k in own}
            self.described[key] = _description(shape)
            self.types[name] = _map_inner(shape, (name,), self.replaced)
        rest = {k: v for k, v in definition.items() if k not in _SHAPE}
        if _description(definition) == self.described[key]:
            rest.pop("description", None)
        expression = self.names[key] + (" | null" if rest.pop("nullable", False) else "")
        return {"type": expression} | rest if rest else expression

    def new_name(self, path: _Path) -> str:
        """Names a shape for its field or, if that name is taken, for the fields above it too."""
        wanted = [as_type_name(" ".join(path[-length:])) for length in range(1, len(path) + 1)]
        free = (name for name in wanted if name not in self.types and len(name) <= _MAX_NAME_LENGTH)
        return next(free, None) or names.unused(wanted[0], self.types)


def _identity(definition: Definition) -> str:
    """Returns text that is equal for equal shapes, or "" for what is not worth a name."""
    if isinstance(definition, str):
        return ""
    text = json.dumps([definition.get(key) for key in _SHAPE])
    fields = definition.get("fields")
    is_wrapper = fields is not None and len(fields) < 2
    return text if len(text) >= _MIN_SHAPE_SIZE and not is_wrapper else ""


def _description(definition: Definition) -> str | None:
    return definition.get("description") if isinstance(definition, dict) else None


def _as_definition(shape: Any) -> Definition:
    """Under `input` and `success`, a mapping is a map of fields."""
    return {"fields": shape} if isinstance(shape, dict) else str(shape)


def _singular(field: str) -> str:
    """Returns a name for one item of the list or map in a field."""
    name = field.rstrip("?")
    if not re.search("[^sui]s$", name):
        return f"{name} Item"
    return f"{name[:-3]}y" if name.endswith("ies") else re.sub("((?<=ss)e|(?<=x)e)?s$", "", name)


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
