"""Valid JSON to the objects that its annotation promises, with defaults filled.

The schema picks each union's member. Left to itself pydantic would pick by coercion, and hand
over `True` for `1.0` or a midnight for a date.
"""

import base64
import datetime as dt
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any, ForwardRef, Literal, TypeAlias, get_args, get_origin
from uuid import UUID

from pydantic import MISSING
from typing_extensions import TypeAliasType, evaluate_forward_ref

from .contract import MEDIA
from .models import Audio, Image, Model, wire_fields
from .schema.part import Part
from .schema.walk import Schema, Subschema, assertions, map_children

Decode: TypeAlias = Callable[[Any], Any]

_FORMATS: dict[str, tuple[type, Decode]] = {
    "date": (dt.date, dt.date.fromisoformat),
    "date-time": (dt.datetime, lambda text: dt.datetime.fromisoformat(text.upper())),
    "uuid": (UUID, UUID),
}


def decoder(root: Part, annotation: Any) -> Decode:
    """With `Any` as the annotation, the result is plain JSON with its defaults filled."""
    return _Planner(root).position(root, annotation)


def field_decoders(root: Part, owner: type) -> dict[str, tuple[str, Decode]]:
    """The attribute and decoder of each field of a class, by its wire name."""
    planner = _Planner(root)
    return {
        wire: (attribute, planner.position(root.fields[wire], hint))
        for wire, (attribute, hint) in wire_fields(owner).items()
    }


def _unchanged(value: Any) -> Any:
    return value


class _Position:
    """One annotation, and the classes in it that the objects of its schema become."""

    def __init__(self, part: Part, annotation: Any) -> None:
        self.classes = list(dict.fromkeys(_classes(annotation, set())))
        self.objects = list(_objects(part, set()))
        self.decoders: dict[Part, Decode] = {}

    def model(self, part: Part) -> type[Model] | None:
        """Models and objects with the same fields stand in the same order on both sides."""
        fields = part.fields.keys()
        models = [
            c for c in self.classes if issubclass(c, Model) and wire_fields(c).keys() == fields
        ]
        alike = [assertions(o.schema) for o in self.objects if o.fields.keys() == fields]
        if len(models) < len(alike):
            alike = [schema for index, schema in enumerate(alike) if schema not in alike[:index]]
        own = assertions(part.schema)
        index = alike.index(own) if own in alike else 0
        return models[min(index, len(models) - 1)] if models else None


