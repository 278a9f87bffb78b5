"""One operation's flat input, and the keys of `http` that send each field to its place."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Protocol
from urllib.parse import parse_qsl

from actionspec.contract.upstreams import FRAMING_HEADERS
from actionspec.schema.walk import Schema

from ...bindings.http.language import STYLES
from ...foreign.document import NULL, Document
from ...keywords import annotations
from ...sources.errors import SourceError
from ..draft import literal
from ..normalise.simplify import union
from .naming import field_name
from .operations import PLACES, Operation, OperationParameter
from .prose import sentences

KEYS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
KEYS["querystring"] = "query"
"""The key of `http`, or of an upstream, for each place that a parameter can have."""

_OWN_HEADERS = {"proxy-authorization", "cookie", "accept", "content-type"}
_OWN_HEADERS |= FRAMING_HEADERS
_VARIABLE = re.compile(r"\{(\+?)([^{}]+?)([+*]|:path|=\*\*)?\}")
_UNDECLARED = OperationParameter("path", "", True, {"type": "string"})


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
    credentials: Collection[tuple[str, str]]
    """The place and the lower-case name of each parameter or field that is the credential."""
    credential: Credential
    note: Callable[[str], None]
    fields: dict[str, Schema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    union: Schema | None = None
    """The whole input, where it is a union and not just `fields`."""
    places: dict[str, dict[str, Any]] = field(default_factory=dict)
    _path_fields: dict[str, str] = field(default_factory=dict)
    body_keys: dict[str, Any] = field(default_factory=dict)
    """The keys of `http` that describe the body."""

    @property
    def http(self) -> dict[str, Any]:
        path, _, fixed = self.operation.path.partition("#")[0].partition("?")
        for name, value in parse_qsl(fixed, keep_blank_values=True):
            self.places.setdefault("query", {}).setdefault(name, literal(value))
        places = {KEYS[p]: shortest(self.places[p]) for p in PLACES if self.places.get(p)}
        if whole := self.places.get("querystring"):
            if "query" in self.places:
                raise SourceError("it has both a whole query string and query parameters")
            places["query"] = next(iter(whole.values()))
        return {"request": f"{self.operation.method} {self._path(path)}"} | places | self.body_keys

    def add_parameter(self, parameter: OperationParameter, schema: Schema) -> None:
        place, required = parameter.place, parameter.required
        if (place, parameter.name.lower()) in self.credentials:
            if template := self.credential_for(parameter.name, required=required):
                self.places.setdefault(place, {})[parameter.name] = template
            return
        schema = self.without_null(schema)
        if place == "header":
            values = self.types.target(schema).get("enum", ())
            schema = {"default": values[0]} | schema if required and len(values) == 1 else schema
            required = required and "default" not in schema
        style = {} if place == "querystring" else self.style(parameter.style, place, schema)
        if place in ("query", "header", "cookie") and style.get("style") != "json":
            schema = self.not_empty(schema)
        name = self.add_field(parameter.name, place, schema, required=required)
        if parameter.place == "path":
            self._path_fields[parameter.name] = f"+{name}" if parameter.has_slashes else name
            if style:
                self.places.setdefault("path", {})[name] = styled(name, style)
        else:
            self.places.setdefault(parameter.place, {})[parameter.name] = styled(name, style)

    def add_header(self, name: str, value: str) -> None:
        self.places.setdefault("header", {})[name] = literal(value)

    def credential_for(self, name: str, *, required: bool) -> str | None:
        template = self.credential(name, required=required)
        if template or name.lower() != "authorization":
            self.note(f"`{name}` is the API's credential, which the server's settings supply")
        return template

    def add_field(self, wanted: str, place: str, schema: Schema, *, required: bool) -> str:
        """Adds a field to the input, and returns the name that it got."""
        name = field_name(wanted, place, self.fields)
        if not wanted.isascii():
            # The new name may keep nothing of the old one, which is what explains the field.
            schema = schema | {"description": sentences(wanted, schema.get("description", ""))}
        self.fields[name] = schema
        self.required += [name] if required else []
        return name

    def style(self, stated: dict[str, Any], place: str, schema: Schema) -> dict[str, Any]:
        """Returns the stated `style` and `explode`, less what is the default or changes nothing."""
        usual = "form" if place in ("query", "cookie") else "simple"
        style = stated.get("style", usual)
        if style == "simple" and usual == "form":
            style, stated = usual, {"explode": False}
        if style not in STYLES[KEYS[place]]:
            if style != "cookie":
                self.note(f"`style: {style}` is not for a {place}, so the usual one is sent")
            style = usual
        if style not in ("label", "matrix", "json") and self.is_scalar(schema):
            return {}
        explode = stated.get("explode")
        matters = isinstance(explode, bool) and style not in ("deepObject", "json")
        return ({"style": style} if style != usual else {}) | (
            {"explode": explode} if matters and explode != (style == "form") else {}
        )

    def is_scalar(self, schema: Schema) -> bool:
        shape = self.types.target(schema)
        if "anyOf" in shape:
            return all(map(self.is_scalar, shape["anyOf"]))
        if "enum" in shape:
            return not any(isinstance(value, dict | list) for value in shape["enum"])
        return shape.get("type") in ("string", "integer", "number", "boolean", "null")

    def not_empty(self, schema: Schema) -> Schema:
        """Requires an item of a list among named values, since `[]` cannot be sent there.

        Left out, `ids: []` would ask for every record, or for the API's default.
        """
        shape = self.types.target(schema)
        if shape.get("type") != "array" or shape.get("minItems") or shape.get("maxItems") == 0:
            return schema
        return (
            schema
            if [] in (schema.get("default"), shape.get("default"))
            else schema | {"minItems": 1}
        )

    def without_null(self, schema: Schema) -> Schema:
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


def styled(name: str, style: dict[str, Any]) -> Any:
    """Returns the entry that sends an input field in a style."""
    return {"value": f"{{{name}}}"} | style if style else f"{{{name}}}"


def shortest(entries: dict[str, Any]) -> Any:
    """Returns a list of fields if each is sent under its own name, and otherwise the map."""
    is_plain = entries and all(value == f"{{{key}}}" for key, value in entries.items())
    return list(entries) if is_plain else entries
