"""OpenAPI's styles: how a JSON value is written in a path, a query, a header, a cookie or a form.

Each function takes `escape`, which it applies to every name and value, and to no delimiter that
the place allows. A value that is nested deeper than its style can write goes as JSON text.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias
from urllib.parse import quote

from ... import jsontext
from ...contract.upstreams import Style

Escape: TypeAlias = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_IN_COOKIES = "!#$&'()*+/:<=>?@[]^`{|}"


class Unsendable(Exception):
    """A value cannot be written in its place. The message says why, and never quotes the value."""


def in_url(text: str) -> str:
    return quote(text, safe="")


def in_cookie(text: str) -> str:
    """Escapes only `%` and what a cookie cannot hold, since many servers decode nothing."""
    return quote(text, safe=_IN_COOKIES)


def header_value(text: str) -> bytes:
    if _CONTROL.search(text):
        raise Unsendable("cannot hold a line break or another control character")
    return text.strip(" \t").encode()


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        # JSON Schema calls 5.0 an integer, and an API that wants one would refuse "5.0".
        return str(int(value))
    return value if isinstance(value, str) else jsontext.dumps(value)


def joined(name: str, value: Any, style: Style, explode: bool, escape: Escape) -> str:
    """The value as one text, for a path or a header."""
    if style == "json":
        return escape(jsontext.dumps(value))
    if style == "matrix":
        written = pairs(name, value, "form", explode, escape)
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in written)
    prefix = "." if style == "label" else ""
    delimiter = escape(_DELIMITERS[style]) if style in _DELIMITERS else ","
    if explode:
        delimiter = prefix or delimiter
    if isinstance(value, dict):
        equals = "=" if explode else delimiter
        items = [escape(key) + equals + escape(as_text(item)) for key, item in value.items()]
    else:
        items = [escape(as_text(item)) for item in (value if isinstance(value, list) else [value])]
    return prefix + delimiter.join(items)


def pairs(
    name: str, value: Any, style: Style, explode: bool, escape: Escape
) -> list[tuple[str, str]]:
    """The value as names and texts, for a query, a cookie or a form."""
    if style == "deepObject":
        return [(escape(key), escape(text)) for key, text in _bracketed(name, value)]
    if style == "json" or not explode or not isinstance(value, dict | list):
        return [(escape(name), joined(name, value, style, False, escape))]
    if isinstance(value, list):
        return [(escape(name), escape(as_text(item))) for item in value]
    return [
        (escape(key), escape(as_text(item)))
        for key, inner in value.items()
        for item in (inner if isinstance(inner, list) else [inner])
    ]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """`a[b][0]=c`. An empty list or object is `a=`, which tells such an API to clear it."""
    if not isinstance(value, dict | list):
        yield name, as_text(value)
    elif not value:
        yield name, ""
    else:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if "[" in str(key) or "]" in str(key):
                raise Unsendable("cannot have a key with `[` or `]` in it")
            yield from _bracketed(f"{name}[{key}]", item)
