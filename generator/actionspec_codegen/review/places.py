"""The line of a spec that a finding is about, following named types to their definitions."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ..diagnostics import Place
from ..spec import Spec
from ..spec.language import TYPE_NAME
from ..spec.nodes import Entry, Map, Node, Scalar, Seq
from .finding import Finding
from .sides import Side

_LEAD_TO_FIELDS = (
    *("fields", "type", "items", "values", "union"),
    *("schema", "properties", "anyOf", "oneOf", "allOf"),
)


def placed(finding: Finding, side: Side) -> Finding:
    keys = finding.keys if finding.action is None else ("actions", finding.action, *finding.keys)
    return replace(finding, place=_place(side.spec, keys) if side.spec else side.file)


def _place(spec: Spec, keys: tuple[str, ...]) -> Place:
    section = spec.document.entries.get("types")
    types = section.value.entries if section and isinstance(section.value, Map) else {}
    node: Node = spec.document
    place = spec.document.place
    for key in keys:
        if (entry := _entry(node, key, types)) is None:
            break
        place, node = entry.key.place, entry.value
    return place


def _entry(start: Node, key: str, types: Mapping[str, Entry]) -> Entry | None:
    waiting, seen = [start], {start}
    for node in waiting:
        if isinstance(node, Scalar):
            onward = [types[n].value for n in re.findall(TYPE_NAME, node.text) if n in types]
        elif isinstance(node, Seq):
            onward = node.items
        elif entry := _own(node, key):
            return entry
        else:
            onward = [node.entries[k].value for k in _LEAD_TO_FIELDS if k in node.entries]
        waiting += [inner for inner in onward if inner not in seen]
        seen.update(onward)
    return None


def _own(node: Map, key: str) -> Entry | None:
    fields = node.entries.get("fields")
    # A field may be called `description` or `type`, like a key of the definition around it.
    inner = fields.value.entries if fields and isinstance(fields.value, Map) else {}
    names = (key, f"{key}?")
    return next((held[n] for held in (inner, node.entries) for n in names if n in held), None)
