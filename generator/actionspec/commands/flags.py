"""The fields of an action's input, or of the settings, as command-line flags."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import click

from .. import jsontext
from ..schema.from_text import from_text, items_of, kinds_of
from ..schema.node import SchemaNode
from ..schema.walk import DISCRIMINATOR
from ..spelling import words

_UNSET = object()


@dataclass(frozen=True)
class Flag:
    """The option that sets one field, and the `--no-` option that clears it, if it has one."""

    field: str
    key: str
    """Its name among click's parameters, which must be an identifier."""
    options: list[click.Option]
    node: SchemaNode
    cleared: Any
    """What the `--no-` option sets the field to."""

    def read(self, given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The field and its value, if a flag gave one."""
        value = given[self.key]
        if given.get(f"no_{self.key}"):
            if value not in (None, ()):
                raise click.UsageError(" and ".join(o.opts[0] for o in self.options) + " disagree")
            yield self.field, self.cleared
        elif isinstance(value, bool):
            yield self.field, value
        elif isinstance(value, str):
            yield self.field, from_text(value, self.node)
        elif value:
            yield self.field, self._list(value)

    def _list(self, texts: tuple[str, ...]) -> Any:
        items = items_of(self.node)
        assert items is not None
        if len(texts) == 1 and isinstance(whole := _json(texts[0]), list):
            if not items.accepts(whole) and not items.accepts(texts[0]):
                return whole
            if not items.accepts(whole):
                flag = self.options[0].opts[0]
                raise click.UsageError(
                    f"{flag} could be one item or a JSON list; repeat {flag}, or use --input"
                )
        return [from_text(text, items) for text in texts]


def flags_of(root: SchemaNode) -> list[Flag]:
    """A flag for each field. Values are not judged, so that a wrong one gets the usual error."""
    names: dict[str, str] = {}
    for field in root.fields:
        name = stem = "-".join(words(field)).lower() or re.sub(r"\W+", "", field) or "field"
        number = 1
        while name in names:
            number += 1
            name = f"{stem}-{number}"
        names[name] = field
    return [
        flag_for(
            f"field_{n}", name, field, root.fields[field], _requirement(root, field, names), names
        )
        for n, (name, field) in enumerate(names.items())
    ]


def _requirement(root: SchemaNode, field: str, names: dict[str, str]) -> str:
    """When a field must or may be given; in a union, that depends on the member."""
    by = root.schema.get(DISCRIMINATOR, "")
    members = root.members if all(by in each.fields for each in (root, *root.members)) else []
    having = [member for member in members if field in member.fields]
    needing = [member for member in having if field in member.schema.get("required", ())]
    if field in root.schema.get("required", ()) or (needing and needing == members):
        return "[required]"

    def tagged(how: str, these: list[SchemaNode]) -> str:
        flag = next(name for name, wire in names.items() if wire == by)
        tags = [tag for member in these for tag in member.fields[by].constants or ()]
        return f"[{how} with --{flag} {_choices(tags)}]"

    notes = [tagged("required", needing)] if needing else []
    notes += [tagged("only", having)] if having not in (needing, members) else []
    return " ".join(notes)


def _choices(values: list[Any]) -> str:
    return "|".join(v if isinstance(v, str) else jsontext.dumps(v) for v in values)


def flag_for(
    key: str, name: str, field: str, node: SchemaNode, note: str, taken: Container[str]
) -> Flag:
    """The flag `--name`. `note` joins its help, and `taken` holds the other flags' names."""
    kinds, items = kinds_of(node), items_of(node)
    notes = [jsontext.visible(node.schema.get("description", ""))]
    notes += ["Repeat for each item."] if items else []
    notes.append(note)
    if "default" in node.schema and not node.reaches_secret:
        notes.append(f"[default: {jsontext.dumps(node.schema['default'])}]")
    about = " ".join(filter(None, notes))
    negative = f"--no-{name}" if f"no-{name}" not in taken else None
    if kinds - {"null"} == {"boolean"} and negative:
        option = click.Option([f"--{name}/{negative}", key], default=None, help=about)
        return Flag(field, key, [option], node, _UNSET)
    metavar = _metavar(items or node)
    options = [click.Option([f"--{name}", key], multiple=bool(items), metavar=metavar, help=about)]
    cleared: Any = None if "null" in kinds else [] if items else _UNSET
    if negative and cleared is not _UNSET:
        about = f"Set it to {jsontext.dumps(cleared)}."
        options.append(click.Option([negative, f"no_{key}"], is_flag=True, help=about))
    return Flag(field, key, options, node, cleared)


def _metavar(node: SchemaNode) -> str:
    members = [member for member in node.alternatives if member.types != {"null"}]
    if members and all(member.constants for member in members) and not node.reaches_secret:
        values = [value for member in members for value in member.constants or ()]
        return f"[{_choices(values)}]"
    kinds = kinds_of(node) - {"null"}
    labels = {"string": "TEXT", "integer": "INTEGER", "number": "NUMBER"}
    return labels.get(kinds.pop(), "JSON") if len(kinds) == 1 else "JSON"


def _json(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except (ValueError, TypeError):
        return _UNSET


def values_of(flags: list[Flag], given: dict[str, Any]) -> dict[str, Any]:
    """The fields that these flags set, from click's parameters."""
    return dict(pair for flag in flags for pair in flag.read(given))
