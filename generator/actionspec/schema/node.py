"""A subschema, with its root and a cached validator."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

from .costs import Bounds, matches
from .decimals import is_decimal
from .references import References
from .validate import Registry, Validator, registry_of, validator, validator_at
from .walk import (
    DISCRIMINATOR,
    Subschema,
    as_object,
    descendants,
    is_secret,
    pointer_to,
    resolve,
    union_members,
)


class SchemaNode:
    """A subschema together with the root schema, in which its references resolve.

    `SchemaNode(schema)` is the root. Each pointer has one node, which compiles on first use.
    """

    def __init__(
        self, schema: Subschema, pointer: str = "#", root: "SchemaNode | None" = None
    ) -> None:
        self.schema = as_object(schema)
        self.pointer = pointer
        self._root = root or self
        self._nodes: dict[str, SchemaNode] = root._nodes if root else {pointer: self}

    @cached_property
    def validator(self) -> Validator:
        keywords = self._root._bounds.keywords
        if self._root is self or not self._refers:
            return validator(self.schema, keywords)
        return validator_at(self._root._registry, self.pointer, keywords)

    @cached_property
    def accepts(self) -> Callable[[Any], bool]:
        """Tells whether a JSON value fits, in time that is linear in its size."""
        return self._root._bounds.around(self.validator.is_valid)

    def may_hold(self, value: Any) -> bool:
        """Whether its own `type` or listed values allow a value of this JSON type."""
        kind = json_type(value)
        if kind == "number" and value.is_integer():
            kind = "integer"
        return (
            not self.types or kind in self.types or (kind == "integer" and "number" in self.types)
        )

    def at(self, *steps: str | int) -> "SchemaNode":
        return self.part(pointer_to(steps, self.pointer))

    def subschemas(self, keyword: str) -> "tuple[SchemaNode, ...]":
        """Those that a keyword such as `allOf` lists."""
        return tuple(self.at(keyword, index) for index in range(len(self.schema.get(keyword, ()))))

    @cached_property
    def target(self) -> "SchemaNode | None":
        """What its `$ref` names, by pointer, anchor or id."""
        return self._follow("$ref")

    @cached_property
    def conjuncts(self) -> "list[SchemaNode]":
        """The schemas that each value must fit as well: what it refers to, and its `allOf`."""
        return [
            *filter(None, [self.target, self._follow("$dynamicRef")]),
            *self.subschemas("allOf"),
        ]

    @cached_property
    def unions(self) -> "list[tuple[SchemaNode, ...]]":
        """The members of its `anyOf` and of its `oneOf`, and of the union that a whole input is."""
        found = [tuple(self.members), self.subschemas("anyOf"), self.subschemas("oneOf")]
        return list(dict.fromkeys(filter(None, found)))

    @cached_property
    def conditionals(self) -> "list[SchemaNode]":
        """The schemas that apply to the same value only under some condition."""
        dependents = [
            self.at("dependentSchemas", n) for n in self.schema.get("dependentSchemas", ())
        ]
        return [
            *(self.at(key) for key in ("if", "then", "else") if key in self.schema),
            *dependents,
        ]

    @cached_property
    def in_place(self) -> "list[SchemaNode]":
        """Its direct subschemas that may apply to the value itself, and not to a part of it."""
        return [*self.conjuncts, *self.conditionals, *(m for union in self.unions for m in union)]

    def of_key(self, key: str) -> "list[SchemaNode]":
        """The schemas among its own keywords that apply to the value under this key."""
        found = [self.fields[key]] if key in self.fields else []
        for pattern in self.schema.get("patternProperties", ()):
            if matches(pattern, key) is not False:
                found.append(self.at("patternProperties", pattern))
        return found or self._others

    def of_item(self, index: int) -> "SchemaNode | None":
        """The schema among its own keywords that applies to this item of a list."""
        leading, rest = self._item_schemas
        return leading[index] if index < len(leading) else rest

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(self.schema.get("required", ()))

    @cached_property
    def refuses_all(self) -> bool:
        """Whether it is the schema `false`."""
        return self.schema == {"not": {}}

    @cached_property
    def reaches_secret(self) -> bool:
        """Whether a value here may be or hold a secret. A reference counts if any secret exists."""
        if self._root is not self and not self._root.reaches_secret:
            return False
        own = any(is_secret(inner) for _, inner in descendants(self.schema))
        return own or (self._root is not self and self._refers)

    @cached_property
    def has_decimals(self) -> bool:
        """Whether the root schema has a `decimal` anywhere."""
        return any(is_decimal(inner) for _, inner in descendants(self._root.schema))

    @cached_property
    def backtracks(self) -> bool:
        """Whether the root schema has a pattern that even a short text can make slow."""
        return self._root._bounds.backtracks

    @cached_property
    def fields(self) -> "dict[str, SchemaNode]":
        return {name: self.at("properties", name) for name in self.schema.get("properties", {})}

    @cached_property
    def declared_keys(self) -> frozenset[str]:
        """The fields that it declares itself, or in any schema that applies to the same value."""
        return frozenset(self.fields).union(*(node.declared_keys for node in self.in_place))

    @cached_property
    def all_field_names(self) -> frozenset[str]:
        """The fields that it declares at any depth."""
        parts = (as_object(inner) for _, inner in descendants(self.schema))
        return frozenset(name for part in parts for name in part.get("properties", ()))

    @cached_property
    def rest(self) -> "SchemaNode | None":
        """The schema of every key that is not a field, if one schema covers them all."""
        covers = "additionalProperties" in self.schema and "patternProperties" not in self.schema
        return self.at("additionalProperties") if covers else None

    @cached_property
    def items(self) -> "SchemaNode | None":
        """The schema of every item, if one schema covers them all."""
        covers = "items" in self.schema and "prefixItems" not in self.schema
        return self.at("items") if covers else None

    @cached_property
    def members(self) -> "list[SchemaNode]":
        """The members of a union; none for any other schema."""
        if not (members := union_members(self.schema)):
            return []
        keyword = next((k for k in ("anyOf", "oneOf") if self.schema.get(k) == members), None)
        path = [keyword] if keyword else ["dependentSchemas", self.schema[DISCRIMINATOR], "anyOf"]
        return [self.at(*path, index) for index in range(len(members))]

    @cached_property
    def alternatives(self) -> "list[SchemaNode]":
        """Itself, with references followed and unions opened at any depth."""
        inner = [self.target] if self.target else self.members
        return [leaf for node in inner for leaf in node.alternatives] or [self]

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that it may accept; empty if it does not say."""
        if "type" in self.schema:
            stated = self.schema["type"]
            return frozenset([stated] if isinstance(stated, str) else stated)
        return frozenset(map(json_type, self.constants or ()))

    @property
    def constants(self) -> list[Any] | None:
        return [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")

    def part(self, pointer: str) -> "SchemaNode":
        """The node of the same schema at a JSON pointer."""
        if pointer not in self._nodes:
            schema = resolve(self._root.schema, pointer)
            assert schema is not None
            self._nodes[pointer] = SchemaNode(schema, pointer, self._root)
        return self._nodes[pointer]

    def _follow(self, keyword: str) -> "SchemaNode | None":
        if keyword not in self.schema:
            return None
        pointer = self._root._references.locate(self.schema[keyword], self.pointer)
        return None if pointer is None else self.part(pointer)

    @cached_property
    def _others(self) -> "list[SchemaNode]":
        return [self.at("additionalProperties")] if "additionalProperties" in self.schema else []

    @cached_property
    def _item_schemas(self) -> "tuple[tuple[SchemaNode, ...], SchemaNode | None]":
        return self.subschemas("prefixItems"), self.at("items") if "items" in self.schema else None

    @cached_property
    def _refers(self) -> bool:
        return any("$ref" in s or "$dynamicRef" in s for _, s in descendants(self.schema))

    @cached_property
    def _references(self) -> References:
        return References(self.schema)

    @cached_property
    def _registry(self) -> Registry:
        return registry_of(self.schema)

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.schema)


Nodes: TypeAlias = tuple[SchemaNode, ...]
"""Subschemas that all apply to one value. With none, any value fits."""

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def json_type(value: Any) -> str:
    return "null" if value is None else _TYPES.get(type(value), "object")
