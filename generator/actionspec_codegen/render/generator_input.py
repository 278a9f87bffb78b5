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
        # In this whole, the `#/types/Name` of a declared schema is a pointer like any other.
        self._declared = SchemaNode({"types": types, "roots": roots})
        self.roots = {name: self._name(self._declared.at("roots", name)) for name in roots}
        """The definition of each root."""
        self.definitions: dict[str, Schema] = {}
        for name, part in self._waiting:
            self.definitions[name] = _object_apart(self._simplify(part))

    def _name(self, part: SchemaNode) -> str:
        if id(part.schema) not in self._names:
            # The letter at the end keeps it apart from the names that the generator numbers.
            name = self._names[id(part.schema)] = f"D{len(self._names)}X"
            self.sources[name] = part
            self._waiting.append((name, part))
        return self._names[id(part.schema)]

    def _token(self, text: str) -> str:
        token = self._tokens.setdefault(text, f"t{len(self._tokens)}x")
        self.texts[token] = text
        return token

    def _simplify(self, part: SchemaNode) -> Schema:
        if "$id" in part.schema and part.pointer.startswith(("#/types/", "#/roots/")):
            part = SchemaNode(part.schema)
        schema: Schema = {}
        if values := forms.literals(part.schema):
            return {"enum": [self._token(v) if isinstance(v, str) else v for v in values]}
        if kinds := forms.kinds(part.schema):
            schema["type"] = kinds[0] if len(kinds) == 1 else kinds
        if not kinds or "object" in kinds:
            schema |= self._object(part)
        if not kinds or "array" in kinds:
            schema |= self._array(part)
        if forms.is_scalar(part.schema) and not any(map(self._lists_values, part.conjuncts)):
            return schema
        listed = len(part.schema.get("allOf", ()))
        referred = part.conjuncts[: len(part.conjuncts) - listed]
        every: list[Schema] = [{"$ref": DEFS + self._name(target)} for target in referred]
        every += filter(None, map(self._simplify, part.conjuncts[len(referred) :]))
        unions: list[Schema] = [{"anyOf": m} for m in map(self._members, part.unions) if m]
        if not schema and len(every + unions) == 1:
            return [*every, *unions][0]
        every += unions[1:]
        return schema | (unions[0] if unions else {}) | ({"allOf": every} if every else {})

    def _lists_values(self, part: SchemaNode) -> bool:
        return any(forms.literals(leaf.schema) for leaf in part.alternatives)

    def _members(self, union: tuple[SchemaNode, ...]) -> list[Schema]:
        """The members of a union. There are none if one of them says nothing of its type."""
        members = [self._simplify(member) for member in union if not member.refuses_all]
        return members if all(member.keys() - {"required"} for member in members) else []

    def _object(self, part: SchemaNode) -> Schema:
        schema: Schema = {}
        if required := part.schema.get("required"):
            schema["required"] = list(map(self._token, required))
        if fields := {key: field for key, field in part.fields.items() if not field.refuses_all}:
            typed = {self._token(key): self._field(field) for key, field in fields.items()}
            return schema | {
                "properties": typed | {self._token(k): {} for k in _untyped_keys(part)}
            }
        patterns = part.schema.get("patternProperties", {})
        values = [part.at("patternProperties", pattern) for pattern in patterns]
        if "additionalProperties" in part.schema:
            values.append(part.at("additionalProperties"))
        elif (
            _ANY_KEY.isdisjoint(patterns) and part.schema.get("unevaluatedProperties") is not False
        ):
            return schema
        return schema | self._one_of("additionalProperties", values)

    def _array(self, part: SchemaNode) -> Schema:
        leading = len(part.schema.get("prefixItems", ()))
        rest = (
            [] if part.schema.get("maxItems", leading + 1) <= leading else [part.of_item(leading)]
        )
        if rest == [None] and part.schema.get("unevaluatedItems") is not False:
            return {}
        return self._one_of(
            "items", list(filter(None, [*map(part.of_item, range(leading)), *rest]))
        )

    def _one_of(self, keyword: str, parts: list[SchemaNode]) -> Schema:
        """The keyword with one schema for all items or values, if each part has a type."""
        members = self._members(tuple(parts))
        return {keyword: members[0] if len(members) == 1 else {"anyOf": members}} if members else {}

    def _field(self, part: SchemaNode) -> Schema:
        description: Any = part.schema.get("description")
        return self._simplify(part) | (
            {"description": self._token(description)} if description else {}
        )


def _object_apart(schema: Schema) -> Schema:
    """The generator makes a class of a definition with fields, and would drop its other types."""
    if "properties" not in schema or not isinstance(schema.get("type"), list):
        return schema
    others = [{"type": kind} for kind in schema["type"] if kind != "object"]
    return {"anyOf": [schema | {"type": "object"}, *others]}


def _untyped_keys(part: SchemaNode) -> list[str]:
    """Keys that it only requires, or describes under a condition. mypy must know of them."""
    if is_closed(part.schema):
        return []
    typed = {key for each in _judges(part, conditional=False) for key in each.fields}
    named = [key for each in _judges(part, conditional=True) for key in each.fields]
    return [k for k in dict.fromkeys([*part.schema.get("required", ()), *named]) if k not in typed]


def _judges(part: SchemaNode, *, conditional: bool) -> Iterator[SchemaNode]:
    """A schema, and the others that may judge the same value."""
    waiting, seen = [part], {part}
    for each in waiting:
        yield each
        inner = [*each.conjuncts, *(member for union in each.unions for member in union)]
        inner += each.conditionals if conditional else []
        waiting += [other for other in dict.fromkeys(inner) if other not in seen]
        seen.update(inner)
