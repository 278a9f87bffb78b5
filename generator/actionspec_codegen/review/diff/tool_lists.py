"""Every change between two servers, of which at least one is known only by its tools.

Both are read as `codegen import` reads a tool, so what `tools/list` cannot say never differs.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from actionspec.contract import Action
from actionspec.sampling.cases import canonical

from ...importing import SourceError, import_tools
from ...normalise.document import Path
from ...spec.language import ACTION_NAME
from ..compare.identity import digest
from ..finding import Finding, ReviewError
from ..quoting import code
from ..sides import Side, Tool
from . import contracts
from .rules import ACTION_ADDED
from .schema_rules import UNDECIDED

_UNREAD = "dropped `(?!.*(checks|says) nothing)|does not compile|accepts any value"
"""In a note of the importer's, that it left out something which may judge values."""


def tool_changes(old: Side, new: Side, remarks: list[str]) -> Iterator[Finding]:
    """`remarks` gets what importing dropped from only one side of a tool."""
    olds, news = _by_name(old), _by_name(new)
    for name in sorted(olds.keys() | news.keys()):
        if name not in news:
            yield contracts.removed(name)
        elif name in olds:
            yield from contracts.of_action(name, _changes(olds[name], news[name], remarks))
        elif new.contract:
            yield contracts.added(name, new.contract.actions[name])
        else:
            yield Finding(ACTION_ADDED, "action", "was added", action=name)


def _by_name(side: Side) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for tool in side.tools:
        if not _equal(tools.setdefault(tool["name"], tool), tool):
            raise ReviewError(f"two different tools are named {code(tool['name'])}")
    return tools


def _equal(a: object, b: object) -> bool:
    return a == b and canonical(a) == canonical(b)


def _changes(old: Tool, new: Tool, remarks: list[str]) -> list[Finding]:
    if _equal(old, new):
        return []
    # Importing is most of the work, and a schema that did not change needs none.
    for key in ("inputSchema", "outputSchema"):
        if _equal(old.get(key), new.get(key)):
            old, new = old | {key: {"type": "object"}}, new | {key: {"type": "object"}}
    (was, old_notes), (now, new_notes) = _imported(old), _imported(new)
    findings = list(contracts.action_changes(was, now))
    dropped = sorted(old_notes.keys() ^ new_notes.keys())
    # The same note on both sides may hide a change.
    suspects = dropped + [
        note
        for note, path in new_notes.items()
        if not findings or not _equal(_subject(old, path, note), _subject(new, path, note))
    ]
    unread = [note for note in suspects if re.search(_UNREAD, note)]
    remarks += [note for note in dropped if note not in unread[:1]]
    if not unread:
        return findings
    note = code(unread[0].partition(": ")[2])
    message = f"changed where it cannot be read ({note}); undecided whether that matters"
    return [*findings, Finding(UNDECIDED, "action", message, facts=digest(json.dumps([old, new])))]


def _subject(tool: Tool, path: Path, note: str) -> object:
    """The part that a note is about, and whatever a reference in it could have meant."""
    part: Any = tool
    keyword = re.findall(r": dropped `([^`]+)`", note)[:1]
    # Where a path leaves the original, the last part on it stands for the rest.
    with suppress(LookupError, TypeError):
        for step in (*path, *keyword):
            part = part[step]
    refers = "$ref" in note + json.dumps(part)
    return [part, list(_definitions(tool)) if refers else []]


def _definitions(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (value[home] for home in ("$defs", "definitions") if home in value)
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _definitions(inner)


def _imported(tool: Tool) -> tuple[Action, Mapping[str, Path]]:
    name = tool["name"] if re.fullmatch(ACTION_NAME, tool["name"]) else "tool"
    try:
        imported = import_tools([tool | {"name": name}], name="tools")
    except SourceError as error:
        raise ReviewError(f"cannot compare {code(tool['name'])}: {error}") from None
    return imported.spec.contract.actions[name], imported.paths
