"""Every change between two servers, of which at least one is known only by its tools.

Two lists are compared as they are written. Against a contract, whose objects are always closed,
both sides are read as `codegen import` reads a tool, so that a list equals the spec made from it.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jsonschema_rs
from actionspec.contract import Action
from actionspec.schema.walk import Schema

from ...findings import Finding, ReviewError
from ...foreign.document import ignore
from ...foreign.upgrade import upgrade
from ...importing.mcp.convert import import_tools
from ...quoting import code
from ...sources.tool_list import SCHEMA_KEYS, Tool
from ...spec.language import ACTION_NAME
from ..sides import Side
from . import contracts
from .key_rules import KEY_CHANGED, same, value_edit
from .raw_schemas import raw_schema_changes
from .renames import renames
from .rules import INPUT_ROOT_CHANGED

_HINTS = {
    "readOnlyHint": "read_only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open_world",
}
_TASKS = {"forbidden": False, "optional": True, "required": "required"}


def tool_changes(old: Side, new: Side) -> Iterator[Finding]:
    olds, news = _by_name(old.as_listed_by(new)), _by_name(new.as_listed_by(old))
    compare = _as_imported if old.contract or new.contract else _as_written
    gone = {name: tool for name, tool in olds.items() if name not in news}
    come = {name: tool for name, tool in news.items() if name not in olds}
    for old_name, name in contracts.paired(olds, news, renames(gone, come)):
        if name is None:
            yield contracts.removed(str(old_name))
        elif old_name is not None:
            was, now = olds[old_name], news[name]
            found = [] if same(was, now) else _checked(compare(was, now), was, now)
            yield from contracts.of_action(old_name, name, found)
        elif new.contract and name in new.contract.actions:
            yield contracts.added(name, new.contract.actions[name])
        else:
            yield contracts.added(name, _read(_without_schemas(news[name]))[0], listed=True)


def _by_name(listed: list[Tool]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for tool in listed:
        if not same(tools.setdefault(tool["name"], tool), tool):
            raise ReviewError(f"two different tools are named {code(tool['name'])}")
    return tools


def _as_imported(old: Tool, new: Tool) -> list[Finding]:
    was, now = map(_imported, _changed_schemas(old, new))
    found = list(contracts.action_changes(was, now))
    return [*found, *raw_schema_changes(old, new, found, unknown=False)]


def _as_written(old: Tool, new: Tool) -> list[Finding]:
    (was, old_rest), (now, new_rest) = map(_read, _changed_schemas(old, new))
    found = list(contracts.action_changes(was, now, declared=True))
    old_root, new_root = (_mapping(tool.get("inputSchema")).get("type") for tool in (old, new))
    if not same(old_root, new_root):
        message = (
            f"the input's {value_edit('type', old_root, new_root).wording}; MCP demands `object`"
        )
        found.append(Finding(INPUT_ROOT_CHANGED, "input", message, facts=[old_root, new_root]))
    for key in old_rest | new_rest:
        if not same(before := old_rest.get(key), after := new_rest.get(key)):
            wording = value_edit(key, before, after).wording
            found.append(Finding(KEY_CHANGED, "action", wording, facts=[key, before, after]))
    return [*found, *raw_schema_changes(old, new, found, unknown=True)]


def _changed_schemas(old: Tool, new: Tool) -> tuple[Tool, Tool]:
    """Reading a schema is most of the work, and one that did not change needs none."""
    blank = {
        key: {"type": "object"} for key in SCHEMA_KEYS.values() if same(old.get(key), new.get(key))
    }
    return old | blank, new | blank


def _without_schemas(tool: Tool) -> Tool:
    return {key: part for key, part in tool.items() if key not in SCHEMA_KEYS.values()}


def _read(tool: Tool) -> tuple[Action, dict[str, Any]]:
    """A tool as an action, with the keys that an action has no place for."""
    rest = {key: part for key, part in _without_schemas(tool).items() if key != "name"}
    for group in ("annotations", "execution"):
        if isinstance(rest.get(group), dict):
            rest |= {f"{group}.{key}": part for key, part in rest.pop(group).items()}

    def take(key: str, kind: type) -> Any:
        return rest.pop(key) if isinstance(rest.get(key), kind) else None

    hints = {field: take(f"annotations.{hint}", bool) for hint, field in _HINTS.items()}
    hints["read_only"] = bool(hints["read_only"])
    title = take("title", str) or take("annotations.title", str)
    if rest.get("annotations.title") == title:
        take("annotations.title", str)
    task = take("execution.taskSupport", str) or "forbidden"
    action = Action.model_construct(
        title=title,
        description=take("description", str) or "",
        caller="authenticated",
        approval="never",
        task=_TASKS.get(task, task),
        icons=take("icons", list) or (),
        meta=take("_meta", dict) or {},
        # Arguments are an object, whatever the schema says.
        input=_upgraded(tool.get("inputSchema")) | {"type": "object"},
        output=_upgraded(tool.get("outputSchema")),
        **hints,
    )
    return action, rest


def _upgraded(written: Any) -> Schema:
    """A schema of any draft in the spelling of 2020-12. It accepts the same values."""
    document = upgrade(_mapping(written), "Root", ignore)
    return document.standalone(document.root)


def _mapping(written: Any) -> dict[str, Any]:
    return written if isinstance(written, dict) else {}


def _imported(tool: Tool) -> Action:
    name = tool["name"] if re.fullmatch(ACTION_NAME, tool["name"]) else "tool"
    return import_tools([tool | {"name": name}], name="tools").spec.contract.actions[name]


def _checked(findings: list[Finding], old: Tool, new: Tool) -> list[Finding]:
    """The findings, less each witness that does not hold on the schemas as they are published."""
    for where, key in SCHEMA_KEYS.items():
        accepting, refusing = (old, new) if where == "input" else (new, old)
        if any(finding.witness and finding.where == where for finding in findings):
            holds = _test(accepting.get(key), refusing.get(key))
            findings = [
                replace(f, witness=None)
                if f.witness and f.where == where and not holds(f.witness.value)
                else f
                for f in findings
            ]
    return findings


def _test(accepting: Any, refusing: Any) -> Callable[[Any], bool]:
    if not isinstance(accepting, dict) or not isinstance(refusing, dict):
        return lambda value: False
    with suppress(ValueError, jsonschema_rs.ReferencingError):
        # A validator may or may not check `format`, and a witness must hold either way.
        accepts = jsonschema_rs.validator_for(accepting, validate_formats=True, offline=True)
        lenient = jsonschema_rs.validator_for(refusing, validate_formats=False, offline=True)
        return lambda value: accepts.is_valid(value) and not lenient.is_valid(value)
    # No validator reads a flawed schema as it is written. The witness holds on its readable part.
    return lambda value: True