class _Planner:
    def __init__(self, root: Part) -> None:
        self.root = root
        self.positions: dict[tuple[Part, int], tuple[Any, _Position]] = {}

    @cached_property
    def tolerant(self) -> Part:
        return Part(_tolerant(self.root.schema))

    def position(self, part: Part, annotation: Any) -> Decode:
        key = part, id(annotation)
        if key not in self.positions:
            self.positions[key] = annotation, _Position(part, annotation)
        return self.plan(part, self.positions[key][1])

    def plan(self, part: Part, position: _Position) -> Decode:
        known = position.decoders
        if part not in known:
            # A recursive type meets itself before its decoder exists.
            known[part] = lambda value: known[part](value)
            known[part] = self.new_plan(part, position)
        return known[part]

    def new_plan(self, part: Part, position: _Position) -> Decode:
        if part.target and "properties" not in part.schema:
            return self.plan(part.target, position)
        if part.members:
            return self.union(part, position)
        by_type: dict[type, Decode] = {}
        if "integer" in part.types and "number" not in part.types:
            by_type[float] = lambda number: int(number) if number.is_integer() else number
        python_type, parse = _FORMATS.get(part.schema.get("format", ""), (None, _unchanged))
        if python_type in position.classes:
            by_type[str] = parse
        if part.items and (item := self.plan(part.items, position)) is not _unchanged:
            by_type[list] = lambda items: [item(each) for each in items]
        if (mapping := self.mapping(part, position)) is not _unchanged:
            by_type[dict] = mapping
        if not by_type:
            return _unchanged
        return lambda value: by_type.get(type(value), _unchanged)(value)

    def union(self, part: Part, position: _Position) -> Decode:
        members = [(member, self.plan(member, position)) for member in part.members]
        if all(decode is _unchanged for _, decode in members):
            return _unchanged

        def decode_member(value: Any) -> Any:
            for member, decode in members:
                if member.accepts(value):
                    return decode(value)
            # Only a client gets here, with the answer of a server that has added fields.
            for member, decode in members:
                if self.tolerant.part(member.pointer).accepts(value):
                    return decode(value)
            return value

        return decode_member

    def mapping(self, part: Part, position: _Position) -> Decode:
        media = {"image": Image, "audio": Audio}.get(part.schema.get(MEDIA, ""))
        if media is not None and media in position.classes:
            return lambda v: media(data=base64.b64decode(v["data"]), mime_type=v["mimeType"])
        if "properties" in part.schema and (model := position.model(part)):
            return self.model(part, model)
        fields = {name: self.position(field, Any) for name, field in part.fields.items()}
        rest = self.plan(part.rest, position) if part.rest else _unchanged
        defaults = _defaults(part)
        if not defaults and all(decode is _unchanged for decode in [rest, *fields.values()]):
            return _unchanged
        return lambda value: {
            key: fields.get(key, rest)(item) for key, item in _filled(value, defaults).items()
        }

    def model(self, part: Part, model: type[Model]) -> Decode:
        model.model_rebuild()
        fields = {
            wire: (attribute, self.position(part.fields[wire], hint))
            for wire, (attribute, hint) in wire_fields(model).items()
        }
        absent = dict.fromkeys((attribute for attribute, _ in fields.values()), MISSING)
        defaults = _defaults(part)

        def decode(value: dict[str, Any]) -> Model:
            values, extra = absent.copy(), {}
            for key, item in _filled(value, defaults).items():
                if field := fields.get(key):
                    values[field[0]] = field[1](item)
                else:
                    extra[key] = item
            built = model.model_construct({fields[k][0] for k in value if k in fields}, **values)
            if built.model_extra is not None:
                built.model_extra.update(extra)
            return built

        return decode


def _defaults(part: Part) -> dict[str, Any]:
    sources = {
        name: field.schema if "default" in field.schema or not field.target else field.target.schema
        for name, field in part.fields.items()
    }
    return {name: schema["default"] for name, schema in sources.items() if "default" in schema}


def _filled(value: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    missing = {name: deepcopy(default) for name, default in defaults.items() if name not in value}
    return value | missing if missing else value


def _classes(annotation: Any, seen: set[TypeAliasType]) -> Iterator[type]:
    """The classes in an annotation, through lists, maps, unions and aliases, in order."""
    if isinstance(annotation, TypeAliasType):
        if annotation not in seen:
            seen.add(annotation)
            namespace = vars(sys.modules[annotation.__module__ or ""])
            value = evaluate_forward_ref(ForwardRef(annotation.__value__), globals=namespace)
            yield from _classes(value, seen)
    elif (origin := get_origin(annotation)) is None:
        if isinstance(annotation, type):
            yield annotation
    elif origin is not Literal:
        for argument in get_args(annotation):
            yield from _classes(argument, seen)


def _objects(part: Part, seen: set[Part]) -> Iterator[Part]:
    """The schema's side of `_classes`."""
    for leaf in part.alternatives:
        if leaf not in seen:
            seen.add(leaf)
            if "properties" in leaf.schema:
                yield leaf
            for inner in filter(None, [leaf.items, None if leaf.fields else leaf.rest]):
                yield from _objects(inner, seen)


def _tolerant(schema: Schema) -> Schema:
    def opened(inner: Subschema) -> Subschema:
        return _tolerant(inner) if isinstance(inner, dict) else inner

    closed = schema.get("additionalProperties") is False
    return map_children(schema, opened) | ({"additionalProperties": True} if closed else {})
