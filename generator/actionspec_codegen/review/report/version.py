"""The next version number that a server's changes call for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...findings import Finding

_ONLY_WORDING = {"description-changed", "hint-changed", "error-advice-changed"}
_NUMBERED = r"(v?)([0-9]{1,18})(?:\.([0-9]{1,18}))?(?:\.([0-9]{1,18}))?(?:[-+].*)?"


class Suggestion(NamedTuple):
    """The least version that follows `old`, given a `bump` of major, minor or patch."""

    server: str
    bump: str
    old: str
    new: str
    suggested: str | None
    """None if the old version is not a number. The new one, if that is already enough."""


def suggest(server: str, old: str, new: str, changes: Sequence[Finding]) -> Suggestion:
    """The version that these changes call for. A break that is accepted still counts."""
    if any(change.rule.level == "breaking" for change in changes):
        bump = "major"
    else:
        bump = "patch" if all(change.rule.id in _ONLY_WORDING for change in changes) else "minor"
    if (was := _numbers(old)) is None:
        return Suggestion(server, bump, old, new, None)
    major, minor, patch = was
    least = (major, minor, patch + 1) if bump == "patch" else (major, minor + 1, 0)
    if bump == "major" and major:
        least = (major + 1, 0, 0)
    if (_numbers(new) or was) >= least:
        return Suggestion(server, bump, old, new, new)
    prefix = "v" if old.startswith("v") else ""
    return Suggestion(server, bump, old, new, prefix + ".".join(map(str, least)))


def _numbers(version: str) -> tuple[int, int, int] | None:
    match = re.fullmatch(_NUMBERED, version)
    return (int(match[2]), int(match[3] or 0), int(match[4] or 0)) if match else None
