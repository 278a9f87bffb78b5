"""What a change to `approval` does: which calls are asked about, and who is asked."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from actionspec.contract import Action
from actionspec.models.decode import decoder
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema

from ...findings import Finding, Rule, Witness
from ...quoting import code, series
from ..compare.differences import Comparison
from .key_rules import same, value_edit
from .rules import APPROVAL_ADDED, APPROVAL_WEAKENED, APPROVER_ADDED, APPROVER_WEAKENED

_BY_STRICTNESS = ("never", "conditional", "always")


def approval_changes(old: Action, new: Action) -> Iterator[Finding]:
    yield from _of_calls(old, new)
    if "never" not in (old.approval, new.approval):
        yield from _of_approvers(old, new)


def _of_calls(old: Action, new: Action) -> Iterator[Finding]:
    was, now = _when(old), _when(new)
    says, cause, detail = value_edit("approval", was, now)

    def finding(rule: Rule, witness: Witness | None = None) -> Finding:
        facts = ["approval", was, now]
        return Finding(
            rule,
            "access",
            says,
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
    elif not (same(was, now) and same(_defaults(old), _defaults(new))):
        if same(was, now):
            says = detail = f"a default that {code('approval.unless')} reads has changed"
            cause = [cause, _defaults(old), _defaults(new)]
        changes = [(APPROVAL_WEAKENED, new, old), (APPROVAL_ADDED, old, new)]
        for rule, lenient, strict in changes:
            yield from (finding(rule, witness) for witness in _only_unasked_in(lenient, strict))


def _when(action: Action) -> Any:
    """`approval` as it would be written without `by`."""
    if isinstance(action.approval, str):
        return action.approval
    return {"unless": action.unless} if action.unless else "always"


def _only_unasked_in(lenient: Action, strict: Action) -> list[Witness | None]:
    """Empty if it is proved that `strict` asks about no call that `lenient` runs unasked.

    Otherwise it holds such a call, or None if none was found.
    """
    if _when(lenient) == "always" or strict.approval == "never":
        return []
    calls = lenient.input | {"allOf": [*lenient.input.get("allOf", ()), _unasked(lenient, any)]}
    comparison = Comparison(calls, _unasked(strict, all), ((), ()), declared=False, arguments=True)
    gaps = [difference for difference in comparison.lost if difference.gap.refuses]
    witnesses = filter(None, map(comparison.witness, gaps))
    proving = (w for w in witnesses if not _asks(lenient, w.value) and _asks(strict, w.value))
    return [next(proving, None)] if gaps else []


def _unasked(action: Action, of_variants: Callable[[Iterable[bool]], bool]) -> Schema:
    """The arguments, before their defaults are filled in, that need no approval.

    The variants of a union may give a field different defaults, so `any` errs on the side of too
    many calls, and `all` of too few.
    """
    if not action.unless:
        return {} if action.approval == "never" else {"not": {}}
    conditions = action.exempt_arguments.fields
    required = [
        name
        for name, defaults in _defaults(action).items()
        if not of_variants(map(conditions[name].accepts, defaults))
    ]
    return action.exempt_arguments.schema | {"required": required}


def _defaults(action: Action) -> dict[str, list[Any]]:
    """For each field that `unless` reads, its default or None in each variant of the input."""
    variants = SchemaNode(action.input).alternatives
    return {
        name: [v.fields[name].schema.get("default") if name in v.fields else None for v in variants]
        for name in action.unless
    }


def _asks(action: Action, arguments: Any) -> bool:
    if not action.unless:
        return action.approval != "never"
    input = SchemaNode(action.input)
    filled = decoder(input, Any)(arguments) if input.accepts(arguments) else arguments
    return not action.exempt_arguments.accepts(filled)


def _of_approvers(old: Action, new: Action) -> Iterator[Finding]:
    was, now = set(old.approver_scopes), set(new.approver_scopes)
    message = f"was approved by {_approvers(old)}, and is now approved by {_approvers(new)}"
    facts = ["approval.by", sorted(was), sorted(now)]
    for rule, scopes in ((APPROVER_WEAKENED, was - now), (APPROVER_ADDED, now - was)):
        if scopes:
            yield Finding(rule, "access", message, facts=facts, keys=("approval",))


def _approvers(action: Action) -> str:
    scopes = list(map(code, action.approver_scopes))
    return f"a second person with {series(scopes, most=len(scopes))}" if scopes else "its caller"
