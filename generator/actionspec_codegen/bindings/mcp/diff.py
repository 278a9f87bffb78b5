"""The diff rules of `mcp`. Which tool is called, and what a caller cannot choose, is `security`."""

from collections.abc import Iterator
from typing import Any

from actionspec.contract import Action, Contract, placeholders

from ...findings import Finding, Rule
from ...quoting import code
from ..changes import (
    ABSENT,
    CALLER_PLACEHOLDER_CHANGED,
    DESTINATION_CHANGED,
    REQUEST_CHANGED,
    changed,
    differences,
)
from ..http.diff import omit_changes


def call_changes(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    assert was.mcp is not None and now.mcp is not None
    yield from omit_changes("mcp", was.mcp.omit, now.mcp.omit)
    if was.mcp.arguments is None and now.mcp.arguments is None:
        sides = as_written(was), as_written(now)
    else:
        sides = _with_arguments(was), _with_arguments(now)
    fields = {*was.input.get("properties", ()), *now.input.get("properties", ())}
    for keys, before, after in differences(*sides):
        if keys[0] != "omit":
            rule = _rule(keys[0], [side for side in (before, after) if side is not ABSENT], fields)
            yield changed(rule, ("mcp", *keys), before, after)


def _rule(key: str, sides: list[Any], fields: set[str]) -> Rule:
    if key != "arguments":
        return DESTINATION_CHANGED
    if placeholders.uses_caller(sides):
        return CALLER_PLACEHOLDER_CHANGED
    # Whatever stands around a field, or in its place, may confine the call, as a folder does.
    is_passed_on = (
        isinstance(s, str) and placeholders.sole_placeholder(s) in fields for s in sides
    )
    return REQUEST_CHANGED if all(is_passed_on) else DESTINATION_CHANGED


def _with_arguments(action: Action) -> dict[str, Any]:
    whole_input = {name: f"{{{name}}}" for name in action.input.get("properties", ())}
    return {"arguments": whole_input} | as_written(action)


def destination(action: Action) -> str:
    assert action.mcp is not None
    return f"the tool {code(action.mcp.tool)} of {code(action.mcp.upstream)}"


def as_written(action: Action) -> dict[str, Any]:
    assert action.mcp is not None
    return action.mcp.model_dump(by_alias=True, exclude_defaults=True, mode="json")


def routing_templates(contract: Contract) -> list[Any]:
    return [action.mcp.arguments for action in contract.actions.values() if action.mcp]
