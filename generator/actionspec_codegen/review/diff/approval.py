"""What a change to `approval` does: which calls are asked about, and who is asked."""

from collections.abc import Iterator
from typing import Any

from actionspec.contract import Action

from ...findings import Finding, Rule, Witness
from ...quoting import code, series
from ..compare.exemptions import defaults, exempt_only_in
from .key_rules import same, value_edit
from .rules import APPROVAL_ADDED, APPROVAL_WEAKENED, APPROVER_ADDED, APPROVER_WEAKENED

_BY_STRICTNESS = ("never", "conditional", "always")


def approval_changes(old: Action, new: Action) -> Iterator[Finding]:
    yield from _of_calls(old, new)
    if "never" not in (old.approval, new.approval):
        yield from _of_approvers(old, new)


def _of_calls(old: Action, new: Action) -> Iterator[Finding]:
    was, now = _when(old), _when(new)
    wording, cause, detail = value_edit("approval", was, now)

    def finding(rule: Rule, witness: Witness | None = None) -> Finding:
        facts = ["approval", was, now]
        return Finding(
            rule,
            "access",
            wording,
            keyword="approval",
            witness=witness,
            facts=facts,
            cause=cause,
            detail=detail,
            keys=("approval",),
        )

    if not (old.unless or new.unless):
        if was != now:
            stricter = _BY_STRICTNESS.index(now) > _BY_STRICTNESS.index(was)
            yield finding(APPROVAL_ADDED if stricter else APPROVAL_WEAKENED)
    elif "conditional" in (was, now):
        # Nothing shows which calls a handler's function lets through.
        yield finding(APPROVAL_WEAKENED)
    elif not (same(was, now) and same(defaults(old), defaults(new))):
        if same(was, now):
            wording = detail = f"a default that {code('approval.unless')} reads has changed"
            cause = [cause, defaults(old), defaults(new)]
        changes = [(APPROVAL_WEAKENED, new, old), (APPROVAL_ADDED, old, new)]
        for rule, lenient, strict in changes:
            yield from (finding(rule, witness) for witness in exempt_only_in(lenient, strict))


def _when(action: Action) -> Any:
    """`approval` as it would be written without `by`."""
    if isinstance(action.approval, str):
        return action.approval
    return {"unless": action.unless} if action.unless else "always"


def _of_approvers(old: Action, new: Action) -> Iterator[Finding]:
    was, now = set(old.approver_scopes), set(new.approver_scopes)
    message = f"was approved by {_approvers(old)}, and is now approved by {_approvers(new)}"
    facts = ["approval.by", sorted(was), sorted(now)]
    for rule, scopes in ((APPROVER_WEAKENED, was - now), (APPROVER_ADDED, now - was)):
        if scopes:
            yield Finding(rule, "access", message, facts=facts, keys=("approval",))


def _approvers(action: Action) -> str:
    scopes = list(map(code, action.approver_scopes))
    return f"a second person with {series(scopes, limit=len(scopes))}" if scopes else "its caller"
