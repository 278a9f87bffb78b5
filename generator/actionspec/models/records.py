"""Another API's record, cut down to the fields of a model."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from pathlib import PurePath
from types import NoneType
from typing import Any, Literal, get_args, get_origin
from uuid import UUID

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python
from typing_extensions import get_type_hints, is_typeddict

from .annotations import alternatives, wire_fields
from .missing import MISSING

_SCALARS = (str, bytes, int, float, NoneType)
_WRITTEN_AS_TEXT = (Decimal, UUID, dt.date, dt.time, dt.timedelta, PurePath)


class RecordReader:
    """Reads one record. Use a new reader for each."""

    def __init__(self) -> None:
        # Each member of a recursive union would otherwise read the same subtrees again.
        # An entry holds its value, so that the id is not reused.
        self._read: dict[tuple[type, int], tuple[Any, Any]] = {}

    def fields(self, owner: type, record: Any) -> dict[str, Any]:
        """The values that a model or a TypedDict takes from a mapping, a row or an object."""
        declared, given = _declared(owner), _as_mapping(owner, record)
        kept = {}
        for key, value in given.items():
            if value is MISSING:
                continue
            if key in declared:
                options, required = declared[key]
                if value is not None or required or _takes_null(options):
                    kept[key] = self._value(options, value)
            elif getattr(owner, "model_config", {}).get("extra") == "allow":
                kept[key] = value
        return kept

    def _value(self, options: tuple[Any, ...], value: Any) -> Any:
        if isinstance(value, _SCALARS) or Any in options:
            return value
        if isinstance(value, _WRITTEN_AS_TEXT):
            is_wanted = any(isinstance(o, type) and isinstance(value, o) for o in options)
            return to_jsonable_python(value) if str in options and not is_wanted else value
        if _is_list(value):
            items = _held(options, list)
            return [self._value(items, item) for item in value] if items else value
        classes = [option for option in options if _is_class(option)]
        maps = _held(options, dict) if isinstance(value, Mapping) else ()
        if len(classes) == 1 and not maps and (len(options) == 1 or hasattr(value, "keys")):
            return self.fields(classes[0], value)
        fitting = [found for owner in classes if (found := self._fitting(owner, value))]
        if fitting and not maps:
            return max(fitting, key=lambda found: found[0])[1]
        return {key: self._value(maps, item) for key, item in value.items()} if maps else value

    def _fitting(self, owner: Any, record: Any) -> Any:
        """How many fields a member of a union keeps, and its value. None if it does not fit."""
        if (owner, id(record)) not in self._read:
            fields, found = self.fields(owner, record), None
            if not is_typeddict(owner):
                try:
                    found = len(fields), owner.model_validate(fields)
                except ValidationError:
                    found = None
            elif all(_has_field(fields, key, *rule) for key, rule in _declared(owner).items()):
                found = len(fields), fields
            is_record = fields or hasattr(record, "keys")
            self._read[owner, id(record)] = record, found if is_record else None
        return self._read[owner, id(record)][1]


@cache
def _declared(owner: Any) -> dict[str, tuple[tuple[Any, ...], bool]]:
    """The alternatives of each field, and whether it is required, by its wire name."""
    if is_typeddict(owner):
        hints = get_type_hints(owner, include_extras=True)
        return {
            key: (tuple(alternatives(hint)), key in owner.__required_keys__)
            for key, hint in hints.items()
        }
    return {
        wire: (tuple(alternatives(hint)), owner.model_fields[attribute].is_required())
        for wire, (attribute, hint) in wire_fields(owner).items()
    }


def _as_mapping(owner: type, record: Any) -> Mapping[str, Any]:
    if isinstance(record, BaseModel):
        return record.model_dump(by_alias=True)
    if hasattr(record, "keys"):
        return dict(record)
    # These have none of the attributes, so a model with only optional fields would come out empty.
    if isinstance(record, _SCALARS) or _is_list(record):
        raise TypeError(f"a {type(record).__name__} has no fields to make {owner.__name__} from")
    return {key: getattr(record, key, MISSING) for key in _declared(owner)}


def _is_list(value: Any) -> bool:
    """A named tuple is a record."""
    return isinstance(value, list | tuple) and not hasattr(value, "_fields")


def _has_field(fields: dict[str, Any], key: str, options: tuple[Any, ...], required: bool) -> bool:
    if key not in fields:
        return not required
    return any(get_origin(o) is not Literal or fields[key] in get_args(o) for o in options)


def _is_class(option: Any) -> bool:
    return is_typeddict(option) or (not get_origin(option) and issubclass(option, BaseModel))


def _takes_null(options: tuple[Any, ...]) -> bool:
    return any(
        option in (Any, NoneType) or (get_origin(option) is Literal and None in get_args(option))
        for option in options
    )


def _held(options: tuple[Any, ...], container: type) -> tuple[Any, ...]:
    """The alternatives of the items of these lists, or of the values of these maps."""
    held = (get_args(option)[-1] for option in options if get_origin(option) is container)
    return tuple(option for each in held for option in alternatives(each))
