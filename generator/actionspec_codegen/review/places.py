"""The line of a spec that a finding is about, following named types to their definitions."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..diagnostics import Place
from ..findings import Finding
from ..reading.yaml.nodes import Entry, Map, Node, Scalar, Seq, entries_at
from ..spec import Spec
from ..spec.language import TYPE_NAME
from .sides import Side

_OF_A_VALUE = ("type", "items", "values", "union", "schema", "anyOf", "oneOf", "allOf")
_OF_FIELDS = ("fields", "properties")


def with_place(finding: Finding, side: Side, old_lines: Collection[str] = ()) -> Finding:
    """The finding with its place. A line not among `old_lines` wins, as a review shows those."""
    keys = finding.keys if finding.action is None else ("actions", finding.action, *finding.keys)
    return replace(finding, place=_place(side.spec, keys, old_lines) if side.spec else side.file)


def lines_of(side: Side | None) -> set[str]:
    sections = side.spec.document.entries.values() if side and side.spec else ()
    maps = [section.value for section in sections if isinstance(section.value, Map)]
    files = {entry.key.place.file for held in maps for entry in held.entries.values()}
    return {line for file in files for line in file.lines}


def _place(spec: Spec, keys: tuple[str, ...], old_lines: Collection[str]) -> Place:
    types = entries_at(spec.document, "types")
    node: Node = spec.document
    place = spec.document.place
    for key in keys:
        holders = _reached(node, types, _OF_A_VALUE + _OF_FIELDS)
        entries = (_own(holder, key) for holder in holders if isinstance(holder, Map))
        if (entry := next(filter(None, entries), None)) is None:
            # What was removed has no line, so the type that had it stands in.
            named = _named(node, types) if isinstance(node, Scalar) else []
            return named[0].key.place if len(named) == 1 else place
        place, node = entry.key.place, entry.value
    if not old_lines or _edited(place, old_lines):
        return place
    maps = (each for each in _reached(node, types, _OF_A_VALUE) if isinstance(each, Map))
    within = (entry.key.place for held in maps for entry in held.entries.values())
    return next((at for at in within if _edited(at, old_lines)), place)


def _edited(place: Place, old_lines: Collection[str]) -> bool:
    return any(line not in old_lines for line in place.file.lines[place.line - 1 : place.line])


def _reached(start: Node, types: Mapping[str, Entry], through: tuple[str, ...]) -> Iterator[Node]:
    waiting, seen = [start], {start}
    for node in waiting:
        yield node
        if isinstance(node, Scalar):
            onward = [entry.value for entry in _named(node, types)]
        elif isinstance(node, Seq):
            onward = node.items
        else:
            onward = [node.entries[key].value for key in through if key in node.entries]
        waiting += [inner for inner in onward if inner not in seen]
        seen.update(onward)


def _named(expression: Scalar, types: Mapping[str, Entry]) -> list[Entry]:
    return [types[name] for name in re.findall(TYPE_NAME, expression.text) if name in types]


def _own(node: Map, key: str) -> Entry | None:
    # A field may be called `description` or `type`, like a key of the definition around it.
    inner = entries_at(node, "fields")
    names = (key, f"{key}?")
    return next((held[n] for held in (inner, node.entries) for n in names if n in held), None)
