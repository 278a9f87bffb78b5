"""Valid JSON to the objects that its annotation promises, with defaults filled.

The schema picks each union's member. Left to itself pydantic would pick by coercion, and hand
over `True` for `1.0` or a midnight for a date.
"""

import base64
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, get_args, get_origin

from ..errors import InvalidInput
from ..jsontext import cut
from ..schema.decimals import DECIMAL, is_decimal
from ..schema.node import SchemaNode
from ..schema.unions import MemberFinder
from ..schema.walk import DISCRIMINATOR, MEDIA
from . import MEDIA_CLASSES, MISSING, Model, OpenModel, classes, wire_fields
from .annotations import alternatives
from .classes import Classes
from .internals import construct
from .scalars import FORMATS, RoundedInteger, as_exact_int, as_int

Decode: TypeAlias = Callable[[Any], Any]

_ROUNDED = "is too large to be written with a point or an exponent; write digits only"


def decoder(root: SchemaNode, annotation: Any, *, exact: bool = False) -> Decode:
    """A function that turns a value that fits `root` into the annotation's type.

    With `Any` as the annotation, it gives plain JSON with its defaults filled.
    With `exact`, it raises InvalidInput for an integer that parsing may have rounded.
    """
    annotation, recorded = classes.of_root(annotation)
    planner = _Planner(root, as_exact_int if exact else as_int)
    decode = planner.plan(root, _Type.of(annotation, recorded))

    def decode_exactly(value: Any) -> Any:
        try:
            return decode(value)
        except RoundedInteger as error:
            issue = {"path": _path_to(error.number, value), "message": _ROUNDED}
            raise InvalidInput([issue]) from None

    return decode_exactly if exact else decode


def field_decoders(root: SchemaNode, owner: type) -> dict[str, tuple[str, Decode]]:
    """The attribute and decoder of each field of a class, by its wire name."""
    return _Planner(root, as_int).fields(root, owner)


def _unchanged(value: Any) -> Any:
    return value


class _Type(NamedTuple):
    """The Python types that a value may have, and what the compiler recorded of its classes."""

    options: tuple[Any, ...] = ()
    recorded: Classes | None = None

    @classmethod
    def of(cls, annotation: Any, recorded: Classes | None) -> "_Type":
        return cls(tuple(dict.fromkeys(alternatives(annotation))), recorded)

    def inside(self, container: type) -> "_Type":
        """The type of the items of its lists, or of the values of its maps."""
        held = [get_args(option)[-1] for option in self.options if get_origin(option) is container]
        options = dict.fromkeys(option for each in held for option in alternatives(each))
        step = "items" if container is list else "values"
        return _Type(tuple(options), self.recorded and self.recorded.inside(step))

    def members(self, union: SchemaNode) -> "list[_Type]":
        """The type of each member of a union."""
        if self.recorded is None:
            return [self] * len(union.members)
        is_whole_input = DISCRIMINATOR in union.schema and "dependentSchemas" in union.schema
        recorded = self.recorded
        places = recorded.alternatives() if is_whole_input else recorded.members(len(union.members))
        return [_Type(self.options, place) for place in places]

    def model(self) -> type[Model] | None:
        """The class that an object gets, if it does not stay a dict."""
        if self.recorded:
            return self.recorded.model
        models = [o for o in self.options if not get_origin(o) and issubclass(o, Model)]
        if len(models) > 1:
            raise ValueError(f"{models[0].__module__} is out of date; run `codegen build`")
        return models[0] if models else None


_PLAIN = _Type()


