"""What the compiler knows of JSON Schema's keywords, beyond `actionspec.schema.walk`."""

from typing import TypeAlias

import jsonschema_rs
from actionspec.schema.walk import Schema, assertions, descendants
from actionspec.spelling import nearest

Steps: TypeAlias = tuple[str | int, ...]
"""The keys that lead to a subschema, such as `("properties", "issues", "items")`."""

JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")

DEFS = "#/$defs/"
ADDRESSING = frozenset({"$defs", "definitions", "$schema", "$id", "$anchor"})
"""The keywords that organise a document and validate nothing. A part that is moved drops them."""
DYNAMIC_ANCHORS = frozenset({"$dynamicAnchor", "$recursiveAnchor"})
DYNAMIC_REFERENCES = ("$dynamicRef", "$recursiveRef")

CONSTRAINED_TYPES = {
    **dict.fromkeys(("pattern", "minLength", "maxLength"), ("string",)),
    **dict.fromkeys(("minItems", "maxItems", "uniqueItems"), ("array",)),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), ("integer", "number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ("integer", "number")),
    "format": ("string", "integer", "number"),
}
"""The JSON types that each constraint of the spec language applies to."""

_FORMATS = jsonschema_rs.known_formats(jsonschema_rs.Draft202012)


def def_name(schema: Schema) -> str:
    """The entry of `$defs` that a schema's `$ref` names."""
    return str(schema["$ref"]).removeprefix(DEFS)


def def_names(schema: Schema) -> list[str]:
    """The entries of `$defs` that a schema refers to directly, each once and in order."""
    return list(dict.fromkeys(def_name(s) for _, s in descendants(schema) if "$ref" in s))


def annotations(schema: Schema) -> Schema:
    """A schema's own keywords that describe a value, and do not validate it."""
    asserted = assertions(schema)
    return {key: value for key, value in schema.items() if key not in asserted}


def nearest_format(name: str) -> str | None:
    """The enforced format that this is a misspelling of."""
    return None if name in _FORMATS else nearest(name, _FORMATS)
