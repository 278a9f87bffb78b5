"""Text that joins a listed tool's input schema, and that no other finding shows in full.

A model reads the whole schema. An instruction works as well in a new field's own fields, or in a
title, a default or an example, as it does in a description that changed.
"""

from collections.abc import Iterator
from typing import Any

from actionspec.schema.walk import HOLD_LIST, HOLD_MAP, HOLD_ONE

from ..compare.identity import serialized
from ..finding import Finding
from ..paths import Path, spelled, subschemas, value_path
from ..quoting import as_json, code, inert
from .rules import TEXT_ADDED
from .selection import respells

_SUBSCHEMAS = HOLD_ONE | HOLD_LIST | HOLD_MAP
_DIFFED_BY_WORD = ("description", "title")


def added_texts(old: Any, new: Any, found: list[Finding]) -> Iterator[Finding]:
    """One finding that quotes all such text, if there is any. `found` are the other findings."""
    known = serialized([old, [f.facts for f in found if f.keyword in _DIFFED_BY_WORD]])
    shown = " ".join(finding.message for finding in found)
    texts = {
        text: spelled(path) or "."
        for path, text in _prose(new)
        if serialized(text) not in known and inert(text) not in shown and as_json(text) not in shown
    }
    if texts:
        quoted = "; ".join(f"{code(at)}: {code(text, None)}" for text, at in texts.items())
        message = f"the input has new text at {quoted}"
        yield Finding(TEXT_ADDED, "input", message, facts=list(texts), cause=list(texts))


def _prose(written: Any) -> Iterator[tuple[Path, str]]:
    """Each description, and each other string of several words, with the place that it is about."""
    for steps, schema in subschemas(written):
        path = value_path(steps)
        for keyword in (keyword for keyword in schema if keyword not in _SUBSCHEMAS):
            for text in _strings(schema[keyword]):
                generated = keyword == "title" and path and respells(text, str(path[-1]))
                if keyword == "description" or (len(text.split()) > 1 and not generated):
                    yield path, text


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(inner)
