"""One request between the SDK and the pipeline: its `Call`, its approval, and its result."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS
from pydantic import ValidationError

from ...context import ClientInfo
from ...contract import Action
from ...pipeline.calls import (
    Approval,
    ApprovalAnswer,
    ApprovalRequest,
    Call,
    McpRequest,
    Outcome,
    Pending,
    Refused,
    Success,
    Unanswered,
    as_failure,
)
from ..content import error_result, success_result
from ..protocol import APPROVAL_FORM, APPROVAL_KEY, APPROVAL_PAGE_KEY, approves, is_modern
from .peer import Peer

Request: TypeAlias = ServerRequestContext[Any, Any]

_CANNOT_ASK = Approval()


def call_from(
    request: Request, peer: Peer, action: str, arguments: Any, approval: Approval = _CANNOT_ASK
) -> Call:
    """The call of an action on behalf of the client that sent this request."""
    hello = request.session.client_params
    client = hello.client_info if hello else None
    return Call(
        action,
        arguments,
        caller=peer.caller,
        address=peer.address,
        client=ClientInfo(client.name, client.version, client.title) if client else None,
        progress=request.session.report_progress,
        trace=(request.params or {}).get("_meta"),
        approval=approval,
        surface="mcp",
        request=McpRequest(request.method, request.request_id, request.protocol_version),
        token=peer.token,
    )


def approval_of(request: Request, peer: Peer, action: Action, seconds: float) -> Approval:
    """The answer that a `tools/call` brings, and how its client can be asked, within `seconds`."""
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    approval = _with_answer(request, peer.approval)
    if modes is None or (action.approval == "never" and not action.task):
        return approval
    # An elicitation capability that names no mode means forms.
    forms, links = modes.form is not None or modes.url is None, modes.url is not None
    if is_modern(request.protocol_version):
        return_link = partial(_return_link, request) if links else None
        return replace(approval, can_return=forms, send_link=return_link)
    if not request.session.can_send_request:
        return replace(approval, needs_session=forms)
    return replace(
        approval,
        ask=partial(_elicit_form, request, seconds) if forms else None,
        send_link=partial(_elicit_link, request) if links else None,
    )


def _with_answer(request: Request, approval: Approval) -> Approval:
    """A retry that lacks its answer has none: MCP says to ask such a client again."""
    match request.params:
        case {"requestState": str(token), "inputResponses": dict(given)} if APPROVAL_KEY in given:
            try:
                return replace(
                    approval, answer=ApprovalAnswer(token, _says_yes(given[APPROVAL_KEY]))
                )
            except Unanswered:
                return replace(approval, unanswered=True)
    return approval


def _says_yes(result: Any, test: Callable[[Any], bool] = approves) -> bool:
    if isinstance(result, dict) and result.get("action") == "cancel":
        raise Unanswered
    return test(result)


def _accepts(result: Any) -> bool:
    return isinstance(result, dict) and result.get("action") == "accept"


async def _elicit_form(request: Request, seconds: float, question: ApprovalRequest) -> bool:
    with anyio.move_on_after(seconds), suppress(MCPError, ValidationError):
        session = request.session
        result = await session.elicit_form(question.message, APPROVAL_FORM, request.request_id)
        return _says_yes(result.model_dump())
    raise Unanswered


async def _elicit_link(request: Request, question: ApprovalRequest, is_new: bool) -> bool:
    if not is_new:
        return True
    with suppress(MCPError, ValidationError):
        url, id = str(question.url), secrets.token_hex(8)
        result = await request.session.elicit_url(question.message, url, id, request.request_id)
        return _says_yes(result.model_dump(), _accepts)
    raise Unanswered


async def _return_link(request: Request, question: ApprovalRequest, is_new: bool) -> bool:
    """Ends the call with the link. The client then calls again, and says what its user did."""
    if is_new:
        raise Refused(Pending(question))
    match request.params:
        case {"inputResponses": dict(given)} if APPROVAL_PAGE_KEY in given:
            return _says_yes(given[APPROVAL_PAGE_KEY], _accepts)
    return True


def _input_required(question: ApprovalRequest) -> dict[str, Any]:
    def asking(key: str, **params: Any) -> dict[str, Any]:
        asked = {"method": "elicitation/create", "params": {**params, "message": question.message}}
        return {"resultType": "input_required", "inputRequests": {key: asked}}

    if question.url is not None:
        return asking(APPROVAL_PAGE_KEY, mode="url", url=question.url)
    form = asking(APPROVAL_KEY, mode="form", requestedSchema=APPROVAL_FORM)
    return form | {"requestState": question.token}


def tool_result(action: Action, outcome: Outcome, revision: str) -> dict[str, Any]:
    """The result of a `tools/call`. Raises MCPError where the revision wants a protocol error."""
    if isinstance(outcome, Success):
        return {"resultType": "complete", **success_result(action, outcome, revision)}
    if isinstance(outcome, Pending):
        return _input_required(outcome.request)
    outcome = as_failure(outcome)
    if outcome.tag == "InvalidInput" and revision < "2025-11-25":
        raise MCPError(INVALID_PARAMS, outcome.text, outcome.body)
    return {"resultType": "complete", **error_result(outcome.text)}


def success_or_error(outcome: Outcome, **details: Any) -> Success:
    """For resources and prompts, whose results cannot hold an error: raises a failure as MCPError.

    `details` join the error's data.
    """
    if isinstance(outcome, Success):
        return outcome
    failure = as_failure(outcome)
    code = INTERNAL_ERROR if failure.status >= 500 else INVALID_PARAMS
    raise MCPError(code, failure.text, details | failure.body)
