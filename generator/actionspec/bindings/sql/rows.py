"""Columns as the JSON of the fields that they fill. A value arrives exactly, or not at all."""

import base64
import datetime as dt
import json
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache, cached_property
from typing import Any
from uuid import UUID

import pydantic_core

from ...schema import decimals
from ...schema.node import SchemaNode
from ...schema.rewrite import trimmed
from .driver import Result

_FORMATS = frozenset({"date", "date-time", "uuid", "byte"})
TEXT_KINDS = _FORMATS | {"string", "decimal"}
_NOT_FINITE = "is infinite, NaN or out of range, which JSON cannot hold"
_SPELLED_BY_PYDANTIC = {dt.datetime, dt.date, dt.time, type(None)}
_UNCHANGED: dict[str, set[type]] = {
    "integer": {int},
    "number": {int},
    "boolean": {bool},
    "null": {type(None)},
    "any": {str, int, bool, type(None)},
    **{kind: {str} for kind in TEXT_KINDS},
}


class Inexact(Exception):
    """A value cannot be carried exactly. The text follows its name, and never quotes it."""


class ResultMisfit(Exception):
    """The rows cannot be the action's result. The text names columns, and no values."""


class FieldType:
    """What a field's schema takes. `kinds` has JSON's types, `any`, and the formats that matter."""

    def __init__(self, node: SchemaNode) -> None:
        self.node = node
        self.kinds = {kind for leaf in node.alternatives for kind in _kinds(leaf)}
        self.objects = [leaf for leaf in node.alternatives if _kinds(leaf) & {"object", "any"}]
        self._unchanged = {held for kind in self.kinds for held in _UNCHANGED.get(kind, ())}
        self._field = cache(self._find_field)

    @cached_property
    def items(self) -> "FieldType":
        found = [leaf.items for leaf in self.node.alternatives if "array" in leaf.types]
        return FieldType(found[0] if len(found) == 1 and found[0] else SchemaNode({}))

    def field(self, name: str) -> "FieldType | None":
        """The type of one of its fields, or None if it has no place for that key."""
        return self._field(name)

    def _find_field(self, name: str) -> "FieldType | None":
        for leaf in self.objects:
            if not (nodes := leaf.of_key(name) or [SchemaNode({})])[0].refuses_all:
                return FieldType(nodes[0])
        return None

    def requires(self, name: str) -> bool:
        return all(name in leaf.required for leaf in self.objects)

    def convert_all(self, values: Sequence[Any]) -> Sequence[Any]:
        """As `convert`, but a column of one usual type takes no Python call for each value."""
        held = set(map(type, values))
        if held <= self._unchanged:
            return values
        if held <= _SPELLED_BY_PYDANTIC:
            spelled: list[Any] = pydantic_core.to_jsonable_python(values)
            return spelled
        if held == {Decimal} and "decimal" in self.kinds:
            texts = list(map(str, values))
            if not self._needs_respelling(" ".join(texts)):
                return texts
        return list(map(self.convert, values))

    def convert(self, value: Any) -> Any:
        """A driver's value as JSON. Raises Inexact. Whether it then fits is for the schema."""
        held, kinds = type(value), self.kinds
        if value is None or held is bool or held in self._unchanged:
            return value
        if held in _SPELLED_BY_PYDANTIC:
            return pydantic_core.to_jsonable_python(value)
        if held is Decimal:
            return self._decimal(value)
        if held is float:
            if not math.isfinite(value):
                raise Inexact(_NOT_FINITE)
            if "decimal" in kinds and "number" not in kinds:
                raise Inexact("is a binary float, which is not exact enough for a decimal")
            is_whole = "integer" in kinds and value.is_integer()
            if is_whole and abs(value) > 2**53 and "number" not in kinds:
                raise Inexact("is a float too large to be an exact integer")
            return int(value) if is_whole and abs(value) <= 2**53 else value
        if held is int:
            if "boolean" in kinds and value in (0, 1):
                return bool(value)
            return str(value) if "decimal" in kinds else value
        if held is str:
            # SQLite keeps JSON as text.
            parsed = parse_json(value) if kinds & {"array", "object"} else value
            return value if type(parsed) is str else self.convert(parsed)
        if held is list:
            return list(self.items.convert_all(value))
        if held is dict:
            fields = ((key, self.field(key), item) for key, item in value.items())
            return trimmed(self.node, {k: kind.convert(item) for k, kind, item in fields if kind})
        if isinstance(value, UUID):
            return str(value)
        if held is bytes and "byte" in kinds:
            return base64.b64encode(value).decode()
        raise Inexact("has a type that this field cannot hold")

    def _decimal(self, value: Decimal) -> Any:
        if (text := decimals.as_text(value, self._scale)) is None:
            raise Inexact(_NOT_FINITE)
        if "decimal" in self.kinds or "string" in self.kinds:
            return text
        return int(value) if value == value.to_integral_value() else exact_float(value)

    def at_scale(self, text: str) -> str:
        """A decimal argument in one spelling, since SQLite compares it as text."""
        number = Decimal(text)
        digits = "" if self._scale is None else f".{self._scale}"
        return format(number or abs(number), f"{digits}f")

    @cached_property
    def _needs_respelling(self) -> Callable[[str], object]:
        """Finds an exponent, a NaN, an infinity, or more digits than the scale."""
        past_scale = "" if self._scale is None else rf"|\.[0-9]{{{self._scale + 1}}}"
        return re.compile(f"[ENI]{past_scale}").search

    @cached_property
    def _scale(self) -> int | None:
        limits = [leaf.schema.get(decimals.DECIMAL) for leaf in self.node.alternatives]
        scales = [each.get("scale") for each in limits if isinstance(each, dict)]
        return scales[0] if len(scales) == 1 else None


