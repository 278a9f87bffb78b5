"""Pairs the servers of two sides, and reports every change between them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from actionspec.models.settings import variable_name

from ...findings import Finding, ReviewError
from ...quoting import code, count, series
from ...spec import Spec
from ..places import lines_of, with_place
from ..report import Report
from ..report.version import suggest
from ..sides import Side
from . import bindings, contracts, rules, schema_rules
from .accepted import Acceptance, Acceptances
from .tool_lists import tool_changes

RULES = rules.RULES | schema_rules.RULES | bindings.RULES

_Pair = tuple[Side | None, Side | None]


def diff(
    olds: list[Side],
    news: list[Side],
    accepted: Mapping[str, Acceptance],
    *,
    server: str | None = None,
    alone: bool = False,
    ignore: Collection[str] = (),
) -> Report:
    """The report on every server, or only on the one named `server`.

    With `alone`, two sides of one server each are paired whatever the servers are called.
    """
    if server is not None:
        olds, news = _picked(olds, news, server)
    report = Report("diff")
    acceptances = Acceptances(accepted)
    for old, new in _pairs(olds, news, alone):
        name = (new.name if new else "") or (old.name if old else "")
        found = [replace(change, server=name) for change in _changes(old, new)]
        changes = [c for c in acceptances.assign_ids(found) if c.rule.id not in ignore]
        old_lines = lines_of(old)
        report.findings += [
            with_place(change, new, old_lines) if new else change for change in changes
        ]
        if changes and old and new and old.contract and new.contract:
            versions = old.contract.server.version, new.contract.server.version
            report.versions.append(suggest(name, *versions, changes))
    report.unmatched = [(id, line.place) for id, line in acceptances.unmatched.items()]
    return report.sorted()


def of_api(
    findings: list[Finding], accepted: Mapping[str, Acceptance], ignore: Collection[str]
) -> Report:
    """The report on an upstream's changes. Accepted lines that match none are about the specs."""
    identified = Acceptances(accepted).assign_ids(findings)
    return Report("diff", [each for each in identified if each.rule.id not in ignore]).sorted()


def _changes(old: Side | None, new: Side | None) -> Iterator[Finding]:
    if old and new and old.contract and new.contract:
        is_named = old.in_folder and new.in_folder
        if is_named and old.spec and new.spec and old.spec.package != new.spec.package:
            yield _package_renamed(old.spec, new.spec)
        yield from contracts.contract_changes(old.contract, new.contract)
    elif new:
        if old is None:
            yield Finding(rules.SERVER_ADDED, "action", "the server was added", keys=("server",))
        if old is None and new.contract:
            yield from (contracts.added(*named) for named in new.contract.actions.items())
        else:
            yield from tool_changes(old or Side("", []), new)
    elif old:
        actions = count(len(old.contract.actions if old.contract else old.tools), "action")
        message = f"the server was removed, with its {actions}"
        yield Finding(rules.SERVER_REMOVED, "action", message)


def _package_renamed(old: Spec, new: Spec) -> Finding:
    from actionspec.pipeline.store import needs_store

    steps = ["start it by that name"]
    if old.contract.settings:
        was, now = (code(variable_name(spec.package, "") + "_*") for spec in (old, new))
        steps.append(f"rename the variables {was} to {now}")
    if any(map(needs_store, old.contract.actions.values())):
        steps.append(
            f"if it has no {code('--store')}, give it the old {code(f'{old.package}-*.sqlite')}, "
            "which holds its idempotency keys, approvals and tasks"
        )
    message = f"the package {code(old.package)} is now {code(new.package)}; {'; '.join(steps)}"
    facts = [old.package, new.package]
    return Finding(rules.PACKAGE_RENAMED, "action", message, facts=facts, keys=("server",))


def _picked(olds: list[Side], news: list[Side], name: str) -> tuple[list[Side], list[Side]]:
    def named(side: Side) -> bool:
        return name in (side.name, _package(side))

    if not any(map(named, olds + news)):
        known = series(sorted({code(side.name) for side in olds + news if side.name}))
        raise ReviewError(f"no server is named `{name}`" + (f"; there is {known}" if known else ""))
    old, new = ([s for s in sides if named(s) or not s.contract] for sides in (olds, news))
    return old, new


def _package(side: Side) -> str | None:
    return side.spec.package if side.spec else None


def _pairs(olds: list[Side], news: list[Side], alone: bool) -> list[_Pair]:
    if olds and news and not (olds[0].contract and news[0].contract):
        return [(_most_similar(olds, news[0]), _most_similar(news, olds[0]))]
    if alone and len(olds) == len(news) == 1:
        return [(olds[0], news[0])]
    keys: list[Callable[[Side], object]] = [
        lambda side: (side.name, _package(side)),
        lambda side: side.name,
        _package,
    ]
    waiting = list(olds)
    partners: dict[int, Side] = {}
    for key in keys:
        for index, new in enumerate(news):
            alike = (n for n, old in enumerate(waiting) if key(old) == key(new))
            if index not in partners and (found := next(alike, None)) is not None:
                partners[index] = waiting.pop(found)
    gone: list[_Pair] = [(old, None) for old in waiting]
    return gone + [(partners.get(index), new) for index, new in enumerate(news)]


def _most_similar(sides: list[Side], other: Side) -> Side:
    """A list of tools names no server, so it stands for the one with which it shares most."""
    names = {tool["name"] for tool in other.tools}
    shared = [len(names & {t["name"] for t in side.as_listed_by(other)}) for side in sides]
    if shared.count(max(shared)) > 1:
        known = series([code(side.name) for side in sides], "or")
        raise ReviewError(f"these tools could be those of {known}; choose with --server")
    return sides[shared.index(max(shared))]
