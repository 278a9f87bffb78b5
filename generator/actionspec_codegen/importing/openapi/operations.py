"""A document's operations, in one form for Swagger 2.0 and OpenAPI 3.

Schemas stay as the document wrote them; `dialect` translates them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...sources.descriptions import Description
from ...sources.errors import SourceError
from . import media
from .contents import (
    Content,
    annotated,
    is_required,
    request_content,
    response_content,
    style_of,
)
from .unsupported import METHODS, unsupported_fields

PLACES = ("path", "query", "header", "cookie", "querystring")

_REDIRECTS = {"301", "302", "303", "307", "308"}
_COMPOSITIONS = {"allOf", "anyOf", "oneOf"}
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
class Operation:
    """One method on one path. If it cannot be read, `problem` says why."""

    method: str
    path: str
    id: str = ""
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    verb: str = ""
    """What Kubernetes calls it, such as `watch` or `connect`."""
    parameters: tuple[OperationParameter, ...] = ()
    body: Content | None = None
    accept: str = ""
    """The `Accept` header that it asks for as a parameter."""
    answers: dict[str, Content | None] = field(default_factory=dict)
    """The successful answers by status, with None for one that has no body."""
    answer_headers: dict[str, Any] = field(default_factory=dict)
    """The schema of each header of those answers, by its name in lower case."""
    failures: tuple[Any, ...] = ()
    """The other responses, as they are written."""
    redirects: bool = False
    """Whether one of its stated answers is a redirect."""
    servers: tuple[dict[str, Any], ...] = ()
    """The servers that it states for itself, in place of the document's."""
    security: tuple[dict[str, Any], ...] = ()
    anonymous: bool = False
    """Whether it says outright that it takes no credential."""
    notes: tuple[str, ...] = ()
    """What it states that an action cannot."""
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


def read_operations(api: Description) -> list[Operation]:
    """Returns every operation, in the document's order."""
    found = list(_operations(api))
    if not found:
        raise SourceError(f"{api.origin} describes no operations under `paths`")
    return found


def _operations(api: Description) -> Iterator[Operation]:
    paths = api.mapping(api.root.get("paths")) | api.mapping(api.root.get("x-ms-paths"))
    for path, written in paths.items():
        if path.startswith("x-"):
            continue
        try:
            item = api.mapping(written)
            methods = {key: item[key] for key in item if key.lower() in METHODS}
            methods |= api.mapping(item.get("additionalOperations"))
        except SourceError as error:
            yield Operation("*", path, problem=str(error))
            continue
        for method, stated in methods.items():
            keys = api.shape(stated)
            tags = tuple(filter(None, map(api.text, _listed(keys.get("tags")))))
            named = Operation(method.upper(), path, api.text(keys.get("operationId")), tags=tags)
            try:
                yield _Reader(api, item, api.mapping(stated)).read(named)
            except SourceError as error:
                yield replace(named, problem=str(error))


