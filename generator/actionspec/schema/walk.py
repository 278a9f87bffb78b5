"""Where a schema keeps its subschemas, and what its references point at."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

Schema: TypeAlias = dict[str, Any]
Subschema: TypeAlias = Schema | bool

MEDIA = "x-media"
"""Marks a `text`, `file`, `image` or `audio` value, which MCP carries as a content block."""

SECRET = "x-secret"
"""Marks the schema of a value that is declared `secret: true`."""

DISCRIMINATOR = "x-discriminator"
"""Names the field that tells the members of a union apart."""

ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
    | {"$comment", "$schema", SECRET}
)

SAME_VALUE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
"""The keywords whose subschemas apply to the value itself, rather than a part of it."""

# The keywords that hold one subschema, a list of them, and a map of them by name.
HOLD_ONE = frozenset(
    {"items", "contains", "additionalProperties", "propertyNames", "contentSchema"}
    | {"unevaluatedItems", "unevaluatedProperties", "not", "if", "then", "else"}
)
HOLD_LIST = frozenset({"anyOf", "oneOf", "allOf", "prefixItems"})
HOLD_MAP = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)


def as_object(schema: Subschema) -> Schema:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def closed_object(fields: dict[str, Schema], required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }


def is_closed(schema: Schema) -> bool:
    """Whether it takes no keys but its own fields."""
    return schema.get("additionalProperties") is False and "patternProperties" not in schema


def is_empty_object(schema: Schema) -> bool:
    """Whether `{}` is the only object that it takes."""
    return is_closed(schema) and not schema.get("properties")


def is_secret(schema: Subschema) -> bool:
    """Whether this schema itself marks its value as one to mask."""
    return isinstance(schema, dict) and (
        schema.get(SECRET) is True or schema.get("format") == "password"
    )


def children(schema: Subschema) -> Iterator[tuple[tuple[str | int, ...], Subschema]]:
    """Each direct subschema, with the keys that lead to it."""
    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword in HOLD_ONE:
            yield (keyword,), value
        elif keyword in HOLD_LIST:
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in HOLD_MAP:
            yield from (((keyword, name), child) for name, child in value.items())


def descendants(
    schema: Subschema, path: tuple[str | int, ...] = ()
) -> Iterator[tuple[tuple[str | int, ...], Schema]]:
    """The schema and every non-boolean schema inside it. References are not followed."""
    if isinstance(schema, dict):
        yield path, schema
        for steps, child in children(schema):
            yield from descendants(child, path + steps)


def in_place_refs(schema: Subschema) -> Iterator[str]:
    """The references that apply to the same value as this schema. A cycle of these has no end."""
    if isinstance(schema, dict) and "$ref" in schema:
        yield schema["$ref"]
    for (keyword, *_), child in children(schema):
        if keyword in SAME_VALUE:
            yield from in_place_refs(child)


def map_children(schema: Schema, change: Callable[[Subschema], Subschema]) -> Schema:
    """A copy with `change` applied to each direct subschema."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in HOLD_ONE:
            changed[keyword] = change(value)
        elif keyword in HOLD_LIST:
            changed[keyword] = [change(child) for child in value]
        elif keyword in HOLD_MAP:
            changed[keyword] = {name: change(child) for name, child in value.items()}
    return changed


def pointer_to(path: Iterable[str | int], start: str = "#") -> str:
    """The JSON pointer of a path, spelled as a `$ref` spells it."""
    steps = (quote(str(step).replace("~", "~0").replace("/", "~1"), safe="$") for step in path)
    return "/".join([start, *steps])


def lookup(document: Any, pointer: str) -> Any:
    """The value at a `#/json/pointer` in any JSON document. Raises LookupError if there is none."""
    if pointer != "#" and not pointer.startswith("#/"):
        raise LookupError(pointer)
    for step in unquote(pointer).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            document = document[int(key) if isinstance(document, list) else key]
        except (TypeError, ValueError):
            raise LookupError(pointer) from None
    return document


def resolve(root: Schema, reference: str) -> Subschema | None:
    """The schema that a `#/json/pointer` names in `root`; None for any other kind of reference."""
    try:
        target = lookup(root, reference)
    except LookupError:
        return None
    return target if isinstance(target, dict | bool) else None


def assertions(schema: Schema) -> Schema:
    """The schema without its own annotations."""
    return {key: value for key, value in schema.items() if key not in ANNOTATIONS}


def union_members(schema: Schema) -> list[Subschema] | None:
    """The members of a schema that is a union, including one published as a whole input."""
    if isinstance(by := schema.get(DISCRIMINATOR), str) and by in schema.get("required", ()):
        exact = schema.get("dependentSchemas", {}).get(by)
        if isinstance(exact, dict) and "anyOf" in exact:
            return list(exact["anyOf"])
    if "properties" in schema or "items" in schema:
        return None
    members: list[Subschema] | None = schema.get("anyOf") or schema.get("oneOf")
    return members
