"""Running the calls that share a key once, and giving them all the outcome of that run.

The first call claims the key, on disk, before anything else happens. The claim names that run,
whose lease says that it goes on, and under whose id its outcome is later kept.
"""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import anyio

from ..errors import Effect, RateLimited, Refusal, Timeout
from ..jsontext import canonical
from ..logs import log
from .calls import Failure, Outcome, Queued, Success
from .failures import run_catching
from .run import ActionRun, Step
from .store import Pool, Share, StoreError, StoreFull, lease, retry_on_outage
from .store.outcomes import KEPT_SECONDS, keep_outcome, kept_outcome

KEYS = Pool("keys", 4 * 2**30)

_MARKER = "used in a tenant"
"""What a server with a tenant leaves under the key that one without would claim."""

_LOST = "An earlier call with this key began, and its outcome is lost."
_CUT = "An earlier call with this key was cut short."
_ELSEWHERE = "An earlier call used this key while the server had other settings."
_HAD_A_TENANT = "An earlier call used this key while the server had a `tenant`."
_STALE = (
    "An earlier call with this key succeeded, so do not repeat it. The action's result type has "
    "changed since, so that result cannot be shown."
)
_OTHER_CLAIMS = "An earlier call used this key with a token that had other claims."
_FULL = "The server holds too many of this caller's idempotency keys, and did not run this call."


class _Claim(NamedTuple):
    """What a key holds. All but `run` and `time` are fingerprints."""

    run: str
    time: float
    deployment: str
    identity: str
    sent: str
    filled: str

    @classmethod
    def of(cls, run: ActionRun) -> Self:
        about = ("", run.owner.identity, run.arguments, run.served.shapes.comparable(run.filled))
        return cls(run.id, time.time(), *(_fingerprint(run, value) for value in about))

    @classmethod
    def parse(cls, text: str) -> Self:
        # A claim of release 0.2.0 is not JSON, and does not say whose claims it was made under.
        return cls(*json.loads(text)) if text.startswith("[") else cls("", 0, "", "", "", "")


async def earlier_outcome(run: ActionRun, keys: Sequence[str]) -> Outcome | None:
    """Waits for the run that holds any of these keys. None if none does, or if it frees its key."""
    for key in keys:
        held = await run.served.state.store.get(key)
        if held is not None and (outcome := await _outcome_of(run, key, held)) is not None:
            return outcome
    return None


async def run_once(
    run: ActionRun,
    keys: Sequence[str],
    proceed: Step,
    is_final: Callable[[Outcome], bool] = lambda _: False,
    *,
    without_tenant: Sequence[str] = (),
) -> Outcome:
    """Claim all of these keys and proceed, or give the outcome of the run that holds one.

    A run that certainly had no effect frees its keys, unless its outcome `is_final`. The keys
    `without_tenant` are marked, so that a retry does not run on a release that has no tenant, as
    during a rolling deployment or after a rollback.
    """
    store, claim = run.served.state.store, json.dumps(_Claim.of(run))
    share, taken = Share(KEYS, run.owner.name), []
    outcome = None
    try:
        with lease.renewing(store, run.id):
            # In one order, so that no two calls each wait for a key of the other's.
            for key in sorted(keys):
                # A claim that fails may have been stored all the same.
                taken.append(key)
                while held := await store.swap(key, None, claim, KEPT_SECONDS, share, durable=True):
                    taken.pop()
                    if (earlier := await _outcome_of(run, key, held)) is not None:
                        return earlier
                    taken.append(key)
            for key in without_tenant:
                if (earlier := await _mark(run, key, share)) is not None:
                    return earlier
            run.call.keyed = True
            outcome = await run_catching(proceed, run)
            return outcome
    except StoreFull:
        log.warning("the store has no room for another idempotency key of this caller")
        return Failure.of(RateLimited(600, _FULL))
    finally:
        if taken:
            await _finish(run, taken, claim, outcome, outcome is not None and is_final(outcome))


async def _mark(run: ActionRun, key: str, share: Share) -> Outcome | None:
    """Set the marker or renew it, unless a run has claimed the key. Then give its outcome."""
    store, expected = run.served.state.store, None
    while (held := await store.swap(key, expected, _MARKER, KEPT_SECONDS, share)) != expected:
        if held and (earlier := await _outcome_of(run, key, held)) is not None:
            return earlier
        expected = held if held == _MARKER else None
    return None


