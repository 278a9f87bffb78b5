"""Runs the calls that share an `idempotencyKey` once."""

import hashlib
import json
from typing import Any

from ...errors import Refusal
from ..calls import Outcome, Refused
from ..once import earlier_outcome, run_once
from ..run import ActionRun, ServedAction, Step


def replay(served: ServedAction, proceed: Step) -> Step:
    """Comes before approval, so that nobody is asked about a call that has run."""

    async def step(run: ActionRun) -> Outcome:
        own, approval = _keys(run, _holder(run)), run.call.approval
        keys = [key for holder in _former_holders(run) for key in _keys(run, holder)]
        if served.action.approval != "never" or approval.stricter or approval.answer:
            keys += own
        return await earlier_outcome(run, keys) or await proceed(run)

    return proceed if served.action.idempotency_key is None else step


def claim_key(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        keys = _keys(run, _holder(run))
        return await (run_once(run, keys, proceed) if keys else proceed(run))

    return proceed if served.action.idempotency_key is None else step


def _keys(run: ActionRun, holder: Any) -> list[str]:
    """Where the store holds this call's key, if it has one: once for each name of its action."""
    served, field = run.served, run.served.action.idempotency_key
    if (value := run.filled.get(field or "")) is None:
        return []
    if value == "":
        # Hosts send this for a field that was left blank, so unrelated calls would share it.
        hint = f"Give each new request a new `{field}`."
        raise Refused(Refusal(f"`{field}` is empty. This call did not run.", hint=hint))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    names = (served.name, *served.action.aliases)
    scopes = ([served.state.contract.server.name, name, holder, value] for name in names)
    texts = (json.dumps(scope, sort_keys=True, default=str) for scope in scopes)
    return ["key/" + hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts]


def _holder(run: ActionRun) -> Any:
    """Whose keys these are. A build refuses a key on a public action."""
    caller = run.caller
    assert caller is not None
    return [caller.id] if caller.tenant is None else {caller.tenant: caller.id}


def _former_holders(run: ActionRun) -> list[Any]:
    """Whose this call's key was before the server had a tenant, and in release 0.2.0."""
    caller = run.caller
    assert caller is not None
    claims = [caller.claims.get(name) for name in run.served.claims]
    return [[caller.id]] * (caller.tenant is not None) + [[caller.id, *claims]] * bool(claims)
