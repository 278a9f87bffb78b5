"""The id of each change, and the accepted lines that cover it.

Each finding has a fingerprint of its rule, its place and its facts. The id of a change with one
finding is that fingerprint, and the id of one that reaches many places is made from all of theirs.
Accepting a change therefore never covers an action that the reviewer was not shown.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...sources.errors import SourceError
from ..compare.identity import digest
from ..finding import FAILING, Finding
from ..report import cause_of
from ..sides import Side
from .accepted import Acceptance
from .rules import ACTION_REMOVED, ACTION_RENAMED


class Acceptances:
    """The accepted changes, and which of them no finding has matched yet."""

    def __init__(self, lines: Mapping[str, Acceptance]) -> None:
        self._lines = lines
        self._by_digest = {id.partition(":")[2]: id for id in lines}
        self.unmatched = dict(lines)

    def identified(
        self, findings: list[Finding], old: Side | None, new: Side | None
    ) -> list[Finding]:
        """The findings of one server, each with its id and any reason for accepting it."""
        owns = list(map(_fingerprint, findings))
        causes = list(map(cause_of, findings))
        members: dict[object, set[str]] = {}
        for cause, own in zip(causes, owns, strict=True):
            members.setdefault(cause, set()).add(own)
        ids = {cause: _joint(own) for cause, own in members.items()}
        removals = dict(_removals(findings))
        done = []
        for finding, own, cause in zip(findings, owns, causes, strict=True):
            lines = [ids[cause], self._line_for(finding, own)]
            if finding.rule.level == "breaking":
                lines.append(removals.get(finding.action))
            done.append(replace(finding, id=ids[cause], accepted=self._reason(lines)))
        if self.unmatched and old and new and not old.contract and not new.contract:
            return self._with_imported_ids(done, old, new)
        return done

    def _line_for(self, finding: Finding, own: str) -> str | None:
        """A change that no longer fails may have had another rule when its line was written."""
        if finding.rule.level in FAILING or own in self._lines:
            return own if own in self._lines else None
        return self._by_digest.get(own.partition(":")[2])

    def _reason(self, ids: Iterable[str | None]) -> str | None:
        matching = [id for id in ids if id and id in self._lines]
        for id in matching:
            self.unmatched.pop(id, None)
        return self._lines[matching[0]].reason if matching else None

    def _with_imported_ids(self, findings: list[Finding], old: Side, new: Side) -> list[Finding]:
        """Actionspec 0.1.0 imported two lists before it compared them, which gave other ids."""
        from .tool_lists import as_imported, by_name

        olds, news = by_name(old.tools), by_name(new.tools)
        formers: dict[object, list[Finding]] = {}
        for name in {finding.action or "" for finding in findings} & olds.keys() & news.keys():
            try:
                imported = as_imported(olds[name], news[name])
            except SourceError:
                continue
            for former in (replace(each, action=name) for each in imported):
                id = self._line_for(former, _fingerprint(former))
                formers.setdefault(_spot(former), []).append(replace(former, id=id))
        done = []
        for finding in findings:
            here = formers.get(_spot(finding), [])
            alike = [former for former in here if former.rule == finding.rule]
            others = [f for f in here if not {f.rule.level, finding.rule.level} <= FAILING]
            reason = self._reason(former.id for former in alike or others)
            done.append(replace(finding, accepted=finding.accepted or reason))
        return done


def _fingerprint(finding: Finding) -> str:
    about = [finding.server, finding.action, finding.path, finding.facts]
    return f"{finding.rule.id}:{digest(about)}"


def _joint(fingerprints: set[str]) -> str:
    first, *others = ordered = sorted(fingerprints)
    return f"{first.partition(':')[0]}:{digest(ordered)}" if others else first


def _spot(finding: Finding) -> object:
    return finding.action, finding.where, finding.path, finding.keyword


def _removals(findings: list[Finding]) -> Iterator[tuple[str | None, str]]:
    """A line that accepts an action's removal covers every break under either of its names."""
    for finding in findings:
        if finding.rule == ACTION_RENAMED:
            id = _fingerprint(replace(finding, rule=ACTION_REMOVED, facts=None))
            yield from ((finding.action, id), (finding.facts, id))
