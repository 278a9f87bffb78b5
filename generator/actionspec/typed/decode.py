"""Valid JSON to the objects that its annotation promises, with defaults filled.

The schema picks each union's member. Left to itself pydantic would pick by coercion, and hand
over `True` for `1.0` or a midnight for a date.
"""

import base64
import datetime as dt
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from decimal import Decimal
from functools import cache, cached_property
from typing import Any, ForwardRef, Literal, TypeAlias, TypeVar, get_args, get_origin
from uuid import UUID

from typing_extensions import TypeAliasType, evaluate_forward_ref

from ..contract import MEDIA
from ..models import MEDIA_CLASSES, MISSING, Model, wire_fields
from ..schema.part import Part
from ..schema.walk import Schema, Subschema, assertions, map_children

Decode: TypeAlias = Callable[[Any], Any]
T = TypeVar("T")
K = TypeVar("K")

_FORMATS: dict[str, tuple[type, Decode]] = {
    "date": (dt.date, dt.date.fromisoformat),
    "date-time": (dt.datetime, lambda text: dt.datetime.fromisoformat(text.upper())),
    "uuid": (UUID, UUID),
}
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_SCALARS |= {python_type: name for name, (python_type, _) in _FORMATS.items()}
_OUTLINED = 3
"""How many levels of their fields tell two classes apart."""


def decoder(root: Part, annotation: Any) -> Decode:
    """With `Any` as the annotation, the result is plain JSON with its defaults filled."""
    return _Planner(root).decoder(root, annotation)


def field_decoders(root: Part, owner: type) -> dict[str, tuple[str, Decode]]:
    """The attribute and decoder of each field of a class, by its wire name."""
    planner = _Planner(root)
    return {
        wire: (attribute, planner.decoder(root.fields[wire], hint))
        for wire, (attribute, hint) in wire_fields(owner).items()
    }


def _unchanged(value: Any) -> Any:
    return value


def _whole(value: Any) -> Any:
    """`1e23` is 10**23, as it was written, and not the float that is nearest to that."""
    return int(Decimal(repr(value))) if isinstance(value, float) and value.is_integer() else value


def is_model(schema: Schema) -> bool:
    """Whether a schema's objects get a class. The compiler asks this too, so that both agree."""
    if MEDIA in schema or "properties" not in schema or "object" not in schema.get("type", ()):
        return False
    return bool(schema["properties"]) or schema.get("additionalProperties") is False


def literals(schema: Schema) -> list[Any]:
    """An enum's values, if `Literal` can hold them all."""
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return values if all(value is None or isinstance(value, str | int) for value in values) else []


class _Position:
    """The schemas that may judge one value, and the Python types that it may have."""

    def __init__(self, leaves: tuple[Part, ...], options: tuple[Any, ...]) -> None:
        self.leaves, self.options = leaves, options
        self.decoders: dict[Part, Decode] = {}
        self.inner: dict[type, _Position] = {}

    @cached_property
    def models(self) -> dict[Part, type[Model]]:
        classes = _grouped(filter(_is_class, self.options), lambda c: frozenset(wire_fields(c)))
        leaves = (leaf for leaf in self.leaves if is_model(leaf.schema))
        objects = _grouped(leaves, lambda leaf: frozenset(leaf.fields))
        return {
            part: model
            for fields in classes.keys() & objects.keys()
            for part, model in _paired(objects[fields], classes[fields], fields)
        }


def _paired(
    parts: list[Part], models: list[type[Model]], fields: Iterable[str]
) -> Iterator[tuple[Part, type[Model]]]:
    """Objects and classes that all have the same fields, by those fields' types and then by order.

    `typing` may reorder a union, so the compiler numbers the members wherever order could decide.
    """
    keys: dict[object, list[object]] = {each: [] for each in (*parts, *models)}
    for name in fields if len(models) > 1 else ():
        ours = [_schema_outline(part.fields[name], _OUTLINED) for part in parts]
        theirs = [_type_outline(wire_fields(model)[name][1], _OUTLINED) for model in models]
        # A field that is typed more loosely than its schema tells nothing.
        if set(ours) == set(theirs):
            for key, outline in zip(keys.values(), ours + theirs, strict=True):
                key.append(outline)
    alike = _grouped(models, lambda model: tuple(keys[model]))
    for outlines, group in _grouped(parts, lambda part: tuple(keys[part])).items():
        own = alike.get(outlines, models)
        # A type that is named twice has one class, and is inlined twice.
        repeats = len(own) < len(group)
        ranks: dict[object, int] = {}
        for part in group:
            same = json.dumps(assertions(part.schema)) if repeats else part
            yield part, own[min(ranks.setdefault(same, len(ranks)), len(own) - 1)]


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _schema_outline(part: Part, depth: int) -> frozenset[object]:
    """What `_type_outline` gives for the type of this schema."""
    found: set[object] = set()
    for leaf in _leaves(part) if depth else ():
        if listed := literals(leaf.schema):
            found.update(map(json.dumps, listed))
        elif is_model(leaf.schema):
            found.update((n, _schema_outline(f, depth - 1)) for n, f in leaf.fields.items())
        elif inner := leaf.items or leaf.rest:
            found.add((bool(leaf.items), _schema_outline(inner, depth - 1)))
        else:
            format = leaf.schema.get("format")
            found.update([format] if format in _FORMATS else leaf.types)
    return frozenset(found)


