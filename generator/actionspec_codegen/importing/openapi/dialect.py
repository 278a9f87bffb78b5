"""The schemas of an API description as plain JSON Schema, with its components as `$defs`."""

import json
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from actionspec.jsontext import cut
from actionspec.schema.merge import BOUNDS
from actionspec.schema.node import json_type
from actionspec.schema.walk import DISCRIMINATOR, Schema

from ...foreign.data import plain_value
from ...foreign.document import NOTHING, shared_types
from ...foreign.upgrade import as_type_name
from ...foreign.walker import APPLICATORS, LIST, MAP, Walker
from ...keywords import JSON_TYPES, Steps
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from .discriminators import discriminated, discriminator_of, is_base, subtypes
from .prose import first_sentence, plain

MAX_LEVELS = 60
NUMBER_FORMATS = {"int32", "int64", "uint32", "uint64", "float", "double"}
"""The formats that only say how a server stores a number."""

_ONE_WAY = NOTHING | {"title": "one way"}
_TYPE_ALIASES = {"int": "integer", "long": "integer", "bool": "boolean", "file": "string"}
_TYPE_ALIASES |= {"float": "number", "double": "number"}
_DROPPED = {"xml", "externalDocs", "$schema", "$id", "id", "$anchor", "$comment", "$defs", "title"}
_DROPPED |= {"definitions", "readOnly", "writeOnly", "nullable", "discriminator", "example"}
_DROPPED |= {"collectionFormat", "contentEncoding", "contentMediaType", "contentSchema", "$ref"}
_REF_SIBLINGS = {"description", "default", "deprecated", "examples"}
"""Before 3.1, keys beside a `$ref` count for nothing. These can do no harm, so they stay."""
_FLAG_ONLY = {"nullable", "x-nullable", *_REF_SIBLINGS}
_CONTAINERS = {"components", "schemas", "definitions", "$defs", "properties", "paths", "schema"}
_CONTAINERS |= {"content", "application/json", *LIST}


