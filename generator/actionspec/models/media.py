"""The values that MCP carries as content blocks."""

import base64
from typing import Annotated, Self

from pydantic import Field, field_serializer, model_validator

from .base import Model
from .missing import MISSING, Missing


class _Bytes(Model):
    @field_serializer("data", when_used="json", check_fields=False)
    def _base64(self, data: bytes) -> str:
        # pydantic's own base64 uses the URL alphabet, and MCP the standard one.
        return base64.b64encode(data).decode()


class _Media(_Bytes):
    data: bytes
    mime_type: Annotated[str, Field(alias="mimeType")]


class Image(_Media):
    """The value of an `image`: `Image(data=png_bytes, mime_type="image/png")`."""


class Audio(_Media):
    """The value of an `audio`: `Audio(data=wav_bytes, mime_type="audio/wav")`."""


class File(_Bytes):
    """The value of a `file`: its content, or a link to it.

    `File(data=pdf_bytes, mime_type="application/pdf", name="report.pdf")` is sent as an embedded
    resource, and `File(uri="https://example.com/report.pdf")` as a link.
    """

    data: bytes | Missing = MISSING
    mime_type: Annotated[str | Missing, Field(alias="mimeType")] = MISSING
    name: str | Missing = MISSING
    uri: str | Missing = MISSING

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.data is MISSING and self.uri is MISSING:
            raise ValueError("a File needs `data` or a `uri`")
        return self


class Blocks(list[object]):
    """A list of which each item is a part of an MCP result, even if all of them are text."""

    def __init__(self) -> None:
        self.kinds: list[str | None] = []

    def add(self, kind: str, value: object) -> None:
        self.kinds.append(kind)
        self.append(value)


MEDIA_CLASSES: dict[str, type[Model]] = {"image": Image, "audio": Audio, "file": File}
"""Each class, by the name of its type in a spec."""


def media_kinds(result: object) -> str | list[str | None] | None:
    """The type name of an `Image`, `Audio` or `File`; in a list with one, of each item."""
    if isinstance(result, Blocks):
        return result.kinds
    if not isinstance(result, list | tuple):
        return _kind(result)
    has_media = any(issubclass(kind, _Bytes) for kind in set(map(type, result)))
    return list(map(_kind, result)) if has_media else None


def _kind(value: object) -> str | None:
    return next((name for name, kind in MEDIA_CLASSES.items() if isinstance(value, kind)), None)
