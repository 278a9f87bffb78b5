"""One request between the SDK and the pipeline: its `Call`, its approval, and its result."""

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
    Success,
    as_failure,
)
from ..content import error_result, success_result
from ..protocol import APPROVAL_FORM, APPROVAL_KEY, approves, is_modern
from .peer import Peer

Request: TypeAlias = ServerRequestContext[Any, Any]

_CANNOT_ASK = Approval()
_RETURNS_QUESTIONS = Approval(can_return=True)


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


def approval_of(request: Request, peer: Peer, seconds: float) -> Approval:
    """The answer that a `tools/call` brings, and how its client can be asked, within `seconds`."""
    answer = _answer(request)
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # An elicitation capability that names no mode means forms.
    if modes is not None and (modes.form is not None or modes.url is None):
        if is_modern(request.protocol_version):
            return Approval(answer=answer, can_return=True) if answer else _RETURNS_QUESTIONS
        if peer.can_ask and request.session.can_send_request:
            return Approval(answer=answer, ask=partial(_elicit, request, seconds))
    return Approval(answer=answer) if answer else _CANNOT_ASK


def _answer(request: Request) -> ApprovalAnswer | None:
    """None for a retry that lacks its answer too: MCP says to ask such a client again."""
    match request.params:
        case {"requestState": str(token), "inputResponses": dict(responses)}:
            if APPROVAL_KEY in responses:
                return ApprovalAnswer(token, approves(responses[APPROVAL_KEY]))
    return None


async def _elicit(request: Request, seconds: float, question: ApprovalRequest) -> bool:
    with anyio.move_on_after(seconds):
        try:
            answer = await request.session.elicit_form(
                question.message, APPROVAL_FORM, request.request_id
            )
        except (MCPError, ValidationError):
            return False
        return approves(answer.model_dump())
    return False


def tool_result(action: Action, outcome: Outcome, revision: str) -> dict[str, Any]:
    """The result of a `tools/call`. Raises MCPError where the revision wants a protocol error."""
    if isinstance(outcome, Success):
        return {"resultType": "complete", **success_result(action, outcome, revision)}
    if isinstance(outcome, Pending):
        question = outcome.request
        form = {"mode": "form", "message": question.message, "requestedSchema": APPROVAL_FORM}
        return {
            "resultType": "input_required",
            "inputRequests": {APPROVAL_KEY: {"method": "elicitation/create", "params": form}},
            "requestState": question.token,
        }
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
