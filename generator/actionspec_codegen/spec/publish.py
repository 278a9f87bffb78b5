"""Declared schemas in the form that is served: named types inlined, `$defs` only for recursion."""

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from typing import Any

from actionspec.jsontext import canonical
from actionspec.schema.merge import narrow
from actionspec.schema.node import json_type
from actionspec.schema.walk import (
    DISCRIMINATOR,
    MEDIA,
    SECRET,
    Schema,
    Subschema,
    descendants,
    is_closed,
    map_children,
    union_members,
)

from ..graph import cyclic, dependencies_first
from ..keywords import DEFS, def_name

TYPE_REF = "#/types/"
NO_DEFAULT = "x-no-default"
"""Marks a declared field whose `?` keeps it from taking the default of its named type."""
FROM_FILE = "x-from-file"
"""Marks a declared `schema:` that takes all or some of itself from a file."""
MAX_BYTES = 2**20
MAX_LEVELS = 150

_MAX_REPEATED = 1000
_OF_DECLARED = frozenset({"$ref", FROM_FILE, NO_DEFAULT, MEDIA, DISCRIMINATOR})
_ORDER = {
    keyword: rank
    for rank, keyword in enumerate(
        [
            *("$ref", "type", "title", "description", "deprecated", "enum", "format", "pattern"),
            *("minLength", "maxLength", "minimum", "exclusiveMinimum", "maximum"),
            *("exclusiveMaximum", "multipleOf", "items", "minItems", "maxItems", "uniqueItems"),
            *("anyOf", "properties", "required", "additionalProperties", "default", "examples"),
        ]
    )
}


class TooLarge(Exception):
    """A published schema would be too large or too deep. The message names the limit."""


def type_name(schema: Subschema) -> str | None:
    """The named type that a declared schema refers to."""
    reference = schema.get("$ref", "") if isinstance(schema, dict) else ""
    return reference.removeprefix(TYPE_REF) if reference.startswith(TYPE_REF) else None


def aliased(schema: Schema, types: Mapping[str, Schema]) -> list[Schema]:
    """A declared schema, then the type that it names if it does, and so on to a definition."""
    chain = [schema]
    while name := type_name(chain[-1]):
        chain.append(types[name])
    return chain


def type_names(schema: Schema) -> list[str]:
    """Every named type that a declared schema mentions itself."""
    return [name for _, inner in descendants(schema) if (name := type_name(inner))]


