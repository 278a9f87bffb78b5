"""Every change between two contracts of one server."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from actionspec.contract import Action, Contract
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import cases
from actionspec.schema.samples.notation import type_of
from actionspec.schema.samples.values import samples
from actionspec.spelling import words
from pydantic_core import to_jsonable_python

from ...findings import Finding, Rule, Witness
from ...quoting import code
from ..compare.differences import Ignored
from ..compare.identity import signature
from . import bindings, rules
from .approval import approval_changes
from .renames import renames
from .schema_changes import schema_changes

_ANY_VALUES = (True, "x", None)
_NO_SETTINGS = {"type": "object", "properties": {}, "additionalProperties": False}


def contract_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    yield from rules.CONTRACT.findings(old, new)
    for finding in rules.SERVER.findings(old.server, new.server):
        yield replace(finding, keys=("server", *finding.keys))
    settings = old.settings or _NO_SETTINGS, new.settings or _NO_SETTINGS
    yield from schema_changes("settings", *settings)
    yield from _of_ignored_arguments(old, new)
    yield from bindings.server_changes(old, new)
    aliased = {alias: name for name, action in new.actions.items() for alias in action.aliases}
    renamed = {was: now for was, now in aliased.items() if was in old.actions}
    gone, come = (
        {
            name: one.as_tool(name)
            for name, one in ours.items()
            if name not in theirs and name not in known
        }
        for ours, theirs, known in (
            (old.actions, new.actions, set(renamed)),
            (new.actions, old.actions, set(renamed.values())),
        )
    )
    raised: set[str] = set()
    for old_name, name in paired(old.actions, new.actions, renames(gone, come) | renamed):
        if old_name is None or name is None:
            yield added(name, new.actions[name]) if name is not None else removed(str(old_name))
            continue
        was, now = old.actions[old_name], new.actions[name]
        raised |= set(was.errors) & set(now.errors)
        findings = [*_of_aliases(old_name, name, old, new), *_of_both(was, now, old, new)]
        yield from of_action(old_name, name, findings, now.aliases)
    for name in sorted(raised):
        before, after = old.errors[name], new.errors[name]
        for finding in rules.ERROR.findings(before, after):
            message, keys = f"{code(name)}: {finding.message}", ("errors", name, *finding.keys)
            yield replace(finding, message=message, path=name, keys=keys, cause=None)
        yield from schema_changes("error", before.fields, after.fields, name=name)


def paired(
    olds: Iterable[str], news: Iterable[str], renamed: Mapping[str, str]
) -> list[tuple[str | None, str | None]]:
    """Each action's old and new name, in the order of the names. None stands for a missing one."""
    olds, news = set(olds), set(news)
    return [
        (name if name in olds else None, name if name in news else renamed.get(name))
        for name in sorted(olds | news.difference(renamed.values()))
    ]


def of_action(
    old_name: str, name: str, findings: Iterable[Finding], aliases: Iterable[str] | None = None
) -> list[Finding]:
    """The changes inside an action, after its renaming if it has another name now.

    `aliases` is None for a list of tools, which cannot have any.
    """
    inside = [_of_name(finding, name) for finding in findings]
    if old_name == name:
        return inside
    rule, message = rules.ACTION_RENAMED, f"the action was renamed to {code(name)}"
    if old_name in (aliases or ()):
        rule, message = rules.ACTION_ALIASED, f"{message}, and still answers to this name"
    elif aliases is not None:
        message += f"; to keep its callers working, add this name to its {code('aliases')}"
    return [Finding(rule, "action", message, action=old_name, facts=name), *inside]


def _of_aliases(old_name: str, name: str, old: Contract, new: Contract) -> Iterator[Finding]:
    was, now = old.actions[old_name].aliases, new.actions[name].aliases
    for alias in sorted(set(was) - {name, *now}):
        message = f"no longer answers to {code(alias)}"
        yield Finding(rules.ALIAS_REMOVED, "action", message, facts=alias, keys=("aliases",))
    for alias in sorted(set(now) - set(was) - old.actions.keys()):
        message = f"now also answers to {code(alias)}"
        yield Finding(rules.ALIAS_ADDED, "action", message, facts=alias, keys=("aliases",))


def _of_name(finding: Finding, name: str) -> Finding:
    """New titles that only respell their actions' names are generated, and count as one edit."""
    if finding.keys == ("title",) and finding.facts[1] is None:
        title, own = ({w.lower() for w in words(text)} for text in (finding.facts[2], name))
        if finding.facts[2].isascii() and title and title <= own | {"tool"}:
            return replace(finding, action=name, cause="title", detail=finding.message)
    return replace(finding, action=name)


