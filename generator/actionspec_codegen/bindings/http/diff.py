"""The diff rules of `http` and `upstreams`. Where a request goes, and as whom, is `security`."""

from collections.abc import Iterator, Sequence
from typing import Any

from actionspec.contract import Action, Contract, placeholders
from actionspec.contract.upstreams import encoding_of, is_credential
from actionspec.schema.node import SchemaNode

from ...findings import Finding, Rule
from ...quoting import code
from ..changes import (
    ABSENT,
    ANSWER_MAPPING_CHANGED,
    CALLER_PLACEHOLDER_CHANGED,
    CREDENTIALS_CHANGED,
    DESTINATION_CHANGED,
    REQUEST_CHANGED,
    Keys,
    changed,
    differences,
    entry_changes,
)

UPSTREAM_ADDED = Rule("upstream-added", "security")
UPSTREAM_REMOVED = Rule("upstream-removed", "safe")
OMISSION_DROPPED = Rule("omission-dropped", "security")
OMISSION_ADDED = Rule("omission-added", "breaking")
RULES = {UPSTREAM_ADDED, UPSTREAM_REMOVED, OMISSION_DROPPED, OMISSION_ADDED}

_RULE_OF_UPSTREAM_KEY = {
    **dict.fromkeys(("url", "command"), DESTINATION_CHANGED),
    **dict.fromkeys(("lenient", "selectFields", "failWhen"), ANSWER_MAPPING_CHANGED),
}
"""Its other keys, `tls` included, say as whom a request goes, or who may read it."""


def request_changes(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    for keys, before, after in differences(as_written(was), as_written(now)):
        if keys == ("omit",):
            paths = (() if side is ABSENT else side for side in (before, after))
            yield from omit_changes("http", *paths)
            continue
        secrets = _secrets(was, old) | _secrets(now, new)
        fields = {*was.input.get("properties", ()), *now.input.get("properties", ())}
        rule = _rule_of_action(keys, [before, after], fields, secrets)
        yield changed(rule, ("http", *keys), before, after)


def omit_changes(kind: str, was: Sequence[str], now: Sequence[str]) -> Iterator[Finding]:
    for rule, verb, ours, theirs in (
        (OMISSION_DROPPED, "no longer omits", was, now),
        (OMISSION_ADDED, "now omits", now, was),
    ):
        for path in ours:
            if not any(f"{path}.".startswith(f"{other}.") for other in theirs):
                yield Finding(rule, "output", f"{verb} {code(path)}", path, keys=(kind, "omit"))


def upstream_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    rules = _RULE_OF_UPSTREAM_KEY, UPSTREAM_ADDED, UPSTREAM_REMOVED
    return entry_changes("upstream", old.upstreams, new.upstreams, *rules)


def destination(action: Action) -> str:
    assert action.http is not None
    return f"{code(action.http.request)} on {code(action.http.upstream)}"


def as_written(action: Action) -> dict[str, Any]:
    """The keys of `http` as a spec names them, with every default stated."""
    assert action.http is not None
    keys = action.http.model_dump(by_alias=True, exclude_none=True, mode="json")
    if "form" in keys:
        keys["body"] = keys.pop("form")
        if encoding_of(keys["encoding"]) == "json":
            keys["encoding"] = [keys["encoding"], "multipart"]
    if "queryString" in keys:
        keys["query"] = keys.pop("queryString")
    if action.http.fail_when:
        # Here null is a value to compare with.
        keys["failWhen"] = action.http.fail_when.model_dump(by_alias=True, exclude_defaults=True)
    if not keys["omit"]:
        del keys["omit"]
    return keys


def routing_templates(contract: Contract) -> list[dict[str, Any]]:
    """Each upstream, and each request's path, headers and cookies."""
    requests = [action.http for action in contract.actions.values() if action.http]
    templates = [upstream.model_dump() for upstream in contract.upstreams.values()]
    templates += [h.model_dump(include={"request", "path", "headers", "cookies"}) for h in requests]
    return templates


def _rule_of_action(keys: Keys, sides: list[Any], fields: set[str], secrets: set[str]) -> Rule:
    key = keys[0]
    used = [name.removeprefix("+") for name in placeholders.names(sides)]
    if key in ("upstream", "request", "path"):
        return DESTINATION_CHANGED
    if any(name.startswith("caller.") for name in used):
        return CALLER_PLACEHOLDER_CHANGED
    if key in ("result", "errors", "failWhen"):
        return ANSWER_MAPPING_CHANGED
    # Any header may say whom the request acts for, as `Sudo` and `X-Tenant` do.
    if key in ("headers", "cookies") or is_credential(keys[-1], sides, secrets):
        return CREDENTIALS_CHANGED
    # A fixed parameter may choose the operation or the tenant, as in `?action=delete`.
    present = [side for side in sides if side is not ABSENT]
    is_fixed = any(fields.isdisjoint(placeholders.names(side)) for side in present)
    is_style = keys[2:] in (("style",), ("explode",))
    return DESTINATION_CHANGED if key == "query" and is_fixed and not is_style else REQUEST_CHANGED


def _secrets(action: Action, contract: Contract) -> set[str]:
    """The placeholders that stand for secrets in an action."""
    holders = {"": action.input, "settings.": contract.settings or {}}
    return {
        prefix + name
        for prefix, schema in holders.items()
        for name, part in SchemaNode(schema).fields.items()
        if part.reaches_secret
    }
