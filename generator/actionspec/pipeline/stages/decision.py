"""Puts a call's approval request in the store, gets it to a person, and waits for them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

import anyio

from ...contract import FromHandler
from ...contract.placeholders import Values, fill_message
from ...errors import ASK_IN_A_CLIENT, ActionError, ApprovalDenied, ApprovalRequired, RateLimited
from ...jsontext import cut
from ...logs import filter_records, log_fault
from ...schema.redact import redact_fields
from ..approvals import SECOND_PERSON_SECONDS, WaitingRequest, has_expired, new_id
from ..calls import ApprovalRequest, Refused, SendLink, Unanswered
from ..question import Question, display_name, one_line, write_question
from ..run import ActionRun
from ..store import StoreFull
from .rate_limit import check_rate_limit

_POLL_SECONDS = 0.2
_SECONDS_TO_NOTIFY = 10
_SURFACES = {"mcp": "an assistant or app", "rest": "the REST API", "cli": "the command line"}

_DECLINED = "A person declined this call, so the action did not run."
_NOBODY_ASKED = "The host dismissed the question, so nobody was asked. The action has not run."
_REPEAT = (
    "The same call was approved a short while ago and may have taken effect, so check before you "
    "repeat it. This one has not run, and needs a new approval."
)
_TOO_MANY = "Too many of this caller's calls wait for approval. This one did not run."
_AT_URL = "Give the user the link in `url`, where they can approve it."
_SECOND_AT_URL = "A second person must approve it. Ask the user to send them the link in `url`."
_SECOND_NO_PAGE = (
    "A second person must approve it, on the page that `http --approval-client-id` serves from "
    "the same store. This process serves none. Tell the user."
)
_IN_BROWSER = "The approval page was opened in the user's browser. Ask them to decide there."
_NO_SESSION = (
    "This connection has no session or no stream, so the server cannot send a form over it. Tell "
    "the user that the server's operator can serve an approval page with `--approval-client-id`."
)
_IN_TERMINAL = " A person can also decide in a terminal, with `python -m {} approvals`."
_EXPIRED = "Nobody decided in time, so the request has expired. The action has not run."
_ASK_ANEW = "Tell the user. If they still want it, repeat the call, which makes a new request."


async def await_decision(
    run: ActionRun, approver_scopes: tuple[str, ...] = (), *, unanswered: bool = False
) -> None:
    """Returns only on a yes, which it leaves for `spend_approval`.

    With `unanswered`, the host has just dismissed this question, so nothing more is opened.
    """
    approvals, approval = run.served.state.approvals, run.call.approval
    request, is_new = await approvals.current(run.fingerprint), False
    if request is None:
        request, is_new = await _add(run, approver_scopes, count=not unanswered)
    run.approval, url, shown = "asked", _public_url(run, request), False
    if request.state == "waiting" and not unanswered:
        show = None
        if approval.local_page and not approver_scopes:
            show = partial(approval.local_page.open, request.id)
        elif approval.send_link and url:
            show = partial(_send_link, run, approval.send_link, request, is_new)
        if show is not None:
            request, shown = await _wait(run, request, show)
    if request.state == "waiting":
        raise Refused(_still_waiting(run, request, shown=shown, unanswered=unanswered))
    run.approver = request.approver
    if request.state == "declined":
        run.approval = "denied"
        await approvals.close(request)
        raise Refused(ApprovalDenied(_DECLINED, reason=request.reason))
    run.approval, run.ticket, run.decided = "granted", request.ticket, request


async def _add(
    run: ActionRun, approver_scopes: tuple[str, ...], *, count: bool
) -> tuple[WaitingRequest, bool]:
    """The request that now waits for this call, and whether this call made it."""
    state, owner, client = run.served.state, run.owner, run.call.client
    if count:
        await check_rate_limit(run, "questions")
    asked, question = await write_request(run)
    seconds = SECOND_PERSON_SECONDS if approver_scopes else state.approval_seconds
    through = _SURFACES.get(run.call.surface, "an application")
    before = await state.approvals.latest(run.fingerprint)
    new = WaitingRequest(
        id=new_id(run.fingerprint, seconds),
        seconds=seconds,
        question=question,
        asked_by=display_name(owner.caller) if owner.caller else "a caller who is not signed in",
        client=one_line(cut(client.title or client.name)) if client else through,
        deployment=state.deployment,
        action=run.served.name,
        action_digest=run.served.digest,
        caller=owner.caller.id if owner.caller else None,
        tenant=owner.caller.tenant if owner.caller else None,
        identity=owner.identity_in_any_client,
        approver_scopes=approver_scopes,
        is_repeat=before is not None and before.state == "approved",
    )
    # A host that gives up just now must not leave a request of which nobody is told.
    with anyio.CancelScope(shield=True):
        try:
            request = await state.approvals.add(new, owner)
        except StoreFull:
            # Where no page would have shown it, a later retry is no cure, and a form still is.
            has_page = run.call.approval.local_page or _public_url(run, new)
            if not (has_page or approver_scopes):
                raise Refused(ApprovalRequired(asked.question, message=_TOO_MANY)) from None
            raise Refused(RateLimited(60, _TOO_MANY)) from None
        if request is new and state.hooks.approval_requested is not None:
            await _notify(run, new, asked)
    return request, request is new


async def _notify(run: ActionRun, request: WaitingRequest, asked: ApprovalRequest) -> None:
    """Call the `approval_requested` hook. The request waits whether or not that works."""
    served, page = run.served, run.call.approval.local_page
    url = _public_url(run, request)
    if page and not request.approver_scopes:
        run.secrets.add([url := page.url(request.id)])
        filter_records()
    told = replace(asked, question=request.question.heading, url=url)
    hook = served.state.hooks.approval_requested
    assert hook is not None
    try:
        with anyio.fail_after(_SECONDS_TO_NOTIFY):
            await run.invoke_hook(hook, told, served.state.services)
    except Exception as error:  # noqa: BLE001
        problem = f"`approval_requested` failed, so nobody may know that {served.name} waits"
        log_fault(logging.ERROR, problem, error)


def _public_url(run: ActionRun, request: WaitingRequest) -> str | None:
    """None if no page is served, or if the call has no caller who could sign in to it."""
    page = run.served.state.approvals.page_url
    return f"{page}/{request.id}" if page and request.caller is not None else None


async def _send_link(run: ActionRun, send: SendLink, request: WaitingRequest, is_new: bool) -> bool:
    question, url = request.question, _public_url(run, request)
    whose = "A second person must approve this" if request.approver_scopes else "Approve or decline"
    message = f"{question.heading}\n{whose} on the server's approval page."
    try:
        if await send(
            ApprovalRequest(run.served.name, question.arguments, message, url=url), is_new
        ):
            return True
    except Unanswered:
        return False
    # With `by`, the caller has only declined to visit a page on which they could not decide.
    if not request.approver_scopes:
        await run.served.state.approvals.decide(request.id, approved=False)
    return False


async def _wait(
    run: ActionRun, request: WaitingRequest, show: Callable[[], Awaitable[bool]]
) -> tuple[WaitingRequest, bool]:
    """The request once it is decided or the wait is over, and whether a person was shown it."""
    state = run.served.state
    deadline = time.monotonic() + state.wait_seconds
    # It may last as long as a browser runs, and the decision must not wait for that.
    showing = asyncio.ensure_future(show())
    try:
        while True:
            await (
                anyio.sleep(_POLL_SECONDS)
                if showing.done()
                else asyncio.wait([showing], timeout=_POLL_SECONDS)
            )
            shown = not showing.done() or showing.result()
            latest = await state.approvals.find(request.id)
            over = not shown or state.writes.draining or time.monotonic() >= deadline
            if over or latest is None or latest.state != "waiting":
                return latest or request, shown
    finally:
        showing.cancel()


def _still_waiting(
    run: ActionRun, request: WaitingRequest, *, shown: bool, unanswered: bool
) -> ApprovalRequired:
    state, url = run.served.state, _public_url(run, request)
    question = request.question.heading if run.served.action.question else None
    if has_expired(request.id):
        return ApprovalRequired(question, message=_EXPIRED, hint=_ASK_ANEW)
    if request.approver_scopes:
        hint = _SECOND_AT_URL if url else _SECOND_NO_PAGE
    elif url:
        hint = _AT_URL
    else:
        unshown = _NO_SESSION if run.call.approval.needs_session else ASK_IN_A_CLIENT
        hint = _IN_BROWSER if shown else unshown
        # It is also the way back for someone who has closed the page.
        hint += "" if state.store.in_memory else _IN_TERMINAL.format(state.package)
    message = _REPEAT if request.is_repeat else _NOBODY_ASKED if unanswered else None
    return ApprovalRequired(question, url=url, message=message, hint=hint)


async def write_request(run: ActionRun) -> tuple[ApprovalRequest, Question]:
    """The question about a call, as a surface is given it and as a page shows it."""
    served, own = run.served, await _own_question(run)

    def write() -> tuple[ApprovalRequest, Question]:
        masked = redact_fields(served.shapes.input, run.filled)
        line = None if own is None else one_line(own)
        server = served.state.contract.server.name
        question = write_question(server, served.name, served.action, masked, line)
        request = ApprovalRequest(
            served.name, masked, question.text, question=line, caller=run.owner.caller
        )
        return request, question

    return await run.process_input(write)


async def _own_question(run: ActionRun) -> str | None:
    """The action's `question`, filled in. None stands for the plain question."""
    served, question = run.served, run.served.action.question
    if question is None:
        return None
    if not isinstance(question, FromHandler):
        input = served.shapes.input
        arguments, settings = redact_fields(input, run.filled), served.state.redacted_settings
        return fill_message(question, Values(input.declared_keys, arguments, settings, run.caller))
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