async def _finish(
    run: ActionRun, keys: list[str], claim: str, outcome: Outcome | None, final: bool
) -> None:
    """Keep the run's outcome, or free its keys. If the store fails, that goes on being tried."""
    state = run.served.state

    async def free() -> None:
        for key in keys:
            await state.store.swap(key, claim, None)

    kept = outcome or Failure.of(Timeout(run.effect.explain(_CUT)))
    keep = partial(keep_outcome, state.store, run.id, kept, run.owner.name, run.effect)
    ran = run.effect.possible or (run.served.action.read_only and not isinstance(kept, Failure))
    finish = keep if ran or final else free
    try:
        await finish()
    except StoreError as error:
        log.error("cannot store the outcome of %s yet: %s", run.served.name, error)
        task = asyncio.create_task(retry_on_outage(finish))
        state.unstored.add(task)
        task.add_done_callback(state.unstored.discard)


async def _outcome_of(run: ActionRun, key: str, held: str) -> Outcome | None:
    """Waits for the run that holds the key. None if that frees the key."""
    if held == _MARKER:
        has_tenant = run.served.state.contract.server.tenant is not None
        return None if has_tenant else Failure.of(Refusal(Effect.UNKNOWN.explain(_HAD_A_TENANT)))
    store, claim = run.served.state.store, _Claim.parse(held)
    if refusal := _mismatch(run, claim):
        return Failure.of(refusal)
    pause = 0.005
    while True:
        # In this order, since a run keeps its outcome before it lets its lease lapse.
        is_new = abs(time.time() - claim.time) < lease.LEASE_SECONDS
        goes_on = is_new or await lease.is_held(store, claim.run)
        if (outcome := await kept_outcome(store, claim.run)) is not None:
            break
        if await store.get(key) != held:
            return None
        if not goes_on:
            break
        await anyio.sleep(pause := min(2 * pause, 0.25))
    if isinstance(outcome, Queued):
        tasks = run.served.state.tasks
        task = await tasks.read(tasks.key_of(outcome.task_id))
        if task and not task.end and run.call.background is not None:
            return outcome
        if task and not task.end:
            task = await tasks.wait(task, run.call.progress)
        if task and task.end and not task.effect.possible and not run.served.action.read_only:
            await store.swap(key, held, None)
            return None
        outcome = await tasks.outcome(task) if task else None
    if isinstance(outcome, Success) and not run.served.shapes.output.accepts(outcome.value):
        return Failure.of(Refusal(_STALE))
    return outcome or Failure.of(Timeout(Effect.UNKNOWN.explain(_LOST)))


def _mismatch(run: ActionRun, claim: _Claim) -> Refusal | None:
    """Why this call must neither run nor be shown the outcome of the one that made the claim."""
    own, field = _Claim.of(run), run.served.action.idempotency_key
    if claim.deployment != own.deployment:
        return Refusal(Effect.UNKNOWN.explain(_ELSEWHERE))
    if claim.identity != own.identity:
        if run.served.state.contract.server.tenant is None:
            log.warning(
                "a key of %s came again with other claims; if one of them names the tenant, "
                "say so with `server.tenant` in the spec",
                run.served.name,
            )
        return Refusal(Effect.UNKNOWN.explain(_OTHER_CLAIMS))
    if own.sent == claim.sent or claim.filled in (own.filled, _without_defaults(run)):
        return None
    message = Effect.UNKNOWN.explain(f"This `{field}` was used with other arguments.")
    hint = f"To retry, send the same arguments. Only a different request gets a new `{field}`."
    return Refusal(message, hint=hint)


def _without_defaults(run: ActionRun) -> str:
    """The fingerprint that the arguments had before any field with a default was added."""
    fields = run.served.shapes.input.fields
    defaults = {
        name: node.schema["default"] for name, node in fields.items() if "default" in node.schema
    }
    given = {
        name: value
        for name, value in run.filled.items()
        if name not in defaults or canonical(value) != canonical(defaults[name])
    }
    return _fingerprint(run, run.served.shapes.comparable(given))


def _fingerprint(run: ActionRun, value: object) -> str:
    return run.served.state.store.seal("keys").fingerprint(value)[:24]
