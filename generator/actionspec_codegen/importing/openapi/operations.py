"""A document's operations, in one form for Swagger 2.0 and OpenAPI 3.

Schemas stay as the document wrote them; `dialect` translates them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from actionspec.contract.upstreams import Encoding

from ...bindings.http.language import METHODS
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from . import media

PLACES = ("path", "query", "header", "cookie")

_REDIRECTS = {"301", "302", "303", "307", "308"}
_BODY_PLACES = ("body", "formdata")
_COLLECTION_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_SCHEMA = {"name", "in", "required", "description", "collectionFormat", "allowEmptyValue"}


@dataclass(frozen=True)
class OperationParameter:
    """A value in an operation's path, query, headers or cookies."""

    place: str
    name: str
    required: bool
    schema: Any
    style: dict[str, Any] = field(default_factory=dict)
    """Its `style` and `explode`, where the document states them."""
    has_slashes: bool = False
    """Whether the document says that its value is not to be encoded."""


@dataclass(frozen=True)
class Content:
    """The body of a request or of an answer, in the media type that was chosen for it."""

    media_type: str
    encoding: Encoding
    schema: Any
    required: bool = False
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each field of a form, its `style`, `explode` and `contentType`, where stated."""


@dataclass(frozen=True)
class Operation:
    """One method on one path. If it cannot be read, `problem` says why."""

    method: str
    path: str
    id: str = ""
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    parameters: tuple[OperationParameter, ...] = ()
    unplaced: tuple[str, ...] = ()
    """The names of the parameters whose `in` is missing or unknown."""
    body: Content | None = None
    answers: dict[str, Content | None] = field(default_factory=dict)
    """The successful answers by status, with None for one that has no body."""
    redirects: bool = False
    """Whether one of its stated answers is a redirect."""
    servers: tuple[dict[str, Any], ...] = ()
    """The servers that it states for itself, in place of the document's."""
    security: tuple[dict[str, Any], ...] = ()
    problem: str = ""

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def answer_bodies(self) -> list[Content]:
        """The bodies of its successful answers, less those that HTTP says are empty."""
        stated = (c for status, c in self.answers.items() if c and status not in ("204", "205"))
        return [] if self.method == "HEAD" else list(stated)

    @property
    def json_answers(self) -> list[Content]:
        return [content for content in self.answer_bodies if content.encoding == "json"]

    @property
    def label(self) -> str:
        """What notes call it."""
        return f"{self.id} ({self.route})" if self.id else self.route


def read_operations(description: Description) -> list[Operation]:
    """Returns every operation, in the document's order."""
    found = list(_Reader(description).operations())
    if not found:
        raise SourceError(f"{description.origin} describes no operations under `paths`")
    return found


