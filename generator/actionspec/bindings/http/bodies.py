"""A request's body, in each encoding."""

import base64
import mimetypes
import secrets
from collections.abc import Iterator
from typing import Any, TypeAlias

import httpx2

from ... import jsontext
from ...contract import placeholders
from ...contract.placeholders import Lookup
from ...contract.upstreams import ENCODINGS, Http, Style, encoding_of
from ...models import MISSING
from ...schema.from_text import items_of, kinds_of
from ...schema.node import SchemaNode
from . import styles
from .parameters import BadValue, ParameterTemplate, as_items, parameter_templates
from .templates import prepared

_Fields: TypeAlias = list[tuple[ParameterTemplate, Any]]
_Part: TypeAlias = tuple[str, tuple[str | None, bytes, str | None]]
"""A part's name, with its file name, content and media type, as httpx2 takes them."""


class BodyTemplate:
    """Writes the body of an action's request."""

    def __init__(self, http: Http, input: SchemaNode) -> None:
        self.encoding = encoding_of(http.encoding)
        self._media_type = ENCODINGS[self.encoding] if "/" not in http.encoding else http.encoding
        self._json_type = None
        """For `encoding: [json, multipart]`, the media type of a body that holds no file."""
        if self.encoding == "json" and http.form is not None:
            self._json_type, self.encoding = self._media_type, "multipart"
            self._media_type = ENCODINGS["multipart"]
        self._input = input
        self._whole = prepared(http.body)
        self._names = list(placeholders.names(http.body))
        self._style = http.body_style
        self.slots = (
            None if http.form is None else parameter_templates(http.form, self._style or "form")
        )
        if self.encoding == "multipart" and not self._style:
            for slot in self.slots or ():
                # Each item is a part, so the JSON `[]` would be read as one item with that text.
                slot.states_style |= _lists_scalars(input.fields.get(slot.sole_name or ""))
        self._taken = list(http.form or ())
        self._deletes = http.method == "DELETE"
        self.is_optional = self._deletes if http.optional_body is None else http.optional_body
        self._is_one_value = isinstance(http.body, str)
        # Kubernetes ignores the query once there is a body, so `dryRun` must be able to go in both.
        self._also_in_query = (
            set(placeholders.names(http.model_dump(include={"query"})))
            if http.optional_body
            else set()
        )

    def fill(self, lookup: Lookup) -> tuple[str, bytes] | None:
        """The media type and the content. None if the request is to have no body."""
        if self.is_optional and not self._is_filled(lookup):
            return None
        if self.slots is not None:
            filled = [(slot, slot.fill(lookup)) for slot in self.slots]
            fields = [field for field in filled if field[1] is not MISSING]
            if self._json_type and not self._has_files(fields):
                return self._json_type, jsontext.dumps({s.name: v for s, v in fields}).encode()
            return self._form(fields, lookup)
        value = self._whole(lookup)
        if value is MISSING or (value is None and self.encoding != "json"):
            return None
        if self.encoding == "json":
            return self._media_type, jsontext.dumps(value).encode()
        if self.encoding == "text":
            return self._media_type, styles.as_text(value).encode()
        if self.encoding == "binary":
            return self._media_type, _decoded(value, self._names)
        if not isinstance(value, dict):
            raise BadValue("must be an object, since it is sent as a form", self._names)
        return self._form([(self._slot_for(key), item) for key, item in value.items()], lookup)

    def without_empty_lists(self, read_only: bool) -> list[ParameterTemplate]:
        """The fields that cannot carry an empty list. `tags=` clears one, but only in a write."""

        def cannot(slot: ParameterTemplate) -> bool:
            style = self._fit(slot, []) or slot.style
            if style == "json":
                return self.encoding == "multipart" and slot.style == "json" and slot.explode
            return read_only if style == "deepObject" else style != "file"

        return [] if self._json_type else list(filter(cannot, self.slots or ()))

    def _has_files(self, fields: _Fields) -> bool:
        """If so, raises BadValue for a value that the same call would carry only without them."""
        if all(slot.style != "file" or value in (None, []) for slot, value in fields):
            return False
        for slot, value in fields:
            field = self._input.fields.get(slot.sole_name or "")
            if value in (None, []) and field and field.schema.get("default", MISSING) != value:
                problem = "cannot be null or empty beside a file; send it in a call of its own"
                raise BadValue(problem, slot.names)
        return True

    def _is_filled(self, lookup: Lookup) -> bool:
        def own(name: str) -> Any:
            return MISSING if name in self._also_in_query else lookup(name)

        if self.slots is not None:
            return any(slot.fill(own) is not MISSING for slot in self.slots)
        if self._is_one_value:
            # The caller gave this value itself. Only to a DELETE does `{}` say nothing.
            return not (self._deletes and self._whole(lookup) == {})
        return self._whole(own) not in ({}, [])

    def _slot_for(self, key: str) -> ParameterTemplate:
        """A field of an object that is the whole form."""
        slot = ParameterTemplate(key, "", self._style or "form")
        slot.names = self._names
        return slot

    def _form(self, fields: _Fields, lookup: Lookup) -> tuple[str, bytes]:
        if self.encoding == "multipart":
            parts = [part for slot, value in fields for part in self._parts(slot, value, lookup)]
            return _multipart(self._media_type, parts)
        written = [
            f"{name}={text}"
            for slot, value in fields
            for name, text in slot.pairs(value, styles.in_url, self._taken, self._fit(slot, value))
        ]
        return self._media_type, "&".join(written).encode()

    def _fit(self, slot: ParameterTemplate, value: Any) -> Style | None:
        """The style for a value that has none, and that repeating its name would not carry."""
        if slot.states_style or self._style:
            return None
        items = as_items(value)
        if not items or any(isinstance(item, dict | list) for item in items):
            return "deepObject" if self.encoding == "form" else "json"
        return None

    def _parts(self, slot: ParameterTemplate, value: Any, lookup: Lookup) -> Iterator[_Part]:
        if slot.style == "file":
            filenames, media_types = slot.filename(lookup), slot.content_type(lookup)
            for index, item in enumerate(as_items(value)):
                filename = _of_item(filenames, index) or slot.name
                media_type = _media_type(slot, media_types, index)
                media_type = media_type or mimetypes.guess_type(filename)[0] or ENCODINGS["binary"]
                if item is not None:
                    yield slot.name, (filename, _decoded(item, slot.names), media_type)
            return
        style = self._fit(slot, value) or slot.style
        media_type = _media_type(slot, slot.content_type(lookup), 0)
        media_type = media_type or (ENCODINGS["json"] if style == "json" else None)
        for item in as_items(value) if slot.style == "json" and slot.explode else [value]:
            for name, text in slot.pairs(item, str, self._taken, style):
                yield name, (None, text.encode(), media_type)