class Publisher:
    """Publishes the declared schemas of one server. Its methods raise TooLarge.

    Inlined types are shared, not copied, so a schema is measured before it takes any room.
    """

    def __init__(
        self, types: Mapping[str, Schema], from_files: Container[str] = (), *, inline: bool = True
    ) -> None:
        self._types = types
        mentions = {name: type_names(schema) for name, schema in types.items()}
        uses = Counter(name for names in mentions.values() for name in names)
        self._in_defs = cyclic(mentions) if inline else set(types)
        """The types that go under `$defs`, and are not inlined."""
        self._measures: dict[int, tuple[int, int, Any]] = {}
        self._inlined: dict[str, Schema] = {}
        inlinable = {n: [m for m in ms if m not in self._in_defs] for n, ms in mentions.items()}
        for name in dependencies_first(inlinable):
            self._inlined[name] = self._inline_object(types[name])
            size = self._measure(self._inlined[name])[0]
            # Schema files reuse their parts so freely that inlining would multiply their size.
            if name in from_files and uses[name] > 1 and size > _MAX_REPEATED:
                self._in_defs.add(name)

    def publish(self, schema: Schema) -> Schema:
        """A schema that stands alone, and whose root is not a reference."""
        return self._finish(self._unfold(self._inline_object(schema)))

    def referring(self, schema: Schema) -> Schema:
        """As it is published, but without the `$defs` that it refers to."""
        return self._inline_object(schema)

    def alternatives(self, schema: Schema) -> list[Schema]:
        """The members of a union, at any depth; of any other schema, itself."""
        return list(self._alternatives(self._checked(self._inline_object(schema))))

    def output(self, schema: Schema) -> Schema:
        root = self._unfold(self._inline_object(schema))
        if "type" not in root and all(m.get("type") == "object" for m in self.alternatives(schema)):
            root = {"type": "object"} | root
        return self._finish(self._with_text(root, schema))

    def _with_text(self, published: Schema, declared: Schema) -> Schema:
        """Marks a success that is `text`, or its fields that are. Elsewhere that is a string."""
        *_, declared = aliased(declared, self._types)
        if declared.get(MEDIA) == "text":
            return published | {MEDIA: "text"}
        texts = {
            name: published["properties"][name] | {MEDIA: "text"}
            for name, field in declared.get("properties", {}).items()
            if isinstance(field, dict) and aliased(field, self._types)[-1].get(MEDIA) == "text"
        }
        return published | {"properties": published["properties"] | texts} if texts else published

    def union_input(self, schema: Schema, by: str) -> Schema:
        """Model APIs refuse a root `anyOf`, so the exact union goes under `dependentSchemas`."""
        members = self.alternatives(schema)
        root = self._unfold(self._inline_object(schema))
        holders: dict[str, list[Schema]] = {}
        for member in members:
            for name in member["properties"]:
                holders.setdefault(name, []).append(member)
        opened = sum(not is_closed(member) for member in members)
        tags = [tag for member in members for tag in self.tags(member["properties"][by])]
        types = set(map(json_type, tags))
        tag: Subschema = ({"type": types.pop()} if len(types) == 1 else {}) | {"enum": tags}
        merged = {by: tag} | {
            name: _merge(name, own, len(members), opened)
            for name, own in holders.items()
            if name != by
        }
        return self._finish(
            {
                "type": "object",
                **{key: root[key] for key in ("title", "description", SECRET) if key in root},
                "properties": merged,
                "required": [by],
                "additionalProperties": opened > 0,
                DISCRIMINATOR: by,
                "dependentSchemas": {by: {"anyOf": members}},
            }
        )

    def tags(self, field: Subschema) -> list[Any]:
        """The values of a member's discriminator; none if it is not an enum."""
        field = field if isinstance(field, dict) else {}
        return list(field.get("enum", [field["const"]] if "const" in field else []))

    def _alternatives(self, schema: Schema) -> Iterator[Schema]:
        waiting: list[Subschema] = [schema]
        unfolded: set[str] = set()
        while waiting:
            if not isinstance(member := waiting.pop(), dict):
                yield {}
            elif (reference := member.get("$ref", "")) not in unfolded:
                unfolded.update([reference] if reference else [])
                member = self._unfold(member)
                if members := union_members(member):
                    waiting += reversed(members)
                else:
                    yield member

    def _inline(self, schema: Subschema) -> Subschema:
        return self._inline_object(schema) if isinstance(schema, dict) else schema

    def _inline_object(self, schema: Schema) -> Schema:
        if "$id" in schema:
            return schema
        inlined = map_children(schema, self._inline)
        if not _OF_DECLARED.isdisjoint(inlined):
            inlined = self._resolved(inlined)
        return {key: inlined[key] for key in _ordered(tuple(inlined))}

    def _resolved(self, inlined: Schema) -> Schema:
        """The schema with its named type in place, and without the marks of a declared one."""
        inlined.pop(FROM_FILE, None)
        if inlined.get(MEDIA) == "text":
            del inlined[MEDIA]
        if "anyOf" in inlined:
            inlined.pop(DISCRIMINATOR, None)
        if (name := type_name(inlined)) in self._in_defs:
            inlined["$ref"] = DEFS + name
        elif name:
            del inlined["$ref"]
            inlined = narrow(self._inlined[name], inlined)
        if inlined.pop(NO_DEFAULT, False):
            inlined.pop("default", None)
            if "$ref" in inlined:
                # A default is filled through a reference, but not through a union.
                inlined["anyOf"] = [{"$ref": inlined.pop("$ref")}]
        return inlined

    def _unfold(self, schema: Schema) -> Schema:
        while "$ref" in schema and "$id" not in schema:
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            schema = narrow(self._inlined[def_name(schema)], beside)
        return schema

    def _finish(self, root: Schema) -> Schema:
        if not self._in_defs:
            return self._checked(root)
        definitions: dict[str, Schema] = {}
        waiting = [root]
        size = 0
        for schema in waiting:
            size += self._measure(self._checked(schema))[0]
            if size > MAX_BYTES:
                raise TooLarge("1 MiB")
            for _, inner in descendants(schema):
                name = inner.get("$ref", "").removeprefix(DEFS)
                if name in self._in_defs and name not in definitions:
                    definitions[name] = self._inlined[name]
                    waiting.append(definitions[name])
        return root | ({"$defs": dict(sorted(definitions.items()))} if definitions else {})

    def _checked(self, schema: Schema) -> Schema:
        size, levels, _ = self._measure(schema)
        if size > MAX_BYTES:
            raise TooLarge("1 MiB")
        if levels > MAX_LEVELS:
            raise TooLarge(f"{MAX_LEVELS} levels")
        return schema

    def _measure(self, value: dict[str, Any] | list[Any]) -> tuple[int, int, Any]:
        """Returns its size as compact JSON, its depth, and itself, so that its id is not reused."""
        if known := self._measures.get(id(value)):
            return known
        size, levels = len(value) + 1, 0
        if isinstance(value, dict):
            size += len("".join(value).encode()) + 3 * len(value)
        for part in value.values() if isinstance(value, dict) else value:
            if (kind := type(part)) is str:
                size += len(part.encode()) + 2
            elif kind is dict or kind is list:
                inner, deep, _ = self._measure(part)
                size += inner
                levels = max(levels, deep)
            else:
                size += len(str(part))
        known = self._measures[id(value)] = size, levels + 1, value
        return known


@lru_cache(maxsize=1024)
def _ordered(keywords: tuple[str, ...]) -> list[str]:
    return sorted(keywords, key=lambda keyword: _ORDER.get(keyword, len(_ORDER)))


def _merge(name: str, holders: list[Schema], members: int, opened: int) -> Subschema:
    """A field as the root of a union input shows it: no narrower than in any member."""
    if sum(not is_closed(holder) for holder in holders) < opened:
        return {}
    forms = [holder["properties"][name] for holder in holders]
    if len(forms) == members and len(set(map(canonical, forms))) == 1:
        merged: Subschema = forms[0]
        return merged
    # A host that filled in one member's default would break a call to another member.
    bare = [
        {k: v for k, v in f.items() if k != "default"} if isinstance(f, dict) else f for f in forms
    ]
    distinct = list({json.dumps(form): form for form in bare}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
