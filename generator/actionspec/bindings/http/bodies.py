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
from . import styles
from .parameters import BadValue, ParameterTemplate, parameter_templates
from .templates import prepared

_Fields: TypeAlias = list[tuple[ParameterTemplate, Any]]
_Part: TypeAlias = tuple[str, tuple[str | None, bytes, str | None]]
"""A part's name, with its file name, content and media type, as httpx2 takes them."""


class BodyTemplate:
    """Writes the body of an action's request."""

    def __init__(self, http: Http) -> None:
        self.encoding = encoding_of(http.encoding)
        self._media_type = ENCODINGS[self.encoding] if "/" not in http.encoding else http.encoding
        self._whole = prepared(http.body)
        self._names = list(placeholders.names(http.body))
        self._style = http.body_style
        self._slots = (
            None if http.form is None else parameter_templates(http.form, self._style or "form")
        )
        self._taken = list(http.form or ())

    def fill(self, lookup: Lookup) -> tuple[str, bytes] | None:
        """The media type and the content. None if the body is one value, and that is left out."""
        if self._slots is not None:
            filled = [(slot, slot.fill(lookup)) for slot in self._slots]
            return self._form([field for field in filled if field[1] is not MISSING], lookup)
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
        items = value if isinstance(value, list) else [value]
        if not items or any(isinstance(item, dict | list) for item in items):
            return "deepObject" if self.encoding == "form" else "json"
        return None

    def _parts(self, slot: ParameterTemplate, value: Any, lookup: Lookup) -> Iterator[_Part]:
        media_type = styles.as_text(slot.content_type(lookup) or "") or None
        if not (media_type or "").isprintable():
            raise BadValue("cannot have a media type with a control character", slot.names)
        if slot.style == "file":
            filename = styles.as_text(slot.filename(lookup) or slot.name)
            media_type = media_type or mimetypes.guess_type(filename)[0] or ENCODINGS["binary"]
            for item in value if isinstance(value, list) else [value]:
                if item is not None:
                    yield slot.name, (filename, _decoded(item, slot.names), media_type)
            return
        style = self._fit(slot, value) or slot.style
        media_type = media_type or (ENCODINGS["json"] if style == "json" else None)
        for name, text in slot.pairs(value, str, self._taken, style):
            yield name, (None, text.encode(), media_type)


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
