"""The changes to what carries actions out. Each kind of binding judges its own keys."""

from collections.abc import Iterator
from typing import Any

from actionspec.contract import Action, Contract, placeholders

from ...bindings import BINDINGS, SECTIONS, changes
from ...findings import Finding

RULES = changes.RULES.union(*(kind.diff_rules for kind in BINDINGS.values()))


def action_changes(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    before, after = BINDINGS[was.binding], BINDINGS[now.binding]
    if before is after:
        yield from after.changes(was, now, old, new)
        return
    yield Finding(
        changes.DESTINATION_CHANGED,
        "access",
        f"was run by {before.destination(was)}, and is now run by {after.destination(now)}",
        facts=[before.as_written(was), after.as_written(now)],
        keys=(now.binding if after.key else was.binding,),
    )


def server_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    """The changes to the kinds' sections, and to the defaults of the settings that route calls."""
    for section in SECTIONS.values():
        yield from section.changes(old, new)
    for name in sorted(_routing_settings(old) & _routing_settings(new)):
        before, after = (_default(contract, name) for contract in (old, new))
        if not changes.same(before, after):
            keys = ("settings", name, "default")
            yield changes.changed(changes.DESTINATION_CHANGED, keys, before, after)


def _routing_settings(contract: Contract) -> set[str]:
    templates = [kind.routing_templates(contract) for kind in BINDINGS.values()]
    used = (name.removeprefix("+") for name in placeholders.names(templates))
    return {name.removeprefix("settings.") for name in used if name.startswith("settings.")}


def _default(contract: Contract, setting: str) -> Any:
    schema = (contract.settings or {}).get("properties", {}).get(setting)
    return schema.get("default", changes.ABSENT) if isinstance(schema, dict) else changes.ABSENT