def _lists_scalars(field: SchemaNode | None) -> bool:
    items = field and items_of(field)
    return items is not None and kinds_of(items).isdisjoint({"object", "array", "any"})


def _of_item(given: Any, index: int) -> str:
    """A part's file name or media type: the one for all items, or its own from a list."""
    if isinstance(given, list):
        given = given[index] if index < len(given) else ""
    return styles.as_text(given or "")


def _media_type(slot: ParameterTemplate, given: Any, index: int) -> str | None:
    if not (media_type := _of_item(given, index)).isprintable():
        raise BadValue("cannot have a media type with a control character", slot.names)
    return media_type or None


def _multipart(media_type: str, parts: list[_Part]) -> tuple[str, bytes]:
    boundary = secrets.token_hex(16)
    content = f"--{boundary}--\r\n".encode()
    if parts:
        header = {"content-type": f"{ENCODINGS['multipart']}; boundary={boundary}"}
        content = httpx2.Request("POST", "/", headers=header, files=parts).read()
    return f"{media_type}; boundary={boundary}", content


def _decoded(value: Any, names: list[str]) -> bytes:
    try:
        # Line breaks are what `base64` prints by default.
        return base64.b64decode("".join(value.split()), validate=True)
    except (ValueError, AttributeError):
        raise BadValue("must be bytes in base64", names) from None
