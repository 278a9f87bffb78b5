"""Type definitions and field maps, as JSON Schema that refers to named types."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from actionspec.schema.decimals import DECIMAL
from actionspec.schema.merge import narrow
from actionspec.schema.node import json_type
from actionspec.schema.walk import DISCRIMINATOR, MEDIA, SECRET, Schema, as_object, descendants
from actionspec.spelling import nearest

from ..diagnostics import Place
from ..foreign.schema_files import SchemaFiles
from ..keywords import CONSTRAINED_TYPES, nearest_format
from ..reading.yaml.nodes import Entry, Map, Node, Scalar, Seq
from ..reading.yaml.read import Reader, Section, as_int
from . import language
from .decimals import read_limits
from .embed import embed
from .expression import REPORTED, list_of, map_of, parse, union_of
from .publish import FROM_FILE, type_name
from .raw_schema import check_pattern, read_schema

_KIND_OF_KEY = {"items": "type: list", "values": "type: map", "open": "fields", "by": "union"}
_HINTS = {
    "required": "fields are required unless their name ends in `?` or they have a `default`",
    "optional": "end the field's name in `?`",
    "properties": "write `fields`, without `type`",
    "additionalProperties": "write `open: true` beside `fields`, or use `map<T>`",
    "const": "write an `enum` of one value",
    "anyOf": "write `union`",
    "oneOf": "write `union`",
    "discriminator": "write `by`",
    "min": "write `minimum`, `minLength` or `minItems`",
    "max": "write `maximum`, `maxLength` or `maxItems`",
}
_MEDIA_NAME = re.compile(r"\b(image|audio|file)\b")
_LOSES_ZEROS = re.compile(r"[-+]?(0[0-9]+(\.[0-9]*)?|[0-9]*\.[0-9]+0)")


@dataclass(frozen=True)
class Definition:
    """A mapping that defines a type, kept for the checks that need every named type."""

    place: Place
    keys: Section
    schema: Schema
    members: list[tuple[Place, Schema]]


class Definitions:
    """Reads the types of one server: those under `types` at once, and any other when asked."""

    def __init__(self, reader: Reader, named: Mapping[str, Entry], files: SchemaFiles) -> None:
        self.files = files
        self.reader = reader
        self.named = named
        self.types: dict[str, Schema] = {}
        self.places: dict[str, Place] = {}
        self.written: dict[int, Schema] = {}
        """By the id of a schema that came from a `schema:`, that schema as it was written."""
        self.all: list[Definition] = []
        self.from_files: set[str] = set()
        """The types that are parts of schema files."""
        self.optional: list[Schema] = []
        """The fields that have a `?` and a named type."""
        self.keywords: set[str] = set()
        """The rare keywords that some schema has, so that checks of the others can be skipped."""
        for name, (key, node) in named.items():
            self.types[name] = self.definition(node, name)
            self.places[name] = key.place

    def shape(self, node: Node, owner: str) -> Schema:
        """An `input` or `success`: a field map, or a type expression."""
        if not isinstance(node, Map):
            return self.definition(node, owner)
        known = len(self.reader.problems)
        schema = self.fields(node, owner)
        keys = node.entries.keys()
        reads_as_type = keys & language.KINDS and keys <= language.DEFINITION.keys()
        if len(self.reader.problems) > known and reads_as_type:
            message = "this mapping is read as a field map, with a field for each key"
            fix = "if it defines one type, name it under `types` and give that name here"
            self.reader.report(node.place, "field-map", message, fix)
        return schema

    def fields(self, node: Node, owner: str, *, closed: bool = True) -> Schema:
        properties: dict[str, Schema] = {}
        required: list[str] = []
        places: dict[str, Place] = {}
        for written, (key, value) in self.reader.entries(node).items():
            name = written.removesuffix("?")
            if name in places:
                message = f"the field `{name}` is given twice"
                self.reader.report(key.place, "duplicate-name", message, "keep one", places[name])
                continue
            if name != written and name != name.rstrip():
                message = "a space stands before the `?`"
                self.reader.report(key.place, "field-name", message, f"write `{name.rstrip()}?`")
            places[name] = key.place
            properties[name] = self.definition(value, owner, name)
            if name == written and not self.has_default(value):
                required.append(name)
            elif name != written and type_name(properties[name]) in self.named:
                self.optional.append(properties[name])
        schema: Schema = {"type": "object", "properties": properties}
        return (
            schema
            | ({"required": required} if required else {})
            | {"additionalProperties": not closed}
        )

    def has_default(self, node: Node | None) -> bool:
        """Whether it states a default, or is no more than the name of a type that has one."""
        seen: set[str] = set()
        while True:
            if isinstance(node, Map):
                if "default" in node.entries:
                    return True
                plain = "type" in node.entries and "nullable" not in node.entries
                node = node.entries["type"].value if plain else None
            if not isinstance(node, Scalar) or node.text in seen or node.text not in self.named:
                return False
            seen.add(node.text)
            node = self.named[node.text].value

    def definition(self, node: Node, owner: str, field: str = "name") -> Schema:
        if not isinstance(node, Map):
            return self.expression(node, field)
        reader = self.reader
        if not node.entries.keys() & language.DEFINITION.keys():
            fix = "give `type`, `enum`, `union` or `schema`; nest an object's keys under `fields`"
            if not any(nearest(key, language.KINDS) for key in node.entries):
                reader.report(node.place, "type-kind", "this does not say what type it is", fix)
                return {REPORTED: True}
        keys = reader.section(node, language.DEFINITION, "a type definition", _HINTS)
        members: list[tuple[Place, Schema]] = []
        schema = self.of_kind(node, keys, owner, field, members)
        written = self.written.pop(id(schema), None)
        limits = read_limits(node, keys, self.named, reader)
        constraints = {
            key: value
            for key in language.CONSTRAINTS
            if key in keys and key != "scale" and key not in limits
            if (value := read_constraint(key, keys[key], reader)) is not None
        } | ({DECIMAL: limits} if limits else {})
        schema = _constrain(schema, constraints)
        if nullable := keys.read("nullable", reader.flag):
            schema = union_of([schema, {"type": "null"}])
        annotations = {
            "title": keys.read("title", reader.prose),
            "description": keys.read("description", reader.prose),
            "deprecated": keys.read("deprecated", reader.flag),
            SECRET: keys.read("secret", reader.flag),
        }
        annotations = {key: value for key, value in annotations.items() if value}
        schema = schema | annotations
        self.keywords.update(annotations)
        if written is not None and not constraints and not nullable:
            self.written[id(schema)] = written | annotations
        self.all.append(Definition(node.place, keys, schema, members))
        return schema

    def expression(self, node: Node, field: str) -> Schema:
        if isinstance(node, Scalar) and node.text.strip():
            if _MEDIA_NAME.search(node.text):
                self.keywords.add(MEDIA)
            return parse(node, self.named, self.reader, field)
        if isinstance(node, Seq):
            fix = "write `list<string>` for a list, `A | B` for a union, `enum: [...]` for values"
            self.reader.report(node.place, "type-syntax", "a YAML list is not a type", fix)
        else:
            self.reader.expected(node, "a type, such as `string`")
        return {REPORTED: True}

    def of_kind(
        self, node: Map, keys: Section, owner: str, field: str, members: list[tuple[Place, Schema]]
    ) -> Schema:
        reader = self.reader
        kinds = [kind for kind in language.KINDS if kind in keys]
        if len(kinds) != 1:
            message = "a type definition has exactly one of " + ", ".join(language.KINDS)
            if kinds:
                place = node.entries[kinds[0]].key.place
                reader.report(place, "type-kind", message, f"drop `{kinds[0]}`, keep `{kinds[1]}`")
            elif all(map(keys.lacks, language.KINDS)):
                reader.report(node.place, "type-kind", message, "add one, such as `type: string`")
            return {REPORTED: True}
        kind, value = kinds[0], keys[kinds[0]]
        named = value.text if kind == "type" and isinstance(value, Scalar) else ""
        if named == "array" and "items" in keys:
            reader.report(
                value.place, "type-kind", "`items` goes with `list`", "write `type: list`"
            )
            return {REPORTED: True}
        if named in ("list", "map"):
            kind = f"type: {named}"
        for key, needed in _KIND_OF_KEY.items():
            if key in keys and kind != needed:
                message, fix = f"`{key}` goes with `{needed}`", f"write `{needed}`, or drop `{key}`"
                reader.report(node.entries[key].key.place, "type-kind", message, fix)
        match kind:
            case "type: list" | "type: map":
                key, wrap = ("items", list_of) if kind == "type: list" else ("values", map_of)
                if key in keys:
                    return wrap(self.definition(keys[key], owner, field))
                if keys.lacks(key):
                    message = f"`{kind}` needs `{key}`"
                    reader.report(value.place, "missing-key", message, f"add `{key}: <type>`")
                return {REPORTED: True}
            case "fields":
                return self.fields(value, owner, closed=not keys.read("open", reader.flag))
            case "enum":
                return self.enum(value)
            case "union":
                members += [(m.place, self.definition(m, owner, field)) for m in self.some(value)]
                union = (
                    {"anyOf": [schema for _, schema in members]} if members else {REPORTED: True}
                )
                by = keys.read("by", reader.text)
                return union | ({DISCRIMINATOR: by} if by else {})
            case "schema":
                return self.raw(value, owner)
        return self.expression(value, field)

    def some(self, node: Node) -> list[Node]:
        if isinstance(node, Seq) and not node.items:
            self.reader.report(node.place, "empty-value", "the list is empty", "give at least one")
        return self.reader.items(node)

    def enum(self, node: Node) -> Schema:
        places: dict[str, Place] = {}
        values: list[Any] = []
        for item in self.some(node):
            value = self.reader.json(item)
            if isinstance(item, Scalar) and item.plain and _LOSES_ZEROS.fullmatch(item.text):
                message = f"`{item.text}` could be text or the number {value}"
                fix = f'write "{item.text}" for the text, {value} for the number'
                self.reader.report(item.place, "ambiguous-value", message, fix)
            value = as_int(value) if isinstance(value, float) else value
            if (spelled := json.dumps(value, sort_keys=True)) in places:
                message = f"{spelled} is listed twice"
                self.reader.report(
                    item.place, "duplicate-name", message, "keep one", places[spelled]
                )
            places.setdefault(spelled, item.place)
            values.append(value)
        types = set(map(json_type, values))
        types -= {"integer"} if "number" in types else set()
        if not values:
            return {REPORTED: True}
        return ({"type": types.pop()} if len(types) == 1 else {}) | {"enum": values}

    def raw(self, node: Node, owner: str) -> Schema:
        if (written := read_schema(node, self.files, self.reader)) is None:
            return {REPORTED: True}
        self.keywords.update(key for _, inner in descendants(written) for key in inner)
        before = len(self.types)
        schema = embed(written, owner, self.types)
        added = list(islice(reversed(self.types), len(self.types) - before))
        self.from_files.update(added if FROM_FILE in written else ())
        self.places |= dict.fromkeys(added, node.place)
        self.written[id(schema)] = {k: v for k, v in written.items() if k != FROM_FILE}
        return schema


def read_constraint(key: str, node: Node, reader: Reader) -> Any:
    """The value of one of `language.CONSTRAINTS`, or None if it constrains nothing."""
    if key == "uniqueItems":
        return reader.flag(node) or None
    if key == "multipleOf":
        return reader.number(node, "a number above 0", lambda n: n > 0)
    if key.endswith(("Length", "Items")):
        return reader.number(node, "a whole number from 0", lambda n: 0 <= n < 2**53 and not n % 1)
    if key not in ("pattern", "format"):
        return reader.number(node)
    if (text := reader.text(node)) is None:
        return None
    if key == "format" and (meant := nearest_format(text)):
        message = f"no format is named `{text}`, so nothing would be checked"
        reader.report(node.place, "unknown-format", message, f"did you mean `{meant}`?")
    return text if key == "format" or check_pattern(text, node.place, reader) else None


def _constrain(schema: Schema, constraints: Schema) -> Schema:
    """Put each constraint where a reader looks for it: on the members that it is about."""
    if not constraints:
        return schema
    if schema.keys() != {"anyOf"}:
        return narrow(schema, constraints)

    def on(member: Any) -> Any:
        if not isinstance(member, dict):
            return narrow(as_object(member), constraints)
        own = member.get("type")
        about = {
            k: v
            for k, v in constraints.items()
            if not isinstance(own, str) or own in CONSTRAINED_TYPES.get(k, ("string",))
        }
        return narrow(member, about) if about else member

    return {"anyOf": [on(member) for member in schema["anyOf"]]}
