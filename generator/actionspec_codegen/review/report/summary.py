"""All that one run of `diff` or `lint` found, and how it reads in any format."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from ...diagnostics import Place
from ..compare.identity import digest
from ..diff.version import Suggestion
from ..finding import WORST_FIRST, Finding
from ..quoting import as_json, code, count

ACCEPTED_FILE = "accepted-changes.txt"

_LONGEST_TEXT = 60
_LONGEST_LIST = 8
_LARGEST_GROUP = 25


@dataclass
class Report:
    command: Literal["diff", "lint"]
    findings: list[Finding] = field(default_factory=list)
    """The worst first."""
    versions: list[Suggestion] = field(default_factory=list)
    unmatched: list[tuple[str, Place]] = field(default_factory=list)
    """Accepted ids that no change has."""
    remarks: list[str] = field(default_factory=list)
    """For standard error."""
    accepted_file: str = ACCEPTED_FILE

    @property
    def failing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fails]

    def tally(self) -> str:
        counts = Counter(map(heading, self.findings))
        parts = [
            count(counts[level], level) if self.command == "lint" else f"{counts[level]} {level}"
            for level in (*WORST_FIRST, "accepted")
            if counts[level]
        ]
        if self.command == "lint" and not self.failing:
            parts.insert(0, "no errors or warnings")
        return ", ".join(parts) or "no changes"

    def groups(self) -> list[list[Finding]]:
        """One edit to a shared type reaches many actions, and is still told once."""
        alike: dict[object, list[Finding]] = {}
        for f in self.findings:
            said = f.message.replace(code(f.path), "", 1) if f.path else f.message
            last = re.split(r"[.\]]", f.path.rstrip("[]"))[-1]
            shared = f.where in ("input", "output") or f.path
            edit = (f.server, f.rule, f.where, f.accepted, last, said, digest(f.facts))
            alike.setdefault(edit if shared else id(f), []).append(f)
        return [
            group[start : start + _LARGEST_GROUP]
            for group in alike.values()
            for start in range(0, len(group), _LARGEST_GROUP)
        ]


def heading(finding: Finding) -> str:
    return "accepted" if finding.accepted is not None else finding.rule.level


def sentence(finding: Finding, *, server: bool) -> str:
    """Who it is about, and what there is to say."""
    names = [finding.server] if finding.server and (server or finding.action is None) else []
    names += [] if finding.action is None else [finding.action]
    owner = " ".join(code(name) for name in names)
    if finding.where in ("input", "output") and not finding.message.startswith("the "):
        owner += f" {finding.where}"
    joint = ": " if finding.message.startswith(("`", "the ", "each of ")) else " "
    return owner + joint + finding.message if owner else finding.message


def elsewhere(group: list[Finding]) -> str:
    first, others = group[0], group[1:]
    places = [
        code(f.action or f.server) + f" ({code(f.path)})" * (f.path != first.path) for f in others
    ]
    return f"also {', '.join(places)}" if others else ""


def proof(finding: Finding) -> tuple[str, str] | None:
    """A label, and the witness with its long runs cut. JSON output has it whole."""
    if finding.witness is None:
        return None
    label = (
        "accepted before, refused now" if finding.where == "input" else "possible now, not before"
    )
    return label, as_json(_abridged(finding.witness.value))


def _abridged(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _abridged(item) for key, item in value.items()}
    if isinstance(value, list):
        rest = [f"… ({len(value):,} items)"] if len(value) > _LONGEST_LIST else []
        return [_abridged(item) for item in value[: 2 if rest else None]] + rest
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:12]}… ({len(value):,} characters)"
    return value


def advice(version: Suggestion) -> str:
    server, old, new = map(code, (version.server, version.old, version.new))
    if version.suggested is None:
        return f"{server} needs a {version.bump} version after {old}"
    if version.suggested == version.new:
        return f"{server} goes from {old} to {new}, which is enough"
    return f"{server} should go from {old} to {code(version.suggested)}"
