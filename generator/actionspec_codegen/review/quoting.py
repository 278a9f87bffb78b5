"""A spec's text inside a message: on one line, with nothing hidden, and never more than text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from actionspec.jsontext import visible

from .. import markdown

_LONGEST = 120
_LISTED = 5


def code(text: str, longest: int | None = _LONGEST) -> str:
    """A Markdown code span, cut to `longest` characters unless that is None."""
    short = text if longest is None or len(text) <= longest else text[: longest - 1] + "…"
    return markdown.code(inert(short))


def inert(text: str) -> str:
    """One line that shows each of its characters, and steers no terminal and no CI runner."""
    # GitHub's runner obeys `##[command]` wherever it stands in a line of a log.
    return visible(re.sub(r"\r?\n|\t", " ", text)).replace("##[", "##\\u005b")


def as_json(shown: Any) -> str:
    """JSON that survives being made one line of printable text."""
    return visible(json.dumps(shown, ensure_ascii=False).replace("  ", " \\u0020"))


def value(shown: Any, longest: int | None = _LONGEST) -> str:
    return code(as_json(shown), longest)


def series(items: Sequence[str], last: str = "and", most: int = _LISTED) -> str:
    """`a, b and c`, or `a, b and 7 more` past `most` items."""
    if len(items) > most:
        return f"{', '.join(items[: most - 1])} {last} {len(items) - most + 1:,} more"
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
