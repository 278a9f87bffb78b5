"""A schema as a flat list of cases, with its references, unions and conditions expanded.

A value fits the schema if it fits one of the cases, however the schema was spelled. For example,
`{"type": ["string", "null"], "maxLength": 3}` has two: the short strings, and null.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...jsontext import canonical
from .. import decimals
from ..node import Nodes, SchemaNode, json_type
from ..validate import matcher
from ..walk import Schema, assertions

KINDS = ("string", "number", "boolean", "null", "object", "array")
SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
NOTHING = SchemaNode(False)

_MAX_PRODUCT = 128
_MAX_STEPS = 50_000
_IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies"}
_TO_EXPAND = _IN_PLACE | {"not", "dependentRequired"}


@dataclass(frozen=True)
class Case:
    """One alternative of a schema: values of one JSON type that fit `parts`, not `excluded`."""

    kind: str
    parts: Nodes = ()
    excluded: Nodes = ()
    unexpanded: tuple[tuple[SchemaNode, str], ...] = ()
    """Keywords that hold as well, but whose subschemas are not among `parts`."""

    def accepts(self, value: Any) -> bool:
        return (
            kind_of(value) == self.kind
            and all(node.accepts(value) for node in self.parts)
            and not any(node.accepts(value) for node in self.excluded)
        )

    def also(self, schema: Schema) -> "Case":
        """This case with more keywords, which must hold no references, unions or conditions."""
        return replace(self, parts=(*self.parts, SchemaNode(schema)))

    def but_not(self, *parts: SchemaNode) -> "Case":
        return replace(self, excluded=self.excluded + parts)

    def stated(self, keyword: str) -> list[Any]:
        """The value of a keyword in each of `parts` that has it."""
        return [node.schema[keyword] for node in self.parts if keyword in node.schema]

    @cached_property
    def listed(self) -> list[Any] | None:
        """Its values, if an `enum` or a `const` lists them."""
        lists = [node.constants for node in self.parts if node.constants is not None]
        lists.sort(key=len)
        return list(distinct(filter(self.accepts, lists[0]))) if lists else None

    @cached_property
    def values(self) -> list[Any] | None:
        """Its values, if they are listed or are booleans or null."""
        few: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
        return list(filter(self.accepts, few[self.kind])) if self.kind in few else self.listed

    @cached_property
    def decimal(self) -> dict[str, Any] | None:
        """Its limits, if it is a `decimal`."""
        stated = [each for each in self.stated(decimals.DECIMAL) if isinstance(each, dict)]
        return decimals.tightest(stated) if stated and self.kind == "string" else None

    @property
    def says_integer(self) -> bool:
        return any("type" in node.schema and "number" not in node.types for node in self.parts)

    @cached_property
    def integral(self) -> bool:
        return self.says_integer or any(step % 1 == 0 for step in self.stated("multipleOf"))

    @cached_property
    def lower_bound(self) -> tuple[float, bool]:
        """The lower bound of a number, and whether it is exclusive."""
        return self._bound("minimum", "exclusiveMinimum", 1)

    @cached_property
    def upper_bound(self) -> tuple[float, bool]:
        return self._bound("maximum", "exclusiveMaximum", -1)

    def _bound(self, inclusive: str, strict: str, sign: int) -> tuple[float, bool]:
        bounds = [
            (sign * n, key == strict) for key in (inclusive, strict) for n in self.stated(key)
        ]
        bound, exclusive = max(bounds, default=(-math.inf, False))
        if bounds and self.integral:
            bound, exclusive = (math.floor(bound) + 1 if exclusive else math.ceil(bound)), False
        return sign * bound, exclusive

    @property
    def min_size(self) -> int:
        """The fewest characters, items or keys."""
        return int(max(self.stated("min" + SIZES[self.kind]), default=0))

    @property
    def max_size(self) -> float:
        """The most characters, items or keys."""
        return min(map(int, self.stated("max" + SIZES[self.kind])), default=math.inf)

    @cached_property
    def names(self) -> dict[str, None]:
        """The names of its declared fields, in order."""
        return dict.fromkeys(name for fields in self.stated("properties") for name in fields)

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.stated("required") for name in names)

    @property
    def key_rules(self) -> Nodes:
        return tuple(p.at("propertyNames") for p in self.parts if "propertyNames" in p.schema)

    def field(self, name: str) -> Nodes:
        """The schemas that the value under this key must fit."""
        found = [NOTHING] if name in self._absent else []
        for node in self.parts:
            own = [node.fields[name]] if name in node.fields else []
            patterns = node.schema.get("patternProperties", ())
            own += [node.at("patternProperties", p) for p in patterns if matcher(p)(name)]
            found += own or other_keys(node)
            if "propertyNames" in node.schema and not node.at("propertyNames").accepts(name):
                found.append(NOTHING)
        return tuple(found)

    @cached_property
    def _absent(self) -> set[str]:
        rules = [assertions(node.schema) for node in self.excluded]
        lists = [rule["required"] for rule in rules if rule.keys() == {"required"}]
        return {names[0] for names in lists if len(names) == 1}

    @property
    def prefix_length(self) -> int:
        """How many leading items have a schema of their own."""
        return max(map(len, self.stated("prefixItems")), default=0)

    def item(self, index: int) -> Nodes:
        """The schemas that the item at this index must fit."""
        return tuple(
            node.at("prefixItems", index) if leading else node.at("items")
            for node in self.parts
            if (leading := index < len(node.schema.get("prefixItems", ())))
            or "items" in node.schema
        )

    def avoided(self, keyword: str) -> list[Any]:
        """This keyword's value in each excluded schema that says nothing else."""
        rules = [assertions(node.schema) for node in self.excluded]
        return [rule[keyword] for rule in rules if rule.keys() == {keyword}]


