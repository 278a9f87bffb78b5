"""JSON data as YAML that is laid out for a reader, and reads back as exactly the same data.

PyYAML's emitter quotes by the rules of YAML 1.1, so it would write the text `1e3` bare.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from actionspec.jsontext import INVISIBLE

from ..foreign.data import plain_value
from ..reading.yaml.read import FLAGS

_WIDTH = 100
_MAX_KEY_LENGTH = 1000
"""YAML finds the colon after a key only within 1,024 characters."""
_UNSAFE = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`= ]|^<<$|^\.\.\.|: | #|[: ]$""")
_UNSAFE_IN_FLOW = re.compile(r"[,\[\]{}:?]")
_NESTING = {"fields", "properties", "input", "success", "server", "types", "actions", "http", "sql"}


class Anchored(dict[str, Any]):
    """A section that has a YAML anchor."""

    def __init__(self, anchor: str, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        self.anchor = anchor


@dataclass(frozen=True)
class MergeKey:
    """Stands for `<<: *anchor`, which merges an anchored section into a mapping."""

    anchor: str


def dump(document: dict[str, dict[str, Any]]) -> str:
    """A spec, with a blank line between its sections and around each entry of several lines."""
    sections = []
    for section, entries in document.items():
        anchor = f" &{entries.anchor}" if isinstance(entries, Anchored) else ""
        text = f"{section}:{anchor}\n"
        apart = False
        for number, (key, value) in enumerate(entries.items()):
            lines = list(_entry(key, value, "  "))
            gap = "\n" if number > 0 and (apart or len(lines) > 1) else ""
            text += gap + "\n".join(lines) + "\n"
            apart = len(lines) > 1
        sections.append(text)
    return "\n".join(sections)


def _entry(key: str, value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, MergeKey):
        yield f"{indent}<<: *{value.anchor}"
        return
    head = indent + _scalar(key)
    if len(head.encode()) > _MAX_KEY_LENGTH:
        yield f"{indent}? {_scalar(key)}"
        head = indent
    yield from _value(f"{head}:", value, indent + "  ", flow=key not in _NESTING)


def _value(head: str, value: Any, indent: str, *, flow: bool = True) -> Iterator[str]:
    if isinstance(value, str):
        yield from _text(head, value, indent)
    elif not (value and isinstance(value, dict | list)):
        yield f"{head} {_flow(value)}"
    elif flow and _is_small(value) and len(line := f"{head} {_flow(value)}") <= _WIDTH:
        yield line
    elif isinstance(value, list) and all(map(_is_word, value)) and not head.endswith("-"):
        yield head
        rows = _wrapped(_flow(value), max(40, _WIDTH - len(indent) - 1))
        yield from (f"{indent}{' ' if number else ''}{line}" for number, line in enumerate(rows))
    elif isinstance(value, list):
        yield head
        for item in value:
            yield from _value(f"{indent}-", item, indent + "  ")
    else:
        lines = [line for key, item in value.items() for line in _entry(key, item, indent)]
        yield f"{head} {lines.pop(0).lstrip(' ')}" if head.endswith("-") else head
        yield from lines


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"\S{1,40}", value) is not None


def _is_small(value: Any) -> bool:
    if isinstance(value, dict):
        return not value.keys() & {*_NESTING, "caller", "url"} and all(
            map(_is_small, value.values())
        )
    if isinstance(value, list):
        return all(map(_is_small, value))
    return not isinstance(value, str) or "\n" not in value


def _text(head: str, text: str, indent: str) -> Iterator[str]:
    lines = text.split("\n")
    fits_a_block = (
        text == text.strip()
        and not INVISIBLE.search(text.replace("\t", ""))
        and not any(line.isspace() for line in lines)
    )
    if fits_a_block and len(lines) > 1:
        yield f"{head} |-"
        yield from (indent + each if each else "" for each in lines)
        return
    line = f"{head} {_scalar(text)}"
    if fits_a_block and len(line) > _WIDTH and " " in text:
        yield f"{head} >-"
        yield from (indent + each for each in _wrapped(text, max(40, _WIDTH - len(indent))))
    else:
        yield line


def _wrapped(text: str, width: int) -> Iterator[str]:
    """Folding turns a line break into one space, so only a lone space can become one."""
    line, *words = re.split(r"(?<=\S) (?=\S)", text)
    for word in words:
        if len(line) + len(word) < width:
            line += f" {word}"
        else:
            yield line
            line = word
    yield line


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str):
        return _quoted(value) if _UNSAFE_IN_FLOW.search(value) else _scalar(value)
    return json.dumps(value)


@lru_cache(maxsize=10_000)
def _scalar(text: str) -> str:
    is_text = plain_value(text) == text and text.lower() not in FLAGS
    return text if is_text and _is_visible(text) and not _UNSAFE.search(text) else _quoted(text)


def _quoted(text: str) -> str:
    if _is_visible(text) and ("\\" in text or '"' in text):
        return "'" + text.replace("'", "''") + "'"
    spelled = json.dumps(text, ensure_ascii=False)
    if _is_visible(spelled):
        return spelled
    return "".join(c if _is_visible(c) else _escaped(ord(c)) for c in spelled)


def _is_visible(text: str) -> bool:
    return "\n" not in text and not INVISIBLE.search(text)


def _escaped(point: int) -> str:
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"
