"""The types of answers, which promise names and types only.

Real APIs break their own enums, formats, bounds and `required`, and a call must not fail for that.
So every field is optional, those rules become words, and the objects of a union are merged.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from actionspec.schema.node import json_type
from actionspec.schema.walk import Schema

from ... import names
from ...foreign.document import NOTHING, Document
from ...keywords import DEFS, JSON_TYPES, def_name
from .dialect import NUMBER_FORMATS, is_one_way
from .prose import as_prose, first_sentence, sentences

_Key: TypeAlias = frozenset[int]
"""Identifies an object's type by the ids of the schemas that give it fields."""

_BOUNDS = {"minimum": "At least {}.", "maximum": "At most {}."}
_MAX_VALUES = 12
_MAX_LEVELS = 12
_MAX_MERGES = 2000
_OBJECT: Schema = {"type": "object"}


@dataclass
class _Outline:
    """What some schemas say about one value, with unions and `allOf` taken apart."""

    kinds: set[str] | None = None
    """The JSON types that it may have, or None for any."""
    objects: dict[int, Schema] = field(default_factory=dict)
    """The schemas that declare fields for it, by id."""
    items: dict[int, Schema] = field(default_factory=dict)
    values: dict[int, Schema] = field(default_factory=dict)
    """The schemas of the keys that are not declared."""
    required: dict[str, None] = field(default_factory=dict)
    enum: list[Any] = field(default_factory=list)
    said: Schema = field(default_factory=dict)
    """Its description, format and bounds."""

    def include(self, other: "_Outline") -> None:
        self.objects |= other.objects
        self.items |= other.items
        self.values |= other.values
        self.required |= other.required
        self.enum += other.enum[: _MAX_VALUES + 1]
        self.said = other.said | self.said


