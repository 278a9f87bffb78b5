"""What the diff rules of all kinds share: where two values differ, and a finding that says so."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from actionspec.contract.frozen import Frozen
from actionspec.jsontext import canonical

from ..findings import Finding, Rule
from ..quoting import code, value

DESTINATION_CHANGED = Rule("destination-changed", "security")
CREDENTIALS_CHANGED = Rule("credentials-changed", "security")
CALLER_PLACEHOLDER_CHANGED = Rule("caller-placeholder-changed", "security")
REQUEST_CHANGED = Rule("request-changed", "caution")
ANSWER_MAPPING_CHANGED = Rule("answer-mapping-changed", "caution")
RULES = {
    DESTINATION_CHANGED,
    CREDENTIALS_CHANGED,
    CALLER_PLACEHOLDER_CHANGED,
    REQUEST_CHANGED,
    ANSWER_MAPPING_CHANGED,
}

Keys: TypeAlias = tuple[str, ...]
ABSENT: Any = ...
_MAX_SHOWN = 1000


def differences(was: Any, now: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any, Any]]:
    """The deepest places where two JSON values differ, with what each holds there, or ABSENT."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key in sorted(was.keys() | now.keys()):
            yield from differences(was.get(key, ABSENT), now.get(key, ABSENT), (*keys, key))
    elif not same(was, now):
        yield keys, was, now


def entry_changes(
    noun: str,
    old: Mapping[str, Frozen],
    new: Mapping[str, Frozen],
    rules_by_key: Mapping[str, Rule],
    added: Rule,
    removed: Rule,
) -> Iterator[Finding]:
    """The changes to each `upstream` or `database`. A key with no rule holds credentials."""
    for name in sorted(old.keys() | new.keys()):
        was, now = (
            entry and entry.model_dump(by_alias=True, exclude_defaults=True, mode="json")
            for entry in (old.get(name), new.get(name))
        )
        place = (f"{noun}s", name)
        if was and now:
            for keys, before, after in differences(was, now):
                rule = rules_by_key.get(keys[0], CREDENTIALS_CHANGED)
                yield changed(rule, (*place, *keys), before, after)
        elif now:
            where = f"at {shown(now['url'])}" if "url" in now else f"as {shown(now['command'])}"
            message = f"the {noun} {code(name)} was added, {where}"
            yield Finding(added, "access", message, name, facts=now, keys=place)
        else:
            message = f"the {noun} {code(name)} was removed"
            yield Finding(removed, "access", message, name, keys=place)


def same(was: Any, now: Any) -> bool:
    return was is now or (ABSENT not in (was, now) and canonical(was) == canonical(now))


def changed(rule: Rule, keys: Keys, was: Any, now: Any) -> Finding:
    """The finding that the value under these keys was added, removed or changed."""
    if was is ABSENT:
        edit = f"was added, as {shown(now)}"
    elif now is ABSENT:
        edit = f"was removed; it was {shown(was)}"
    else:
        edit = f"changed from {shown(was)} to {shown(now)}"
    return Finding(
        rule,
        "access" if rule.level == "security" else "action",
        f"{code('.'.join(keys))} {edit}",
        facts=[keys, *([] if side is ABSENT else [side] for side in (was, now))],
        keys=keys,
    )


def shown(part: Any) -> str:
    return code(part, _MAX_SHOWN) if part and isinstance(part, str) else value(part, _MAX_SHOWN)
