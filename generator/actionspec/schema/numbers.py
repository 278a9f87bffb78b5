"""JSON from another system, read so that no number is rounded on its way into a schema."""

import json
import math
from decimal import Decimal
from functools import cache
from typing import Any

from .. import jsontext
from .from_text import kinds_of
from .node import Nodes
from .rewrite import Trimmer, as_decimal

_EXACT_DIGITS = 15
_MAX_EXPONENT = 400


class Literals:
    """Parses JSON, and remembers how each of its floats was written."""

    def __init__(self) -> None:
        # An entry holds its float, so that the id is not reused.
        self._texts: dict[int, tuple[float, str]] = {}
        self.has_false_integer = False
        """Whether a fraction was lost, as in 9007199254740993.5, whose nearest float is whole."""

    def loads(self, text: str) -> Any:
        """Raises ValueError for anything but JSON, as `jsontext.loads` does."""
        # The standard library alone would let NaN, unpaired surrogates and any depth through.
        jsontext.loads(text)
        return json.loads(text, parse_float=self._number)

    def exact(self, number: float) -> Decimal:
        return Decimal(self.text(number))

    def text(self, number: float) -> str:
        return entry[1] if (entry := self._texts.get(id(number))) else repr(number)

    def _number(self, text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise ValueError("a number is too large")
        if number.is_integer() and (len(text) > _EXACT_DIGITS or not number):
            try:
                exact = Decimal(text)
            except ArithmeticError:
                raise ValueError("a number's exponent is too large") from None
            if exact != exact.to_integral_value():
                self.has_false_integer = True
            elif exact != Decimal(repr(number)):
                return int(exact)
        self._texts[id(number)] = number, text
        return number


class ExactTrimmer(Trimmer):
    """Trims, and gives a `decimal` the digits of the JSON number that stands in its place."""

    def __init__(self, literals: Literals) -> None:
        super().__init__()
        self.literals = literals
        self.kinds = cache(_kinds)

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if nodes and type(value) in (int, float):
            return self.number(nodes, value)
        return super().rewrite(nodes, value)

    def number(self, nodes: Nodes, value: float) -> Any:
        kinds = self.kinds(nodes)
        if "number" in kinds:
            return value
        if "integer" in kinds and isinstance(value, int):
            return value
        exact = self.literals.exact(value)
        if "integer" in kinds and exact == exact.to_integral_value():
            return int(exact)
        if abs(exact.adjusted()) < _MAX_EXPONENT and (text := as_decimal(nodes, exact)):
            return text
        # As a float it could pass for an integer.
        return self.literals.text(value) if kinds <= {"integer", "null"} else value


def _kinds(nodes: Nodes) -> frozenset[str]:
    """The JSON types that all of the nodes take."""
    kinds = {"object", "array", "string", "number", "integer", "boolean", "null"}
    for own in map(kinds_of, nodes):
        if "any" not in own:
            kinds &= own | ({"integer"} if "number" in own else set())
    return frozenset(kinds)