class _Planner:
    """Makes the decoder of each node of one schema, once for each type that it has."""

    def __init__(self, root: SchemaNode, integer: Decode) -> None:
        self._root, self._integer = root, integer
        self._plans: dict[object, Decode] = {}

    def plan(self, node: SchemaNode, typed: _Type) -> Decode:
        key = node, typed.options, typed.recorded and typed.recorded.key
        if key not in self._plans:
            self._plans[key] = self._new_plan(node, typed)
        return self._plans[key]

    def fields(self, node: SchemaNode, owner: type) -> dict[str, tuple[str, Decode]]:
        def plan(wire: str, hint: Any) -> Decode:
            # A class has `_notes` everywhere, but its schema only as a lenient action's success.
            if wire not in node.fields:
                return _unchanged
            return self.plan(node.fields[wire], _Type.of(hint, classes.of_field(owner, wire)))

        return {wire: (name, plan(wire, hint)) for wire, (name, hint) in wire_fields(owner).items()}

    def _new_plan(self, node: SchemaNode, typed: _Type) -> Decode:
        if (listed := node.constants) and all(isinstance(v, str | int | None) for v in listed):
            return self._integer if int in map(type, listed) else _unchanged
        others = node.conjuncts
        if node.target and not (node.types or node.members or node.fields):
            own, others = self._referred(node.target, typed), others[1:]
        elif node.members:
            own = self._union(node.members, typed.members(node))
        else:
            own = self._by_json_type(node, typed)
        # What else applies to the value has no class, but may have defaults and integers.
        unions = [members for members in node.unions if list(members) != node.members]
        steps = [self._union(members, [_PLAIN] * len(members)) for members in unions]
        if others and (defaults := _defaults(node)):
            steps.append(lambda v: _filled(v, defaults) if isinstance(v, dict) else v)
        return _chained([*steps, *(self._referred(other, _PLAIN) for other in others), own])

    def _referred(self, node: SchemaNode, typed: _Type) -> Decode:
        """Planned when a value first gets there, since references may form a ring of any length."""
        return _lazy(lambda: self.plan(node, typed))

    def _union(self, members: Sequence[SchemaNode], types: list[_Type]) -> Decode:
        plans = {m: self.plan(m, typed) for m, typed in zip(members, types, strict=True)}
        if all(plan is _unchanged for plan in plans.values()):
            return _unchanged
        find = self._finder.among(members)
        leaves = (leaf for member in members for leaf in member.alternatives)
        numbers = [leaf for leaf in leaves if "number" in leaf.types and not leaf.constants]

        def decode(value: Any) -> Any:
            # `2.0` fits `integer` too, but whoever takes both may tell them apart.
            if type(value) is float and any(n.accepts(value) for n in numbers):
                return value
            return plans[member](value) if (member := find(value)) else value

        return decode

    @cached_property
    def _finder(self) -> MemberFinder:
        return MemberFinder(self._root)

    def _by_json_type(self, node: SchemaNode, typed: _Type) -> Decode:
        plans: dict[type, Decode] = {}
        if "integer" in node.types and "number" not in node.types:
            plans[float] = self._integer
        format = DECIMAL if is_decimal(node.schema) else node.schema.get("format", "")
        python_type, parse = FORMATS.get(format, (None, _unchanged))
        if "string" in node.types and python_type in typed.options:
            plans[str] = parse
        if not node.types or "array" in node.types:
            plans[list] = self._list(node, typed)
        if not node.types or "object" in node.types:
            plans[dict] = self._object(node, typed)
        plans = {kind: plan for kind, plan in plans.items() if plan is not _unchanged}
        if plans.keys() <= {float}:
            return plans.get(float, _unchanged)
        return lambda value: plans.get(type(value), _unchanged)(value)

    def _list(self, node: SchemaNode, typed: _Type) -> Decode:
        if "prefixItems" in node.schema:
            return lambda items: [
                self.plan(inner, _PLAIN)(item) if (inner := node.of_item(index)) else item
                for index, item in enumerate(items)
            ]
        item = self.plan(node.items, typed.inside(list)) if node.items else _unchanged
        return _unchanged if item is _unchanged else lambda items: [item(each) for each in items]

    def _object(self, node: SchemaNode, typed: _Type) -> Decode:
        if MEDIA in node.schema:
            media = MEDIA_CLASSES.get(node.schema[MEDIA])
            return _media(media) if media and media in typed.options else _unchanged
        if model := typed.model():
            return _lazy(lambda: self._model(node, model))
        fields = {name: self.plan(field, _PLAIN) for name, field in node.fields.items()}
        rest = self.plan(node.rest, typed.inside(dict)) if node.rest else _unchanged
        defaults = _defaults(node)
        if "patternProperties" in node.schema:
            return lambda value: self._entries(node, _filled(value, defaults))
        if not defaults and all(plan is _unchanged for plan in [rest, *fields.values()]):
            return _unchanged
        return lambda value: {
            key: fields.get(key, rest)(item) for key, item in _filled(value, defaults).items()
        }

    def _entries(self, node: SchemaNode, value: dict[str, Any]) -> dict[str, Any]:
        """Some keys of an object as plain JSON, each by the schemas that apply to it."""
        return {
            key: _chained([self.plan(inner, _PLAIN) for inner in node.of_key(key)])(item)
            for key, item in value.items()
        }

    def _model(self, node: SchemaNode, model: type[Model]) -> Decode:
        model.model_rebuild()
        fields = self.fields(node, model)
        attributes = {wire: attribute for wire, (attribute, _) in fields.items()}
        renames = any(wire != attribute for wire, attribute in attributes.items())
        plans = [(wire, plan) for wire, (_, plan) in fields.items() if plan is not _unchanged]
        defaults = _defaults(node)
        mutable = {wire: v for wire, v in defaults.items() if isinstance(v, list | dict)}
        absent = dict.fromkeys(fields, MISSING) | defaults
        is_open = issubclass(model, OpenModel)

        def decode(value: dict[str, Any]) -> Model:
            values = absent | (_filled(value, mutable) if mutable else value)
            extra, given = {}, set(value)
            if len(values) > len(absent):
                extra = {key: values.pop(key) for key in value if key not in absent}
                given -= extra.keys()
            for wire, plan in plans:
                if (item := values[wire]) is not MISSING:
                    values[wire] = plan(item)
            if renames:
                values = {attributes[wire]: item for wire, item in values.items()}
                given = {attributes[wire] for wire in given}
            return construct(model, values, given, self._entries(node, extra) if is_open else None)

        return decode


