"""A path with placeholders, filled so that no value can leave its place."""

import re
from collections.abc import Collection
from urllib.parse import quote

from ...contract.placeholders import PLACEHOLDER, Lookup
from ...contract.upstreams import Parameters
from .parameters import BadValue, ParameterTemplate
from .styles import in_url

# Proxies and routers may decode `%2F` or `%5C` before they resolve dots, so those count too.
_DOT_SEGMENT = re.compile(r"(^|/|\\|%2F|%5C)(\.|%2E){1,2}($|/|\\|%2F|%5C)", re.IGNORECASE)
# Decoded, such a segment names the collection above it. A key such as `a/` or a URL does not.
_EMPTY_SEGMENT = re.compile(r"(^|/)(%2F|%5C)*($|/)", re.IGNORECASE)
_BAD_SEGMENT = "cannot be, or hold, a path segment that is empty, only slashes, `.` or `..`"


def has_dot_segment(path: str) -> bool:
    return _DOT_SEGMENT.search(path) is not None


class PathTemplate:
    """A path in which `{name}` stays within one segment, and `{+name}` may fill several."""

    def __init__(self, path: str, styled: Parameters, fields: Collection[str]) -> None:
        self._segments: list[list[str | tuple[ParameterTemplate, bool]]] = [[]]
        end = 0
        for match in PLACEHOLDER.finditer(path):
            self._add_text(path[end : match.start()])
            end = match.end()
            if match[1] is None:
                self._add_text(match[0][0])
                continue
            name = match[1] if match[1] in fields else match[1].removeprefix("+")
            slot = ParameterTemplate(name, styled.get(name, f"{{{name}}}"), "simple")
            self._segments[-1].append((slot, name != match[1]))
        self._add_text(path[end:])

    def _add_text(self, text: str) -> None:
        first, *rest = quote(text, safe="/%!$&'()*+,;=:@").split("/")
        self._segments[-1] += [first] if first else []
        self._segments += [[piece] if piece else [] for piece in rest]

    def fill(self, lookup: Lookup) -> str:
        return "/".join([_segment(parts, lookup) for parts in self._segments])


def _segment(parts: list[str | tuple[ParameterTemplate, bool]], lookup: Lookup) -> str:
    text = ""
    names: list[str] = []
    for part in parts:
        if isinstance(part, str):
            text += part
        else:
            slot, spans = part
            text += slot.joined(slot.fill(lookup), quote if spans else in_url)
            names += slot.names
    if names and (_EMPTY_SEGMENT.search(text) or has_dot_segment(text)):
        raise BadValue(_BAD_SEGMENT, names)
    return text
