"""Which kind of Python type a declared schema gets: a model, a literal, a TypedDict or `Any`."""

from collections.abc import Iterator, Mapping
from typing import Any

from actionspec.schema.node import json_type
from actionspec.schema.walk import MEDIA, Schema, Subschema, children, union_members

from ..spec.publish import FROM_FILE, NO_DEFAULT, type_name
from .expressions import NO_VALUE, SCALARS

_STRUCTURE = frozenset(
    {"properties", "patternProperties", "additionalProperties", "items", "prefixItems", "allOf"}
)
_COMBINATIONS = frozenset({"allOf", "anyOf", "oneOf"})


def is_model(schema: Schema) -> bool:
    """Whether a schema's objects get a pydantic class."""
    if "properties" not in schema or "object" not in schema.get("type", ()):
        return False
    if MEDIA in schema or FROM_FILE in schema:
        return False
    return bool(schema["properties"]) or schema.get("additionalProperties") is False


def constants(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def literals(schema: Schema) -> list[Any]:
    """An enum's distinct values, if `Literal` can hold them all."""
    values = constants(schema)
    if not values or not all(value is None or isinstance(value, str | int) for value in values):
        return []
    return list({(type(value), value): value for value in values}.values())


def kinds(schema: Schema) -> list[str]:
    """The JSON types that a schema states, by `type` or by its values."""
    stated = schema.get("type") or list(map(json_type, constants(schema)))
    return [stated] if isinstance(stated, str) else list(dict.fromkeys(stated))


def is_scalar(schema: Schema) -> bool:
    return bool(stated := kinds(schema)) and SCALARS.keys() >= set(stated)


def is_untyped(schema: Subschema) -> bool:
    """Whether it, or a member of its union, has neither a name nor a JSON type."""
    if not isinstance(schema, dict):
        return True
    if "$ref" in schema or literals(schema):
        return False
    if members := union_members(schema):
        return MEDIA not in schema and any(map(is_untyped, members))
    return not kinds(schema)


def is_plain(schema: Schema) -> bool:
    """Whether it has a structure that models cannot express, so that TypedDicts describe it."""
    if FROM_FILE in schema:
        return True
    if _STRUCTURE.isdisjoint(schema) and _COMBINATIONS.isdisjoint(schema):
        return False
    if "$ref" in schema or MEDIA in schema or is_model(schema) or literals(schema):
        return False
    if is_untyped(schema):
        return not is_scalar(schema) and _is_described(schema)
    containers = [kind for kind in kinds(schema) if kind not in SCALARS]
    if not containers or union_members(schema):
        return False
    return all(_is_irregular(kind, schema) for kind in containers)


def _is_described(schema: Subschema) -> bool:
    if not isinstance(schema, dict):
        return False
    if not is_untyped(schema) or kinds(schema) or not _STRUCTURE.isdisjoint(schema):
        return True
    return FROM_FILE in schema or all(map(_is_described, union_members(schema) or [True]))


def _is_irregular(kind: str, schema: Schema) -> bool:
    """Whether its items, or its values, cannot all be described by one schema."""
    special, general = (
        ("prefixItems", "items")
        if kind == "array"
        else ("patternProperties", "additionalProperties")
    )
    has_general = isinstance(schema.get(general), dict) and schema[general]
    return special in schema or (not has_general and not _COMBINATIONS.isdisjoint(schema))


def conjuncts(schema: Subschema, types: Mapping[str, Schema]) -> Iterator[Schema]:
    """A schema, and then those that it names or lists under `allOf`, the nearest first."""
    waiting, seen = [schema], set()
    for each in waiting:
        if isinstance(each, dict) and id(each) not in seen:
            seen.add(id(each))
            yield each
            waiting += [types[name]] if (name := type_name(each)) else []
            waiting += each.get("allOf", ())


def default_of(field: Subschema, types: Mapping[str, Schema]) -> Any:
    """What the runtime fills in when this field is left out, or NO_VALUE."""
    if not isinstance(field, dict) or NO_DEFAULT in field:
        return NO_VALUE
    if "$ref" not in field and "allOf" not in field:
        return field.get("default", NO_VALUE)
    return next((s["default"] for s in conjuncts(field, types) if "default" in s), NO_VALUE)


def other_fields(model: Schema, types: Mapping[str, Schema]) -> dict[str, tuple[Subschema, bool]]:
    """The schema of each key that `allOf` or a union adds to an object, and if it is required."""
    if _COMBINATIONS.isdisjoint(model):
        return {}
    always = list(conjuncts(model, types))
    members = [m for s in always for m in (*s.get("anyOf", ()), *s.get("oneOf", ()))]
    sometimes = [schema for member in members for schema in conjuncts(member, types)]
    required = {key for schema in always for key in schema.get("required", ())}
    found: dict[str, tuple[Subschema, bool]] = {}
    for keyword, holders in (("allOf", always), ("anyOf", sometimes)):
        stated: dict[str, list[Subschema]] = {}
        # A schema with an id resolves references by itself, so its parts cannot be taken out.
        for holder in (holder for holder in holders if "$id" not in holder):
            for key, field in holder.get("properties", {}).items():
                stated.setdefault(key, []).append(field)
        for key, own in stated.items():
            found.setdefault(key, (own[0] if len(own) == 1 else {keyword: own}, key in required))
    return {key: field for key, field in found.items() if key not in model["properties"]}


def outside_files(types: Mapping[str, Schema], roots: list[Schema]) -> set[str]:
    """The named types, less the parts of schema files. `roots` are the schemas with no name."""
    found = {name for name in types if "." not in name}
    waiting: list[Subschema] = [*roots, *map(types.__getitem__, found)]
    while waiting and len(found) < len(types):
        if isinstance(schema := waiting.pop(), dict) and FROM_FILE not in schema:
            waiting += [child for _, child in children(schema)]
            if (name := type_name(schema)) and name not in found:
                found.add(name)
                waiting.append(types[name])
    return found
