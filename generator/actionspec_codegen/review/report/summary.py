"""All that one run of `diff` or `lint` found, grouped by cause, in words that suit any format."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from actionspec.jsontext import canonical

from ...diagnostics import Place
from ...findings import FAILING, WORST_FIRST, Finding
from ...quoting import as_json, code, count, series
from .version import Suggestion

ACCEPTED_FILE = "accepted-changes.txt"

_HEADINGS = (*WORST_FIRST, "accepted", "existing")
_MAX_TEXT_LENGTH = 60
_APPROVAL_LABELS = {
    "approval-weakened": "asked before, runs unasked now",
    "approval-added": "ran unasked before, asks now",
}
_MAX_LIST_LENGTH = 8


@dataclass
class Report:
    """The findings of one run, and the options that say which of them fail it or are shown."""

    command: Literal["diff", "lint"]
    findings: list[Finding] = field(default_factory=list)
    versions: list[Suggestion] = field(default_factory=list)
    unmatched: list[tuple[str, Place]] = field(default_factory=list)
    """Accepted ids that no change has."""
    remarks: list[str] = field(default_factory=list)
    """For standard error."""
    accepted_file: str = ACCEPTED_FILE
    fail_on: frozenset[str] = FAILING
    lists_notes: bool = False
    unasked_hosts: list[str] = field(default_factory=list)
    """The hosts that would make some note fail, if they were asked for."""

    def sorted(self) -> Self:
        """A copy with the worst findings first."""
        order = sorted(self.findings, key=lambda finding: _HEADINGS.index(heading(finding)))
        return replace(self, findings=order)

    def fails(self, finding: Finding) -> bool:
        return heading(finding) in self.fail_on

    @property
    def failing(self) -> list[Finding]:
        return list(filter(self.fails, self.findings))

    def groups(self) -> list[list[Finding]]:
        """The findings of each cause. The first of each has a witness, if any of them does."""
        found: dict[object, list[Finding]] = {}
        for finding in self.findings:
            found.setdefault((cause_of(finding), heading(finding)), []).append(finding)
        return [sorted(group, key=lambda f: f.witness is None) for group in found.values()]

    def listed(self) -> list[list[Finding]]:
        """The groups to print. The rest are only counted."""
        unlisted = () if self.lists_notes else ("note", "existing")
        return [group for group in self.groups() if heading(group[0]) not in unlisted]

    def tally(self) -> str:
        counts = Counter(heading(group[0]) for group in self.groups())
        parts = [
            count(counts[each], each)
            if each in ("error", "warning", "note")
            else f"{counts[each]} {each}"
            for each in _HEADINGS
            if counts[each]
        ]
        if self.command == "lint" and not self.failing:
            parts.insert(0, f"no {'new ' if counts['existing'] else ''}errors or warnings")
        return ", ".join(parts) or "no changes"

    def advice(self) -> list[str]:
        """The sentences that follow the tally, without their full stops."""
        lines = list(map(_next_version, self.versions))
        if not self.lists_notes and len(self.listed()) < len(self.groups()):
            lines.append("`--notes` lists what does not fail")
        if hosts := series(list(map(code, self.unasked_hosts)), "or", limit=20):
            lines.append(f"Some notes would fail with `--host` {hosts}")
        return lines


def cause_of(finding: Finding) -> object:
    """What is equal for the findings that are shown, and accepted, as one."""
    cause = [finding.where, finding.message] if finding.cause is None else finding.cause
    return finding.server, finding.rule, canonical(cause)


def heading(finding: Finding) -> str:
    if finding.accepted is not None:
        return "accepted"
    return "existing" if finding.existing else finding.rule.level


def sentence(finding: Finding, *, server: bool) -> str:
    """The finding's action and message. With `server`, the server's name comes first."""
    names = [finding.server] if finding.server and (server or finding.action is None) else []
    owner = [code(name) for name in (*names, finding.action) if name is not None]
    if finding.where in ("input", "output", "settings") and finding.path:
        owner.append(finding.where)
    return f"{' '.join(owner)}: {finding.message}" if owner else finding.message


def elsewhere(group: list[Finding], limit: int) -> list[str]:
    """The other places that a cause reaches: a line for each wording, naming `limit` actions."""
    first, *others = group
    by_detail: dict[str, list[Finding]] = {first.detail: []}
    for finding in others:
        same_place = (finding.action, finding.path) == (first.action, first.path)
        differs = finding.detail != first.detail
        if differs and finding.rule.level == "safe":
            by_detail.setdefault("something similar", []).append(finding)
        elif differs or not same_place:
            by_detail.setdefault(finding.detail, []).append(finding)
    return [
        f"also {_places(found, first.path, limit)}" + ("" if said == first.detail else f": {said}")
        for said, found in by_detail.items()
        if found
    ]


def _places(findings: list[Finding], usual_path: str, limit: int) -> str:
    paths: dict[str, dict[str, None]] = {}
    for finding in findings:
        paths.setdefault(finding.action or finding.server, {})[finding.path] = None
    places = [
        code(name)
        if list(own) in ([usual_path], [""])
        else f"{code(name)} ({', '.join(code(path or '.') for path in own)})"
        for name, own in paths.items()
    ]
    return series(places, limit=limit)


def witness_line(finding: Finding) -> tuple[str, str] | None:
    """A label, and the witness with its long runs cut. JSON output has it whole."""
    if finding.witness is None:
        return None
    sent = finding.where in ("input", "settings")
    label = "accepted before, refused now" if sent else "possible now, not before"
    label = _APPROVAL_LABELS.get(finding.rule.id, label)
    return label, as_json(_truncated(finding.witness.value))


def _truncated(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _truncated(item) for key, item in value.items()}
    if isinstance(value, list):
        rest = [f"… ({len(value):,} items)"] if len(value) > _MAX_LIST_LENGTH else []
        return [_truncated(item) for item in value[: 2 if rest else None]] + rest
    if isinstance(value, str) and len(value) > _MAX_TEXT_LENGTH:
        return f"{value[:12]}… ({len(value):,} characters)"
    return value


def _next_version(version: Suggestion) -> str:
    server, old, new = map(code, (version.server, version.old, version.new))
    if version.suggested is None:
        return f"{server} needs a {version.bump} version after {old}"
    if version.suggested == version.new:
        return f"{server} goes from {old} to {new}, which is enough"
    return f"{server} should go from {old} to {code(version.suggested)}"
