"""A model's arguments as it meant them, whichever definition of the tool it was shown."""

from itertools import chain
from typing import Any

from .. import jsontext
from ..schema.node import SchemaNode, json_type
from ..schema.unions import tags
from .strict import AS_JSON, OMIT


def read_back(part: SchemaNode, value: Any) -> Any:
    """Undo a strict mode's forms: parse `_json`, and drop `_omit` and nulls that mean absent."""
    return _Reader().read(part, value)


class _Reader:
    def __init__(self) -> None:
        # Each member of a union reads the same values, at every level of a recursive type.
        self._known: dict[tuple[SchemaNode, int], Any] = {}

    def read(self, part: SchemaNode, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        if (key := (part, id(value))) not in self._known:
            self._known[key] = self._read(part, value)
        return self._known[key]

    def _read(self, part: SchemaNode, value: dict[str, Any] | list[Any]) -> Any:
        members = part.alternatives
        if _carries(value, AS_JSON, members) and isinstance(value, dict):
            try:
                return jsontext.loads(value[AS_JSON])
            except (ValueError, TypeError):
                return value[AS_JSON]
        if members != [part]:
            readings = [
                (member, self.read(member, self._without_others(part, member, value)))
                for member in members
            ]
            fitting = (reading for member, reading in readings if member.accepts(reading))
            tagged = (reading for member, reading in readings if _tags_agree(member, value))
            return next(chain(fitting, tagged), value)
        if isinstance(value, list):
            return [self.read(part.items, item) for item in value] if part.items else value
        required = part.schema.get("required", ())
        read = {}
        for key, item in value.items():
            if (field := part.fields.get(key)) is None:
                read[key] = self.read(part.rest, item) if part.rest else item
            elif key in required or not _left_out(field, item):
                read[key] = self.read(field, item)
        return read

    def _without_others(self, union: SchemaNode, member: SchemaNode, value: Any) -> Any:
        """In a merged root, the fields of the other members have to be sent too."""
        if not (union.fields and isinstance(value, dict)):
            return value
        others = union.fields.keys() - member.fields.keys()
        kept = {k: v for k, v in value.items() if k not in others or v not in (None, {OMIT: True})}
        self._known[union, id(kept)] = kept  # Held, so that its id is not used again.
        return kept


def _carries(value: Any, key: str, members: list[SchemaNode]) -> bool:
    """Whether the value is an object of this key alone, and no member has a field of that name."""
    return (
        isinstance(value, dict)
        and value.keys() == {key}
        and not any(key in m.fields for m in members)
    )


def _left_out(field: SchemaNode, value: Any) -> bool:
    return not field.accepts(None) if value is None else _carries(value, OMIT, field.alternatives)


def _tags_agree(member: SchemaNode, value: Any) -> bool:
    """Whether an invalid value was meant as this member, whose errors are then the ones to show."""
    if not isinstance(value, dict):
        return json_type(value) in member.types
    tagged = (name for name in value if len(tags(member, name)) == 1)
    return bool(member.fields) and all(member.fields[name].accepts(value[name]) for name in tagged)