def _kinds(leaf: SchemaNode) -> set[str]:
    if decimals.is_decimal(leaf.schema):
        return {"decimal"}
    format = "byte" if leaf.schema.get("contentEncoding") == "base64" else leaf.schema.get("format")
    text = format if format in _FORMATS else "string"
    return {text if kind == "string" else kind for kind in leaf.types} or {"any"}


def exact_float(number: Decimal) -> float:
    if Decimal(repr(nearest := float(number))) != number:
        raise Inexact("has more digits than a float keeps; a `decimal` holds them all")
    return nearest


def in_utc(text: str) -> str:
    """A datetime argument in one spelling, since SQLite compares it as text."""
    moment = dt.datetime.fromisoformat(text.upper()).astimezone(dt.UTC)
    fraction = re.match(r"(\.[0-9]*[1-9])?", text[19:])
    return f"{moment.isoformat()[:19]}{fraction[0] if fraction else ''}Z"


def parse_json(text: str) -> Any:
    """JSON with each fraction as a Decimal. Other text stays, for the schema to refuse."""
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        return text


def rows_of(result: Result, row: FieldType) -> list[Any]:
    """Each row as an object of the columns that `row` declares, or else as its only column."""
    if not row.objects:
        if len(result.names) != 1:
            raise ResultMisfit(f"it has {len(result.names)} columns where one is needed")
        return list(_column(result, result.names[0], result.columns[0], row))
    columns: dict[str, Sequence[Any]] = {}
    sparse = []
    for name, values in zip(result.names, result.columns, strict=True):
        if (field := row.field(name)) is None:
            continue
        if name in columns:
            raise ResultMisfit(f"two columns are named `{name}`")
        if None in values and not field.kinds & {"null", "any"} and not row.requires(name):
            sparse.append(name)
        columns[name] = _column(result, name, values, field)
    if not columns:
        return [{} for _ in range(result.count or 0)]
    rows = [dict(zip(columns, values)) for values in zip(*columns.values())]  # noqa: B905
    for name in sparse:
        for fields in rows:
            if fields[name] is None:
                del fields[name]
    is_plain = len(row.objects) == 1 and row.objects[0].fields
    return rows if is_plain else [trimmed(row.node, fields) for fields in rows]


def _column(result: Result, name: str, values: Sequence[Any], field: FieldType) -> Sequence[Any]:
    try:
        if result.has_blobs and field.kinds - {"null"} == {"byte"} and str in map(type, values):
            raise Inexact("is TEXT, which the statement can CAST AS BLOB")
        return field.convert_all(values)
    except Inexact as inexact:
        raise ResultMisfit(f"a value of the column `{name}` {inexact}") from None
