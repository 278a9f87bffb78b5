"""JSON text as every surface reads and writes it, and the limits on a request."""

import json
import math
import re
import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

import pydantic_core

MAX_REQUEST_BYTES = 4 * 2**20
MAX_LEVELS = 64
MAX_QUOTED = 200

INVISIBLE = re.compile(
    # Controls, but for the line feed.
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f"
    # Spaces and separators that pass for the plain ones, and symbols that are drawn blank.
    r"\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\u2800\ufffc\U0001d159"
    # Unicode's default-ignorable code points, such as joiners, bidi controls, fillers and tags.
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    r"\U000e0000-\U000e0fff"
    # The other format characters.
    r"\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\ufff9-\ufffb\U000110bd\U000110cd"
    r"\U00013430-\U0001343f"
    # Surrogates, private use and noncharacters.
    r"\ud800-\uf8ff\ufdd0-\ufdef\ufffe\uffff\U000f0000-\U0010ffff]"
)
"""A character that could hide or reorder what a person reads.

They are listed because `isprintable` differs between Pythons, and a build must give the same bytes.
"""

_MAX_INDENTED = 10_000
_MIN_ITEM_BUDGET = 64
_UNPAIRED = "holds text with an unpaired surrogate"


def loads(text: str | bytes) -> Any:
    """Raises ValueError for anything but JSON, NaN and unpaired surrogates included."""
    return pydantic_core.from_json(text, allow_inf_nan=False)


def dumps(value: Any) -> str:
    """Compact JSON of plain data, models, dates and UUIDs. Raises ValueError for the rest."""
    # Going by each value's own type lets the schema see a wrong one, where pydantic would warn.
    return pydantic_core.to_json(value, serialize_as_any=True).decode()


def plain(value: Any) -> Any:
    """What a value is once it has been through JSON."""
    return loads(dumps(value))


def shown(value: Any) -> str:
    """JSON for a person to judge: what would be invisible or reorder text is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    # Indenting costs a line's depth for each item, which a large request would multiply by 64.
    if len(text) <= _MAX_INDENTED:
        text = json.dumps(value, indent=2, ensure_ascii=False)
    return visible(text)


def visible(text: str) -> str:
    """Text in which each invisible character is a JSON escape."""
    escapes = {ord(c): json.dumps(c)[1:-1] for c in set(INVISIBLE.findall(text))}
    return text.translate(escapes) if escapes else text


def canonical(value: Any) -> str:
    """Text that is the same only for values that JSON Schema holds equal, such as `1` and `1.0`."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{canonical(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def cut(text: str, limit: int = MAX_QUOTED) -> str:
    """A caller's text, short enough to repeat in a message."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shortened(value: Any, limit: int, render: Callable[[Any], str]) -> str:
    """The value as `render` writes it, with as much left out as makes it shorter than `limit`."""
    text = render(value)
    # Escapes and indentation make the text longer than its budget, so the result is measured.
    budget = min(len(text), 4 * limit)
    while len(text) >= limit and budget:
        budget //= 2
        text = render(_truncate(value, budget))
    return text


def _truncate(value: Any, budget: int) -> Any:
    """The value in about `budget` characters, with a note wherever something is left out.

    The items of a list or an object get equal shares, so a huge one cannot hide its neighbours.
    """
    if not isinstance(value, dict | list):
        text = str(value)
        return value if (shorter := truncate_text(text, budget)) == text else shorter
    count = min(len(value), budget // _MIN_ITEM_BUDGET)
    share = budget // max(count, 1)
    if isinstance(value, list):
        items = [_truncate(item, share) for item in value[:count]]
        more = len(value) - len(items)
        return [*items, f"… {more:,} more items"] if more else items
    fields = {
        truncate_text(key, share): _truncate(item, share)
        for key, item in islice(value.items(), count)
    }
    more = len(value) - len(fields)
    return fields | {"…": f"… {more:,} more items"} if more else fields


def truncate_text(text: str, limit: int) -> str:
    """The start of a long text, and a note of how much is left out."""
    shorter = f"{text[:limit]}… {len(text) - limit:,} more characters"
    return shorter if len(shorter) < len(text) else text


def why_not_json(value: Any) -> str | None:
    """Why this value is not JSON that a schema can judge, or None if it is."""
    return survey(value)[1]


def survey(value: Any, max_values: int = sys.maxsize) -> tuple[int, str | None]:
    """How many values it holds, and `why_not_json`, from one walk that ends at `max_values`."""
    level, count, problem = [value], 1, None
    # The rows of a list repeat their keys, so each is checked once, at the end.
    keys: set[Any] = set()
    for depth in range(MAX_LEVELS + 1):
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                if not item.isascii() and not _encodes(item):
                    problem = problem or _UNPAIRED
            elif kind is dict or kind is list:
                if depth == MAX_LEVELS:
                    return count, problem or f"is nested more than {MAX_LEVELS} levels deep"
                if (count := count + len(item)) > max_values:
                    return max_values, f"holds more than {max_values:,} values"
                if kind is dict:
                    keys.update(item)
                below += item.values() if kind is dict else item
            elif kind is float:
                if not math.isfinite(item):
                    problem = problem or "holds a number that is NaN, infinite or too large"
            elif not (kind is int or kind is bool or item is None):
                problem = problem or f"holds a {kind.__name__}, which is not JSON"
        if not below:
            break
        level = below
    if not {str}.issuperset(map(type, keys)):
        return count, problem or "holds a key that is not a string"
    return count, problem or (None if _encodes("".join(keys)) else _UNPAIRED)


def _encodes(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