class _Reader:
    """Reads the operation `keys` of the path `item`."""

    def __init__(self, api: Description, item: dict[str, Any], keys: dict[str, Any]) -> None:
        self.api, self.item, self.keys = api, item, keys
        self.swagger = api.version == "2.0"
        self.verb = api.text(keys.get("x-kubernetes-action"))
        self.notes = [*unsupported_fields("path", item), *unsupported_fields("operation", keys)]

    def read(self, named: Operation) -> Operation:
        api, item, keys = self.api, self.item, self.keys
        listed = [*api.items(item.get("parameters")), *api.items(keys.get("parameters"))]
        # An operation's own parameter replaces its path's.
        stated = {_identity(p): p for p in map(_placed, map(api.mapping, listed)) if p}
        parameters = [each for p in stated.values() for each in self.parameters(p)]
        responses = api.mapping(keys.get("responses"))
        statuses = [status for status in responses if re.fullmatch("2..", status)]
        if not statuses and "default" in responses and _REDIRECTS.isdisjoint(responses):
            statuses = ["default"]
        headed = statuses or sorted(_REDIRECTS.intersection(responses))
        servers = api.items(keys.get("servers")) or api.items(item.get("servers"))
        return replace(
            named,
            summary=api.text(keys.get("summary")) or api.text(item.get("summary")),
            description=api.text(keys.get("description")),
            deprecated=keys.get("deprecated") is True,
            verb=self.verb,
            parameters=tuple(parameters),
            body=self.body(list(stated.values()), self.fixed_header(parameters, "content-type")),
            accept=self.fixed_header(parameters, "accept"),
            answers={status: self.answer(responses[status]) for status in sorted(statuses)},
            answer_headers={n: h for s in headed for n, h in self.headers(responses[s]).items()},
            failures=tuple(each for status, each in responses.items() if status not in statuses),
            redirects=not _REDIRECTS.isdisjoint(responses),
            servers=tuple(map(api.mapping, servers)),
            security=tuple(
                map(api.mapping, api.items(keys.get("security", api.root.get("security"))))
            ),
            anonymous=keys.get("security") in ([], [{}]),
            notes=tuple(dict.fromkeys(self.notes)),
        )

    def parameters(self, keys: dict[str, Any]) -> Iterator[OperationParameter]:
        """Yields what a parameter sends: itself, the fields of a whole query string, or nothing."""
        place, name = keys["in"], keys["name"]
        if isinstance(keys.get("items"), dict):
            self.notes += unsupported_fields("items", keys["items"])
        if place not in PLACES:
            if place not in _BODY_PLACES:
                self.notes.append(f"{name}: ignored, since its `in` is missing or unknown")
            return
        required = place == "path" or is_required(keys)
        if offered := self.offered(keys):
            content = self.content(offered, keys)
            if place == "querystring" and content.encoding == "form":
                yield from self.query_fields(name, content)
                return
            schema, style = content.schema, {"style": "json"} if content.encoding == "json" else {}
        else:
            schema = annotated(self.api, keys.get("schema", _own_schema(keys)), keys)
            style = self.style(keys)
        has_slashes = True in (keys.get("allowReserved"), keys.get("x-ms-skip-url-encoding"))
        yield OperationParameter(place, name, required, schema, style, has_slashes)

    def query_fields(self, name: str, form: Content) -> Iterator[OperationParameter]:
        """A query string that is a form holds ordinary parameters."""
        shape = self.api.shape(form.schema)
        is_closed = not shape.get("additionalProperties") and not shape.keys() & _COMPOSITIONS
        if "properties" not in shape or not is_closed:
            yield OperationParameter("query", name, bool(form.required), form.schema)
        else:
            required = self.api.items(shape.get("required"))
            for key, schema in self.api.fields(shape).items():
                style = form.parts[key].style if key in form.parts else {}
                yield OperationParameter("query", key, key in required, schema, style)

    def style(self, keys: dict[str, Any]) -> dict[str, Any]:
        """Returns a parameter's style. In Swagger, its `collectionFormat` gives that."""
        if not self.swagger or keys.get("type") != "array":
            return style_of(keys)
        name = str(keys.get("collectionFormat"))
        if name in _COLLECTION_STYLES:
            return {"style": _COLLECTION_STYLES[name], "explode": False}
        return {} if name == "multi" else {"explode": False}

    def fixed_header(self, parameters: list[OperationParameter], name: str) -> str:
        """Returns the media type that a header parameter such as `Accept` asks for, if any."""
        for each in (p for p in parameters if p.place == "header" and p.name.lower() == name):
            shape = self.api.shape(each.schema)
            values = [shape["default"]] if "default" in shape else []
            if each.required and not values:
                values = [shape["const"]] if "const" in shape else self.api.items(shape.get("enum"))
                values = values or self.api.items(shape.get("examples")) or [shape.get("example")]
            if types := [value for value in values if isinstance(value, str) and "/" in value]:
                return media.preferred(types)
        return ""

    def offered(self, holder: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Returns the `content` of an OpenAPI 3 request body, response or parameter."""
        api = self.api
        offered = {n: api.mapping(keys) for n, keys in api.mapping(holder.get("content")).items()}
        for keys in offered.values():
            self.notes += unsupported_fields("media type", keys)
            for part in api.mapping(keys.get("encoding")).values():
                self.notes += unsupported_fields("encoding", api.mapping(part))
        return offered

    def content(self, offered: dict[str, dict[str, Any]], holder: dict[str, Any]) -> Content:
        return request_content(self.api, offered, holder, self.notes.append)

    def swagger_offered(self, key: str, schema: Any) -> dict[str, dict[str, Any]]:
        """Returns Swagger's `consumes` or `produces` as a `content`."""
        stated = _listed(self.keys.get(key)) or _listed(self.api.root.get(key))
        return {str(name): {"schema": schema} for name in stated or [media.STANDARD_TYPES["json"]]}

    def body(self, parameters: list[dict[str, Any]], content_type: str) -> Content | None:
        holder = next((p for p in parameters if p["in"] == "body"), None)
        if holder is not None:
            offered = self.swagger_offered("consumes", holder.get("schema"))
        elif form := {p["name"]: p for p in parameters if p["in"] == "formdata"}:
            return self.swagger_form(form)
        elif not (
            offered := self.offered(holder := self.api.mapping(self.keys.get("requestBody")))
        ):
            return None
        body = self.content(offered, holder)
        if content_type and media.encoding_of(content_type) == body.encoding:
            return replace(body, media_type=content_type)
        return body

    def swagger_form(self, form: dict[str, dict[str, Any]]) -> Content:
        required = [name for name, p in form.items() if is_required(p)]
        fields = {name: annotated(self.api, _own_schema(p), p) for name, p in form.items()}
        keys = {
            "schema": {"type": "object", "properties": fields, "required": required},
            "encoding": {name: self.style(p) for name, p in form.items()},
        }
        stated = self.swagger_offered("consumes", None)
        types = [name for name in stated if media.encoding_of(name) in ("form", "multipart")]
        # A file needs multipart, whether or not the document remembers to say so.
        types = [*(types or [media.STANDARD_TYPES["form"]]), media.STANDARD_TYPES["multipart"]]
        return self.content(dict.fromkeys(types, keys), {"required": bool(required)})

    def answer(self, written: Any) -> Content | None:
        try:
            response = self.api.mapping(written)
        except SourceError:
            # The request can still be made. Translating the reference will note what is wrong.
            return Content(media.STANDARD_TYPES["json"], "json", written)
        if not self.swagger:
            offered = self.offered(response)
        elif "schema" in response:
            offered = self.swagger_offered("produces", response["schema"])
        else:
            return None
        content = response_content(self.api, offered) if offered else None
        # Kubernetes offers every object in four more encodings, and sends only what is asked for.
        return replace(content, others=()) if content and self.verb else content

    def headers(self, response: Any) -> dict[str, Any]:
        api, found = self.api, {}
        for name, written in api.shape(api.shape(response).get("headers")).items():
            keys = api.shape(written)
            found[name.lower()] = api.shape(keys.get("schema", keys)) | {
                "description": keys.get("description")
            }
        return found


def _placed(parameter: dict[str, Any]) -> dict[str, Any]:
    """Returns a parameter whose `name` is text, and whose `in` is text in lower case."""
    place = str(parameter.get("in")).strip().lower()
    return parameter and parameter | {"in": place, "name": str(parameter.get("name", ""))}


def _identity(parameter: dict[str, Any]) -> tuple[str, str]:
    place, name = parameter["in"], parameter["name"]
    return place, name.lower() if place == "header" else name


def _own_schema(parameter: dict[str, Any]) -> dict[str, Any]:
    """A Swagger parameter holds its schema's keywords itself."""
    return {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []
