"""Two sets of servers in, and a report of every change out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from ..compare.identity import digest
from ..finding import WORST_FIRST, Finding, ReviewError
from ..places import lines_of, placed
from ..quoting import code, count, series
from ..report import Report
from ..sides import Side
from . import contracts, rules
from .accepted import Acceptance
from .version import suggest

_Pair = tuple[Side | None, Side | None]


def diff(
    olds: list[Side],
    news: list[Side],
    accepted: Mapping[str, Acceptance],
    *,
    server: str | None = None,
    alone: bool = False,
) -> Report:
    """`server` picks one. With `alone`, a lone server on each side is one whatever its names."""
    if server is not None:
        olds, news = _picked(olds, news, server)
    report = Report("diff")
    for old, new in _pairs(olds, news, alone):
        name = (new.name if new else "") or (old.name if old else "")
        changes = list(_changes(old, new, report.remarks))
        old_lines = lines_of(old)
        for change in changes:
            id = f"{change.rule.id}:{digest([name, change.action, change.path, change.facts])}"
            reason = accepted[id].reason if id in accepted else None
            change = replace(change, server=name, id=id, accepted=reason)
            report.findings.append(placed(change, new, old_lines) if new else change)
        if changes and old and new and old.contract and new.contract:
            versions = old.contract.server.version, new.contract.server.version
            report.versions.append(suggest(name, *versions, changes))
    report.findings.sort(key=lambda f: (f.accepted is not None, WORST_FIRST.index(f.rule.level)))
    found = {finding.id for finding in report.findings}
    report.unmatched += [(id, entry.place) for id, entry in accepted.items() if id not in found]
    return report


def _changes(old: Side | None, new: Side | None, remarks: list[str]) -> Iterator[Finding]:
    if old and new and old.contract and new.contract:
        yield from contracts.contract_changes(old.contract, new.contract)
    elif new:
        if old is None:
            yield Finding(rules.SERVER_ADDED, "action", "the server was added", keys=("server",))
        if old is None and new.contract:
            yield from (contracts.added(*named) for named in new.contract.actions.items())
        else:
            from .tool_lists import tool_changes

            yield from tool_changes(old or Side("", []), new, remarks)
    elif old:
        message = f"the server was removed, with its {count(len(old.tools), 'action')}"
        yield Finding(rules.SERVER_REMOVED, "action", message)


def _picked(olds: list[Side], news: list[Side], name: str) -> tuple[list[Side], list[Side]]:
    def named(side: Side) -> bool:
        return name in (side.name, _package(side))

    if not any(map(named, olds + news)):
        known = series(sorted({code(side.name) for side in olds + news if side.name}))
        raise ReviewError(f"no server is named `{name}`" + f"; there is {known}" * bool(known))
    old, new = ([s for s in sides if named(s) or not s.contract] for sides in (olds, news))
    return old, new


def _package(side: Side) -> str | None:
    return side.spec.package if side.spec else None


def _pairs(olds: list[Side], news: list[Side], alone: bool) -> list[_Pair]:
    if olds and news and not (olds[0].contract and news[0].contract):
        return [(_likest(olds, news[0]), _likest(news, olds[0]))]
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


def _likest(sides: list[Side], other: Side) -> Side:
    """A list of tools names no server, so it stands for the one with which it shares most."""
    names = {tool["name"] for tool in other.tools}
    shared = [len(names & {tool["name"] for tool in side.tools}) for side in sides]
    if shared.count(max(shared)) > 1:
        known = series([code(side.name) for side in sides], "or")
        raise ReviewError(f"these tools could be those of {known}; choose with --server")
    return sides[shared.index(max(shared))]