class ResponseTypes:
    """Makes loose types of answers' schemas. `defs` are the components that those refer to."""

    def __init__(self, defs: dict[str, Schema], *, is_open: bool = False) -> None:
        self._components, self._is_open = defs, is_open
        self._outlines: dict[str, _Outline] = {}
        self._names: dict[_Key, str] = {}
        self._inline: dict[tuple[str, _Key], Schema] = {}
        self._defs: dict[str, Schema] = {}
        self._waiting: list[tuple[str, _Outline]] = []
        self._level = self._merges = 0
        for name in defs:
            self._component(name)

    def document(self, answers: dict[str, list[Schema]]) -> Document:
        """Returns a document whose root has a field for each key, which any of its schemas fit."""
        fields = {key: self._type(schemas, described=False) for key, schemas in answers.items()}
        while self._waiting:
            name, outline = self._waiting.pop()
            about = {"description": text} if (text := self._about(name)) else {}
            self._defs[name] = self._fields(outline) | about
        return Document({"properties": fields}, self._defs)

    def _component(self, name: str) -> _Outline:
        if name not in self._outlines:
            self._outlines[name] = _Outline()
            outline = self._outlines[name] = self._outline(self._components[name])
            if outline.objects:
                self._names.setdefault(frozenset(outline.objects), name)
        return self._outlines[name]

    def _outline(self, schema: Schema) -> _Outline:
        outline = _own_outline(schema)
        parts = [self._outline(part) for part in schema.get("allOf", ())]
        parts += [self._component(def_name(schema))] if "$ref" in schema else []
        parts += [self._either(schema[key]) for key in ("anyOf", "oneOf") if schema.get(key)]
        for part in parts:
            outline.include(part)
            # Types that contradict each other are a mistake in the document, so allow them all.
            if part.kinds is not None:
                outline.kinds = part.kinds | (outline.kinds or set())
        return outline

    def _either(self, schemas: Iterable[Schema]) -> _Outline:
        members = [self._outline(schema) for schema in schemas]
        outline = _Outline(kinds=set())
        for member in members:
            outline.include(member)
            if member.kinds is None or outline.kinds is None:
                outline.kinds = None
            else:
                outline.kinds |= member.kinds
            if "object" in (member.kinds or ()) and not (member.objects or member.values):
                outline.values[0] = {}
        present = [member for member in members if member.kinds != {"null"}]
        if len(present) > 1:
            # A rule of one member is not a rule of the union.
            outline.said = {k: v for k, v in outline.said.items() if k == "description"}
            if not all(member.enum for member in present):
                outline.enum = []
        return outline

    def _type(self, schemas: list[Schema], *, described: bool = True) -> Schema:
        outline = self._either(schemas)
        kinds = outline.kinds or set()
        kinds = kinds - {"integer"} if "number" in kinds else kinds
        members = [self._member(kind, outline) for kind in JSON_TYPES if kind in kinds]
        schema = {} if kinds <= {"null"} else members[0] if len(kinds) == 1 else {"anyOf": members}
        words = _in_words(outline) if described else ""
        if "$ref" in schema and words == self._about(def_name(schema)):
            return schema
        return schema | {"description": words} if words else schema

    def _about(self, name: str) -> str:
        """Returns the description of a named type, which its uses need not repeat."""
        return _in_words(self._outlines[name])

    def _member(self, kind: str, outline: _Outline) -> Schema:
        if kind == "object" and outline.objects:
            key = frozenset(outline.objects)
            if name := self._names.get(key) or self._merged_name(key):
                return self._reference(name, outline)
        elif kind in ("object", "array"):
            key = frozenset(outline.items if kind == "array" else outline.values)
        else:
            return {"type": kind}
        if (kind, key) not in self._inline:
            # Until it is done, a type that has no name and holds itself finds this.
            self._inline[kind, key] = unknown = {"type": kind}
            if not key or self._level == _MAX_LEVELS:
                return self._inline.pop((kind, key), unknown)
            self._level += 1
            self._inline[kind, key] = self._container(kind, outline)
            self._level -= 1
        return self._inline[kind, key]

    def _container(self, kind: str, outline: _Outline) -> Schema:
        if kind == "array":
            schemas = list(outline.items.values())
            # Only an object is described, so that other lists keep the short form `list<string>`.
            items = self._type(schemas, described=any("properties" in each for each in schemas))
            return {"type": "array", "items": items}
        if outline.objects:
            return self._fields(outline)
        values = self._type(list(outline.values.values()), described=False)
        return _OBJECT | {"additionalProperties": values}

    def _merged_name(self, key: _Key) -> str | None:
        """Names the merger of components, such as `CustomerOrDeletedCustomer`."""
        parts = [self._names.get(frozenset([each])) for each in key]
        if not all(parts) or self._merges == _MAX_MERGES:
            return None
        self._merges += 1
        first, *others = sorted(map(str, parts), key=lambda name: (len(name), name))
        wanted = f"{first[:50]}Or{others[0][:50] if len(others) == 1 else 'Other'}"
        self._names[key] = name = names.unused(wanted, self._outlines)
        self._outlines[name] = _Outline()
        return name

    def _reference(self, name: str, outline: _Outline) -> Schema:
        if name not in self._defs:
            self._defs[name] = _OBJECT
            self._waiting.append(
                (name, self._outlines[name] if name in self._components else outline)
            )
        return {"$ref": DEFS + name}

    def _fields(self, outline: _Outline) -> Schema:
        declared: dict[str, list[Schema]] = {}
        for schema in outline.objects.values():
            for name, part in schema["properties"].items():
                declared.setdefault(name, []).append(part)
        fields = {
            name: self._type(own) for name, own in declared.items() if not all(map(is_one_way, own))
        }
        fields |= {name: {} for name in outline.required if name not in declared}
        rest = {} if outline.values or self._is_open else NOTHING
        return _OBJECT | {"properties": fields, "additionalProperties": rest}


def _own_outline(schema: Schema) -> _Outline:
    outline = _Outline()
    outline.said = {
        key: schema[key] for key in ("description", "format", *_BOUNDS) if key in schema
    }
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    outline.enum = list(values) if isinstance(values, list) else []
    if stated := schema.get("type"):
        outline.kinds = {stated} if isinstance(stated, str) else set(stated)
    elif outline.enum:
        outline.kinds = set(map(json_type, outline.enum))
    if schema.get("properties"):
        outline.objects[id(schema)] = schema
    if isinstance(required := schema.get("required"), list):
        outline.required = dict.fromkeys(map(str, required))
    if "prefixItems" in schema or isinstance(schema.get("items"), list):
        outline.items[0] = {}
    elif "items" in schema:
        outline.items[id(schema["items"])] = schema["items"]
    for rest in (schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()):
        if rest is not None and rest != NOTHING:
            outline.values[id(rest)] = rest
    return outline


def _in_words(outline: _Outline) -> str:
    said = outline.said
    values = list(dict.fromkeys(as_prose(value) for value in outline.enum if value is not None))
    listed = ", ".join(values[:_MAX_VALUES])
    lead = "Such as" if len(values) > _MAX_VALUES else "One of" if len(values) > 1 else "Always"
    format_ = str(said.get("format") or "")
    return sentences(
        first_sentence(said.get("description", "")),
        f"{lead} {listed}." if values else "",
        f"Format: {format_}." if format_ and format_ not in NUMBER_FORMATS else "",
        *(words.format(said[key]) for key, words in _BOUNDS.items() if key in said),
    )