def added(name: str, action: Action, *, listed: bool = False) -> Finding:
    """The finding for a new action. A `listed` one is from a list of tools, so has no `caller`."""
    rule = rules.ACTION_ADDED if action.read_only else rules.WRITE_ADDED
    message = f"the action was added; it {'reads' if action.read_only else 'writes'}"
    message += "" if listed else f", for {rules.callers(action)}"
    finding = Finding(rule, "action", message, action=name, cause=name)
    if action.read_only or not action.public:
        return finding
    facts = [to_jsonable_python(action.approval), action.rate_limit, action.destructive]
    rule = rules.PUBLIC_WRITE_ADDED
    return replace(finding, rule=rule, where="access", facts=facts, keys=("caller",))


def removed(name: str) -> Finding:
    return Finding(
        rules.ACTION_REMOVED, "action", "the action was removed", action=name, cause=name
    )


def action_changes(
    old: Action, new: Action, ignored: Ignored = ((), ()), *, declared: bool = False
) -> Iterator[Finding]:
    yield from rules.caller_changes(old, new)
    yield from approval_changes(old, new)
    yield from rules.ACTION.findings(old, new)
    yield from schema_changes("input", old.input, new.input, ignored, declared=declared)
    if old.output is not None and new.output is not None:
        yield from schema_changes("output", old.output, new.output, declared=declared)
    elif (output := old.output if new.output is None else new.output) is not None:
        parts = (SchemaNode(output),)
        shape = code(type_of(parts))
        rule, message = rules.OUTPUT_ADDED, f"returned nothing, and now returns {shape}"
        if new.output is None:
            rule, message = rules.OUTPUT_REMOVED, f"returned {shape}, and now returns nothing"
        yield Finding(rule, "output", message, facts=signature(parts), keys=("success",))


def _of_both(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    if was.max_result_bytes != now.max_result_bytes:
        was, now = _with_its_limit(was, old), _with_its_limit(now, new)
    yield from action_changes(was, now, (_dropped(was, old), _dropped(now, new)))
    yield from bindings.action_changes(was, now, old, new)
    yield from _of_listed_errors(was, now, old, new)


def _with_its_limit(action: Action, contract: Contract) -> Action:
    limit = action.max_result_bytes or contract.server.max_result_bytes
    return action.model_copy(update={"max_result_bytes": limit})


def _dropped(action: Action, contract: Contract) -> list[str]:
    """The keys that the server drops from calls of this action."""
    return [key for key in contract.server.ignore_arguments if not _declares(action, key)]


def _declares(action: Action, key: str) -> bool:
    return any(key in case.names for case in cases((SchemaNode(action.input),)))


def _of_listed_errors(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    def finding(rule: Rule, name: str, message: str, facts: str | None = None) -> Finding:
        return Finding(rule, "errors", message, name, facts=facts, keys=("errors",))

    come = sorted(set(now.errors) - set(was.errors))
    for name in sorted(set(was.errors) - set(now.errors)):
        # The same failure under another tag escapes every caller that matches the old one.
        alike = (other for other in come if new.errors[other].message == old.errors[name].message)
        if successor := next(alike, None):
            come.remove(successor)
            message = f"{code(name)} was replaced by {code(successor)}"
            yield finding(rules.ERROR_RENAMED, name, message, successor)
        else:
            yield finding(rules.ERROR_REMOVED, name, f"no longer fails with {code(name)}")
    for name in come:
        yield finding(rules.ERROR_ADDED, name, f"may now fail with {code(name)}")


def _of_ignored_arguments(old: Contract, new: Contract) -> Iterator[Finding]:
    was, now = set(old.server.ignore_arguments), set(new.server.ignore_arguments)
    both = {n: (old.actions[n], new.actions[n]) for n in sorted(old.actions) if n in new.actions}
    for key in sorted(was ^ now):
        rule, wording, witness = (
            _newly_ignored(key, both) if key in now else _not_ignored(key, both)
        )
        keys = ("server", "ignoreArguments")
        message = f"{code(key)} {wording}"
        yield Finding(rule, "input", message, key, witness=witness, facts=key in now, keys=keys)


def _newly_ignored(key: str, both: dict[str, tuple[Action, Action]]) -> tuple[Rule, str, None]:
    wording = "is now dropped from calls that do not declare it"
    for was, now in both.values():
        if not _declares(now, key) and any(
            cases(c.field(key)) for c in cases((SchemaNode(was.input),))
        ):
            return rules.UNDECIDED, f"{wording}; undecided whether a handler read it", None
    return rules.ARGUMENT_IGNORED, wording, None


def _not_ignored(
    key: str, both: dict[str, tuple[Action, Action]]
) -> tuple[Rule, str, Witness | None]:
    wording = "is no longer dropped from calls"
    for name, (was, now) in both.items():
        accepts = SchemaNode(now.input).accepts
        calls = (a | {key: v} for a in islice(samples(was.input), 10) for v in _ANY_VALUES)
        if not _declares(was, key) and (call := next((c for c in calls if not accepts(c)), None)):
            return rules.ARGUMENT_REFUSED, f"{wording}, so {code(name)} refuses it", Witness(call)
    return rules.UNDECIDED, f"{wording}; undecided whether that breaks a call", None
