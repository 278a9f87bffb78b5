"""The `decimal` type: an exact number, which is a string in JSON.

    {"type": "string", "pattern": "...", "x-decimal": {"scale": 2, "minimum": "0.01"}}

The pattern is for any validator. Ours also enforces `x-decimal`, which compares by value.
"""

import operator
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from .walk import Schema

DECIMAL = "x-decimal"
MAX_DIGITS = 4000
"""How far from the point a number's exponent may reach, for it to be written out."""
EXAMPLE = 'a decimal in a string, such as "12.50"'
TOO_PRECISE = "a Decimal with more digits than a float keeps; declare it as `decimal`"

Limits: TypeAlias = Mapping[str, Any]
"""The value of `x-decimal`: a `scale`, and any of `BOUNDS` as text."""

BOUNDS = {
    "minimum": operator.ge,
    "exclusiveMinimum": operator.gt,
    "maximum": operator.le,
    "exclusiveMaximum": operator.lt,
}

_TEXT = re.compile(r"-?[0-9]+(?:\.([0-9]+))?")


def schema_of(limits: Limits) -> Schema:
    """The schema of a decimal with these limits."""
    return {"type": "string", "pattern": pattern(limits.get("scale")), DECIMAL: dict(limits)}


def is_decimal(schema: Schema) -> bool:
    return isinstance(schema.get(DECIMAL), dict) and schema.get("type") == "string"


def pattern(scale: int | None) -> str:
    digits = "+" if scale is None else f"{{1,{scale}}}"
    return "^-?[0-9]+$" if scale == 0 else rf"^-?[0-9]+(\.[0-9]{digits})?$"


def tightest(several: Iterable[Any]) -> dict[str, Any]:
    """The limits that hold where all of these do."""
    merged: dict[str, Any] = {}
    for limits in several:
        for name, limit in limits.items() if isinstance(limits, dict) else ():
            pick = max if name in ("minimum", "exclusiveMinimum") else min
            both: list[Any] = [merged.get(name, limit), limit]
            merged[name] = pick(both, key=Decimal)
    return merged


def broken_limit(limits: Limits, text: str) -> str | None:
    """The name of a limit that a text breaks, or "type" if it is no decimal. None if it fits."""
    if not (match := _TEXT.fullmatch(text)):
        return "type"
    for name, limit in limits.items():
        if name == "scale":
            if len(match[1] or "") > limit:
                return name
        elif not BOUNDS[name](Decimal(text), Decimal(limit)):
            return name
    return None


def as_text(number: Decimal | int, scale: int | None = None) -> str | None:
    """A number with no exponent, and no final zeros past `scale`. It is never rounded.

    None for NaN, an infinity, and an exponent past `MAX_DIGITS`.
    """
    number = Decimal(number)
    if not number.is_finite() or abs(number.adjusted()) > MAX_DIGITS:
        return None
    whole, _, fraction = f"{number:f}".partition(".")
    if scale is not None:
        fraction = fraction[:scale] + fraction[scale:].rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def as_number(number: Decimal) -> int | float | None:
    """The JSON number that equals it, or None if a float cannot keep its digits."""
    if number == number.to_integral_value() and number.adjusted() < MAX_DIGITS:
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else None


class Keyword:
    """`x-decimal`, for the validator. In another API's schema the name may mean something else."""

    def __init__(self, parent_schema: Schema, value: Any, schema_path: list[str | int]) -> None:
        self._limits = value if isinstance(value, dict) else None
        for name, limit in (self._limits or {}).items():
            is_bound = name in BOUNDS and isinstance(limit, str) and _TEXT.fullmatch(limit)
            if not is_bound and not (name == "scale" and type(limit) is int):
                raise ValueError(f"`{DECIMAL}` takes a whole `scale`, and bounds as strings")
        # The usual decimal has no bounds, and then the pattern beside it has said everything.
        limits = self._limits or {}
        if limits.keys() <= {"scale"} and parent_schema.get("pattern") == pattern(
            limits.get("scale")
        ):
            self._limits = None

    def validate(self, instance: Any) -> None:
        applies = self._limits is not None and isinstance(instance, str)
        if applies and broken_limit(self._limits or {}, instance):
            raise ValueError
