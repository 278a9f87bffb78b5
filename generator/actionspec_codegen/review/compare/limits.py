"""Compares the bounds, lengths, patterns and formats of two cases."""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from actionspec.schema import decimals
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import SIZES, Case
from actionspec.schema.samples.patterns import search
from actionspec.schema.validate import validator

from .gap import Gap


def tighter(left: Case, right: Case) -> Iterator[Gap]:
    """A gap for each limit of `right` that `left` lacks. Its subject may yet prove to be empty."""
    if left.kind == "number":
        yield from _of_numbers(left, right)
    if size := SIZES.get(left.kind):
        if left.min_size < right.min_size:
            short = left.also({f"max{size}": right.min_size - 1})
            yield _limit(f"min{size}", left.min_size or None, right.min_size, short)
        if left.max_size > right.max_size:
            long = left.also({f"min{size}": right.max_size + 1})
            yield _limit(f"max{size}", _finite(left.max_size), right.max_size, long)
    if left.kind == "string":
        patterns = right.stated("pattern")
        if right.decimal is not None:
            yield from _of_decimals(left, right.decimal)
            patterns = [p for p in patterns if p != decimals.pattern(right.decimal.get("scale"))]
        yield from _unstated("pattern", left, right, patterns)
        yield from _unstated("format", left, right, list(filter(enforced, right.stated("format"))))
    unique = left.kind != "array" or any(left.stated("uniqueItems")) or left.max_size < 2
    if not unique and any(right.stated("uniqueItems")):
        yield _limit("uniqueItems", None, True, left.but_not(SchemaNode({"uniqueItems": True})))


def contradictory(case: Case) -> bool:
    """Whether its own limits leave no value."""
    if case.kind == "number":
        (low, low_out), (high, high_out) = case.lower_bound, case.upper_bound
        return low > high or (low == high and (low_out or high_out))
    if case.kind not in SIZES:
        return False
    match, avoid = tuple(case.stated("pattern")), tuple(case.avoided("pattern"))
    if case.kind == "string" and (match or avoid) and case.min_size <= case.max_size:
        found = search(match, avoid, case.min_size, case.max_size)
        return bool(set(match) & set(avoid)) or (found.exact and found.text is None)
    return case.min_size > case.max_size


@cache
def enforced(name: str) -> bool:
    """Whether the validator checks this format. Any other is only an annotation."""
    return not validator({"format": name}).is_valid("\\ [{%")


def _of_numbers(left: Case, right: Case) -> Iterator[Gap]:
    if not left.integral and right.says_integer:
        yield Gap("type", subjects=(left.but_not(SchemaNode({"type": "integer"})),))
    for name, ours, theirs, beyond in (
        ("minimum", left.lower_bound, right.lower_bound, ("exclusiveMaximum", "maximum")),
        ("maximum", left.upper_bound, right.upper_bound, ("exclusiveMinimum", "minimum")),
    ):
        bound, exclusive = theirs
        if ours != theirs and _finite(bound) is not None:
            # If the right takes only integers, the gap in type already covers the fractions.
            whole = left.also({"type": "integer"}) if right.integral else left
            yield _limit(
                name, _bound(*ours), _bound(*theirs), whole.also({beyond[exclusive]: bound})
            )
    # Only whole steps are sure to divide as a validator's floating point does.
    whole_steps = [step for step in left.stated("multipleOf") if step % 1 == 0]
    whole_steps += [1] if left.integral else []
    unmet = [
        step
        for step in right.stated("multipleOf")
        if all(Fraction(ours) % Fraction(step) for ours in whole_steps)
    ]
    yield from _unstated("multipleOf", left, right, unmet)


def _of_decimals(left: Case, theirs: decimals.Limits) -> Iterator[Gap]:
    if left.decimal is None:
        other = SchemaNode({"pattern": decimals.pattern(theirs.get("scale"))})
        yield Gap("type", subjects=(left.but_not(other),))
    ours = left.decimal or {}
    for name, limit in theirs.items():
        # An exclusive bound implies the inclusive one, and an inclusive one may do the reverse.
        side = name.removeprefix("exclusive").lower()
        own = {n: ours[n] for n in ours if n.removeprefix("exclusive").lower() == side}
        if name == "scale":
            implied = left.decimal is None or ours.get(name, math.inf) <= limit
        else:
            implied = any(
                decimals.BOUNDS[side if n != side else name](Decimal(bound), Decimal(limit))
                for n, bound in own.items()
            )
        if not implied:
            beyond = left.but_not(SchemaNode({decimals.DECIMAL: {name: limit}}))
            was = next((_decimal_limit(n, value) for n, value in own.items()), None)
            yield _limit(side, was, _decimal_limit(name, limit), beyond)


def _decimal_limit(name: str, limit: Any) -> Any:
    return {"exclusive": limit} if name.startswith("exclusive") else limit


def _unstated(keyword: str, left: Case, right: Case, demands: list[Any]) -> Iterator[Gap]:
    ours = left.stated(keyword)
    was = next((value for value in ours if value not in right.stated(keyword)), None)
    for demand in demands:
        if demand not in ours:
            yield _limit(keyword, was, demand, left.but_not(SchemaNode({keyword: demand})))


def _limit(keyword: str, left: Any, right: Any, subject: Case) -> Gap:
    return Gap("limit", keyword, left, right, subjects=(subject,))


def _finite(number: float) -> float | None:
    return None if abs(number) == math.inf else number


def _bound(bound: float, exclusive: bool) -> Any:
    return {"exclusive": bound} if exclusive else _finite(bound)
