"""What a handler gives, as plain JSON that fits its schema."""

import dataclasses
import datetime as dt
import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import pydantic_core
from pydantic import BaseModel

from .. import jsontext
from ..schema.decimals import TOO_PRECISE, as_number
from ..schema.explain import Reporter
from ..schema.node import Nodes, SchemaNode
from ..schema.rewrite import Rewriter, as_decimal
from ..schema.walk import descendants
from . import MISSING, Model
from .internals import is_pydantic

_Path: TypeAlias = tuple[str | int, ...]

_STAND_IN = f"{secrets.token_hex(16)}:"
"""Starts the string that holds the place of an object that JSON has no form for."""
_PLAIN = frozenset({str, int, float, bool, type(None), list, dict})
_RESPELLED = frozenset({"number", "integer", "duration"})


class ContractViolation(Exception):
    """What a handler gave does not fit the contract. The message holds paths, never values."""


class Encoder:
    """Turns Python values into the JSON of one schema. `what` names them, as in "the result"."""

    def __init__(self, schema: SchemaNode, what: str) -> None:
        self._schema, self._what = schema, what

    def encode(self, value: Any) -> tuple[Any, str]:
        """The value as plain JSON, and as its text. Raises ContractViolation."""
        if not isinstance(value, Model) and self._formats_and_types & _RESPELLED:
            value = _with_lists(value)
        data, text = self._written(value)
        is_plain = text is not None and not isinstance(value, Model) and data == value
        if text is not None and not is_plain:
            self._check_losses(value, data, text)
        converts = not is_plain and "duration" in self._formats_and_types
        if text is not None and not converts and self._schema.accepts(data):
            return data, text
        try:
            data = _Converter().rewrite((self._schema,), _with_sources(value, data, ()))
        except _TooPrecise as error:
            raise self._not_json(error.path, TOO_PRECISE) from None
        data = self._without_stand_ins(data, ())
        if not self._schema.accepts(data):
            issues, _ = Reporter(self._schema).issues(data)
            listed = "; ".join(
                f"{jsontext.dumps(issue['path']) if issue['path'] else 'it'} {issue['message']}"
                for issue in issues
            )
            raise ContractViolation(f"{self._what} does not fit its schema: {listed}")
        return data, jsontext.dumps(data)

    def _written(self, value: Any) -> tuple[Any, str | None]:
        """What pydantic writes. There is no text if the data holds a stand-in or a NaN."""
        unwritable: list[Any] = []

        def stand_in(item: Any) -> str:
            unwritable.append(item)
            return _STAND_IN + ("" if item is MISSING else _class_name(item))

        try:
            # Going by each value's own class lets the schema see a wrong one.
            text = pydantic_core.to_json(value, serialize_as_any=True, fallback=stand_in).decode()
            try:
                data = jsontext.loads(text)
            except ValueError:
                return pydantic_core.from_json(text), None
        except (ValueError, TypeError):
            causes = (
                "an unpaired surrogate, bytes that are not UTF-8, a cycle or a failing iterator"
            )
            raise ContractViolation(f"{self._what} is not JSON: look for {causes}") from None
        if unwritable:
            self._check_losses(value, data, text)
        return data, None if unwritable else text

    def _check_losses(self, value: Any, data: Any, text: str) -> None:
        """Refuse what pydantic dropped without a word."""
        # Of two keys with one spelling, the schema would see the last and the text would hold both.
        if len(jsontext.dumps(data)) != len(text):
            raise ContractViolation(
                f'{self._what} has two keys that are the same in JSON, such as 1 and "1"'
            )
        # A user's own pydantic model writes NaN as null, unless it is configured not to.
        if self._takes_null_for_number and "null" in text and _holds_foreign_model(value):
            for path in _nulled_numbers(value, data, ()):
                raise self._not_json(path, "NaN or infinite")

    def _without_stand_ins(self, data: Any, path: _Path) -> Any:
        """Leaves out each field that is `MISSING`, and refuses all else that is not JSON."""
        if isinstance(data, list):
            return [self._without_stand_ins(item, (*path, n)) for n, item in enumerate(data)]
        if isinstance(data, dict):
            for key in data:
                if key.startswith(_STAND_IN):
                    raise self._not_json(path, f"keyed by a {key.removeprefix(_STAND_IN)}")
            return {
                key: self._without_stand_ins(item, (*path, key))
                for key, item in data.items()
                if item != _STAND_IN
            }
        if isinstance(data, float) and not math.isfinite(data):
            raise self._not_json(path, "NaN or infinite")
        if isinstance(data, str) and data.startswith(_STAND_IN):
            name = data.removeprefix(_STAND_IN)
            raise self._not_json(path, f"a {name}" if name else "MISSING")
        return data.text if isinstance(data, _Serialized) else data

    def _not_json(self, path: _Path, found: str) -> ContractViolation:
        place = jsontext.dumps([jsontext.cut(s) if isinstance(s, str) else s for s in path])
        return ContractViolation(f"{self._what} is not JSON: {place} is {found}")

    @cached_property
    def _nodes(self) -> list[SchemaNode]:
        return [self._schema.at(*path) for path, _ in descendants(self._schema.schema)]

    @cached_property
    def _formats_and_types(self) -> set[str]:
        return {name for p in self._nodes for name in (*p.types, p.schema.get("format", ""))}

    @cached_property
    def _takes_null_for_number(self) -> bool:
        def takes_both(node: SchemaNode) -> bool:
            if "object" in node.types:
                return node.schema.get("additionalProperties", True) is True
            if "array" in node.types:
                return node.schema.get("items", True) is True
            kinds = {kind for leaf in node.alternatives for kind in leaf.types or ["any"]}
            return "any" in kinds or {"null", "number"} <= kinds

        return any(map(takes_both, self._nodes))


