"""Which unions a spec can say with `union`, and which of those with `by`."""

from itertools import combinations

from actionspec.schema import unions
from actionspec.schema.node import json_type
from actionspec.schema.validate import validator
from actionspec.schema.walk import DISCRIMINATOR, Schema, assertions

from ...foreign.document import Document, is_nothing, map_parts, shared_types
from ...keywords import Steps, annotations
from ...spec.publish import Publisher, TooLarge
from .simplify import field_of, union

_MAX_DEPTH = 4


def unwrap_served(document: Document) -> Document:
    """Turns each union input in the form that Actionspec serves back into the union that it was."""
    return document.changed(lambda schema, _: _unwrapped(schema, document))


def _unwrapped(schema: Schema, document: Document) -> Schema:
    by = schema.get(DISCRIMINATOR)
    members = schema.get("dependentSchemas", {}).get(by, {}).get("anyOf")
    if not (by and members) or not all("$ref" not in m and _tags(m, by, document) for m in members):
        return schema
    # The publisher knows a closed member by a literal `false`.
    rest = "additionalProperties"
    declared = [m | {rest: False} if is_nothing(m.get(rest, {})) else m for m in members]
    try:
        served = Publisher({}).union_input({"anyOf": declared}, by)
    except TooLarge:
        return schema
    if assertions(_without_booleans(served)) != assertions(schema):
        return schema
    return {"anyOf": members, DISCRIMINATOR: by} | annotations(schema)


def _without_booleans(schema: Schema) -> Schema:
    return map_parts(schema, lambda _, part: _without_booleans(part))


def prefer_any_of(document: Document) -> Document:
    """Rewrites as `anyOf` each `oneOf` that no value can match twice."""

    def change(schema: Schema, _: Steps) -> Schema:
        beside = {key: value for key, value in schema.items() if key != "oneOf"}
        if "oneOf" not in schema or assertions(beside).keys() - {DISCRIMINATOR}:
            return schema
        pairs = combinations(schema["oneOf"], 2)
        exclusive = all(_disjoint(a, b, document, _MAX_DEPTH) for a, b in pairs)
        return union("anyOf", schema["oneOf"], beside) if exclusive else schema

    return document.changed(change)


def is_union(schema: Schema) -> bool:
    return assertions(schema).keys() - {DISCRIMINATOR} == {"anyOf"}


def discriminator(schema: Schema, document: Document) -> str | None:
    """Returns a field whose value tells all the members of an `anyOf` apart."""
    members = leaves(schema, document)
    names = filter(None, (schema.get(DISCRIMINATOR), *members[0].get("required", ())))
    return unions.discriminator(members, names, lambda member, by: _tags(member, by, document))


def leaves(schema: Schema, document: Document) -> list[Schema]:
    """Returns the members of a union at any depth, with references followed.

    A union that is met again is returned whole, since opening each repeat takes exponential time.
    """
    opened: set[int] = set()

    def within(member: Schema) -> list[Schema]:
        member = document.target(member)
        if not is_union(member) or id(member) in opened:
            return [member]
        opened.add(id(member))
        return [leaf for inner in member["anyOf"] for leaf in within(inner)]

    return within(schema)


def _tags(member: Schema, by: str, document: Document) -> list[str | int]:
    if member.get("type") != "object" or by not in member.get("required", ()):
        return []
    values = document.target(member.get("properties", {}).get(by, {})).get("enum", [])
    return list(values) if all(isinstance(v, str | int) for v in values) else []


def _disjoint(one: Schema, other: Schema, document: Document, depth: int) -> bool:
    """True only where it is proved that no value fits both."""
    one, other = document.target(one), document.target(other)
    if is_nothing(one) or is_nothing(other) or not (kinds := shared_types(one, other)):
        return True
    for a, b in ((one, other), (other, one)):
        if "enum" in a:
            if not shared_types({"type": list(map(json_type, a["enum"]))}, b):
                return True
            return not any(map(validator(document.standalone(b)).is_valid, a["enum"]))
        if members := a.get("anyOf") or a.get("oneOf"):
            return all(_disjoint(member, b, document, depth) for member in members)
    if kinds != ["object"] or not depth or "patternProperties" in one | other:
        return False
    return any(
        _disjoint(field_of(one, name), field_of(other, name), document, depth - 1)
        for name in [*one.get("required", ()), *other.get("required", ())]
    )
