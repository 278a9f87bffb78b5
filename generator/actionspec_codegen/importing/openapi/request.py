"""One operation's flat input, and the keys of `http` that send each field to its place."""

import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl

from actionspec.contract.upstreams import FRAMING_HEADERS
from actionspec.schema.walk import Schema, assertions

from ...bindings.http.language import STYLES
from ...foreign.document import NULL, Document, is_nothing
from ...keywords import annotations
from ...sources.errors import SourceError
from ..normalise.simplify import union
from ..normalise.unions import discriminator, leaves
from . import media
from .naming import field_name
from .operations import PLACES, Content, Operation, OperationParameter
from .prose import sentences

KEYS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
"""The key of `http`, or of an upstream, for each place that a parameter can have."""

_OWN_HEADERS = {"authorization", "proxy-authorization", "cookie", "accept", "content-type"}
_OWN_HEADERS |= FRAMING_HEADERS
_VARIABLE = re.compile(r"\{(\+?)([^{}]+?)([+*]|:path|=\*\*)?\}")
_FLAT = {"type", "properties", "required", "additionalProperties"}
_UNDECLARED = OperationParameter("path", "", True, {"type": "string"})


def literal(text: str) -> str:
    """Returns a template that stands for exactly this text."""
    return text.replace("{", "{{").replace("}", "}}")


def sent_parameters(operation: Operation, upstream: dict[str, Any]) -> list[OperationParameter]:
    """Returns the parameters that a caller gives: the path's, and none that the upstream sets."""
    path, _, fixed = operation.path.partition("#")[0].partition("?")
    stated = {p.name: p for p in operation.parameters if p.place == "path"}
    sent: dict[tuple[str, str], OperationParameter] = {}
    for match in _VARIABLE.finditer(path):
        name = match[2]
        own = stated.get(name) or stated.get(match[0][1:-1]) or _UNDECLARED
        has_slashes = own.has_slashes or bool(match[1] or match[3])
        sent["path", name] = replace(own, name=name, has_slashes=has_slashes)
    taken = {(place, name.lower()) for place in PLACES for name in upstream.get(KEYS[place], ())}
    taken |= {("header", name) for name in _OWN_HEADERS}
    for name, value in parse_qsl(fixed, keep_blank_values=True):
        if variable := _VARIABLE.fullmatch(value):
            own = stated.get(variable[2], _UNDECLARED)
            sent["query", name] = replace(own, place="query", name=name)
        else:
            taken.add(("query", name.lower()))
    for place in PLACES[1:]:
        for each in operation.parameters:
            if each.place == place and each.name and (place, each.name.lower()) not in taken:
                sent[place, each.name] = each
    return list(sent.values())


