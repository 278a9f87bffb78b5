"""Which of the actions that went are, under another name, among those that came."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from actionspec.spelling import words

from ...sources.tool_list import Tool

_MAX_PAIRS = 250_000


class _Traits(NamedTuple):
    name: frozenset[str]
    description: frozenset[str]
    fields: frozenset[str]


def renames(gone: Mapping[str, Tool], come: Mapping[str, Tool]) -> dict[str, str]:
    """The new name of each action that kept its name's words, or its fields and description."""
    if not gone or not come:
        return {}
    news = {name: _traits(tool) for name, tool in come.items()}
    described: dict[frozenset[str], list[str]] = {}
    for name, traits in news.items():
        described.setdefault(traits.description, []).append(name)
    room = _MAX_PAIRS // len(gone)
    scored = []
    for name, tool in gone.items():
        old = _traits(tool)
        candidates = list(news) if len(news) <= room else described.get(old.description, [])[:room]
        scored += [(-score, name, new) for new in candidates if (score := _score(old, news[new]))]
    found: dict[str, str] = {}
    for _, old_name, new_name in sorted(scored):
        if old_name not in found and new_name in news:
            del news[new_name]
            found[old_name] = new_name
    return found


def _traits(tool: Tool) -> _Traits:
    schema = tool.get("inputSchema")
    fields = schema.get("properties") if isinstance(schema, dict) else None
    return _Traits(
        frozenset(word.lower() for word in words(tool["name"])),
        frozenset(re.findall(r"\w+", str(tool.get("description") or "").lower())),
        frozenset(fields if isinstance(fields, dict) else ()),
    )


def _score(old: _Traits, new: _Traits) -> float:
    name, description = _overlap(old.name, new.name), _overlap(old.description, new.description)
    fields = 1 if old.fields == new.fields else _overlap(old.fields, new.fields)
    # A prefix or another case style leaves a name's words in place, so less else is needed.
    same_words = name and (old.name <= new.name or new.name <= old.name)
    alike = fields >= 0.5 and description >= (0.4 if same_words else 0.7)
    return name + description + fields if alike or name == 1 else 0


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