def _type_outline(annotation: Any, depth: int) -> frozenset[object]:
    found: set[object] = set()
    for option in _options(annotation) if depth else ():
        origin, arguments = get_origin(option), get_args(option)
        if origin is Literal:
            found.update(map(json.dumps, arguments))
        elif origin:
            found.add((origin is list, _type_outline(arguments[-1], depth - 1)))
        elif _is_class(option):
            fields = wire_fields(option).items()
            found.update((n, _type_outline(hint, depth - 1)) for n, (_, hint) in fields)
        elif option in _SCALARS:
            found.add(_SCALARS[option])
    return frozenset(found)


def _is_class(option: Any) -> bool:
    return get_origin(option) is None and issubclass(option, Model)


class _Planner:
    def __init__(self, root: Part) -> None:
        self.root = root
        self.positions: dict[tuple[tuple[Part, ...], tuple[Any, ...]], _Position] = {}

    @cached_property
    def tolerant(self) -> Part:
        return Part(_tolerant(self.root.schema))

    def decoder(self, part: Part, annotation: Any) -> Decode:
        return self.plan(part, self.position([part], [annotation]))

    def position(self, parts: Iterable[Part], annotations: Iterable[Any]) -> _Position:
        leaves = tuple(dict.fromkeys(leaf for part in parts for leaf in _leaves(part)))
        key = leaves, tuple(dict.fromkeys(o for each in annotations for o in _options(each)))
        return self.positions.setdefault(key, _Position(*key))

    def inside(self, position: _Position, container: type) -> _Position:
        """The items of a position's lists, or the values of its maps."""
        if container not in position.inner:
            parts = (
                leaf.items if container is list else None if is_model(leaf.schema) else leaf.rest
                for leaf in position.leaves
            )
            held = (get_args(o)[-1] for o in position.options if get_origin(o) is container)
            position.inner[container] = self.position(filter(None, parts), held)
        return position.inner[container]

    def plan(self, part: Part, position: _Position) -> Decode:
        known = position.decoders
        if part not in known:
            # A recursive type meets itself before its decoder exists.
            known[part] = lambda value: known[part](value)
            known[part] = self.new_plan(part, position)
        return known[part]

    def new_plan(self, part: Part, position: _Position) -> Decode:
        if listed := literals(part.schema):
            return _whole if int in map(type, listed) else _unchanged
        if target := _target(part):
            return self.plan(target, position)
        if part.members:
            return self.union(part, position)
        by_type: dict[type, Decode] = {}
        if "integer" in part.types and "number" not in part.types:
            by_type[float] = _whole
        python_type, parse = _FORMATS.get(part.schema.get("format", ""), (None, _unchanged))
        if "string" in part.types and python_type in position.options:
            by_type[str] = parse
        item = self.plan(part.items, self.inside(position, list)) if part.items else _unchanged
        if item is not _unchanged:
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
        media = MEDIA_CLASSES.get(part.schema.get(MEDIA, ""))
        if media is not None and media in position.options:
            return lambda v: media(
                **v | ({"data": base64.b64decode(v["data"])} if "data" in v else {})
            )
        if model := position.models.get(part):
            return self.model(part, model)
        fields = {name: self.decoder(field, Any) for name, field in part.fields.items()}
        rest = self.plan(part.rest, self.inside(position, dict)) if part.rest else _unchanged
        defaults = _defaults(part)
        if not defaults and all(decode is _unchanged for decode in [rest, *fields.values()]):
            return _unchanged
        return lambda value: {
            key: fields.get(key, rest)(item) for key, item in _filled(value, defaults).items()
        }

    def model(self, part: Part, model: type[Model]) -> Decode:
        """Planned when a value first gets there, since a chain of types may be of any length."""
        planned = cache(lambda: self.new_model(part, model))
        return lambda value: planned()(value)

    def new_model(self, part: Part, model: type[Model]) -> Decode:
        model.model_rebuild()
        fields = {
            wire: (attribute, self.decoder(part.fields[wire], hint))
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
    defaults = {}
    for name, field in part.fields.items():
        while "default" not in field.schema and field.target:
            field = field.target
        if "default" in field.schema:
            defaults[name] = field.schema["default"]
    return defaults


def _filled(value: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    missing = {name: deepcopy(default) for name, default in defaults.items() if name not in value}
    return value | missing if missing else value


def _options(annotation: Any) -> Iterator[Any]:
    """An annotation's classes, literals, lists and maps, through unions and aliases, in order."""
    origin = get_origin(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from _options(_aliased(annotation))
    elif origin in (list, dict, Literal) or (origin is None and isinstance(annotation, type)):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _options(argument)


@cache
def _aliased(alias: TypeAliasType) -> Any:
    namespace = vars(sys.modules[alias.__module__ or ""])
    return evaluate_forward_ref(ForwardRef(alias.__value__), globals=namespace)


def _leaves(part: Part) -> Iterator[Part]:
    """The schema's side of `_options`."""
    if not (inner := [target] if (target := _target(part)) else part.members):
        yield part
    for each in inner:
        yield from _leaves(each)


def _target(part: Part) -> Part | None:
    """What a `$ref` names, unless the keywords beside it say what type the value has."""
    return None if part.types or part.members or part.fields else part.target


def _tolerant(schema: Schema) -> Schema:
    def opened(inner: Subschema) -> Subschema:
        return _tolerant(inner) if isinstance(inner, dict) else inner

    closed = schema.get("additionalProperties") is False
    return map_children(schema, opened) | ({"additionalProperties": True} if closed else {})
