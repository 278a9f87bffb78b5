"""From an SDK request to the pipeline's `Call`, with the way to ask that client for approval."""

from functools import partial
from typing import Any, TypeAlias

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from ...context import ClientInfo
from ...pipeline.calls import Approval, ApprovalAnswer, ApprovalRequest, Call
from .. import protocol as mcp_wire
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
        token=peer.token,
    )


def approval_of(request: Request, peer: Peer, seconds: float) -> Approval:
    """The answer that a `tools/call` brings, and how its client can be asked, within `seconds`."""
    answer = _answer(request)
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # An elicitation capability that names no mode means forms.
    if modes is not None and (modes.form is not None or modes.url is None):
        if mcp_wire.is_modern(request.protocol_version):
            return Approval(answer=answer, can_return=True) if answer else _RETURNS_QUESTIONS
        if peer.can_ask and request.session.can_send_request:
            return Approval(answer=answer, ask=partial(_elicit, request, seconds))
    return Approval(answer=answer) if answer else _CANNOT_ASK


def _answer(request: Request) -> ApprovalAnswer | None:
    """None for a retry that lacks its answer too: MCP says to ask such a client again."""
    match request.params:
        case {"requestState": str(token), "inputResponses": {mcp_wire.APPROVAL_KEY: given}}:
            return ApprovalAnswer(token, mcp_wire.approves(given))
    return None


async def _elicit(request: Request, seconds: float, question: ApprovalRequest) -> bool:
    with anyio.move_on_after(seconds):
        try:
            answer = await request.session.elicit_form(
                question.message, mcp_wire.APPROVAL_FORM, request.request_id
            )
        except (MCPError, ValidationError):
            return False
        return mcp_wire.approves(answer.model_dump())
    return False