class OpenApiWalker(Walker[int]):
    """Translates the schemas of requests, or those of answers, and collects what they refer to.

    A field that only travels the other way, such as a `readOnly` one in a request, gets a schema
    that accepts nothing. That survives the merging of `allOf`, after which it can be removed.
    A location is the depth of nesting.
    """

    hold_list = LIST | {"items"}
    depth_first = True

    def __init__(
        self,
        description: Description,
        note: Callable[[str], None],
        *,
        requests: bool,
        brief: bool = False,
        exact: bool = False,
        defs: dict[str, Schema] | None = None,
    ) -> None:
        """With `exact`, schemas say what the document does, and not what an action should take."""
        super().__init__(defs)
        self.api, self.note, self.requests = description, note, requests
        self.brief, self.exact = brief, exact
        self._subtypes = subtypes(description) if exact or not requests else {}
        self._plain_references: dict[int, Any] = {}
        """By id, the references that mean a base alone, without its subtypes."""

    def definition(self, written: Any, at: int) -> Schema:
        if self._subtypes and isinstance(written, dict) and isinstance(written.get("allOf"), list):
            self._plain_references |= {id(member): member for member in written["allOf"]}
        return self.schema(written, at)

    def translate(self, written: Any) -> Schema:
        """Returns one schema, and adds each component that it needs to `defs`."""
        schema: Schema = self.read(written, 0)
        return schema

    def schema(self, written: Any, at: int) -> Schema:
        if not isinstance(written, dict):
            return NOTHING if written is False else {}
        if written is _ONE_WAY:
            return written
        if at > MAX_LEVELS:
            self.note(f"a schema has more than {MAX_LEVELS} levels; the deeper ones take any value")
            return {}
        schema = self._own_keywords(written)
        if isinstance(reference := written.get("$ref"), str):
            if self.api.version != "3.1":
                schema = {key: schema[key] for key in schema if key in _REF_SIBLINGS}
            schema = self.keywords(schema, at) | self._reference(reference, written)
        else:
            schema = self.keywords(schema, at)
        if is_base(written):
            # A value may hold the fields of any subtype, which here are not listed beside it.
            if not self.exact and id(written) not in self._subtypes:
                schema = {"additionalProperties": {}} | schema
        elif written.get("discriminator") and (self.requests or self.exact):
            schema = discriminated(schema, written, self.api)
        if _is_nullable(written):
            said = {key: schema.pop(key) for key in _REF_SIBLINGS if key in schema}
            return {"anyOf": [schema, {"type": "null"}]} | said if schema else said
        return schema

    def keywords(self, schema: Schema, at: int) -> Schema:
        maps = {k: self._fields(v) for k, v in schema.items() if k in MAP and isinstance(v, dict)}
        return super().keywords(schema | maps, at)

    def keeps(self, key: str, value: Any, at: int) -> bool:
        return key not in APPLICATORS or (key in self.hold_list and value == [])

    def inside(self, at: int, steps: Steps) -> int:
        return at + 1

    def _own_keywords(self, written: Schema) -> Schema:
        schema = {k: v for k, v in written.items() if k not in _DROPPED and k[:2] != "x-"}
        schema.pop("description", None)
        if DISCRIMINATOR in written:
            schema[DISCRIMINATOR] = written[DISCRIMINATOR]
        if text := plain(self.api.text(written.get("description")) or _label(written)):
            schema["description"] = first_sentence(text) if self.brief else text
        if not isinstance(schema.get("examples"), list):
            schema.pop("examples", None)
            schema |= {"examples": [written["example"]]} if "example" in written else {}
        if "type" not in schema and not (self.requests or self.exact or "properties" in schema):
            # `items` says nothing of what is no list, and some APIs use it to describe an object.
            schema.pop("items", None)
        if schema.get("format") == "int-or-string" or written.get("x-kubernetes-int-or-string"):
            schema = {k: v for k, v in schema.items() if k not in ("format", "anyOf", "oneOf")}
            schema["type"] = ["integer", "string"]
        if written.get("x-kubernetes-preserve-unknown-fields") is True and "properties" in schema:
            schema.setdefault("additionalProperties", True)
        if kinds := _types(schema):
            schema["type"] = kinds[0] if len(kinds) == 1 else kinds
        elif (unknown := schema.pop("type", None)) and self.requests:
            self.note(f"`type: {cut(str(unknown))}` is unknown, so what has it takes any value")
        for key in schema.keys() & {*BOUNDS, "multipleOf"}:
            # Some generators write every number in quotes.
            schema[key] = plain_value(schema[key]) if isinstance(schema[key], str) else schema[key]
        if written.get("type") == "file" or _is_raw_file(written):
            schema |= {"type": "string", "format": "binary"}
        has_values = isinstance(schema.get("enum"), list) and schema["enum"]
        return _enum(schema, kinds) if has_values else schema

    def _fields(self, properties: Schema) -> Schema:
        """Some documents give a whole map of fields by reference."""
        try:
            fields = self.api.mapping(properties)
        except SourceError as error:
            self.note(f"{error}, so those fields are missing")
            return {}
        return {name: _ONE_WAY if self._is_one_way(f) else f for name, f in fields.items()}

    def _is_one_way(self, field: Any) -> bool:
        marker = "readOnly" if self.requests else "writeOnly"
        try:
            keys = self.api.mapping(field)
            parts = map(self.api.mapping, self.api.items(keys.get("allOf")))
            stated = (part[marker] for part in (keys, *parts) if marker in part)
            return next(stated, False) is True
        except SourceError:
            return False

    def _reference(self, reference: str, holder: Schema) -> Schema:
        try:
            component = self.api.lookup(reference)
        except SourceError as error:
            self.note(f"{error}; what refers to it takes any value")
            return {}
        base = self.api.shape(component) if self._subtypes else None
        if base and id(base) in self._subtypes and id(holder) not in self._plain_references:
            members = [{"$ref": each} for each in (reference, *self._subtypes[id(base)])]
            self._plain_references |= {id(member): member for member in members}
            # Without tags, the base would take any value, and so hide each change to a subtype.
            tags = {"discriminator": discriminator_of(base, self.api)} if self.exact else {}
            family, name = {"anyOf": members} | tags, f"Any{_name(reference)}"
            return {"$ref": self.define(("any", id(base)), lambda: name, family, 0)}
        return {"$ref": self.define(id(component), lambda: _name(reference), component, 0)}


