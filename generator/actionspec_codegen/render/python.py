"""Python source text, laid out as ruff's formatter leaves it at any line length from 88 up."""

import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from actionspec.jsontext import INVISIBLE

WIDTH = 88

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_TO_ESCAPE = re.compile(rf"[\\\n]|{INVISIBLE.pattern}")


class Symbol(NamedTuple):
    """Something to import: `name` from `module`, or with no name the module itself."""

    module: str
    name: str = ""


Expression: TypeAlias = tuple[str | Symbol, ...]


def literal(value: Any) -> str:
    """The only way that a spec's text or JSON becomes Python code."""
    if isinstance(value, str):
        quote = "'" if value.count('"') > value.count("'") else '"'
        return quote + _escaped(value).replace(quote, "\\" + quote) + quote
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return repr(value).replace("e+", "e")


def docstring(text: str | None, indent: int) -> str:
    """Indented and ready to place; empty for no text."""
    if not text or not text.strip():
        return ""
    margin = " " * indent
    lines = [
        _escaped(piece)
        for line in text.strip().split("\n")
        for piece in _wrapped(line.strip(), WIDTH - indent - 6)
    ]
    body = re.sub(r'^"|"(?=""|"?$)', r'\\"', "\n".join(lines))
    if len(lines) == 1:
        return f'{margin}"""{body}"""'
    return textwrap.indent(f'"""{body}\n"""', margin)


def bracketed(
    head: str, items: Sequence[str], tail: str, indent: int = 0, *, split: bool = False
) -> str:
    """One line if that fits, or else one item a line. The last comma keeps them so."""
    margin = " " * indent
    line = margin + head + ", ".join(items) + tail
    if not items or (not split and _fits(line)):
        return line
    return "\n".join([margin + head, *(f"{margin}    {item}," for item in items), margin + tail])


def statement(text: str) -> str:
    """Exempt a line that is still too long: each line length would split it differently."""
    return text if all(map(_fits, text.split("\n"))) else f"{text}  # fmt: skip"


class Imports:
    """The names that one module imports. One that is taken comes in under a leading underscore."""

    def __init__(self, defined: Iterable[str] = (), *, future: bool = False) -> None:
        self._meanings: dict[str, Symbol | None] = dict.fromkeys(defined)
        self._future = future

    def name(self, symbol: Symbol, shadowed: Collection[str] = ()) -> str:
        local = symbol.name or {"datetime": "dt"}[symbol.module]
        while local in shadowed or self._meanings.setdefault(local, symbol) != symbol:
            local = f"{local}_" if local.startswith("_") else f"_{local}"
        return local

    def block(self) -> str:
        used = [
            (symbol, local)
            for local, symbol in self._meanings.items()
            if symbol and (symbol.module, symbol.name) != ("builtins", local)
        ]
        used.sort(key=lambda pair: _import_order(*pair))
        sections = [["from __future__ import annotations"]] if self._future else []
        for _, section in groupby(used, key=lambda pair: _module_order(pair[0])[0]):
            statements: dict[tuple[str, str], list[str]] = {}
            for symbol, local in section:
                renamed = "" if local == symbol.name else f" as {local}"
                statements.setdefault((symbol.module, renamed), []).append(symbol.name + renamed)
            sections.append([_import(module, names) for (module, _), names in statements.items()])
        return "\n\n".join("\n".join(section) for section in sections)


def _wrapped(line: str, width: int) -> list[str]:
    """A word that is too long, as a URL often is, stays whole."""
    if len(line) <= width and not INVISIBLE.search(line):
        return [line]
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) or [""]


def _import(module: str, names: list[str]) -> str:
    if names[0].startswith(" as "):
        return f"import {module}{names[0]}"
    line = f"from {module} import {', '.join(names)}"
    return line if _fits(line) else bracketed(f"from {module} import (", names, ")", split=True)


def _import_order(symbol: Symbol, local: str) -> tuple[object, ...]:
    return _module_order(symbol), _member_order(symbol.name), local != symbol.name, local


def _module_order(symbol: Symbol) -> tuple[int, bool, str]:
    top = symbol.module.partition(".")[0]
    return (
        0 if top in sys.stdlib_module_names else 1 if top else 2,
        bool(symbol.name),
        symbol.module,
    )


def _member_order(name: str) -> tuple[int, list[Any], str]:
    """isort's: constants, classes, then the rest; each without case, and numbers by value."""
    kind = 0 if len(name) > 1 and name.isupper() else 1 if name[:1].isupper() else 2
    pieces = re.findall(r"0[0-9]*|[1-9][0-9]*|.", name.lower())
    natural = [("1", len(p), p) if p[0] in "123456789" else (p[0], 0, p) for p in pieces]
    return kind, natural, name


def _fits(line: str) -> bool:
    # Counting all that is not ASCII as wide can only call a short line long, which is harmless.
    return len(line) + (0 if line.isascii() else sum(not c.isascii() for c in line)) <= WIDTH


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: _escape(match[0]), text)


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    code = ord(character)
    return (
        f"\\x{code:02x}"
        if code < 0x100
        else f"\\u{code:04x}"
        if code < 0x10000
        else f"\\U{code:08x}"
    )
