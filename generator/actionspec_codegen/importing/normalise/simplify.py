"""The plainest schema that accepts the same values: `allOf` merged, type arrays as unions."""

from typing import Any

from actionspec.jsontext import canonical
from actionspec.schema.merge import BOUNDS, tightest
from actionspec.schema.validate import validator
from actionspec.schema.walk import DISCRIMINATOR, SAME_VALUE, Schema, assertions, descendants

from ...foreign.document import (
    NOTHING,
    NULL,
    Document,
    is_nothing,
    map_parts,
    shared_types,
    types_of,
)
from ...keywords import CONSTRAINED_TYPES, annotations, def_name

_OBJECT = ("properties", "patternProperties", "additionalProperties")
_UNEVALUATED = {"unevaluatedProperties": "additionalProperties", "unevaluatedItems": "items"}
_APPLIES_TO = {
    **CONSTRAINED_TYPES,
    **dict.fromkeys((*_OBJECT, "required", "propertyNames", "dependentRequired"), ("object",)),
    **dict.fromkeys(("minProperties", "maxProperties", "dependentSchemas"), ("object",)),
    **dict.fromkeys(("items", "prefixItems", "contains", "minContains", "maxContains"), ("array",)),
    "unevaluatedProperties": ("object",),
    "unevaluatedItems": ("array",),
}
_DEFAULTS: Schema = {
    **{key: {} for key in ("properties", "patternProperties", "dependentRequired")},
    **dict.fromkeys(("minProperties", "minLength", "minItems"), 0),
    **dict.fromkeys(("uniqueItems", "deprecated"), False),
    **dict.fromkeys(("pattern", "format"), ""),
    "required": [],
    "dependentSchemas": {},
}
"""For some keywords, the value that means the same as leaving the keyword out."""
_INTERDEPENDENT = [{"if", "then", "else"}, {"contains", "minContains", "maxContains"}]
_READ_WITH = {"prefixItems": {"prefixItems", "items"}, "patternProperties": set(_OBJECT)}
"""The keywords that are read together only where the first of them is present."""


def simplify(document: Document, *, arguments: bool, inheritance: bool = False) -> Document:
    """Returns the simplified document, whose root is no reference.

    With `arguments`, the root takes only objects, whatever it said. With `inheritance`, `allOf`
    means what the authors of API descriptions mean by it: a closed member takes the fields of the
    others, and a field that contradicts an earlier one replaces it.
    """
    simplifier = _Simplifier(document, inheritance)
    root = simplifier.dereferenced(simplifier.schema(document.root))
    if arguments:
        root = simplifier.intersection(root, {"type": "object"})
    for name in document.defs:
        simplifier.definition(name)
    return Document(root, simplifier.done)


