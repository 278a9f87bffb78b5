"""The rules for `http` and `upstreams`. Where a request goes, and as whom, is a security matter."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from actionspec.contract import Action, Contract, placeholders
from actionspec.contract.upstreams import Http, is_credential
from actionspec.jsontext import canonical
from actionspec.schema.node import SchemaNode

from ...findings import Finding, Rule
from ...quoting import code, value

DESTINATION_CHANGED = Rule("destination-changed", "security")
CREDENTIALS_CHANGED = Rule("credentials-changed", "security")
CALLER_PLACEHOLDER_CHANGED = Rule("caller-placeholder-changed", "security")
REQUEST_CHANGED = Rule("request-changed", "caution")
ANSWER_MAPPING_CHANGED = Rule("answer-mapping-changed", "caution")
UPSTREAM_ADDED = Rule("upstream-added", "security")
UPSTREAM_REMOVED = Rule("upstream-removed", "safe")

RULES = {
    DESTINATION_CHANGED,
    CREDENTIALS_CHANGED,
    CALLER_PLACEHOLDER_CHANGED,
    REQUEST_CHANGED,
    ANSWER_MAPPING_CHANGED,
    UPSTREAM_ADDED,
    UPSTREAM_REMOVED,
}

_Keys: TypeAlias = tuple[str, ...]
_ABSENT: Any = ...
_LONGEST_SHOWN = 1000


def action_changes(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    """The changes to one action's `http`."""
    if was.http is None and now.http is None:
        return
    if was.http is None or now.http is None:
        before, after = _runs(was.http), _runs(now.http)
        message = f"was run by {before}, and is now run by {after}"
        facts = [http and _as_written(http) for http in (was.http, now.http)]
        yield Finding(DESTINATION_CHANGED, "access", message, facts=facts, keys=("http",))
        return
    for keys, before, after in _differences(_as_written(was.http), _as_written(now.http)):
        secrets = _secrets(was, old) | _secrets(now, new)
        fields = {*was.input.get("properties", ()), *now.input.get("properties", ())}
        rule = _rule_of_action(keys, [before, after], fields, secrets)
        yield _finding(rule, ("http", *keys), before, after)


def server_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    """The changes to `upstreams`, and to the defaults of the settings that steer requests."""
    for name in sorted(old.upstreams.keys() | new.upstreams.keys()):
        was, now = (
            upstream and upstream.model_dump(by_alias=True, exclude_defaults=True, mode="json")
            for upstream in (old.upstreams.get(name), new.upstreams.get(name))
        )
        place = ("upstreams", name)
        if was and now:
            for keys, before, after in _differences(was, now):
                rule = DESTINATION_CHANGED if keys[0] == "url" else CREDENTIALS_CHANGED
                yield _finding(rule, (*place, *keys), before, after)
        elif now:
            message = f"the upstream {code(name)} was added, at {_shown(now['url'])}"
            yield Finding(UPSTREAM_ADDED, "access", message, name, facts=now, keys=place)
        else:
            message = f"the upstream {code(name)} was removed"
            yield Finding(UPSTREAM_REMOVED, "access", message, name, keys=place)
    for name in sorted(_steering_settings(old) & _steering_settings(new)):
        before, after = (_default(contract, name) for contract in (old, new))
        if not _same(before, after):
            yield _finding(DESTINATION_CHANGED, ("settings", name, "default"), before, after)


def _runs(http: Http | None) -> str:
    return "a handler" if http is None else f"{code(http.request)} on {code(http.upstream)}"


def _as_written(http: Http) -> dict[str, Any]:
    """Its keys as a spec names them, with every default stated."""
    keys = http.model_dump(by_alias=True, exclude_none=True, mode="json")
    if "form" in keys:
        keys["body"] = keys.pop("form")
    return keys


def _differences(was: Any, now: Any, keys: _Keys = ()) -> Iterator[tuple[_Keys, Any, Any]]:
    """The deepest places where two JSON values differ, with what each holds there."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key in sorted(was.keys() | now.keys()):
            yield from _differences(was.get(key, _ABSENT), now.get(key, _ABSENT), (*keys, key))
    elif not _same(was, now):
        yield keys, was, now


def _same(was: Any, now: Any) -> bool:
    return was is now or (_ABSENT not in (was, now) and canonical(was) == canonical(now))


def _rule_of_action(keys: _Keys, sides: list[Any], fields: set[str], secrets: set[str]) -> Rule:
    key = keys[0]
    used = [name.removeprefix("+") for name in placeholders.names(sides)]
    if key in ("upstream", "request", "path"):
        return DESTINATION_CHANGED
    if any(name.startswith("caller.") for name in used):
        return CALLER_PLACEHOLDER_CHANGED
    if key in ("result", "errors"):
        return ANSWER_MAPPING_CHANGED
    # Any header may say whom the request acts for, as `Sudo` and `X-Tenant` do.
    if key in ("headers", "cookies") or is_credential(keys[-1], sides, secrets):
        return CREDENTIALS_CHANGED
    # A fixed parameter may choose the operation or the tenant, as in `?action=delete`.
    present = [side for side in sides if side is not _ABSENT]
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


def _steering_settings(contract: Contract) -> set[str]:
    """The settings in an upstream, or in a request's path, headers or cookies."""
    requests = [action.http for action in contract.actions.values() if action.http]
    templates = [upstream.model_dump() for upstream in contract.upstreams.values()]
    templates += [h.model_dump(include={"request", "path", "headers", "cookies"}) for h in requests]
    used = (name.removeprefix("+") for name in placeholders.names(templates))
    return {name.removeprefix("settings.") for name in used if name.startswith("settings.")}


def _default(contract: Contract, setting: str) -> Any:
    schema = (contract.settings or {}).get("properties", {}).get(setting)
    return schema.get("default", _ABSENT) if isinstance(schema, dict) else _ABSENT


def _finding(rule: Rule, keys: _Keys, was: Any, now: Any) -> Finding:
    if was is _ABSENT:
        edit = f"was added, as {_shown(now)}"
    elif now is _ABSENT:
        edit = f"was removed; it was {_shown(was)}"
    else:
        edit = f"changed from {_shown(was)} to {_shown(now)}"
    return Finding(
        rule,
        "access" if rule.level == "security" else "action",
        f"{code('.'.join(keys))} {edit}",
        facts=[keys, *([] if side is _ABSENT else [side] for side in (was, now))],
        keys=keys,
    )


def _shown(part: Any) -> str:
    return (
        code(part, _LONGEST_SHOWN)
        if part and isinstance(part, str)
        else value(part, _LONGEST_SHOWN)
    )
