"""What a key of the spec language is, and how a table of them is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from actionspec.contract.frozen import Frozen
from actionspec.schema.walk import Schema

from ...diagnostics import Place
from ...reading import editor
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node

Read: TypeAlias = Callable[[Node, Scope], Any]
"""Gives the value of a key's contract field, or None once it has reported what is wrong."""
Line: TypeAlias = Callable[[Any], str]
"""Gives the Markdown that says what a contract field's value means."""


@dataclass(frozen=True)
class Key:
    """One key of a server, an action or an error."""

    editor: Schema
    """What an editor completes and explains."""
    read: Read | None
    """None for a key that holds types, since all types are read before any other key."""
    line: Line | None
    """Its line in the package's README. None if it shows elsewhere there, or is for hosts only."""
    field: str | None = ""
    """Its name in `contract.json`, if that is not its own. None if it is not in the contract."""
    if_missing: str | None = None
    """For a required key, what to tell someone who left it out."""


class Table:
    """The keys of one kind of mapping. They are read in order, so each can check those above it."""

    def __init__(
        self, what: str, model: type[Frozen], keys: Mapping[str, Key], hints: Mapping[str, str]
    ) -> None:
        self.what, self.model, self.keys, self.hints = what, model, keys, hints
        self.fields = {name: k.field or name for name, k in keys.items() if k.field is not None}
        """The contract field of each key that has one."""
        self.required = {name: key.if_missing for name, key in keys.items() if key.if_missing}
        self._model_fields = {info.alias: (n, info) for n, info in model.model_fields.items()}

    def editor_schema(self) -> Schema:
        return editor.closed({name: key.editor for name, key in self.keys.items()}, *self.required)

    def open(self, node: Node, scope: Scope, place: Place) -> None:
        """Put a mapping's keys in `scope.keys`, and report the unknown and missing ones."""
        article = "an" if self.what[0] in "aeiou" else "a"
        scope.keys = scope.reader.section(node, self.keys, f"{article} {self.what}", self.hints)
        for name, fix in self.required.items():
            if isinstance(node, Map) and scope.keys.lacks(name):
                message = f"the {self.what} `{scope.name}` has no `{name}`"
                scope.reader.report(place, "missing-key", message, fix)

    def read(self, scope: Scope) -> None:
        """Read `scope.keys` into `scope.values`."""
        for name, key in self.keys.items():
            if key.read and name in scope.keys:
                value = key.read(scope.keys[name], scope)
                if value is not None and name in self.fields:
                    scope.values[self.fields[name]] = value

    def described(self) -> set[str]:
        """The model's attributes whose keys have a line in the README."""
        fields = (field for name, field in self.fields.items() if self.keys[name].line)
        return {self._model_fields[field][0] for field in fields}

    def lines(self, part: Frozen) -> list[str]:
        """What the README says of a part of the contract: a line for each key that is in use."""
        lines = []
        for name, field in self.fields.items():
            attribute, info = self._model_fields[field]
            value, line = getattr(part, attribute), self.keys[name].line
            if line and value != info.default and (text := line(value)):
                lines.append(text)
        return lines


def prose(about: str, line: Line | None = None, if_missing: str | None = None) -> Key:
    """A key that holds text for people."""
    return Key(editor.text(about), lambda n, s: s.reader.prose(n), line, if_missing=if_missing)


def flag(about: str, on: str, off: str = "", if_missing: str | None = None) -> Key:
    """A key that is true or false, with its README line for each."""
    return Key(
        editor.flag(about),
        lambda node, scope: scope.reader.flag(node),
        lambda value: on if value else off,
        if_missing=if_missing,
    )