def _media(kind: type[Model]) -> Decode:
    return lambda value: kind.model_validate(
        value | {"data": base64.b64decode(value["data"])} if "data" in value else value
    )


def _lazy(plan: Callable[[], Decode]) -> Decode:
    planned: Decode | None = None

    def decode(value: Any) -> Any:
        nonlocal planned
        if planned is None:
            planned = plan()
        return planned(value)

    return decode


def _chained(steps: list[Decode]) -> Decode:
    steps = [step for step in steps if step is not _unchanged]
    if len(steps) < 2:
        return steps[0] if steps else _unchanged

    def decode(value: Any) -> Any:
        for step in steps:
            value = step(value)
        return value

    return decode


def _defaults(node: SchemaNode) -> dict[str, Any]:
    """Each field's default: its own, or else the nearest one under its `$ref` and `allOf`."""
    defaults = {}
    for name, field in node.fields.items():
        nearest = [field]
        for each in nearest:
            if "default" in each.schema:
                defaults[name] = each.schema["default"]
                break
            nearest += [inner for inner in each.conjuncts if inner not in nearest]
    return defaults


def _filled(value: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    if not defaults:
        return value
    return value | {key: deepcopy(item) for key, item in defaults.items() if key not in value}


def _path_to(wanted: object, value: Any) -> list[str | int]:
    waiting: list[tuple[Any, list[str | int]]] = [(value, [])]
    while waiting:
        value, path = waiting.pop()
        if value is wanted:
            return [cut(step) if isinstance(step, str) else step for step in path]
        if isinstance(value, dict | list):
            steps = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [
                (item, [*path, step])
                for step, item in steps
                if item is wanted or isinstance(item, dict | list)
            ]
    return []
