"""Schemas in the form that datamodel-code-generator is given: known keywords, and no user's text.

Each key, string and description becomes a short token, so that nothing in a spec can steer the
generator, reach the code that it writes, or be respelled by it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema, is_closed

from ..keywords import DEFS
from . import forms

_ANY_KEY = frozenset({"", ".", ".*", ".+", "^.*$", "^.+$"})


class GeneratorInput:
    """The schemas to type, and all that they refer to, as the `$defs` of one document."""

    def __init__(self, roots: Mapping[str, Schema], types: Mapping[str, Schema]) -> None:
        self.texts: dict[str, str] = {}
        """The text that each token stands for."""
        self.sources: dict[str, SchemaNode] = {}
        """What each definition was made from."""
        self._tokens: dict[str, str] = {}
        self._names: dict[int, str] = {}
        self._waiting: list[tuple[str, SchemaNode]] = []
        # In this root, the `#/types/Name` of a declared schema is a pointer like any other.
        self._declared = SchemaNode({"types": types, "roots": roots})
        self.roots = {name: self._name(self._declared.at("roots", name)) for name in roots}
        """The definition of each root."""
        self.definitions: dict[str, Schema] = {}
        for name, node in self._waiting:
            self.definitions[name] = _object_apart(self._simplify(node))

    def _name(self, node: SchemaNode) -> str:
        if id(node.schema) not in self._names:
            # The letter at the end keeps it apart from the names that the generator numbers.
            name = self._names[id(node.schema)] = f"D{len(self._names)}X"
            self.sources[name] = node
            self._waiting.append((name, node))
        return self._names[id(node.schema)]

    def _token(self, text: str) -> str:
        token = self._tokens.setdefault(text, f"t{len(self._tokens)}x")
        self.texts[token] = text
        return token

    def _simplify(self, node: SchemaNode) -> Schema:
        if "$id" in node.schema and node.pointer.startswith(("#/types/", "#/roots/")):
            node = SchemaNode(node.schema)
        schema: Schema = {}
        if values := forms.literals(node.schema):
            return {"enum": [self._token(v) if isinstance(v, str) else v for v in values]}
        if kinds := forms.kinds(node.schema):
            schema["type"] = kinds[0] if len(kinds) == 1 else kinds
        if not kinds or "object" in kinds:
            schema |= self._object(node)
        if not kinds or "array" in kinds:
            schema |= self._array(node)
        if forms.is_scalar(node.schema) and not any(map(self._lists_values, node.conjuncts)):
            return schema
        listed = len(node.schema.get("allOf", ()))
        referred = node.conjuncts[: len(node.conjuncts) - listed]
        every: list[Schema] = [{"$ref": DEFS + self._name(target)} for target in referred]
        every += filter(None, map(self._simplify, node.conjuncts[len(referred) :]))
        unions: list[Schema] = [{"anyOf": m} for m in map(self._members, node.unions) if m]
        if not schema and len(every + unions) == 1:
            return [*every, *unions][0]
        every += unions[1:]
        return schema | (unions[0] if unions else {}) | ({"allOf": every} if every else {})

    def _lists_values(self, node: SchemaNode) -> bool:
        return any(forms.literals(leaf.schema) for leaf in node.alternatives)

    def _members(self, union: tuple[SchemaNode, ...]) -> list[Schema]:
        """The members of a union. There are none if one of them says nothing of its type."""
        members = [self._simplify(member) for member in union if not member.refuses_all]
        return members if all(member.keys() - {"required"} for member in members) else []

    def _object(self, node: SchemaNode) -> Schema:
        schema: Schema = {}
        if required := node.schema.get("required"):
            schema["required"] = list(map(self._token, required))
        if fields := {key: field for key, field in node.fields.items() if not field.refuses_all}:
            typed = {self._token(key): self._field(field) for key, field in fields.items()}
            return schema | {
                "properties": typed | {self._token(k): {} for k in _untyped_keys(node)}
            }
        patterns = node.schema.get("patternProperties", {})
        values = [node.at("patternProperties", pattern) for pattern in patterns]
        if "additionalProperties" in node.schema:
            values.append(node.at("additionalProperties"))
        elif (
            _ANY_KEY.isdisjoint(patterns) and node.schema.get("unevaluatedProperties") is not False
        ):
            return schema
        return schema | self._one_of("additionalProperties", values)

    def _array(self, node: SchemaNode) -> Schema:
        leading = len(node.schema.get("prefixItems", ()))
        rest = (
            [] if node.schema.get("maxItems", leading + 1) <= leading else [node.of_item(leading)]
        )
        if rest == [None] and node.schema.get("unevaluatedItems") is not False:
            return {}
        return self._one_of(
            "items", list(filter(None, [*map(node.of_item, range(leading)), *rest]))
        )

    def _one_of(self, keyword: str, nodes: list[SchemaNode]) -> Schema:
        """The keyword with one schema for all items or values, if each part has a type."""
        members = self._members(tuple(nodes))
        return {keyword: members[0] if len(members) == 1 else {"anyOf": members}} if members else {}

    def _field(self, node: SchemaNode) -> Schema:
        description: Any = node.schema.get("description")
        return self._simplify(node) | (
            {"description": self._token(description)} if description else {}
        )


def _object_apart(schema: Schema) -> Schema:
    """The generator makes a class of a definition with fields, and would drop its other types."""
    if "properties" not in schema or not isinstance(schema.get("type"), list):
        return schema
    others = [{"type": kind} for kind in schema["type"] if kind != "object"]
    return {"anyOf": [schema | {"type": "object"}, *others]}


def _untyped_keys(node: SchemaNode) -> list[str]:
    """Keys that it only requires, or describes under a condition. mypy must know of them."""
    if is_closed(node.schema):
        return []
    typed = {key for each in _in_place(node, conditional=False) for key in each.fields}
    named = [key for each in _in_place(node, conditional=True) for key in each.fields]
    return [k for k in dict.fromkeys([*node.schema.get("required", ()), *named]) if k not in typed]


def _in_place(node: SchemaNode, *, conditional: bool) -> Iterator[SchemaNode]:
    """A schema, and the others that may apply to the same value."""
    waiting, seen = [node], {node}
    for each in waiting:
        yield each
        inner = [n for n in each.in_place if conditional or n not in each.conditionals]
        waiting += [other for other in inner if other not in seen]
        seen.update(inner)