class _Simplifier:
    def __init__(self, document: Document, inheritance: bool) -> None:
        self.document, self.inheritance = document, inheritance
        self.done: dict[str, Schema] = {}
        self.in_progress: set[str] = set()
        """Definitions that are being simplified or merged. Unfolding one again would not end."""

    def definition(self, name: str) -> Schema:
        if name not in self.done:
            self.in_progress.add(name)
            self.done[name] = self.schema(self.document.defs[name])
            self.in_progress.remove(name)
        return self.done[name]

    def dereferenced(self, schema: Schema) -> Schema:
        while "$ref" in schema and def_name(schema) not in self.in_progress:
            schema = self.definition(def_name(schema)) | annotations(schema)
        return schema

    def schema(self, written: Schema) -> Schema:
        schema = map_parts(written, lambda _, part: self.schema(part))
        if "allOf" not in schema:
            return self.simplified(schema)
        # These see what the members evaluate, so they stay outside until the members are merged.
        outer = {key: schema.pop(key) for key in _UNEVALUATED if key in schema}
        members = schema.pop("allOf")
        if self.inheritance and "properties" in schema and "patternProperties" not in schema:
            members.append({"properties": schema.pop("properties")})
        for member in members:
            schema = self.joined(schema, member)
        if outer and ("$ref" in schema or schema.keys() & _UNEVALUATED):
            schema = self.dereferenced(schema)
            if "$ref" in schema or schema.keys() & _UNEVALUATED:
                schema = annotations(schema) | {"allOf": [assertions(schema)]}
        return self.simplified(schema | outer)

    def intersection(self, first: Schema, second: Schema) -> Schema:
        return self.simplified(self.joined(first, second))

    def joined(self, first: Schema, second: Schema) -> Schema:
        """Returns a schema for the values that both accept. The first one's annotations win."""
        described = annotations(second) | annotations(first)
        one, other = assertions(first), assertions(second)
        if not one or not other or _same(one, other):
            return (one or other) | described
        left, right = self.dereferenced(first), self.dereferenced(second)
        for whole, dereferenced, rest in ((one, left, other), (other, right, one)):
            if rest.keys() == {"type"} and rest["type"] == dereferenced.get("type"):
                return whole | described
        names = {def_name(s) for s in (one, other) if "$ref" in s} - self.in_progress
        self.in_progress |= names
        merged = self.merged(assertions(left), assertions(right))
        merged = merged and self.simplified(merged)
        self.in_progress -= names
        if merged is not None:
            return merged | described
        if "$ref" in one or one.keys() & _UNEVALUATED:
            return {"allOf": [one, other]} | described
        return one | {"allOf": [*one.get("allOf", []), other]} | described

    def merged(self, one: Schema, other: Schema) -> Schema | None:
        """Returns the assertions of both in one schema, or None if they must stay apart."""
        if is_nothing(one) or is_nothing(other) or not shared_types(one, other):
            return NOTHING
        if not _can_merge(one, other):
            return None
        merged = one | other
        if one.keys() & _OBJECT and other.keys() & _OBJECT:
            fields = {**one.get("properties", {}), **other.get("properties", {})}
            merged["properties"] = {name: self.merged_field(name, one, other) for name in fields}
        for key in [key for key in one if key in other and key != "properties"]:
            if key != DISCRIMINATOR and not _same(one[key], other[key]):
                merged[key] = self.merged_keyword(key, one[key], other[key])
                if merged[key] is None:
                    return None
        return merged

    def merged_field(self, name: str, one: Schema, other: Schema) -> Schema:
        field = self.intersection(field_of(one, name), field_of(other, name))
        if not (self.inheritance and is_nothing(field)):
            return field
        declared = [s["properties"][name] for s in (one, other) if name in s.get("properties", ())]
        return field if any(map(is_nothing, declared)) else declared[-1]

    def merged_keyword(self, key: str, one: Any, other: Any) -> Any:
        """Returns the one value of a keyword that says what two do, or None if there is none."""
        match key:
            case "items" | "additionalProperties" | "propertyNames":
                return self.intersection(one, other)
            case "type":
                kinds = shared_types({key: one}, {key: other})
                return kinds[0] if len(kinds) == 1 else kinds
            case "enum":
                return list(filter(validator({"enum": other}).is_valid, one))
            case "required":
                return list(dict.fromkeys(one + other))
            case "allOf":
                return one + other
        return tightest(key, one, other) if key in BOUNDS else None

    def simplified(self, whole: Schema) -> Schema:
        """Simplifies one schema whose subschemas are already simple."""
        described = {k: v for k, v in annotations(whole).items() if _DEFAULTS.get(k, ...) != v}
        schema = _without_irrelevant(assertions(whole))
        if is_nothing(schema):
            return NOTHING | described
        if "enum" in schema and not any("$ref" in inner for _, inner in descendants(schema)):
            values = _distinct(list(filter(validator(schema).is_valid, schema["enum"])))
            return ({"enum": values} if values else NOTHING) | described
        if not schema.keys() & {*SAME_VALUE, "contains"}:
            for unevaluated, plain in _UNEVALUATED.items():
                if unevaluated in schema:
                    schema.setdefault(plain, schema.pop(unevaluated))
        as_union = self.as_union(schema, described)
        return schema | described if as_union is None else as_union

    def as_union(self, schema: Schema, described: Schema) -> Schema | None:
        """Moves what stands beside a union or a list of types into each member, if it can."""
        keys = schema.keys() & {"anyOf", "oneOf"}
        beside = {k: v for k, v in schema.items() if k not in (*keys, DISCRIMINATOR)}
        if len(keys) == 1 and not beside.keys() & {*_OBJECT, *SAME_VALUE, *_UNEVALUATED}:
            key = keys.pop()
            hint = {k: v for k, v in schema.items() if k == DISCRIMINATOR}
            return union(
                key, [self.intersection(member, beside) for member in schema[key]], hint | described
            )
        if isinstance(schema.get("type"), list) and not schema.keys() & SAME_VALUE:
            members = [_without_irrelevant(schema | {"type": kind}) for kind in schema["type"]]
            return union("anyOf", members, described)
        return None


def _can_merge(one: Schema, other: Schema) -> bool:
    """Keywords that are read together, such as `if` and `then`, must not come from two schemas."""
    keys = {*one, *other}
    groups = [*_INTERDEPENDENT, *(group for key, group in _READ_WITH.items() if key in keys)]
    shared = any(one.keys() & group and other.keys() & group for group in groups)
    return not shared and not keys & {"$ref", *_UNEVALUATED}


def union(key: str, members: list[Schema], beside: Schema) -> Schema:
    """Returns an `anyOf` or `oneOf`, without the members and the nesting that change nothing."""
    members = [member for member in members if not is_nothing(member)]
    if key == "anyOf":
        opened = (m["anyOf"] if m.keys() == {"anyOf"} else [m] for m in members)
        members = _distinct([member for group in opened for member in group])
        if len(members) > 1 and all(member.keys() == {"enum"} for member in members):
            members = [{"enum": _distinct([v for member in members for v in member["enum"]])}]
    if len(members) < 2:
        return (members[0] if members else NOTHING) | annotations(beside)
    present = [member for member in members if member != NULL]
    if key == "anyOf" and len(present) == 1:
        # What is said of the one member that is not null is said of the field.
        lifted = annotations(present[0]).keys() - beside.keys()
        beside = {k: v for k, v in present[0].items() if k in lifted} | beside
        members = [{k: v for k, v in member.items() if k not in lifted} for member in members]
    return {key: members} | beside


def field_of(schema: Schema, name: str) -> Schema:
    """Returns the schema of one key of an object that has no `patternProperties`."""
    field: Schema = schema.get("properties", {}).get(name, schema.get("additionalProperties", {}))
    return field


def _without_irrelevant(schema: Schema) -> Schema:
    """Drops the keywords that cannot refuse any value of the schema's types."""
    kinds = set(types_of(schema))
    return {
        key: value
        for key, value in schema.items()
        if kinds.intersection(_APPLIES_TO.get(key, kinds))
        and _DEFAULTS.get(key, ...) != value
        and not (key == "propertyNames" and assertions(value) in ({}, {"type": "string"}))
        and not (key in ("then", "else") and "if" not in schema)
    }


def _same(one: Any, other: Any) -> bool:
    return canonical(one) == canonical(other)


def _distinct(values: list[Any]) -> list[Any]:
    whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return list({canonical(value): value for value in whole}.values())
