"""What a media type says about how a body is written, and which of several suits a tool best."""

import re
from collections.abc import Collection

from actionspec.contract import upstreams
from actionspec.contract.upstreams import ENCODINGS, Encoding

_PREFERENCE = ("json", "form", "multipart", "text", "binary")
_TEXT_SUFFIXES = ("jsonl", "json-seq", "javascript", "graphql", "sql", "jwt")
_IMPLIED = re.compile(r'\s*;\s*(charset="?utf-?8"?|boundary=[^;]*)\s*(?=;|$)', re.IGNORECASE)


def essence(media_type: str) -> str:
    """Returns a media type without its parameters, in lower case."""
    return media_type.partition(";")[0].strip().lower()


STANDARD_TYPES = {encoding: essence(media_type) for encoding, media_type in ENCODINGS.items()}
"""The usual media type of each encoding."""


def encoding_of(media_type: str) -> Encoding:
    name = essence(media_type)
    if name.startswith("image/"):
        return "binary"
    return "text" if name.endswith(_TEXT_SUFFIXES) else upstreams.encoding_of(name)


def trimmed(media_type: str) -> str:
    """Returns a media type without the parameters that the runtime implies or chooses itself."""
    return _IMPLIED.sub("", media_type).strip()


def is_standard(media_type: str, encoding: Encoding) -> bool:
    """Whether the encoding's short name says all that the media type does."""
    return trimmed(media_type).lower() == STANDARD_TYPES[encoding]


def preferred(media_types: Collection[str]) -> str:
    """Returns the media type that suits a tool best. Of equals, the first one wins."""

    def rank(media_type: str) -> tuple[int, bool]:
        encoding = encoding_of(media_type)
        return _PREFERENCE.index(encoding), not is_standard(media_type, encoding)

    return min(media_types, key=rank)
