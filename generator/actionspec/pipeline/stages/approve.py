"""Lets a call that needs approval go on only after a yes.

A surface either asks on the spot, or takes the question back to its caller with a token. The token
seals what was asked and names a ticket in the store, which the first answer spends.
"""

import logging
import secrets
import time
from dataclasses import replace
from functools import partial

from ...contract import FromHandler
from ...contract.placeholders import Values, fill_message
from ...errors import ActionError, ApprovalDenied, ApprovalRequired, Effect, RateLimited
from ...logs import log_fault
from ...schema.redact import redact_fields
from ..calls import ApprovalAnswer, ApprovalRequest, Failure, Outcome, Pending, Refused
from ..failures import run_catching
from ..question import one_line
from ..run import ActionRun, ServedAction, Step
from .rate_limit import hold_to_limit

_STALE = "This approval is used, expired or for another call. The action did not run again."


def approve(served: ServedAction, proceed: Step) -> Step:
    may_ask = served.action.approval != "never"

    async def step(run: ActionRun) -> Outcome:
        approval = run.call.approval
        if served.action.approver_scopes and not await _is_exempt(run):
            raise Refused(ApprovalRequired())
        if approval.answer is not None:
            # Even if the call would not be asked about now, a no stops it and a yes works once.
            await _read_answer(run, approval.answer)
        elif may_ask or approval.stricter is not None:
            if not approval.repeats:
                await hold_to_limit(run, "runs", count=False)
            if await _needs_approval(run):
                await _ask(run)
        return await proceed(run)

    return step


def spend_approval(served: ServedAction, proceed: Step) -> Step:
    """Comes after the idempotency claim, so that retries with one approval share one outcome."""
    store = served.state.store

    async def step(run: ActionRun) -> Outcome:
        if run.ticket is None:
            return await proceed(run)
        if not await store.spend(run.ticket):
            run.approval = "denied"
            return Failure.of(ApprovalDenied(_STALE))
        outcome = await run_catching(proceed, run)
        limited = isinstance(outcome, Failure) and outcome.tag == RateLimited._tag
        if limited and run.effect is Effect.NOT_STARTED:
            # The caller is told to retry, which should not take a second approval.
            await store.issue(run.ticket, served.state.approval_seconds)
        return outcome

    return step


async def _is_exempt(run: ActionRun) -> bool:
    """Whether `approval.unless` holds."""
    if not run.served.action.unless:
        return False
    holds = partial(run.served.action.exempt_arguments.accepts, run.filled)
    return await run.off_the_loop(holds) if run.costly else holds()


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
    served, approval = run.served, run.call.approval
    if not approval.repeats:
        await hold_to_limit(run, "questions")
    question = await _own_question(run)
    if approval.ask is None and not approval.can_return:
        raise Refused(ApprovalRequired(question and one_line(question)))
    server = served.state.contract.server.name
    write = partial(ApprovalRequest.about, server, served.name, served.action, run.filled, question)
    request = await run.off_the_loop(write) if run.costly else write()
    run.approval = "asked"
    if approval.ask is None:
        raise Refused(Pending(replace(request, token=await _issue(run), sent=run.arguments)))
    if await approval.ask(request) is not True:
        run.approval = "denied"
        raise Refused(ApprovalDenied())
    run.approval = "granted"


async def _own_question(run: ActionRun) -> str | None:
    """The action's `question`, filled in. None stands for the plain question."""
    served, question = run.served, run.served.action.question
    if question is None:
        return None
    if not isinstance(question, FromHandler):
        input = served.shapes.input
        arguments, settings = redact_fields(input, run.filled), served.state.redacted_settings
        return fill_message(question, Values(served.shapes.keys, arguments, settings, run.caller))
    try:
        assert served.code.question is not None
        text = await run.invoke_hook(served.code.question(), run.input, run.context)
        if not isinstance(text, str) or not text.strip():
            raise TypeError("`question` must return some text")
    except ActionError:
        raise
    except Exception as error:  # noqa: BLE001
        problem = f"cannot write the question of {served.name}, so asking the plain one"
        log_fault(logging.WARNING, problem, error)
        return None
    return run.secrets.redact(text)


async def _issue(run: ActionRun) -> str:
    store, seconds = run.served.state.store, run.served.state.approval_seconds
    ticket = f"approval/{secrets.token_urlsafe(16)}"
    await store.issue(ticket, seconds)
    return store.seal("approval").seal([ticket, _subject(run), time.time() + seconds])


async def _read_answer(run: ActionRun, answer: ApprovalAnswer) -> None:
    """Returns only on a yes to this very call, whose ticket it leaves for `spend_approval`."""
    store = run.served.state.store
    run.approval = "denied"
    ticket, subject, expiry = store.seal("approval").unseal(answer.token) or ("", "", 0)
    if subject != _subject(run) or time.time() >= expiry:
        raise Refused(ApprovalDenied(_STALE))
    if answer.approved is not True:
        raise Refused(ApprovalDenied(None if await store.spend(ticket) else _STALE))
    run.approval, run.ticket = "granted", ticket


def _subject(run: ActionRun) -> str:
    """What an approval is for: this caller, these arguments, and the contract that was shown."""
    served = run.served
    server = served.state.contract.server.name
    subject = [server, run.owner.identity, served.name, served.digest, run.filled]
    return served.state.store.seal("approval").fingerprint(subject)