@dataclass
class Request:
    """Collects an action's input and its `http`. `types` holds what its schemas refer to."""

    operation: Operation
    types: Document
    fields: dict[str, Schema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    union: Schema | None = None
    """The whole input, where it is a union and not just `fields`."""
    _places: dict[str, dict[str, Any]] = field(default_factory=dict)
    _path_fields: dict[str, str] = field(default_factory=dict)
    _body: dict[str, Any] = field(default_factory=dict)

    @property
    def http(self) -> dict[str, Any]:
        path, _, fixed = self.operation.path.partition("#")[0].partition("?")
        for name, value in parse_qsl(fixed, keep_blank_values=True):
            self._places.setdefault("query", {}).setdefault(name, literal(value))
        places = {KEYS[p]: _shortest(self._places[p]) for p in PLACES if self._places.get(p)}
        return {"request": f"{self.operation.method} {self._path(path)}"} | places | self._body

    def add_parameter(self, parameter: OperationParameter, schema: Schema) -> None:
        schema = self._without_null(schema)
        name = self._add(parameter.name, parameter.place, schema, required=parameter.required)
        style = self._style(parameter.style, parameter.place, schema)
        if parameter.place == "path":
            self._path_fields[parameter.name] = f"+{name}" if parameter.has_slashes else name
            if style:
                self._places.setdefault("path", {})[name] = _entry(name, style)
        else:
            self._places.setdefault(parameter.place, {})[parameter.name] = _entry(name, style)

    def add_header(self, name: str, value: str) -> None:
        self._places.setdefault("header", {})[name] = literal(value)

    def add_body(self, body: Content, schema: Schema) -> None:
        if body.encoding in ("text", "binary"):
            self._add_raw_body(body, schema)
            return
        shape = self.types.target(self._without_null(self.types.target(schema)))
        if _is_flat(shape):
            if shape.get("properties") or self.operation.method not in ("GET", "HEAD"):
                self._add_body_fields(body, {"properties": {}} | shape)
        elif body.encoding == "json" and self._can_be_the_input(shape):
            self.union = schema if shape is self.types.target(schema) else shape
            self._body = {"body": _keys(leaves(shape, self.types))}
        else:
            self._add_whole_body(body, schema, shape)
        if self._body and media.essence(body.media_type) != media.STANDARD_TYPES["json"]:
            usual = media.essence(body.media_type) == media.STANDARD_TYPES[body.encoding]
            self._body = {"encoding": body.encoding if usual else body.media_type} | self._body

    def _add_raw_body(self, body: Content, schema: Schema) -> None:
        """Takes a body that is not JSON or a form as one string: its text, or its base64."""
        shape = self.types.target(schema)
        is_plain = media.essence(body.media_type) == media.STANDARD_TYPES[body.encoding]
        if body.encoding == "binary":
            shape = {"type": "string", "description": f"The {body.media_type} bytes, in base64."}
        elif shape.get("type") != "string" or shape.get("format") == "binary":
            shape = {"type": "string", "description": f"The body, as {body.media_type} text."}
        elif not is_plain:
            said = sentences(shape.get("description", ""), f"It is sent as {body.media_type}.")
            shape = shape | {"description": said}
        name = self._add("body", "body", shape, required=True)
        self._body = {"encoding": body.encoding, "body": f"{{{name}}}"}
        if not is_plain:
            self.add_header("Content-Type", body.media_type)

    def _add_whole_body(self, body: Content, schema: Schema, shape: Schema) -> None:
        """Takes a list, a map, a union or an object with rules across its fields as one field."""
        if body.encoding != "json" and shape.get("type", "object") != "object":
            raise SourceError(f"its {body.encoding} body is not an object")
        if body.encoding != "json" and not assertions(shape):
            schema = schema | {"type": "object"}
        required = body.required or all(m.get("required") for m in leaves(shape, self.types))
        name = self._add("body", "body", self._without_null(schema), required=required)
        self._body = {"body": f"{{{name}}}"}

    def _can_be_the_input(self, shape: Schema) -> bool:
        """Whether a body is a union with a discriminator, and needs no other field or name."""
        members = leaves(shape, self.types)
        return (
            not self.fields
            and all(_is_flat(m) and is_nothing(m.get("additionalProperties", {})) for m in members)
            and all(field_name(key, "body", ()) == key for key in _keys(members))
            and discriminator(shape, self.types) is not None
        )

    def _add_body_fields(self, body: Content, shape: Schema) -> None:
        entries = {}
        for key, schema in shape["properties"].items():
            style: dict[str, Any] = {}
            if body.encoding != "json":
                schema = self._without_null(schema)
                style = self._part_style(body, key, schema)
            name = self._add(key, "body", schema, required=key in shape.get("required", ()))
            entries[key] = _entry(name, style)
            if style.get("style") == "file" and self.types.target(schema).get("type") == "string":
                said = {"type": "string", "description": f"The file name to give `{name}`."}
                filename = self._add(f"{name}_filename", "body", said, required=False)
                entries[key]["filename"] = f"{{{filename}}}"
        nested = [key for key, entry in entries.items() if _style_of(entry) == "deepObject"]
        others = [shape["properties"][key] for key in entries if key not in nested]
        if nested and body.encoding == "form" and all(map(self._is_scalar, others)):
            self._body = {"bodyStyle": "deepObject"}
            entries = {k: e["value"] if isinstance(e, dict) else e for k, e in entries.items()}
        self._body["body"] = _shortest(entries)

    def _add(self, wanted: str, place: str, schema: Schema, *, required: bool) -> str:
        name = field_name(wanted, place, self.fields)
        if not wanted.isascii():
            # The new name may keep nothing of the old one, which is what explains the field.
            schema = schema | {"description": sentences(wanted, schema.get("description", ""))}
        self.fields[name] = schema
        self.required += [name] if required else []
        return name

    def _part_style(self, body: Content, key: str, schema: Schema) -> dict[str, Any]:
        stated = body.parts.get(key, {})
        content_type = str(stated.get("contentType", ""))
        shape = self.types.target(schema)
        item = self.types.target(shape.get("items", shape))
        if body.encoding == "multipart" and item.get("format") == "binary":
            single = content_type and not re.search("[,*]", content_type)
            return {"style": "file"} | ({"contentType": literal(content_type)} if single else {})
        if media.encoding_of(content_type) == "json" and "style" not in stated:
            return {"style": "json"}
        return self._style(stated, "query", schema)

    def _style(self, stated: dict[str, Any], place: str, schema: Schema) -> dict[str, Any]:
        """Returns the stated `style` and `explode`, less what is the default or changes nothing."""
        usual = "form" if place in ("query", "cookie") else "simple"
        style = stated.get("style", usual)
        if style == "simple" and usual == "form":
            style, stated = usual, {"explode": False}
        style = style if style in STYLES[KEYS[place]] else usual
        if style not in ("label", "matrix", "json") and self._is_scalar(schema):
            return {}
        explode = stated.get("explode")
        matters = isinstance(explode, bool) and style not in ("deepObject", "json")
        return ({"style": style} if style != usual else {}) | (
            {"explode": explode} if matters and explode != (style == "form") else {}
        )

    def _is_scalar(self, schema: Schema) -> bool:
        shape = self.types.target(schema)
        if "anyOf" in shape:
            return all(map(self._is_scalar, shape["anyOf"]))
        if "enum" in shape:
            return not any(isinstance(value, dict | list) for value in shape["enum"])
        return shape.get("type") in ("string", "integer", "number", "boolean", "null")

    def _without_null(self, schema: Schema) -> Schema:
        """Only JSON can carry a null, so anywhere else a caller leaves the field out."""
        shape = self.types.target(schema)
        said = annotations(shape) | annotations(schema)
        if NULL in shape.get("anyOf", ()):
            rest = {key: value for key, value in shape.items() if key != "anyOf"} | said
            return union("anyOf", [member for member in shape["anyOf"] if member != NULL], rest)
        if None in shape.get("enum", ()) and len(shape["enum"]) > 1:
            return said | {"enum": [value for value in shape["enum"] if value is not None]}
        return schema

    def _path(self, path: str) -> str:
        pieces, end = [], 0
        for match in _VARIABLE.finditer(path):
            pieces += [literal(path[end : match.start()]), f"{{{self._path_fields[match[2]]}}}"]
            end = match.end()
        template = "".join([*pieces, literal(path[end:])]).strip().replace(" ", "%20")
        return template if template.startswith("/") else f"/{template}"


def _is_flat(shape: Schema) -> bool:
    """Whether a body is an object whose fields can stand in the input, each by itself."""
    rest = shape.get("additionalProperties", {})
    return (
        assertions(shape).keys() <= _FLAT
        and (is_nothing(rest) or ("properties" in shape and not assertions(rest)))
        and set(shape.get("required", ())) <= shape.get("properties", {}).keys()
    )


def _keys(objects: list[Schema]) -> list[str]:
    return list({key: None for each in objects for key in each.get("properties", ())})


def _entry(name: str, style: dict[str, Any]) -> Any:
    return {"value": f"{{{name}}}"} | style if style else f"{{{name}}}"


def _style_of(entry: Any) -> str | None:
    return entry.get("style") if isinstance(entry, dict) else None


def _shortest(entries: dict[str, Any]) -> Any:
    """Returns a list of fields if each is sent under its own name, and otherwise the map."""
    is_plain = entries and all(value == f"{{{key}}}" for key, value in entries.items())
    return list(entries) if is_plain else entries
