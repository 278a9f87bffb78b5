"""The messages of validation errors. They name rules and keys, and never a value that was sent."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from jsonschema_rs import ValidationError, ValidationErrorKind

from ..spelling import nearest
from .decimals import EXAMPLE, Limits, broken_limit, is_decimal
from .node import SchemaNode, json_type

FITS_SEVERAL = "must fit exactly one of its forms, and fits several"
NOT_ALLOWED = "is not allowed here"
TOO_COSTLY = "holds text that takes too long to check against a pattern; send less, or simpler text"
TOO_LARGE = "does not fit its schema, and is too large to say where; send less at once"

_MAX_LISTED = 50
_A = {"array": "an array", "integer": "an integer", "object": "an object", "null": "null"}
_A["decimal"] = EXAMPLE
_RULES = {
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "multipleOf": "must be a multiple of {}",
    "scale": "must have at most {} digits after the point",
    "pattern": "must match the pattern {}",
    "uniqueItems": "must not repeat an item",
    "falseSchema": NOT_ALLOWED,
    "oneOfMultipleValid": FITS_SEVERAL,
}
_FORMATS = {
    "date": "a date, such as 2026-01-31",
    "date-time": "a time with an offset and no leap second, such as 2026-01-31T09:30:00Z",
    "time": "a time of day with seconds and an offset, such as 09:30:00Z or 09:30:00+01:00",
    "duration": "an ISO 8601 duration with no sign or fraction, such as P1DT12H or PT30S",
    "email": "an email address",
    "uri": "an absolute URI with a scheme, with spaces and non-ASCII characters percent-encoded",
    "uri-reference": "a URI or a path, with spaces and non-ASCII characters percent-encoded",
    "uuid": "a UUID",
}


def wrong_type(members: list[SchemaNode], value: Any) -> str:
    if isinstance(value, str):
        for opening, kind in (("{", "object"), ("[", "array")):
            if any(kind in m.types for m in members) and value.lstrip().startswith(opening):
                return f"must be {_a(kind)}: send the {kind} itself, not a string of JSON"
    constants = [constant for member in members for constant in member.constants or ()]
    types = dict.fromkeys(
        "decimal" if is_decimal(member.schema) else kind
        for member in members
        if not member.constants
        for kind in sorted(member.types)
    )
    forms = " or ".join([*([one_of(constants)] if constants else []), *map(_a, types)])
    return f"must be {forms}" + (f", not {_a(json_type(value))}" if types else "")


def unknown_key(key: str, allowed: Collection[str], patterns: Sequence[str] = ()) -> str:
    if not (allowed or patterns):
        return "is an unknown key; no keys are allowed here"
    guess = nearest(key, allowed)
    start = f"is an unknown key; did you mean `{guess}`? The" if guess else "is an unknown key; the"
    keys = [*allowed, *(f"any that matches {pattern}" for pattern in patterns)]
    return f"{start} keys allowed here: {_listed(keys)}"


def rule(keyword: str, stated: Any, *, gave_up: bool = False) -> str:
    """What a keyword demands. `gave_up` says that matching a pattern was cut short."""
    if keyword == "enum":
        return "must be " + one_of(stated)
    return _RULES[keyword].format(stated) + (", and took too long to check" if gave_up else "")


def constraint(keyword: str, stated: Any) -> str | None:
    """What a bound, a pattern or a format demands. None for any other keyword."""
    if keyword == "format":
        return "must be " + _FORMATS.get(stated, f"in the format {stated}")
    return rule(keyword, stated) if keyword in _RULES and stated is not False else None


def broken_decimal(limits: Limits, text: str) -> str:
    if (name := broken_limit(limits, text)) and name in limits:
        return rule(name, limits[name])
    return f"must be {EXAMPLE}, with no exponent, space or separator"


def broken_rule(error: ValidationError) -> str:
    name, detail = error.kind.name, error.kind.value
    if name == "const":
        return rule("enum", [detail])
    if (name in _RULES or name == "enum") and not isinstance(
        error.kind, ValidationErrorKind.Custom
    ):
        return rule(name, detail)
    if name == "type":
        return "must be " + " or ".join(map(_a, detail))
    if name == "format" and (words := constraint(name, detail)):
        return words
    keyword = error.schema_path[-1] if error.schema_path else name
    return f"does not fit the schema's `{keyword}` rule"


def _a(kind: str) -> str:
    return _A.get(kind, f"a {kind}")


def one_of(values: Sequence[Any]) -> str:
    listed = _listed([json.dumps(v, ensure_ascii=False) for v in values[:_MAX_LISTED]], len(values))
    return listed if len(values) == 1 else f"one of {listed}"


def _listed(words: Sequence[str], total: int = 0) -> str:
    more = (total or len(words)) - _MAX_LISTED
    return ", ".join(words[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