def cases(parts: Nodes, *, conditions: bool = True) -> list[Case]:
    """The cases of the values that fit all of `parts`.

    Without `conditions`, each `if` and `dependent…` keyword is left unexpanded.
    """
    kinds = [kind for kind in KINDS if all(_admits(node, kind) for node in parts)]
    return [case for kind in kinds for case in narrowed(Case(kind), parts, conditions=conditions)]


def narrowed(case: Case, parts: Nodes, *, conditions: bool = True) -> list[Case]:
    """The cases of the values that fit both `case` and `parts`."""
    return _Expander(conditions).all_of([case], parts)


class _Expander:
    """Multiplies out unions and conditions, and leaves them unexpanded past a budget."""

    def __init__(self, conditions: bool) -> None:
        self._conditions = conditions
        self._steps = 0

    def all_of(self, found: list[Case], parts: Iterable[SchemaNode]) -> list[Case]:
        for node in parts:
            settled = [case for case in found if node in case.parts]
            found = settled + self._expand([case for case in found if node not in case.parts], node)
        return found

    def _expand(self, found: list[Case], node: SchemaNode) -> list[Case]:
        schema = node.schema
        self._steps += len(found)
        if not found or schema.get("not") in ({}, True) or not _admits(node, found[0].kind):
            return []
        found = [Case(c.kind, (*c.parts, node), c.excluded, c.unexpanded) for c in found]
        if schema.keys().isdisjoint(_TO_EXPAND):
            return found
        if "$ref" in schema:
            target = node.target if self._steps < _MAX_STEPS else None
            found = self.all_of(found, [target]) if target else _unexpanded(found, node, "$ref")
        found = self.all_of(found, node.subschemas("allOf"))
        if "not" in schema:
            found = [case.but_not(node.at("not")) for case in found]
        for keyword, branches in _branches(node, found[0].kind) if found else ():
            crowded = len(found) > 1 and len(found) * len(branches) > _MAX_PRODUCT
            wanted = self._conditions or keyword in ("anyOf", "oneOf")
            if crowded or not wanted or self._steps > _MAX_STEPS:
                found = _unexpanded(found, node, keyword)
                continue
            found = [
                case.but_not(*excluded) if excluded else case
                for held, excluded in branches
                for case in self.all_of(found, held)
            ]
        return found


def _branches(node: SchemaNode, kind: str) -> Iterator[tuple[str, list[tuple[Nodes, Nodes]]]]:
    """Each choice that a schema offers: per branch, what holds and what does not."""
    schema = node.schema
    if members := node.subschemas("anyOf"):
        yield "anyOf", [((member,), ()) for member in members]
    if members := node.subschemas("oneOf"):
        yield "oneOf", [((m,), members[:n] + members[n + 1 :]) for n, m in enumerate(members)]
    if "if" in schema:
        then, otherwise = ((node.at(key),) if key in schema else () for key in ("then", "else"))
        yield "if", [(otherwise, (node.at("if"),)), ((node.at("if"), *then), ())]
    for keyword in ("dependentSchemas", "dependentRequired") if kind == "object" else ():
        for name in schema.get(keyword, ()):
            present = SchemaNode({"required": [name]})
            absent = [] if name in schema.get("required", ()) else [((), (present,))]
            yield keyword, [*absent, ((present, dependent(node, keyword, name)), ())]


def dependent(node: SchemaNode, keyword: str, name: str) -> SchemaNode:
    """The schema that an object must fit if it has this key."""
    if keyword == "dependentSchemas":
        return node.at(keyword, name)
    return SchemaNode({"required": node.schema[keyword][name]})


def _unexpanded(found: list[Case], node: SchemaNode, keyword: str) -> list[Case]:
    return [replace(case, unexpanded=(*case.unexpanded, (node, keyword))) for case in found]


def _admits(node: SchemaNode, kind: str) -> bool:
    if node.constants is not None and not any(kind_of(v) == kind for v in node.constants):
        return False
    types = node.types
    return "type" not in node.schema or kind in types or (kind == "number" and "integer" in types)


def other_keys(node: SchemaNode) -> Nodes:
    """The schema for keys that `node` does not name or match, if `node` alone decides that."""
    if "additionalProperties" in node.schema:
        return (node.at("additionalProperties"),)
    plain = "unevaluatedProperties" in node.schema and not node.schema.keys() & _IN_PLACE
    return (node.at("unevaluatedProperties"),) if plain else ()


def kind_of(value: Any) -> str:
    return "number" if (kind := json_type(value)) == "integer" else kind


def distinct(values: Iterable[Any]) -> Iterator[Any]:
    seen: set[str] = set()
    for value in values:
        if (text := canonical(value)) not in seen:
            seen.add(text)
            yield value
