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
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if "`" in line else ""
    return fence + padding + (line.replace("|", "\\|") if in_table else line) + padding + fence


def codes(values: Iterable[str]) -> str:
    return ", ".join(map(code, values))


def _one_line(value: str) -> str:
    return _INVISIBLE.sub(" ", value).strip()
