"""The id of each change, and the committed file that accepts changes by id, with a reason.

Each finding has a fingerprint of its rule, its place and its facts. The id of a change with one
finding is that fingerprint, and the id of one that reaches many places is made from all of theirs.
Accepting a change therefore never covers an action that the reviewer was not shown.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...diagnostics import Diagnostic, Place, SourceFile, SpecError
from ...findings import FAILING, Finding, ReviewError
from ..compare.identity import digest
from ..report import cause_of
from .rules import ACTION_REMOVED, ACTION_RENAMED

_ID = r"[a-z-]+:[0-9a-f]{12}"


class Acceptance(NamedTuple):
    """Why a change is intended, and the line that says so."""

    reason: str
    place: Place


def read_accepted(path: Path) -> dict[str, Acceptance]:
    """The file's lines by id. Raises SpecError for each line that is not an id and a reason."""
    try:
        file = SourceFile(path.as_posix(), path.read_text("utf-8-sig").split("\n"))
    except OSError as error:
        raise ReviewError(f"cannot read {path.as_posix()}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReviewError(f"{path.as_posix()} is not UTF-8 text") from None
    accepted: dict[str, Acceptance] = {}
    problems: list[Diagnostic] = []
    for number, line in enumerate(file.lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        id, *rest = line.split(maxsplit=1)
        place = Place(file, number, line.index(id) + 1, len(id))
        reason = "".join(rest).strip()
        if not re.fullmatch(_ID, id):
            fix = "start the line with an id that `codegen diff` printed, or with `#`"
            problems.append(Diagnostic(place, "bad-id", "this is not the id of a change", fix))
        elif not any(map(str.isalnum, reason)):
            fix = "say after the id why the change is intended"
            problems.append(Diagnostic(place, "missing-reason", "this change has no reason", fix))
        else:
            accepted.setdefault(id, Acceptance(reason, place))
    if problems:
        raise SpecError(problems)
    return accepted


def append_accepted(path: Path, ids: Iterable[str], reason: str) -> None:
    """Add a line for each id, with the line ending that the file has."""
    before = path.read_bytes() if path.exists() else b""
    end = "\r\n" if b"\r\n" in before else "\n"
    lines = "".join(f"{id}  {reason}{end}" for id in ids)
    with path.open("ab") as file:
        file.write((lines if before[-1:] in (b"", b"\n") else end + lines).encode())


class Acceptances:
    """The accepted changes, and which of them no finding has matched yet."""

    def __init__(self, lines: Mapping[str, Acceptance]) -> None:
        self._lines = lines
        self._by_digest = {id.partition(":")[2]: id for id in lines}
        self.unmatched = dict(lines)

    def assign_ids(self, findings: list[Finding]) -> list[Finding]:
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


def _fingerprint(finding: Finding) -> str:
    about = [finding.server, finding.action, finding.path, finding.facts]
    return f"{finding.rule.id}:{digest(about)}"


def _joint(fingerprints: set[str]) -> str:
    first, *others = ordered = sorted(fingerprints)
    return f"{first.partition(':')[0]}:{digest(ordered)}" if others else first


def _removals(findings: list[Finding]) -> Iterator[tuple[str | None, str]]:
    """A line that accepts an action's removal covers every break under either of its names."""
    for finding in findings:
        if finding.rule == ACTION_RENAMED:
            id = _fingerprint(replace(finding, rule=ACTION_REMOVED, facts=None))
            yield from ((finding.action, id), (finding.facts, id))
