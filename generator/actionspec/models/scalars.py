"""JSON's strings and numbers as Python's dates, UUIDs and integers, with no digit lost."""

import datetime as dt
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self, SupportsIndex
from uuid import UUID

from pydantic_core import to_jsonable_python

from ..schema.decimals import DECIMAL
from .internals import serialized_by

_MICROSECOND_END = len("2026-01-01T00:00:00.000000")


class RoundedInteger(Exception):
    """Parsing may have rounded an integer that was written like `1234567890123456789.0`."""

    def __init__(self, number: float) -> None:
        self.number = number


def as_int(value: Any) -> Any:
    """`1e23` is 10**23, as it was written, and not the float that is nearest to that."""
    return int(Decimal(repr(value))) if type(value) is float and value.is_integer() else value


def as_exact_int(value: Any) -> Any:
    """As `as_int`, but raises RoundedInteger if it may not be the integer that was sent."""
    if type(value) is int:
        return value
    if type(value) is float and abs(value) >= 2**53:
        raise RoundedInteger(value)
    return as_int(value)


def _with_digits(moment: "PreciseDatetime", text: str) -> str:
    zone = text[19:].lstrip(".0123456789")
    return f"{text[:19]}.{moment.microsecond:06}{moment.further_digits}{zone}"


@serialized_by(lambda moment, mode: moment._dumped(mode))
class PreciseDatetime(dt.datetime):
    """A datetime that was sent with digits past the microsecond, and writes them out again.

    Go and .NET write such times, and an API may want its own timestamp back as a cursor.
    Arithmetic and comparison know only microseconds.
    """

    further_digits = ""

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        text = super().isoformat(sep, timespec)
        return _with_digits(self, text) if self.further_digits and timespec == "auto" else text

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return *super().__reduce_ex__(protocol), vars(self)

    def __conform__(self, protocol: Any) -> Any:
        # sqlite3 looks its adapters up by exact class, and then asks the object.
        return sys.modules["sqlite3"].adapt(self._rounded(), protocol, None)

    def _rounded(self) -> dt.datetime:
        return dt.datetime.combine(self.date(), self.timetz())

    def _dumped(self, mode: str) -> Any:
        if mode != "json" or not self.further_digits:
            return self._rounded()
        return _with_digits(self, to_jsonable_python(self._rounded()))

    @classmethod
    def parse(cls, text: str) -> Self | dt.datetime:
        """Read RFC 3339. Without further digits, the result is a plain `datetime`."""
        text = text.upper()
        fraction = text[: -1 if text.endswith("Z") else -len("+00:00")]
        if not (digits := fraction[_MICROSECOND_END:].rstrip("0")):
            return dt.datetime.fromisoformat(text)
        moment = cls.fromisoformat(text)
        moment.further_digits = digits
        return moment


FORMATS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "date": (dt.date, dt.date.fromisoformat),
    "date-time": (dt.datetime, PreciseDatetime.parse),
    "uuid": (UUID, UUID),
    DECIMAL: (Decimal, Decimal),
}
"""The Python type of each string format that has one and of a `decimal`, and its parser."""
