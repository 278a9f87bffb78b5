"""PostgreSQL's types, and exact conversion of their values.

asyncpg alone would truncate 1.5 to an integer, and read `infinity` as a day of the year 9999.
"""

import base64
import datetime as dt
import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from ... import jsontext
from .driver import SqlType
from .rows import TEXT_KINDS, Inexact, exact_float, parse_json

_EPOCH = dt.datetime(2000, 1, 1)
_NUMBERS = frozenset({"integer", "number", "decimal"})
_HAS_NUL = "holds the character U+0000, which the database cannot store"


@dataclass(frozen=True)
class PostgresType(SqlType):
    """`write` makes an argument of a JSON value, and raises Inexact or ValueError.

    `read` is for the values that `rows` could not convert without knowing their type.
    """

    write: Callable[[Any], Any] | None = None
    read: Callable[[Any], Any] | None = None

    def argument(self, value: Any) -> Any:
        if value is None:
            return None
        if self.write is None:
            raise Inexact(f"cannot be sent as the type {self.name}")
        try:
            return self.write(value)
        except (ValueError, TypeError, ArithmeticError):
            raise Inexact(f"is not a value of the database's type {self.name}") from None


def _number(value: Any) -> Decimal:
    if type(value) is str and not re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value):
        raise ValueError
    if type(value) not in (str, int, float):
        raise TypeError
    return Decimal(repr(value) if type(value) is float else value)


def _integer(bits: int, value: Any) -> int:
    # Two tenants such as "1" and "1.0" must not become one.
    if type(value) is str and str(int(value)) != value:
        raise ValueError
    number = value if type(value) is int else _number(value)
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1) or number != int(number):
        raise Inexact(f"must be a whole number of at most {bits} bits")
    return int(number)


def _read_real(value: float) -> float:
    """The shortest number that is the same in four bytes, which is what PostgreSQL prints."""
    stored = struct.pack("f", value)
    forms = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((form for form in forms if struct.pack("f", form) == stored), value)


def _real(value: Any) -> float:
    number = exact_float(_number(value))
    if _read_real(struct.unpack("f", struct.pack("f", number))[0]) != number:
        raise Inexact("has more digits than the database's type real keeps")
    return number


def _text(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is not str:
        raise TypeError
    if "\0" in value:
        raise Inexact(_HAS_NUL)
    return value


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise TypeError
    return value


def _bytes(value: Any) -> bytes:
    return value if type(value) is bytes else base64.b64decode(value, validate=True)


def _json(value: Any) -> str:
    text = jsontext.dumps(base64.b64encode(value).decode() if type(value) is bytes else value)
    if "\\u0000" in text.replace("\\\\", ""):
        raise Inexact(_HAS_NUL)
    return text


def _moment(kind: type[dt.datetime | dt.time], has_offset: bool, value: Any) -> Any:
    if re.search(r"\.[0-9]{6}0*[1-9]", value):
        raise Inexact("is finer than the microseconds that the database keeps")
    parsed = kind.fromisoformat(value.upper())
    if (parsed.tzinfo is not None) != has_offset:
        raise Inexact("needs an offset from UTC" if has_offset else "must have no offset from UTC")
    return parsed


def _array(items: PostgresType, value: Any) -> list[Any]:
    if type(value) is not list:
        raise TypeError
    nests = items.write is not _json
    if nests and len({_shape(item) for item in value}) > 1:
        raise Inexact("must hold lists that are all of one length")
    return [_array(items, v) if nests and type(v) is list else items.argument(v) for v in value]


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value), *_shape(value[0] if value else None)) if type(value) is list else ()