def plain_json(schema: SchemaNode, value: Any) -> Any:
    """Python values as the schema spells them, for others to validate. Raises ValueError."""
    data = pydantic_core.from_json(jsontext.dumps(value))
    if not schema.has_decimals:
        return data
    data = _with_sources(value, data, ())
    with suppress(_TooPrecise):
        data = _Converter().rewrite((schema,), data)
    return _present(data)


class _TooPrecise(Exception):
    """A Decimal that no JSON number of ours equals."""

    def __init__(self, path: _Path) -> None:
        self.path = path


@dataclasses.dataclass
class _Serialized:
    """What pydantic wrote for a Decimal or a timedelta, with that value and its path."""

    text: str
    source: Decimal | dt.timedelta
    path: _Path


def _with_sources(value: Any, data: Any, path: _Path) -> Any:
    """`data`, with a `_Serialized` for each text that `_Converter` may have to respell."""
    if isinstance(value, Decimal | dt.timedelta) and isinstance(data, str):
        return _Serialized(data, value, path)
    for step, item in _children(value, data):
        data[step] = _with_sources(item, data[step], (*path, step))
    return data


class _Converter(Rewriter):
    """Respells the decimals and timedeltas in JSON, as the schema at their place wants them."""

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not isinstance(value, _Serialized):
            return super().rewrite(nodes, value)
        if isinstance(source := value.source, dt.timedelta):
            formats = (node.schema.get("format") for node in self.applicable(nodes, value))
            return ("duration" in formats and _duration(source)) or value
        if not source.is_finite() or all(node.accepts(value.text) for node in nodes):
            return value
        if text := as_decimal(nodes, source):
            return text
        if (number := as_number(source)) is None:
            raise _TooPrecise(value.path)
        return number

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        fitting = (m for m in members if m.accepts(_present(self.rewrite((m,), value))))
        return list(islice(fitting, 1))


def _present(data: Any) -> Any:
    """Plain JSON, without the fields that are `MISSING`."""
    if isinstance(data, _Serialized):
        return data.text
    if isinstance(data, dict):
        return {key: _present(item) for key, item in data.items() if item != _STAND_IN}
    return list(map(_present, data)) if isinstance(data, list) else data


def _duration(span: dt.timedelta) -> str | None:
    """RFC 3339's spelling, which has no sign or fraction, and skips no unit between two others."""
    if span.days < 0 or span.microseconds:
        return None
    units = [f"{span.seconds // 3600}H", f"{span.seconds // 60 % 60}M", f"{span.seconds % 60}S"]
    used = [index for index, unit in enumerate(units) if unit[0] != "0"]
    time = "T" + "".join(units[used[0] : used[-1] + 1]) if used else ""
    return f"P{span.days}D{time}" if span.days else f"P{time or 'T0S'}"


def _children(value: Any, data: Any) -> Iterator[tuple[str | int, Any]]:
    """Each key or index of `data`, with the part of `value` that it was written from."""
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True, serialize_as_any=True, warnings=False)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(data, dict) and isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            yield from ((key, item) for key, item in value.items() if key in data)
        elif len(value) == len(data):
            yield from zip(data, value.values(), strict=True)
    elif isinstance(data, list) and isinstance(value, list | tuple | set | frozenset):
        yield from zip(range(len(data)), value, strict=False)


def _nulled_numbers(value: Any, data: Any, path: _Path) -> Iterator[_Path]:
    if data is None and isinstance(value, float):
        yield path
    for step, item in _children(value, data):
        yield from _nulled_numbers(item, data[step], (*path, step))


def _holds_foreign_model(value: Any) -> bool:
    waiting = [value]
    for item in waiting:
        if (kind := type(item)) is str or kind is int or item is None:
            continue
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
        elif is_pydantic(kind) and not isinstance(item, Model):
            return True
        elif is_pydantic(kind) or dataclasses.is_dataclass(kind):
            waiting += getattr(item, "__dict__", {}).values()
            waiting += (getattr(item, "model_extra", None) or {}).values()
    return False


def _with_lists(value: Any) -> Any:
    """A result with its iterators, and those of its fields, read: they can be read only once."""
    if type(value) is dict and not _PLAIN.issuperset(map(type, value.values())):
        return {k: list(v) if hasattr(v, "__next__") else v for k, v in value.items()}
    return list(value) if hasattr(value, "__next__") else value


def _class_name(value: Any) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
