"""Lets a call that needs approval go on only after a yes.

A surface either asks on the spot, or takes the question back to its caller with a token. The token
seals what was asked and names a ticket in the store, which the first answer spends. Where a surface
can do neither, or a second person must decide, `decision.py` takes over.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...errors import ApprovalDenied, Effect, RateLimited
from ...logs import log_fault
from ..approvals import new_ticket
from ..calls import ApprovalAnswer, Failure, Outcome, Pending, Refused, Unanswered
from ..failures import run_catching
from ..once import run_once
from ..run import ActionRun, ServedAction, Step
from ..store import Pool, Share, StoreError
from .decision import await_decision, write_request
from .rate_limit import check_rate_limit

_TICKETS = Pool("approval-tickets", 32 * 2**20, evicts=True)
_STALE = "This approval is used, expired or for another call. The action did not run again."


def approve(served: ServedAction, proceed: Step) -> Step:
    may_ask, has_approvers = served.action.approval != "never", served.action.approver_scopes

    async def step(run: ActionRun) -> Outcome:
        approval = run.call.approval
        if has_approvers and not await _is_exempt(run):
            # Nothing that the caller's own surface says stands in for the second person.
            await check_rate_limit(run, "runs", count=False)
            await await_decision(run, has_approvers)
        elif approval.answer is not None:
            # Even if the call would not be asked about now, a no stops it and a yes works once.
            await _read_answer(run, approval.answer)
        elif may_ask or approval.stricter is not None:
            if not approval.repeats:
                await check_rate_limit(run, "runs", count=False)
            if await _needs_approval(run):
                await _ask(run)
        return await proceed(run)

    return step


def spend_approval(served: ServedAction, proceed: Step) -> Step:
    """Comes after the idempotency claim, so that retries with one approval share one outcome."""
    state = served.state

    async def spend(run: ActionRun) -> Outcome:
        assert run.ticket is not None
        if not await state.store.spend(run.ticket):
            run.approval = "denied"
            return Failure.of(ApprovalDenied(_STALE))
        outcome = await run_catching(proceed, run)
        if _must_retry(run, outcome):
            # The caller is told to retry, which should not take a second approval.
            seconds = run.decided.seconds if run.decided else state.approval_seconds
            await state.store.issue(run.ticket, seconds, Share(_TICKETS, run.owner.name))
        return outcome

    async def step(run: ActionRun) -> Outcome:
        if run.decided is None:
            return await (proceed(run) if run.ticket is None else spend(run))
        # The calls that joined one request are retries of each other, with its id as their key.
        key = f"approved-run/{run.decided.id}"
        outcome = await run_once(run, [key], spend, lambda ended: not _must_retry(run, ended))
        if not _must_retry(run, outcome):
            # If this fails, the next call finds the outcome or the spent ticket, and closes it.
            with suppress(StoreError):
                await state.approvals.close(run.decided)
        return outcome

    return step


def _must_retry(run: ActionRun, outcome: Outcome) -> bool:
    limited = isinstance(outcome, Failure) and outcome.tag == RateLimited._tag
    return limited and run.effect is Effect.NOT_STARTED


async def _is_exempt(run: ActionRun) -> bool:
    """Whether `approval.unless` holds."""
    if not run.served.action.unless:
        return False
    return await run.process_input(partial(run.served.action.exempt_arguments.accepts, run.filled))


async def _needs_approval(run: ActionRun) -> bool:
    served, stricter = run.served, run.call.approval.stricter
    if served.action.approval not in ("never", "conditional") and not await _is_exempt(run):
        return True
    try:
        if stricter is not None and stricter(run.input):
            return True
        if served.action.approval != "conditional":
            return False
        assert served.code.needs_approval is not None
        decide = served.code.needs_approval()
        return await run.invoke_hook(decide, run.input, run.context) is not False
    except Exception as error:  # noqa: BLE001
        problem = f"cannot tell whether {served.name} needs approval, so asking"
        log_fault(logging.WARNING, problem, error)
        return True


async def _ask(run: ActionRun) -> None:
    """Returns only on a yes."""
    approvals, approval = run.served.state.approvals, run.call.approval
    if approval.by_host:
        run.approval = "host"
        return
    stored = await approvals.current(run.fingerprint)
    can_ask = (approval.ask is not None or approval.can_return) and not approval.unanswered
    if not can_ask or (stored and stored.state != "waiting"):
        return await await_decision(run, unanswered=approval.unanswered)
    if not approval.repeats:
        await check_rate_limit(run, "questions")
    request, _ = await write_request(run)
    run.approval = "asked"
    if approval.ask is None:
        raise Refused(Pending(replace(request, token=await _issue(run), sent=run.arguments)))
    asked_at = time.time()
    try:
        approved = await approval.ask(request) is True
    except Unanswered:
        return await await_decision(run, unanswered=True)
    approved = approved and not await approvals.declined_since(run.fingerprint, asked_at)
    await approvals.withdraw(run.fingerprint)
    run.approval = "granted" if approved else "denied"
    if not approved:
        raise Refused(ApprovalDenied())


async def _issue(run: ActionRun) -> str:
    store, seconds = run.served.state.store, run.served.state.approval_seconds
    ticket = new_ticket()
    await store.issue(ticket, seconds, Share(_TICKETS, run.owner.name))
    return store.seal("approval").seal([ticket, run.fingerprint, time.time() + seconds])


async def _read_answer(run: ActionRun, answer: ApprovalAnswer) -> None:
    """Returns only on a yes to this very call, whose ticket it leaves for `spend_approval`."""
    state, store = run.served.state, run.served.state.store
    run.approval = "denied"
    ticket, asked, expiry = store.seal("approval").unseal(answer.token) or ("", "", 0)
    if asked != run.fingerprint or time.time() >= expiry:
        raise Refused(ApprovalDenied(_STALE))
    await state.approvals.withdraw(asked)
    asked_at = expiry - state.approval_seconds
    if answer.approved is not True or await state.approvals.declined_since(asked, asked_at):
        raise Refused(ApprovalDenied(None if await store.spend(ticket) else _STALE))
    run.approval, run.ticket = "granted", ticket