def _read_array(read: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is list:
        return [_read_array(read, item) for item in value]
    return None if value is None else read(value)


def array_of(items: PostgresType) -> PostgresType:
    kinds = frozenset({"array"} if items.write else ())
    read = items.read and partial(_read_array, items.read)
    write = partial(_array, items)
    return PostgresType(f"{items.name}[]", kinds, kinds, items, items.advice, write, read)


def unsupported(name: str) -> PostgresType:
    return PostgresType(name, advice="no field holds that type exactly, so cast it from or to text")


def _type(
    name: str, kinds: frozenset[str] | set[str], write: Callable[[Any], Any], **more: Any
) -> PostgresType:
    fields: dict[str, Any] = {"fills": frozenset(kinds), "takes": frozenset(kinds)} | more
    return PostgresType(name, write=write, **fields)


_JSON_KINDS = _NUMBERS | TEXT_KINDS | {"boolean", "array", "object"}
TEXT = _type("text", TEXT_KINDS, _text)
BY_NAME = {
    "int2": _type("smallint", _NUMBERS, partial(_integer, 16)),
    "int4": _type("integer", _NUMBERS, partial(_integer, 32)),
    "int8": _type("bigint", _NUMBERS, partial(_integer, 64)),
    "numeric": _type("numeric", _NUMBERS, _number, fills=_NUMBERS | {"string"}),
    "float4": _type("real", _NUMBERS, _real, fills=frozenset({"number"}), read=_read_real),
    "float8": _type(
        "double precision",
        _NUMBERS,
        lambda value: exact_float(_number(value)),
        fills=frozenset({"number"}),
    ),
    "bool": _type("boolean", {"boolean"}, _boolean),
    "uuid": _type("uuid", {"uuid", "string"}, lambda value: UUID(_text(value))),
    "date": _type("date", {"date", "string"}, dt.date.fromisoformat),
    "timestamptz": _type(
        "timestamptz", {"date-time", "string"}, partial(_moment, dt.datetime, True)
    ),
    "timestamp": _type(
        "timestamp",
        {"string"},
        partial(_moment, dt.datetime, False),
        advice="it has no offset, so convert it with `AT TIME ZONE`, or use a `string`",
    ),
    "time": _type("time", {"string"}, partial(_moment, dt.time, False)),
    "bytea": _type(
        "bytea", {"byte", "string"}, _bytes, read=lambda value: base64.b64encode(value).decode()
    ),
    "json": _type("json", _JSON_KINDS, _json, read=parse_json),
    "jsonb": _type("jsonb", _JSON_KINDS, _json, read=parse_json),
}


def _decoder(epoch: dt.date, unit: dt.timedelta, bits: int) -> Callable[[tuple[int]], Any]:
    infinities = {2 ** (bits - 1) - 1: math.inf, -(2 ** (bits - 1)): -math.inf}

    def decode(stored: tuple[int]) -> Any:
        try:
            return epoch + unit * stored[0]
        except OverflowError:
            return infinities.get(stored[0], math.nan)

    return decode


def _codec(epoch: dt.date, unit: dt.timedelta, bits: int) -> dict[str, Any]:
    def encode(value: Any) -> tuple[int]:
        if type(epoch) is dt.date:
            value = dt.date.fromordinal(value.toordinal())
        return ((value - epoch) // unit,)

    return {"encoder": encode, "decoder": _decoder(epoch, unit, bits), "format": "tuple"}


def _encode_time(value: dt.time) -> tuple[int]:
    seconds = (value.hour * 60 + value.minute) * 60 + value.second
    return (seconds * 10**6 + value.microsecond,)


def _decode_time(stored: tuple[int]) -> Any:
    moment = _EPOCH + dt.timedelta(microseconds=stored[0])
    return moment.time() if moment.date() == _EPOCH.date() else math.nan


CODECS = {
    "time": {"encoder": _encode_time, "decoder": _decode_time, "format": "tuple"},
    "date": _codec(_EPOCH.date(), dt.timedelta(days=1), 32),
    "timestamp": _codec(_EPOCH, dt.timedelta(microseconds=1), 64),
    "timestamptz": _codec(_EPOCH.replace(tzinfo=dt.UTC), dt.timedelta(microseconds=1), 64),
}
"""Like asyncpg's own, but `infinity` is that float, and a year or time that Python lacks is NaN."""
