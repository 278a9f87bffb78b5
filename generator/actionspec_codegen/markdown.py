"""A spec's text inside Markdown, where it must stay text."""

import re
from collections.abc import Iterable

from actionspec.jsontext import visible

_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\d)[.)](?= )")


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
    return visible(" ".join(value.split()))
