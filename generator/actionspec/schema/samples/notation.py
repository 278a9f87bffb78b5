"""A schema's type in the notation of a spec, such as `list<string> | null`."""

import json
from collections.abc import Callable

from ..node import Nodes, SchemaNode
from ..walk import MEDIA, Schema
from .cases import KINDS, Case, cases, other_keys

FORMAT_TYPES = {name: name for name in ("date", "uuid", "uri", "email")} | {"date-time": "datetime"}
"""The built-in type that stands for a string of each format."""

_LISTED = 5


def _media(schema: Schema) -> str | None:
    return schema.get(MEDIA)


def type_of(parts: Nodes, levels: int = 2, name_of: Callable[[Schema], str | None] = _media) -> str:
    """The type of the values that fit all of `parts`, spelled out for `levels` of nesting.

    A schema for which `name_of` gives a name is written as that name.
    """
    if name := next(filter(None, (name_of(node.schema) for node in parts)), None):
        return name
    if len(parts) == 1 and _only_a_union(parts[0]):
        members = [type_of((member,), levels, name_of) for member in parts[0].members]
    else:
        found = cases(parts, conditions=False)
        if [shape(case, 0) for case in found] == [*KINDS[:-1], "list"]:
            return "any"
        members = [shape(case, levels, name_of) for case in found]
    return " | ".join(sorted(dict.fromkeys(members), key="null".__eq__)) or "nothing"


def shape(case: Case, levels: int = 2, name_of: Callable[[Schema], str | None] = _media) -> str:
    """The type of one case. An object with fields is written as their names: `{id, title?}`."""

    def inner(parts: Nodes) -> str:
        return type_of(parts, levels - 1, name_of)

    if case.listed is not None and case.kind != "null":
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in case.listed)
    if case.decimal is not None:
        return "decimal"
    if case.kind == "string" and (formats := case.stated("format")):
        return FORMAT_TYPES.get(formats[0], f"string ({formats[0]})")
    if case.kind == "number":
        return "integer" if case.integral else "number"
    if case.kind == "array" and case.prefix_length and levels:
        items = [inner(case.item(index)) for index in range(min(case.prefix_length, _LISTED))]
        more = case.prefix_length > _LISTED or (
            case.max_size > case.prefix_length and cases(case.item(case.prefix_length))
        )
        return "[" + ", ".join([*items, "…"] if more else items) + "]"
    if case.kind == "array":
        return f"list<{inner(case.item(case.prefix_length))}>" if levels else "list"
    if case.kind == "object" and case.names:
        names = [name if name in case.required else f"{name}?" for name in case.names]
        return "{" + ", ".join([*names[:_LISTED], "…"] if names[_LISTED:] else names) + "}"
    if case.kind == "object" and levels:
        rest = inner(tuple(rule for node in case.parts for rule in other_keys(node)))
        return {"any": "object", "nothing": "{}"}.get(rest, f"map<{rest}>")
    return case.kind


def _only_a_union(node: SchemaNode) -> bool:
    return bool(node.members) and not node.schema.keys() & {"type", "enum", "$ref", "allOf"}
