"""Escapes a spec's text for a message: one line, no invisible characters, no markup."""

import json
import re
from collections.abc import Sequence
from typing import Any

from actionspec.jsontext import visible

from . import markdown

_MAX_LENGTH = 120
_MAX_LISTED = 5


def code(text: str, max_length: int | None = _MAX_LENGTH) -> str:
    """A Markdown code span, cut to `max_length` characters unless that is None."""
    short = text if max_length is None or len(text) <= max_length else text[: max_length - 1] + "…"
    return markdown.code(escape_line(short))


def escape_line(text: str) -> str:
    """One line that shows each of its characters, and steers no terminal and no CI runner."""
    # GitHub's runner obeys `##[command]` wherever it stands in a line of a log.
    return visible(re.sub(r"\r?\n|\t", " ", text)).replace("##[", "##\\u005b")


def as_json(shown: Any) -> str:
    """JSON that survives being made one line of printable text."""
    return visible(json.dumps(shown, ensure_ascii=False).replace("  ", " \\u0020"))


def value(shown: Any, max_length: int | None = _MAX_LENGTH) -> str:
    return code(as_json(shown), max_length)


def series(items: Sequence[str], last: str = "and", limit: int = _MAX_LISTED) -> str:
    """`a, b and c`, or `a, b and 7 more` past `limit` items."""
    if len(items) > limit:
        return f"{', '.join(items[: limit - 1])} {last} {len(items) - limit + 1:,} more"
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
