"""A spec's text inside Markdown, where it must stay text."""

import re
from collections.abc import Iterable

_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\d)[.)](?= )")
_INVISIBLE = re.compile("[\x00-\x20\x7f-\xa0\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]+")


def text(value: str) -> str:
    """One line that renders as it reads, in a paragraph, a heading or a table cell."""
    return _SPECIAL.sub(r"\\\g<0>", _one_line(value))


def code(value: str, *, in_table: bool = False) -> str:
    line = _one_line(value) or " "
    if in_table:
        line = line.replace("|", "\\|")
    if "`" not in line:
        return f"`{line}`"
    fence = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{fence} {line} {fence}"


def codes(values: Iterable[str]) -> str:
    return ", ".join(map(code, values))


def _one_line(value: str) -> str:
    if value.isprintable():
        return " ".join(value.split())
    return _INVISIBLE.sub(" ", value).strip()
