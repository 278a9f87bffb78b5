"""An operation's answers as an action's `success`, and the `result` that fills it."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from actionspec.contract.upstreams import FRAMING_HEADERS, SPREAD
from actionspec.schema.walk import Schema
from actionspec.spelling import words

from ... import names
from ...bindings.http.language import TOKEN
from ...foreign.document import NULL
from ...foreign.upgrade import as_type_name
from ...sources.descriptions import Description
from ..definitions import Definition, DefinitionWriter
from . import media
from .operations import Operation
from .prose import first_sentence, plain

_PAGING = re.compile("page|cursor|offset|after|before|since|marker|skip|start|next", re.IGNORECASE)
_NEXT_PAGE_FIELD = re.compile("next|more|cursor|links?|paging|pagination|token", re.IGNORECASE)
_CONTENT_HEADERS = {"content-type", "content-length", "content-disposition", "content-encoding"}
_FOR_BROWSERS = re.compile("access-control-|vary$|keep-alive$")
_NEXT = {"type": "string", "description": "The next page's URL, whose query says how to get it."}
_OTHER_CONTENT = {"type": "any", "description": "The answer, if it is not JSON."}


@dataclass(frozen=True)
class Success:
    """The keys of an action that say what it returns."""

    definition: Definition
    result: dict[str, str] | None = None
    """None if the success is the whole body."""


class Successes:
    """Writes successes. The root of the writer's document has each action's JSON answer."""

    def __init__(
        self, api: Description, writer: DefinitionWriter, operations: Collection[Operation]
    ) -> None:
        self.api, self.writer, self.types = api, writer, writer.document
        self._pages_by_link = any("link" in o.answer_headers for o in operations)

    def of(self, name: str, operation: Operation, note: Callable[[str], None]) -> Success:
        schema: Schema | None = self.types.root["properties"].get(name)
        members = [] if schema is None else [m for m in schema.get("anyOf", [schema]) if m != NULL]
        kinds = {self.types.target(member).get("type") for member in members}
        extras = self._headers(operation, note)
        if self._is_paged(operation, members, kinds):
            extras["next"] = _NEXT, "{links.next}"
        if operation.redirects and not operation.answers:
            return _with_extras({}, {}, extras | {"location": ("string", "{headers.Location}")})
        if not kinds or kinds == {None}:
            whole = "any" if kinds else _without_json(operation, "location" in extras)
            # An API that declares only 204 may still answer 202 with a job to follow.
            is_empty = operation.answers and operation.answers.keys() <= {"204", "205"}
            if whole is None or not (extras or is_empty):
                return Success(whole) if whole else _with_extras({}, {}, extras)
            key = "body?" if whole == "any" else whole
            return _with_extras({key: whole}, {key.rstrip("?"): "{body}"}, extras)
        if any(c.others or c.encoding != "json" for c in operation.answer_bodies):
            extras["content"] = _OTHER_CONTENT, "{nonJsonBody}"
        type_name = as_type_name(f"{name} Success")
        if kinds == {"object"} and not extras:
            return Success(self.writer.named_or_fields(members[0], type_name))
        if kinds == {"object"} and "properties" in (shape := self.types.target(members[0])):
            return self._beside_fields(shape, extras, type_name)
        key = "items" if kinds == {"array"} else "body" if kinds == {"object"} else "value"
        value = self.writer.definition(members[0] if len(members) == 1 else {"anyOf": members}, ())
        # Generators for Go and Java say `string` for JSON that the server writes by itself.
        value = "any" if kinds == {"string"} else value
        return _with_extras({f"{key}?": value}, {key: "{body}"}, extras)

    def _beside_fields(self, shape: Schema, extras: dict[str, Any], type_name: str) -> Success:
        fields = self.writer.fields(shape["properties"], [])
        success = _with_extras(fields, {SPREAD: "{body}"}, extras)
        if shape["additionalProperties"]:
            return success
        name = names.unused(type_name, self.writer.types.definitions)
        self.writer.types.definitions[name] = {"open": True, "fields": success.definition}
        return Success(name, success.result)

    def _headers(self, operation: Operation, note: Callable[[str], None]) -> dict[str, Any]:
        """Returns a definition and a template for each header that tells a caller something."""
        found = {}
        for header, schema in operation.answer_headers.items():
            if header in _CONTENT_HEADERS:
                if operation.method != "HEAD":
                    continue
            elif header in FRAMING_HEADERS or _FOR_BROWSERS.match(header):
                continue
            if header == "set-cookie" or not re.fullmatch(TOKEN, header):
                reason = "no cookie is kept" if header == "set-cookie" else "HTTP has no such name"
                note(f"the answer's header `{header}` is left out, since {reason}")
                continue
            kind = schema.get("type")
            kind = kind if kind in ("integer", "number", "boolean") else "string"
            text = first_sentence(plain(self.api.text(schema["description"])))
            definition = {"type": kind, "description": text} if text else kind
            found[re.sub(r"\W", "_", header)] = definition, f"{{headers.{header}}}"
        return found

    def _is_paged(self, operation: Operation, members: list[Schema], kinds: set[Any]) -> bool:
        """Whether a `Link` may give a next page. Documents often omit it, and a list needs it."""
        if operation.method not in ("GET", "QUERY"):
            return False
        if "link" in operation.answer_headers:
            return True
        if not _any_word(_PAGING, (p.name for p in operation.parameters if p.place == "query")):
            return False
        if kinds != {"object"}:
            return kinds == {"array"}
        fields = self.types.target(members[0]).get("properties", {})
        has_list = any(self.types.target(each).get("type") == "array" for each in fields.values())
        return self._pages_by_link or (has_list and not _any_word(_NEXT_PAGE_FIELD, fields))


def _any_word(pattern: re.Pattern[str], names: Iterable[str]) -> bool:
    return any(pattern.fullmatch(word) for name in names for word in words(name))


def overflow(name: str, operation: Operation) -> str:
    """Returns the end of a long text that is worth keeping: a log's last lines, else the start."""
    about = {word.lower() for word in words(f"{name} {operation.path}")}
    return "tail" if about & {"log", "logs"} else "head"


def _with_extras(fields: dict[str, Any], result: dict[str, str], extras: dict[str, Any]) -> Success:
    for wanted, (definition, template) in extras.items():
        taken = {key.removesuffix("?") for key in fields}
        suffix = "_other" if template == "{nonJsonBody}" else "_header"
        key = names.unused(wanted + suffix if wanted in taken else wanted, taken)
        fields[f"{key}?"], result[key] = definition, template
    return Success(fields, result or None)


def _without_json(operation: Operation, has_location: bool) -> str | None:
    """Returns the type of an answer that is not said to be JSON, or None if it has no body."""
    contents = operation.answer_bodies
    if not contents:
        # A result that reads `Location` and no body would take any redirect for a success.
        return None if operation.method == "HEAD" and not has_location else "any"
    encodings = {c.encoding for c in contents} | {
        media.encoding_of(name) for c in contents for name in c.others
    }
    if encodings <= {"text", "form"}:
        return "text"
    # `image` and `audio` would lose an answer whose media type is stated carelessly. A `file` that
    # is an image goes as one, and so does `any` that is audio.
    is_audio = any(media.essence(content.media_type).startswith("audio/") for content in contents)
    return "any" if is_audio or "text" in encodings else "file"
