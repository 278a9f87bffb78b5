"""Runs the calls that share an `idempotencyKey` once."""

import hashlib
import json
from typing import Any

from ...errors import Refusal
from ..calls import Outcome, Refused
from ..once import earlier_outcome, run_once
from ..run import ActionRun, ServedAction, Step
from .rate_limit import check_rate_limit


def replay(served: ServedAction, proceed: Step) -> Step:
    """Comes before approval, so that nobody is asked about a call that has run."""

    async def step(run: ActionRun) -> Outcome:
        own, approval = _keys(run, _key_scope(run)), run.call.approval
        keys = _keys_without_tenant(run) + _keys_of_release_0_2(run)
        if served.action.approval != "never" or approval.stricter or approval.answer:
            keys += own
        return await earlier_outcome(run, keys) or await proceed(run)

    return proceed if served.action.idempotency_key is None else step


def claim_key(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        if not (keys := _keys(run, _key_scope(run))):
            return await proceed(run)
        try:
            # A claim waits for the disk, which a caller who is over its limit must not keep busy.
            await check_rate_limit(run, "runs", count=False)
        except Refused:
            if (earlier := await earlier_outcome(run, keys)) is None:
                raise
            return earlier
        return await run_once(run, keys, proceed, without_tenant=_keys_without_tenant(run))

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


def _key_scope(run: ActionRun) -> Any:
    """The caller and tenant that keys are scoped to. A build refuses a key on a public action."""
    caller = run.caller
    assert caller is not None
    return [caller.id] if caller.tenant is None else {caller.tenant: caller.id}


def _keys_without_tenant(run: ActionRun) -> list[str]:
    """On a server that has a tenant, what this call's keys would be if it had none."""
    caller = run.caller
    return _keys(run, [caller.id]) if caller and caller.tenant is not None else []


def _keys_of_release_0_2(run: ActionRun) -> list[str]:
    """That release kept a key under the claims that the action's placeholders read."""
    caller, names = run.caller, run.served.claims
    return _keys(run, [caller.id, *map(caller.claims.get, names)]) if caller and names else []
