"""`approval.unless` as JSON Schema, which the server enforces and a diff compares."""

from collections.abc import Mapping
from typing import Any

from ..schema import decimals
from ..schema.node import SchemaNode
from ..schema.walk import Schema

CONSTRAINT_TYPES = {
    **dict.fromkeys(("pattern", "minLength", "maxLength"), "string"),
    **dict.fromkeys(("minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"), "number"),
    "multipleOf": "number",
}
"""The constraints that a condition may hold, beside `enum`, each with the type that it is for."""


def unless_schema(unless: Mapping[str, Any], input: SchemaNode) -> Schema:
    """Accepts the arguments, with their defaults, that need no approval."""
    fields = {name: condition_schema(unless[name], input.fields[name]) for name in unless}
    return {"type": "object", "properties": fields, "required": list(fields)}


def condition_schema(condition: Any, field: SchemaNode) -> Schema:
    """Accepts the values of a field that meet its condition: a scalar, or constraints."""
    constraints = condition if isinstance(condition, dict) else {"enum": [condition]}
    if holds_decimals(field):
        return _decimal_schema(constraints)
    # In JSON Schema a value of another type passes a constraint, and here it must not.
    types = [CONSTRAINT_TYPES[key] for key in constraints if key != "enum"]
    return constraints | ({"type": types[0]} if types else {})


def holds_decimals(field: SchemaNode) -> bool:
    return any(decimals.is_decimal(form.schema) for form in field.alternatives)


def _decimal_schema(constraints: Mapping[str, Any]) -> Schema:
    """A decimal is compared by its value, so "1.5" equals "1.50"."""
    bounds = {key: bound for key, bound in constraints.items() if key != "enum"}
    if "enum" not in constraints:
        return decimals.schema_of(bounds)
    points = ({"minimum": value, "maximum": value} for value in constraints["enum"])
    return {"anyOf": [decimals.schema_of(decimals.tightest([bounds, one])) for one in points]}
