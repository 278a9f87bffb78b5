"""Two sets of constraints on one value, as one."""

from typing import Any

from . import decimals
from .walk import ANNOTATIONS, Schema

LOWER_BOUNDS = frozenset(
    {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties", "minContains"}
)
UPPER_BOUNDS = frozenset(
    {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties", "maxContains"}
)
BOUNDS = LOWER_BOUNDS | UPPER_BOUNDS


def tightest(keyword: str, *bounds: Any) -> Any:
    """Of several values for one keyword of `BOUNDS`, the one that implies the others."""
    return max(bounds) if keyword in LOWER_BOUNDS else min(bounds)


def narrow(schema: Schema, more: Schema) -> Schema:
    """`schema` with these annotations and constraints added. Where both constrain, both hold."""
    narrowed = dict(schema)
    for key, value in more.items():
        if key not in schema or key in ANNOTATIONS or schema[key] == value:
            narrowed[key] = value
        elif key in BOUNDS:
            narrowed[key] = tightest(key, schema[key], value)
        elif key == decimals.DECIMAL and decimals.is_decimal(schema):
            narrowed |= decimals.schema_of(decimals.tightest([schema[key], value]))
        else:
            narrowed["allOf"] = [*narrowed.get("allOf", []), {key: value}]
    return narrowed
