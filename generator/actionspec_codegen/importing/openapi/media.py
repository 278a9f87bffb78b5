"""Which of an operation's media types to use, and how a body of that type is written."""

from collections.abc import Collection

from actionspec.contract.upstreams import ENCODINGS, Encoding


def essence(media_type: str) -> str:
    """Returns a media type without its parameters, in lower case."""
    return media_type.partition(";")[0].strip().lower()


STANDARD_TYPES = {encoding: essence(media_type) for encoding, media_type in ENCODINGS.items()}
"""The usual media type of each encoding."""
_PREFERENCE = ("json", "form", "multipart", "text", "binary")


def encoding_of(media_type: str) -> Encoding:
    name = essence(media_type)
    if name.startswith("image/"):
        return "binary"
    if name.endswith(("ndjson", "xml", "yaml", "jsonl", "javascript", "graphql", "sql", "jwt")):
        return "text"
    if name.endswith("json"):
        return "json"
    if name.startswith("text/"):
        return "text"
    return next((encoding for encoding, usual in STANDARD_TYPES.items() if usual == name), "binary")


def preferred(media_types: Collection[str]) -> str:
    """Returns the media type that suits a tool best. Of equals, the first one wins."""

    def rank(media_type: str) -> tuple[int, bool]:
        encoding = encoding_of(media_type)
        return _PREFERENCE.index(encoding), essence(media_type) != STANDARD_TYPES[encoding]

    return min(media_types, key=rank)