def is_one_way(field: Schema) -> bool:
    """Whether a field takes no value because it only travels the other way."""
    return field.get("title") == _ONE_WAY["title"]


def _is_nullable(written: Schema) -> bool:
    """To make a reference nullable, authors often put the flag in an `allOf` beside it."""
    members = written["allOf"] if isinstance(written.get("allOf"), list) else []
    flags = [m for m in members if isinstance(m, dict) and m.keys() <= _FLAG_ONLY]
    return any(s.get(key) is True for s in (written, *flags) for key in ("nullable", "x-nullable"))


def _enum(schema: Schema, kinds: list[str]) -> Schema:
    """Returns `type` and `enum` as their author meant them, where the two disagree."""
    values = schema["enum"]
    schema.pop("format", None)
    if kinds == ["array"] and not any(isinstance(value, list) for value in values):
        items = schema.pop("items", {})
        del schema["enum"]
        return schema | {"items": {"enum": values} | items if isinstance(items, dict) else items}
    if kinds == ["string"]:
        # In YAML, authors forget the quotes around `1` and `true`.
        values = [json.dumps(v) if isinstance(v, int | float) else v for v in values]
    elif kinds and "string" not in kinds:
        values = [plain_value(v) if v and isinstance(v, str) else v for v in values]
    if kinds and not any(shared_types({"type": json_type(v)}, schema) for v in values):
        # One of the two is a mistake, and nothing tells which.
        del schema["enum"]
        return {"anyOf": [{"type": schema.pop("type")}, {"enum": values}]} | schema
    if kinds and None in values and "null" not in kinds:
        # A null that is listed is meant to pass, with `nullable` or without.
        schema["type"] = [*kinds, "null"]
    return schema | {"enum": values}


def _types(schema: Schema) -> list[str]:
    """The stated types. Authors often leave out `type` beside `properties` or `items`."""
    stated = schema.get("type")
    if stated is None and not schema.keys() & {"anyOf", "oneOf"}:
        return ["object"] if "properties" in schema else ["array"] if "items" in schema else []
    listed = stated if isinstance(stated, list) else [stated] if stated else []
    kinds = ["null" if kind is None else str(kind).strip().lower() for kind in listed]
    kinds = [_TYPE_ALIASES.get(kind, kind) for kind in kinds]
    return kinds if all(kind in JSON_TYPES for kind in kinds) else []


def _is_raw_file(written: Schema) -> bool:
    """Whether it is OpenAPI 3.1's way to say `format: binary`."""
    media_type = written.get("contentMediaType")
    is_raw = media_type == "application/octet-stream" and "contentEncoding" not in written
    return is_raw or (written.get("contentEncoding") == "binary")


def _label(written: Schema) -> str:
    """The title of a member of an enum is all that explains its value."""
    return str(written.get("title", "")) if "const" in written else ""


def _name(reference: str) -> str:
    address, _, pointer = unquote(reference).partition("#")
    steps = [step.replace("~1", "/") for step in pointer.split("/") if step]
    if len(steps) == 3 and steps[0] == "components":
        return as_type_name(steps[2])
    words = [step for step in steps[:-1] if step not in _CONTAINERS] + steps[-1:]
    if not steps or steps[0] in ("properties", *LIST):
        words.insert(0, PurePosixPath(address).stem)
    return as_type_name(" ".join(words[-3:]))
