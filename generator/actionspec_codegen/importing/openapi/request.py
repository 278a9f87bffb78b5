"""One operation's flat input, and the keys of `http` that send each field to its place."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Protocol
from urllib.parse import parse_qsl

from actionspec.contract.upstreams import FRAMING_HEADERS, Encoding, encoding_of
from actionspec.schema.walk import Schema, assertions

from ...bindings.http.language import STYLES
from ...foreign.document import NULL, Document, is_nothing
from ...keywords import annotations
from ...sources.errors import SourceError
from ..normalise.simplify import union
from ..normalise.unions import discriminator, leaves
from . import media
from .contents import Content, Part
from .naming import field_name
from .operations import PLACES, Operation, OperationParameter
from .prose import IN_BASE64, sentences

KEYS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
KEYS["querystring"] = "query"
"""The key of `http`, or of an upstream, for each place that a parameter can have."""

_OWN_HEADERS = {"proxy-authorization", "cookie", "accept", "content-type"}
_OWN_HEADERS |= FRAMING_HEADERS
_VARIABLE = re.compile(r"\{(\+?)([^{}]+?)([+*]|:path|=\*\*)?\}")
_FLAT = {"type", "properties", "required", "additionalProperties"}
_IS_NEEDED = "It is needed if any other field of the body is given."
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
    taken |= {("header", "authorization")} if "auth" in upstream else set()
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


class Credential(Protocol):
    def __call__(self, parameter: str, *, required: bool) -> str | None:
        """Returns the template that fills such a parameter, or None if it is not to be sent."""


@dataclass
class Request:
    """Collects an action's input and its `http`. `types` holds what its schemas refer to."""

    operation: Operation
    types: Document
    credential_names: Collection[str]
    credential: Credential
    note: Callable[[str], None]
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
        if whole := self._places.get("querystring"):
            if "query" in self._places:
                raise SourceError("it has both a whole query string and query parameters")
            places["query"] = next(iter(whole.values()))
        return {"request": f"{self.operation.method} {self._path(path)}"} | places | self._body

    def add_parameter(self, parameter: OperationParameter, schema: Schema) -> None:
        place, required = parameter.place, parameter.required
        if place != "path" and parameter.name.lower() in self.credential_names:
            if template := self._credential(parameter.name, required=required):
                self._places.setdefault(place, {})[parameter.name] = template
            return
        schema = self._without_null(schema)
        if place == "header":
            values = self.types.target(schema).get("enum", ())
            schema = {"default": values[0]} | schema if required and len(values) == 1 else schema
            required = required and "default" not in schema
        name = self._add(parameter.name, place, schema, required=required)
        style = {} if place == "querystring" else self._style(parameter.style, place, schema)
        if parameter.place == "path":
            self._path_fields[parameter.name] = f"+{name}" if parameter.has_slashes else name
            if style:
                self._places.setdefault("path", {})[name] = _entry(name, style)
        else:
            self._places.setdefault(parameter.place, {})[parameter.name] = _entry(name, style)

    def add_header(self, name: str, value: str) -> None:
        self._places.setdefault("header", {})[name] = literal(value)

    def add_body(self, body: Content, schema: Schema) -> None:
        shape = self.types.target(self._without_null(self.types.target(schema)))
        if body.encoding in ("text", "binary"):
            self._add_raw_body(body, schema)
            return
        if _is_flat(shape):
            is_needed = body.required and self.operation.method not in ("GET", "HEAD")
            if shape.get("properties") or is_needed:
                self._add_body_fields(body, {"properties": {}} | shape)
        elif any(part.is_file for part in body.parts.values()):
            self.note("a file needs a field of its own, so only each field of the body is checked")
            self._add_body_fields(body, self._merged(shape))
        elif body.encoding == "json" and self._can_be_the_input(shape):
            self.union = schema if shape is self.types.target(schema) else shape
            self._body = {"body": _keys(leaves(shape, self.types))}
        else:
            self._add_whole_body(body, schema, shape)
        if not self._body:
            return
        if not media.is_standard(body.media_type, body.encoding):
            self._body = {"encoding": media.trimmed(body.media_type)} | self._body
        elif body.encoding != "json":
            self._body = {"encoding": body.encoding} | self._body
        self._say_if_optional(body)

    def _say_if_optional(self, body: Content) -> None:
        if not body.required or self.operation.method == "DELETE":
            self._body["optionalBody"] = not body.required

    def _credential(self, name: str, *, required: bool) -> str | None:
        template = self.credential(name, required=required)
        if template or name.lower() != "authorization":
            self.note(f"`{name}` is the API's credential, which the server's settings supply")
        return template

    def _merged(self, shape: Schema) -> Schema:
        """Returns an object with the fields of all the members of a union, and nothing else."""
        members = [shape]
        for each in members:
            inner = (m for key in ("allOf", "anyOf", "oneOf") for m in each.get(key, ()))
            members += [m for m in map(self.types.target, inner) if m not in members]
        declared: dict[str, list[Schema]] = {}
        for name, schema in (item for m in members for item in m.get("properties", {}).items()):
            declared.setdefault(name, []).extend([schema] if schema else [])
        fields = {name: union("anyOf", own or [{}], {}) for name, own in declared.items()}
        return {"properties": fields, "required": shape.get("required", [])}

    def _add_raw_body(self, body: Content, schema: Schema) -> None:
        """Takes a body that is not JSON or a form as one string: its text, or its base64."""
        shape = self.types.target(schema)
        is_plain = media.is_standard(body.media_type, body.encoding)
        if body.encoding == "binary":
            shape = {"type": "string", "description": f"The {body.media_type} bytes, in base64."}
        elif shape.get("type") != "string" or shape.get("format") == "binary":
            shape = {"type": "string", "description": f"The body, as {body.media_type} text."}
        elif not is_plain:
            said = sentences(shape.get("description", ""), f"It is sent as {body.media_type}.")
            shape = shape | {"description": said}
        name = self._add("body", "body", shape, required=bool(body.required))
        self._body = {"encoding": body.encoding, "body": f"{{{name}}}"}
        if "*" in body.media_type:
            said = f"The body's media type, which must be some {body.media_type}."
            own = self._add("content_type", "body", _text(said), required=bool(body.required))
            self._places.setdefault("header", {})["Content-Type"] = f"{{{own}}}"
        elif not is_plain and encoding_of(body.media_type) == body.encoding:
            self._body["encoding"] = body.media_type
        elif not is_plain:
            self.add_header("Content-Type", body.media_type)
        self._say_if_optional(body)

    def _add_whole_body(self, body: Content, schema: Schema, shape: Schema) -> None:
        """Takes a list, a map, a union or an object with rules across its fields as one field."""
        if body.encoding != "json" and shape.get("type", "object") != "object":
            raise SourceError(f"its {body.encoding} body is not an object")
        if body.encoding != "json" and not assertions(shape):
            schema = schema | {"type": "object"}
        required = body.required
        if required is None:
            required = all(member.get("required") for member in leaves(shape, self.types))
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
        entries: dict[str, Any] = {}
        for key, schema in shape["properties"].items():
            required, part = key in shape.get("required", ()), body.parts.get(key, Part())
            if key.lower() in self.credential_names and key.lower() != "authorization":
                template = self._credential(key, required=required)
                entries |= {key: template} if template else {}
                continue
            if required and body.required is False:
                said = schema.get("description") or self.types.target(schema).get("description", "")
                schema, required = schema | {"description": sentences(said, _IS_NEEDED)}, False
            if part.is_file:
                entries[key] = self._add_file(key, schema, part, required=required)
            elif body.encoding != "json":
                schema = self._without_null(schema)
                name = self._add(key, "body", schema, required=required)
                entries[key] = _entry(name, self._part_style(body, part, schema))
            else:
                mirrored = None if body.required or required else self._mirrored(key, schema)
                entries[key] = (
                    mirrored or f"{{{self._add(key, 'body', schema, required=required)}}}"
                )
        nested = [key for key, entry in entries.items() if _style_of(entry) == "deepObject"]
        others = [shape["properties"][key] for key in entries if key not in nested]
        if nested and body.encoding == "form" and all(map(self._is_scalar, others)):
            self._body = {"bodyStyle": "deepObject"}
            entries = {k: e["value"] if isinstance(e, dict) else e for k, e in entries.items()}
        self._body["body"] = _shortest(entries)

    def _mirrored(self, key: str, schema: Schema) -> Any:
        """Returns the template that repeats a DELETE's query parameter in its body, if it has one.

        Kubernetes reads its options from the body if there is one, and then ignores `?dryRun`.
        """
        entry = self._places.get("query", {}).get(key)
        if self.operation.method != "DELETE" or not isinstance(entry, str):
            return None
        if (given := self.fields.get(entry[1:-1])) is None or entry[1:-1] in self.required:
            return None
        kind = self.types.target(given).get("type", "string")
        shape = self.types.target(self._without_null(schema))
        if shape.get("type", "string") == kind:
            return entry
        item = self.types.target(shape.get("items", shape))
        return [entry] if item.get("type", "string") == kind else None

    def _add_file(self, key: str, schema: Schema, part: Part, *, required: bool) -> dict[str, Any]:
        """Adds a field for a file's bytes, and optional ones for its name and its media type."""
        shape = self.types.target(self._without_null(schema))
        said = (schema.get("description") or shape.get("description", "")).removesuffix(IN_BASE64)

        def field(text: str) -> Schema:
            listed = {"type": "array", "items": {"type": "string"}, "description": text}
            return listed if part.is_list else _text(text)

        limits = {k: shape[k] for k in ("minItems", "maxItems") if k in shape}
        bytes_ = field(sentences(said.strip(), IN_BASE64)) | limits
        name = self._add(key, "body", bytes_, required=required)
        whose = f"each of `{name}`, in order" if part.is_list else f"`{name}`"
        filename = field(f"The file name to give {whose}.")
        own = {"filename": self._add(f"{name}_filename", "body", filename, required=False)}
        entry = _entry(name, {"style": "file"})
        if re.search("[,*]", part.content_type):
            text = f"The media type of {whose}: {part.content_type}. By default, its name tells."
            own["contentType"] = self._add(f"{name}_type", "body", field(text), required=False)
        elif part.content_type not in ("", media.STANDARD_TYPES["binary"]):
            entry["contentType"] = literal(part.content_type)
        return {**entry, **{k: f"{{{each}}}" for k, each in own.items()}}

    def _add(self, wanted: str, place: str, schema: Schema, *, required: bool) -> str:
        name = field_name(wanted, place, self.fields)
        if not wanted.isascii():
            # The new name may keep nothing of the old one, which is what explains the field.
            schema = schema | {"description": sentences(wanted, schema.get("description", ""))}
        self.fields[name] = schema
        self.required += [name] if required else []
        return name

    def _part_style(self, body: Content, part: Part, schema: Schema) -> dict[str, Any]:
        if part.style:
            return self._style(part.style, "query", schema)
        content_type = media.trimmed(part.content_type.partition(",")[0])
        is_json = media.encoding_of(content_type) == "json"
        if body.encoding == "form":
            return {"style": "json"} if is_json else {}
        keys: dict[str, Any] = {"style": "json"} if is_json else {}
        item = self.types.target(self.types.target(schema).get("items", {}))
        if any(member.get("type") == "object" for member in leaves(item, self.types)):
            keys = {"style": "json", "explode": True}
        implied: Encoding = "json" if keys else "text"
        if (
            content_type
            and "*" not in content_type
            and not media.is_standard(content_type, implied)
        ):
            keys["contentType"] = literal(content_type)
        return keys

    def _style(self, stated: dict[str, Any], place: str, schema: Schema) -> dict[str, Any]:
        """Returns the stated `style` and `explode`, less what is the default or changes nothing."""
        usual = "form" if place in ("query", "cookie") else "simple"
        style = stated.get("style", usual)
        if style == "simple" and usual == "form":
            style, stated = usual, {"explode": False}
        if style not in STYLES[KEYS[place]]:
            if style != "cookie":
                self.note(f"`style: {style}` is not for a {place}, so the usual one is sent")
            style = usual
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


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}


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
