"""Where a schema keeps its subschemas, and what its references point at."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

Schema: TypeAlias = dict[str, Any]
Subschema: TypeAlias = Schema | bool

SECRET = "x-secret"
"""Marks the schema of a value that is declared `secret: true`."""

ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
    | {"$comment", "$schema"}
)

SAME_VALUE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
"""The keywords whose subschemas judge the value itself, rather than a part of it."""

_ONE = frozenset(
    {"items", "contains", "additionalProperties", "propertyNames", "contentSchema"}
    | {"unevaluatedItems", "unevaluatedProperties", "not", "if", "then", "else"}
)
_LIST = frozenset({"anyOf", "oneOf", "allOf", "prefixItems"})
_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})


def as_object(schema: Subschema) -> Schema:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def is_closed(schema: Schema) -> bool:
    """Whether it takes no keys but its own fields."""
    return schema.get("additionalProperties") is False and "patternProperties" not in schema


def children(schema: Subschema) -> Iterator[tuple[tuple[str | int, ...], Subschema]]:
    """Each direct subschema, with the keys that lead to it."""
    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword in _ONE:
            yield (keyword,), value
        elif keyword in _LIST:
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in _MAP:
            yield from (((keyword, name), child) for name, child in value.items())


def descendants(
    schema: Subschema, path: tuple[str | int, ...] = ()
) -> Iterator[tuple[tuple[str | int, ...], Schema]]:
    """The schema and every non-boolean schema inside it. References are not followed."""
    if isinstance(schema, dict):
        yield path, schema
        for steps, child in children(schema):
            yield from descendants(child, path + steps)


def stands_for(schema: Subschema) -> Iterator[str]:
    """The references that judge the same value as this schema. A cycle of these has no end."""
    if isinstance(schema, dict) and "$ref" in schema:
        yield schema["$ref"]
    for (keyword, *_), child in children(schema):
        if keyword in SAME_VALUE:
            yield from stands_for(child)


def map_children(schema: Schema, change: Callable[[Subschema], Subschema]) -> Schema:
    """A copy with `change` applied to each direct subschema."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _ONE:
            changed[keyword] = change(value)
        elif keyword in _LIST:
            changed[keyword] = [change(child) for child in value]
        elif keyword in _MAP:
            changed[keyword] = {name: change(child) for name, child in value.items()}
    return changed


def resolve(root: Schema, reference: str) -> Subschema | None:
    """What a `#/json/pointer` names in `root`; None for any other kind of reference."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return target if isinstance(target, dict | bool) else None


def assertions(schema: Schema) -> Schema:
    """The schema without its own annotations."""
    return {key: value for key, value in schema.items() if key not in ANNOTATIONS}


def union_members(schema: Schema) -> list[Subschema] | None:
    """The members of a schema that is a union, including one published as a whole input."""
    if isinstance(by := schema.get("x-discriminator"), str) and by in schema.get("required", ()):
        exact = schema.get("dependentSchemas", {}).get(by)
        if isinstance(exact, dict) and "anyOf" in exact:
            return list(exact["anyOf"])
    if "properties" in schema or "items" in schema:
        return None
    members: list[Subschema] | None = schema.get("anyOf") or schema.get("oneOf")
    return members