class _Reader:
    def __init__(self, description: Description) -> None:
        self.api = description
        self.swagger = description.version == "2.0"

    def operations(self) -> Iterator[Operation]:
        api = self.api
        paths = api.mapping(api.root.get("paths")) | api.mapping(api.root.get("x-ms-paths"))
        for path, written in paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = api.mapping(written)
            except SourceError as error:
                yield Operation("*", path, problem=str(error))
                continue
            for method in (key for key in item if key.upper() in METHODS):
                keys: dict[str, Any] = {}
                try:
                    keys = api.mapping(item[method])
                    details = self.details(item, keys)
                except SourceError as error:
                    details = {"problem": str(error)}
                name = api.text(keys.get("operationId"))
                tags = tuple(filter(None, map(api.text, _listed(keys.get("tags")))))
                yield Operation(method.upper(), path, name, tags=tags, **details)

    def details(self, item: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
        api = self.api
        listed = [*api.items(item.get("parameters")), *api.items(keys.get("parameters"))]
        # An operation's own parameter replaces its path's.
        stated = list(
            {_identity(p): p for p in map(_placed, map(api.mapping, listed)) if p}.values()
        )
        servers = api.items(keys.get("servers")) or api.items(item.get("servers"))
        security = api.items(keys.get("security", api.root.get("security")))
        body = self.swagger_body(stated, keys) or self.content(api.mapping(keys.get("requestBody")))
        return {
            "summary": api.text(keys.get("summary")) or api.text(item.get("summary")),
            "description": api.text(keys.get("description")),
            "deprecated": keys.get("deprecated") is True,
            "parameters": tuple(self.parameter(p) for p in stated if p["in"] in PLACES),
            "unplaced": tuple(p["name"] for p in stated if p["in"] not in (*PLACES, *_BODY_PLACES)),
            "body": body,
            "answers": self.answers(keys),
            "redirects": not _REDIRECTS.isdisjoint(api.mapping(keys.get("responses"))),
            "servers": tuple(map(api.mapping, servers)),
            "security": tuple(map(api.mapping, security)),
        }

    def parameter(self, keys: dict[str, Any]) -> OperationParameter:
        if content := self.content(keys):
            schema = content.schema
            style = {"style": "json"} if content.encoding == "json" else {}
        elif "schema" in keys:
            schema, style = keys["schema"], _style(keys)
        else:
            schema, style = _own_schema(keys), self.collection_style(keys)
        required = keys["in"] == "path" or _is_required(keys)
        has_slashes = True in (keys.get("allowReserved"), keys.get("x-ms-skip-url-encoding"))
        schema = _annotated(schema, keys)
        return OperationParameter(keys["in"], keys["name"], required, schema, style, has_slashes)

    def collection_style(self, keys: dict[str, Any]) -> dict[str, Any]:
        """Returns the OpenAPI 3 style for a Swagger parameter's `collectionFormat`."""
        if not self.swagger or keys.get("type") != "array":
            return _style(keys)
        name = str(keys.get("collectionFormat"))
        if name in _COLLECTION_STYLES:
            return {"style": _COLLECTION_STYLES[name], "explode": False}
        return {} if name == "multi" else {"explode": False}

    def content(self, holder: dict[str, Any]) -> Content | None:
        """Reads the `content` of an OpenAPI 3 request body, answer or parameter."""
        api = self.api
        if not (offered := api.mapping(holder.get("content"))):
            return None
        media_type = media.preferred(offered)
        keys = api.mapping(offered[media_type])
        parts = {name: api.mapping(v) for name, v in api.mapping(keys.get("encoding")).items()}
        return self.typed(media_type, keys.get("schema"), holder, parts)

    def swagger_body(
        self, parameters: list[dict[str, Any]], keys: dict[str, Any]
    ) -> Content | None:
        offered = self.media_types(keys, "consumes")
        for body in (p for p in parameters if p["in"] == "body"):
            return self.typed(media.preferred(offered), body.get("schema"), body, {})
        if not (form := {p["name"]: p for p in parameters if p["in"] == "formdata"}):
            return None
        encodings = set(map(media.encoding_of, offered))
        has_file = any("file" in (p.get("type"), _item_type(p)) for p in form.values())
        multipart = has_file or ("multipart" in encodings and "form" not in encodings)
        encoding: Encoding = "multipart" if multipart else "form"
        required = [name for name, p in form.items() if _is_required(p)]
        fields = {name: _annotated(_own_schema(p), p) for name, p in form.items()}
        schema = {"type": "object", "properties": fields, "required": required}
        parts = {name: self.collection_style(p) for name, p in form.items()}
        return Content(media.STANDARD_TYPES[encoding], encoding, schema, bool(required), parts)

    def answers(self, keys: dict[str, Any]) -> dict[str, Content | None]:
        responses = self.api.mapping(keys.get("responses"))
        statuses = [status for status in responses if re.fullmatch("2..", status)]
        if not statuses and "default" in responses and _REDIRECTS.isdisjoint(responses):
            statuses = ["default"]
        return {status: self.answer(responses[status], keys) for status in sorted(statuses)}

    def answer(self, written: Any, keys: dict[str, Any]) -> Content | None:
        try:
            response = self.api.mapping(written)
        except SourceError:
            # The request can still be made. Translating the reference will note what is wrong.
            return Content(media.STANDARD_TYPES["json"], "json", written)
        if not self.swagger:
            return self.content(response)
        if "schema" not in response:
            return None
        media_type = media.preferred(self.media_types(keys, "produces"))
        return self.typed(media_type, response["schema"], {}, {})

    def media_types(self, keys: dict[str, Any], key: str) -> list[str]:
        stated = _listed(keys.get(key)) or _listed(self.api.root.get(key))
        return list(map(str, stated)) or [media.STANDARD_TYPES["json"]]

    def typed(
        self, media_type: str, schema: Any, holder: dict[str, Any], parts: dict[str, Any]
    ) -> Content:
        """Decides how a body is written. Where the media type is a range, its schema tells."""
        encoding = media.encoding_of(media_type)
        try:
            shape = self.api.mapping(schema)
        except SourceError:
            shape = {}
        is_bytes = shape.get("type") == "file" or shape.get("format") == "binary"
        if media.essence(media_type) in ("*/*", "application/*") and not is_bytes:
            encoding = "json"
        elif is_bytes and encoding == "json":
            encoding, media_type = "binary", media.STANDARD_TYPES["binary"]
        elif is_bytes and encoding == "multipart":
            # The document names no part, and this is the name that servers usually want.
            schema = {"type": "object", "properties": {"file": schema}, "required": ["file"]}
        elif encoding == "form" and shape.get("type") == "string":
            encoding = "text"
        if "*" in media_type:
            media_type = media.STANDARD_TYPES[encoding]
        return Content(
            media_type, encoding, _annotated(schema, holder), _is_required(holder), parts
        )


def _placed(parameter: dict[str, Any]) -> dict[str, Any]:
    """Returns a parameter whose `name` is text, and whose `in` is text in lower case."""
    place = str(parameter.get("in")).strip().lower()
    return parameter and parameter | {"in": place, "name": str(parameter.get("name", ""))}


def _identity(parameter: dict[str, Any]) -> tuple[str, str]:
    place, name = parameter["in"], parameter["name"]
    return place, name.lower() if place == "header" else name


def _is_required(keys: dict[str, Any]) -> bool:
    return keys.get("required") in (True, "true")


def _style(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: keys[key] for key in ("style", "explode") if key in keys}


def _own_schema(parameter: dict[str, Any]) -> dict[str, Any]:
    """A Swagger parameter holds its schema's keywords itself."""
    return {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}


def _item_type(parameter: dict[str, Any]) -> Any:
    return items.get("type") if isinstance(items := parameter.get("items"), dict) else None


def _annotated(schema: Any, holder: dict[str, Any]) -> Any:
    """Returns the schema with what its parameter or request body says about it."""
    said = {key: holder[key] for key in ("description", "deprecated", "example") if holder.get(key)}
    return schema | said if isinstance(schema, dict) else said


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []
