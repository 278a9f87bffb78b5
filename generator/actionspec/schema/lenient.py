"""Fits a value that breaks its schema, by converting or dropping parts, and lists each change."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias

from .. import jsontext
from .node import Nodes, SchemaNode, json_type
from .numbers import ExactTrimmer, Literals
from .unions import candidates
from .walk import assertions

Steps: TypeAlias = tuple[str | int, ...]
DROPPED: Any = object()

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": NoneType}


class Change(NamedTuple):
    """A place where the fitted value differs from the given one."""

    steps: Steps
    kind: Literal["trimmed", "converted", "dropped", "masked"]
    found: Any
    wanted: frozenset[str] = frozenset()
    """The JSON types that the place takes."""
    is_open: bool | None = None
    """Whether the nearest object around it passes undeclared keys on."""


_Fitted: TypeAlias = tuple[Any, Sequence[Change]]


def fitted(node: SchemaNode, value: Any, literals: Literals) -> _Fitted:
    """A value that fits, or DROPPED if there is none, and what was changed to get it."""
    result, changes = _Fitter(literals, validates=False).fit((node,), value)
    if result is DROPPED or node.accepts(result):
        return result, changes
    return _Fitter(literals, validates=True).fit((node,), value)


class _Fitter(ExactTrimmer):
    def __init__(self, literals: Literals, *, validates: bool) -> None:
        """`validates` checks each list and object whole, which rules such as `minItems` need."""
        super().__init__(literals)
        self._validates = validates
        # What was fitted to choose a union's member, which must not be fitted again at each level.
        self._tried: dict[tuple[Nodes, int], tuple[Any, _Fitted]] = {}
        self._unions_open = 0
        self._is_wrapping = False
        self._of_key = cache(self._plan_key)

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        result, _ = self.fit(nodes, value)
        return value if result is DROPPED else result

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        if len(possible := candidates(members, value)) < 2:
            return possible
        self._unions_open += 1
        unchanged = tuple(member for member in possible if not self.fit((member,), value)[1])
        chosen = super().choose(unchanged or members, value)
        self._unions_open -= 1
        return chosen

    def fit(self, nodes: Nodes, value: Any) -> _Fitted:
        if not nodes:
            return value, ()
        if not isinstance(value, dict | list):
            exact = self.number(nodes, value) if type(value) in (int, float) else value
            for node in nodes:
                if not node.accepts(exact):
                    break
            else:
                return exact, ()
        elif json_type(value) in self.kinds(nodes):
            if self._tried and (tried := self._tried.get((nodes, id(value)))):
                return tried[1]
            result = self._container(nodes, value)
            if self._unions_open:
                self._tried[nodes, id(value)] = value, result
            return result
        kinds = self.kinds(nodes)
        for converted in self._conversions(nodes, value) if json_type(value) not in kinds else ():
            if all(node.accepts(converted) for node in nodes):
                return converted, [
                    Change((), "converted", value, frozenset([json_type(converted)]))
                ]
        is_secret = any(node.reaches_secret for node in nodes)
        return DROPPED, [Change((), "dropped", value, kinds, False if is_secret else None)]

    def _container(self, nodes: Nodes, value: Any) -> _Fitted:
        inner = self.applicable(nodes, value)
        result, changes = (self._list if isinstance(value, list) else self._object)(inner, value)
        is_whole = isinstance(result, list) or all(n.required <= result.keys() for n in inner)
        if is_whole and (not self._validates or all(node.accepts(result) for node in nodes)):
            return result, changes
        return DROPPED, [Change((), "dropped", value, self.kinds(nodes), False)]

    def _list(self, nodes: Nodes, value: list[Any]) -> _Fitted:
        result = []
        changes: list[Change] = []
        for index, item in enumerate(value):
            item, inner = self.fit(self.of_item(nodes, index), item)
            if inner:
                changes += [Change((index, *change.steps), *change[1:]) for change in inner]
            if item is not DROPPED:
                result.append(item)
        return result, changes

    def _object(self, nodes: Nodes, value: dict[str, Any]) -> _Fitted:
        result = {}
        changes: list[Change] = []
        for key, item in value.items():
            own, fitting = self._of_key(nodes, key)
            if type(item) in fitting:
                result[key] = item
                continue
            if not self.keeps(nodes, key, own, item):
                # A null in a declared field only says that it has no value.
                if item is not None or not any(key in node.fields for node in nodes):
                    changes.append(Change((key,), "trimmed", item))
                continue
            item, inner = self.fit(own, item)
            for steps, kind, found, wanted, is_open in inner:
                is_open = _is_open(nodes) if is_open is None else is_open
                changes.append(Change((key, *steps), kind, found, wanted, is_open))
            if item is not DROPPED:
                result[key] = item
        return result, changes

    def _plan_key(self, nodes: Nodes, key: str) -> tuple[Nodes, Collection[type]]:
        """The nodes of a key, and the classes of which every scalar fits there."""
        own = self.of_key(nodes, key)
        if not self.keeps(nodes, key, own, "") or not all(map(_asserts_only_type, own)):
            return own, ()
        return own, {scalar for kind, scalar in _SCALARS.items() if kind in self.kinds(own)}

    def _conversions(self, nodes: Nodes, value: Any) -> Iterator[Any]:
        """The values of other types that say all that this one does."""
        if isinstance(value, str):
            with suppress(ValueError):
                parsed = jsontext.loads(value)
                # "007" and "1.10" would come back as other text.
                if isinstance(parsed, int | float) and jsontext.dumps(parsed) == value:
                    yield parsed
        elif isinstance(value, bool):
            yield jsontext.dumps(value)
        elif isinstance(value, int | float):
            yield self.literals.text(value)
            if isinstance(value, int) and value in (0, 1):
                yield bool(value)
        elif value == []:
            # PHP writes an empty map this way.
            yield {}
        if value and "array" in self.kinds(nodes) and not self._is_wrapping:
            self._is_wrapping = True
            wrapped, changes = self._container(nodes, [value])
            self._is_wrapping = False
            if not changes:
                yield wrapped


def _asserts_only_type(node: SchemaNode) -> bool:
    keywords = assertions(node.schema).keys()
    return keywords <= {"type"} or (
        keywords == {"anyOf"} and all(map(_asserts_only_type, node.members))
    )


def _is_open(nodes: Nodes) -> bool:
    return all(node.schema.get("additionalProperties", True) in (True, {}) for node in nodes)
