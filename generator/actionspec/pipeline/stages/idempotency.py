"""Runs the calls that share an `idempotencyKey` once, and gives them all the outcome of that run.

The first call claims the key with a fingerprint of its arguments and its own id. Under that id the
store says that the run is going on, and later holds its sealed outcome.
"""

import hashlib
import json
import logging

import anyio

from ...errors import Effect, RateLimited, Refusal, Timeout
from ...logs import log, log_fault
from ..calls import Failure, Outcome, Queued, Refused, Success, outcome_from_json, outcome_to_json
from ..failures import run_catching
from ..run import ActionRun, ServedAction, Step
from ..store import Store, StoreFull

KEPT_SECONDS = 24 * 3600

_LEASE_SECONDS = 15
_RUNNING = "running"
_UNKNOWN = Effect.UNKNOWN.explain("An earlier call with this key began, and its outcome is lost.")
_CUT = Effect.UNKNOWN.explain("An earlier call with this key was cut short.")
_FULL = "The server holds too many of this caller's idempotency keys, and did not run this call."


def replay(served: ServedAction, proceed: Step) -> Step:
    """Comes before approval, so that nobody is asked about a call that has run."""

    async def step(run: ActionRun) -> Outcome:
        held = (key := _key(run)) and await served.state.store.get(key)
        return (key and held and await _outcome_of(run, key, held)) or await proceed(run)

    return proceed if served.action.idempotency_key is None else step


def claim_key(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        if (key := _key(run)) is None:
            return await proceed(run)
        while (held := await _claim(run, key)) is not None:
            if (earlier := await _outcome_of(run, key, held)) is not None:
                return earlier
        run.claim, outcome = key, None
        try:
            async with anyio.create_task_group() as tasks:
                if served.state.store.shared:
                    tasks.start_soon(_renew_lease, served.state.store, run.id)
                outcome = await run_catching(proceed, run)
                tasks.cancel_scope.cancel()
        finally:
            await _record(run, f"run/{run.id}", outcome)
        assert outcome is not None
        return outcome

    return proceed if served.action.idempotency_key is None else step


def record_task(served: ServedAction, proceed: Step) -> Step:
    """Keeps the outcome of a task, whose key was claimed by the call that made it."""

    async def step(run: ActionRun) -> Outcome:
        outcome = None
        try:
            outcome = await run_catching(proceed, run)
            return outcome
        finally:
            if run.claim is not None:
                await _record(run, f"task/{run.id}", outcome)

    return proceed if served.action.idempotency_key is None else step


def _key(run: ActionRun) -> str | None:
    """Where the store holds this call's key, if the call has one."""
    served, field = run.served, run.served.action.idempotency_key
    if (value := run.filled.get(field or "")) is None:
        return None
    if value == "":
        # Hosts send this for a field that was left blank, so unrelated calls would share it.
        raise Refused(Refusal(f"`{field}` is empty. This call did not run.", hint=_new_key(field)))
    scope = [served.state.contract.server.name, served.name, run.owner.identity, value]
    return "key/" + hashlib.sha256(json.dumps(scope, sort_keys=True).encode()).hexdigest()[:32]


def _new_key(field: str | None) -> str:
    return f"Give each new request a new `{field}`."


def _fingerprint(run: ActionRun) -> str:
    return run.served.state.store.seal("idempotency").fingerprint(run.filled)


async def _claim(run: ActionRun, key: str) -> str | None:
    """None if this call now holds the key, and otherwise the claim of the call that does."""
    store, owner = run.served.state.store, run.caller.id if run.caller else ""
    # A replica can die without a word, so there the mark lapses unless it is renewed.
    await store.put(f"run/{run.id}", _RUNNING, _LEASE_SECONDS if store.shared else KEPT_SECONDS)
    try:
        held = await store.claim(owner, key, f"{_fingerprint(run)} {run.id}", KEPT_SECONDS)
    except StoreFull:
        await store.delete(f"run/{run.id}")
        log.warning("there is no room in memory for another idempotency key; use --store")
        raise Refused(RateLimited(600, _FULL)) from None
    if held is not None:
        await store.delete(f"run/{run.id}")
    return held


async def _renew_lease(store: Store, id: str) -> None:
    while True:
        await anyio.sleep(_LEASE_SECONDS / 5)
        try:
            await store.put(f"run/{id}", _RUNNING, _LEASE_SECONDS)
        except Exception as error:  # noqa: BLE001
            log.warning("cannot tell the store that a call is still running: %s", error)


async def _record(run: ActionRun, place: str, outcome: Outcome | None) -> None:
    """Keep the outcome of the run that holds a key, or free the key if nothing was done."""
    assert run.claim is not None
    store = run.served.state.store
    try:
        if not run.effect.possible:
            await store.delete(run.claim)
            await store.delete(place)
        else:
            kept = outcome_to_json(outcome or Failure.of(Timeout(_CUT)))
            await store.put(place, store.seal("idempotency").seal(kept), KEPT_SECONDS)
    except Exception as error:  # noqa: BLE001
        # This caller still gets the outcome. A retry is told that it is lost.
        log_fault(logging.ERROR, f"cannot store the outcome of {run.served.name}", error)


async def _outcome_of(run: ActionRun, key: str, held: str) -> Outcome | None:
    """Waits for the run that holds the key. None if that frees the key."""
    store = run.served.state.store
    fingerprint, id = held.split()
    if fingerprint != _fingerprint(run):
        field = run.served.action.idempotency_key
        message = f"This `{field}` was used with other arguments. This call did not run."
        return Failure.of(Refusal(message, hint=_new_key(field)))
    pause = 0.01
    while (state := await store.get(f"run/{id}")) == _RUNNING:
        await anyio.sleep(pause := min(2 * pause, 0.25))
    if state is None and await store.get(key) != held:
        return None
    outcome = _unsealed(run, state)
    if isinstance(outcome, Queued):
        final = await store.get(f"task/{id}")
        return outcome if final is None else _unsealed(run, final)
    return outcome


def _unsealed(run: ActionRun, state: str | None) -> Outcome:
    kept = state and run.served.state.store.seal("idempotency").unseal(state)
    outcome = outcome_from_json(kept) if kept else None
    # The contract may have changed since.
    stale = isinstance(outcome, Success) and not run.served.shapes.output.accepts(outcome.value)
    return Failure.of(Timeout(_UNKNOWN)) if outcome is None or stale else outcome
