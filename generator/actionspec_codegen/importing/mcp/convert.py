"""A list of tools as the text of a spec."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ... import names
from ...diagnostics import SpecError, printable
from ...normalise.close import close
from ...normalise.document import Note, Path, is_nothing
from ...normalise.samples import check_samples
from ...normalise.simplify import simplify
from ...normalise.unions import loosen, unwrap_served
from ...normalise.upgrade import type_name, upgrade
from ...sources.tool_list import SourceError, Tool, listed_tools
from ...spec import Spec, read_spec
from ...spec.language import ACTION_NAME
from ..shorten import Definition, NamedTypes, Shortener
from ..yaml_text import dump
from .hints import hints

_HEADER = """\
# Imported from a tools/list answer. Each input, and each object that declares fields, is closed
# unless the original stated `additionalProperties`. Review every `caller` and `readOnly`.

"""
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Imported:
    text: str
    """The spec, which passes every check of a build."""
    paths: Mapping[str, Path]
    """Where in its tool each note's subject stands."""
    spec: Spec
    """The text, once read and checked."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped or changed, each as `<tool>: <path>: <what>`."""
        return tuple(self.paths)


def import_tools(tools: Sequence[Tool], *, name: str, caller: str = "authenticated") -> Imported:
    """Raises SourceError where no spec is possible."""
    if not listed_tools(list(tools), "the list"):
        raise SourceError("there are no tools to import")
    types = NamedTypes()
    actions = {}
    notes: dict[str, Path] = {}
    for tool, action in zip(tools, _action_names([tool["name"] for tool in tools]), strict=True):

        def note(path: Path, text: str, tool: str = tool["name"]) -> None:
            notes[printable(f"{tool}: {'/'.join(map(str, path))}: {text}")] = path

        if action != tool["name"]:
            clash = re.fullmatch(ACTION_NAME, tool["name"])
            reason = (
                "another tool has the same name in Python" if clash else "MCP does not allow it"
            )
            note(("name",), f"renamed to `{action}`, since {reason}")
        try:
            actions[action] = _action(_own_copy(tool, note), action, caller, types, note)
        except RecursionError:
            raise SourceError(f"the tool `{tool['name']}` is nested too deeply") from None
    named = {"types": dict(sorted(types.definitions.items()))} if types.definitions else {}
    text = _HEADER + dump({"server": {"name": name}, **named, "actions": actions})
    try:
        spec = read_spec(name, {name: text.encode()})
    except SpecError as error:
        first = error.diagnostics[0]
        above = first.place.file.lines[: first.place.line]
        owners = [line.split(":")[0].strip() for line in above if re.match(r"  \S", line)]
        where = f" (at `{owners[-1]}`)" if owners else ""
        raise SourceError(f"no spec can hold these tools{where}: {first.message}") from None
    return Imported(text, notes, spec)


def _own_copy(tool: Tool, note: Note) -> Tool:
    """A copy in which no mapping stands twice, and all text can be written as UTF-8."""
    text, count = _SURROGATE.subn("\ufffd", json.dumps(tool, ensure_ascii=False))
    if count:
        note(("*",), "replaced unpaired surrogates with U+FFFD")
    return dict(json.loads(text))


def _action_names(wanted: list[str]) -> list[str]:
    given: dict[int, str] = {}
    taken: set[str] = set()
    # A valid name is not to be taken by what an invalid one turns into.
    for index in sorted(range(len(wanted)), key=lambda i: not re.fullmatch(ACTION_NAME, wanted[i])):
        name = stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", wanted[index])[:128] or "tool"
        number = 1
        while (spellings := _spellings(name)) & taken:
            number += 1
            name = f"{stem[:120]}_{number}"
        taken |= spellings
        given[index] = name
    return [given[index] for index in range(len(wanted))]


def _spellings(name: str) -> set[str]:
    return {f"{names.function_name(name)}.py", f"{names.file_key(name)}.json"}


def _action(tool: Tool, name: str, caller: str, types: NamedTypes, note: Note) -> dict[str, Any]:
    def shape(key: str, suffix: str) -> Definition | None:
        if not isinstance(schema := tool.get(key), dict):
            if schema is not None or key == "inputSchema":
                note((key,), "is missing or not an object, so it is taken as empty")
            return None
        root = type_name(names.capitalised(name)[:90] + suffix)
        return _shape(schema, root, types, _within(key, note), arguments=key == "inputSchema")

    action = hints(tool, caller, note)
    if arguments := shape("inputSchema", "Input"):
        action["input"] = arguments
    success = shape("outputSchema", "Success")
    return action | {"success": "any" if success is None else success}


def _within(key: str, note: Note) -> Note:
    return lambda path, text: note((key, *path), text)


def _shape(
    schema: dict[str, Any], name: str, types: NamedTypes, note: Note, *, arguments: bool
) -> Definition:
    document = simplify(unwrap_served(upgrade(schema, name, note)), arguments=arguments)
    if arguments and is_nothing(document.root):
        note((), "accepts no object, so every call is refused")
    document = check_samples(loosen(close(document, note, arguments=arguments)), note)
    return Shortener(document, types, note).shape(name, arguments=arguments)
