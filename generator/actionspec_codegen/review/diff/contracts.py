"""Every change between two contracts of one server."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from actionspec.contract import Action, Contract
from actionspec.sampling.cases import cases
from actionspec.sampling.notation import type_of
from actionspec.sampling.samples import samples
from actionspec.schema.part import Part

from ..compare.identity import signature
from ..finding import Finding, Rule, Witness
from ..quoting import code
from . import rules
from .schema_rules import UNDECIDED, schema_changes

_ANY_VALUES = (True, "x", None)


def contract_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    for finding in rules.SERVER.findings(old.server, new.server):
        yield replace(finding, keys=("server", *finding.keys))
    yield from _of_ignored_arguments(old, new)
    ignored = old.server.ignore_arguments, new.server.ignore_arguments
    raised: set[str] = set()
    for name in sorted(old.actions.keys() | new.actions.keys()):
        was, now = old.actions.get(name), new.actions.get(name)
        if was and now:
            raised |= set(was.errors) & set(now.errors)
            yield from of_action(name, action_changes(was, now, ignored))
            yield from of_action(name, _of_listed_errors(was, now, old, new))
        else:
            yield added(name, now) if now else removed(name)
    for name in sorted(raised):
        before, after = old.errors[name], new.errors[name]
        for finding in rules.ERROR.findings(before, after):
            message, keys = (
                f"{code(name)}: {finding.message}",
                ("errors", name, *finding.keys),
            )
            yield replace(finding, message=message, path=name, keys=keys)
        yield from schema_changes("error", before.fields, after.fields, name=name)


def of_action(name: str, findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, action=name) for finding in findings]


def added(name: str, action: Action) -> Finding:
    if action.public and not action.read_only:
        message = "was added; it writes, and anyone may call it"
        facts = [action.approval, action.rate_limit, action.destructive]
        rule = rules.PUBLIC_WRITE_ADDED
        return Finding(rule, "access", message, action=name, facts=facts, keys=("caller",))
    does = "reads" if action.read_only else "writes"
    message = f"was added; it {does}, for {rules.callers(action)}"
    return Finding(rules.ACTION_ADDED, "action", message, action=name)


def removed(name: str) -> Finding:
    return Finding(rules.ACTION_REMOVED, "action", "was removed", action=name)


def action_changes(
    old: Action, new: Action, ignored: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
) -> Iterator[Finding]:
    yield from rules.ACTION.findings(old, new)
    yield from schema_changes("input", old.input, new.input, ignored)
    if old.output is not None and new.output is not None:
        yield from schema_changes("output", old.output, new.output)
    elif (output := old.output if new.output is None else new.output) is not None:
        parts = (Part(output),)
        shape, facts = code(type_of(parts)), signature(parts)
        rule, message = rules.OUTPUT_ADDED, f"returned nothing, and now returns {shape}"
        if new.output is None:
            rule, message = rules.OUTPUT_REMOVED, f"returned {shape}, and now returns nothing"
        yield Finding(rule, "output", message, facts=facts, keys=("success",))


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
    both = sorted(old.actions.keys() & new.actions.keys())
    for key in sorted(was ^ now):
        keys = ("server", "ignoreArguments")
        finding = Finding(UNDECIDED, "input", "", key, facts=key in now, keys=keys)
        if key in now:
            message = f"{code(key)} is now dropped from every call"
            if not any(_may_reach_a_handler(key, old.actions[name]) for name in both):
                yield replace(finding, rule=rules.ARGUMENT_IGNORED, message=message)
            else:
                yield replace(finding, message=f"{message}; undecided whether a handler read it")
            continue
        message = f"{code(key)} is no longer dropped from calls"
        refusals = (
            (name, witness)
            for name in both
            for witness in _refused_with(key, old.actions[name], new.actions[name])
        )
        if refusal := next(refusals, None):
            name, witness = refusal
            message += f", so {code(name)}, for one, refuses it"
            yield replace(finding, rule=rules.ARGUMENT_REFUSED, message=message, witness=witness)
        else:
            yield replace(finding, message=f"{message}; undecided whether that breaks a call")


def _may_reach_a_handler(key: str, action: Action) -> bool:
    objects = [case for case in cases((Part(action.input),)) if case.kind == "object"]
    return any(cases(case.field(key)) for case in objects)


def _refused_with(key: str, old: Action, new: Action) -> Iterator[Witness]:
    accepts = Part(new.input).accepts
    for arguments in islice(samples(old.input), 10):
        if key not in arguments:
            calls = (arguments | {key: value} for value in _ANY_VALUES)
            yield from (Witness(call) for call in calls if not accepts(call))
