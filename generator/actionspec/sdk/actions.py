"""`tools/list` and `tools/call` for the actions."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import anyio
from mcp import MCPError
from mcp.server import CallNext, HandlerResult, ServerRequestContext
from mcp.types import INVALID_PARAMS, CallToolRequestParams
from pydantic import ValidationError

from ..context import ClientInfo
from ..contract import no_such_action
from ..pipeline.calls import Answer, Approval, ApprovalRequest, Call, Failure, Pending, Success
from ..pipeline.server import Server
from ..schema.walk import Schema
from ..wire import mcp as mcp_wire
from .peer import Peer

Request: TypeAlias = ServerRequestContext[Any, Any]

_NULL = [{"type": "text", "text": "null"}]


class Actions:
    def __init__(self, server: Server[Any], peer_of: Callable[[Request], Peer]) -> None:
        self._server = server
        self._peer_of = peer_of
        self._tools = cache(self._list_tools)
        self.routed_schema = cache(self._routed_schema)

    def serves(self, request: Request) -> bool:
        name = (request.params or {}).get("name") if request.method == "tools/call" else None
        return isinstance(name, str) and name in self._server.actions

    async def middleware(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """Adds what the SDK's result models would alter: they drop nulls and reorder schemas."""
        result = await call_next(ctx)
        if not isinstance(result, dict):
            return result
        revision = ctx.protocol_version
        if ctx.method == "tools/list" and not (ctx.params or {}).get("cursor"):
            others = [t for t in result["tools"] if t["name"] not in self._server.contract.actions]
            result["tools"] = [*self._tools(revision), *others]
        elif result.get("content") == _NULL and mcp_wire.is_modern(revision) and self.serves(ctx):
            result["structuredContent"] = None
        return result

    async def call(self, request: Request, params: CallToolRequestParams) -> dict[str, Any]:
        peer, session = self._peer_of(request), request.session
        revision = request.protocol_version
        raw = request.params or {}
        client = session.client_params.client_info if session.client_params else None
        call = Call(
            params.name,
            raw.get("arguments") or {},
            peer.caller,
            peer.address,
            ClientInfo(client.name, client.version, client.title) if client else None,
            session.report_progress,
            raw.get("_meta"),
            self._approval(request, params),
            "mcp",
            peer.token,
        )
        outcome = await peer.run(self._server, call)
        if isinstance(outcome, Success):
            result = mcp_wire.success_result(self._server.actions[call.action], outcome, revision)
        else:
            result = _failure_result(outcome, revision)
        return {"resultType": "complete", **result}

    def unknown(self, name: str, others: list[str]) -> MCPError:
        return MCPError(INVALID_PARAMS, no_such_action(name, [*self._server.actions, *others]))

    def _approval(self, request: Request, params: CallToolRequestParams) -> Approval:
        answer = None
        if params.request_state is not None:
            answers = (request.params or {}).get("inputResponses") or {}
            approved = mcp_wire.approves(answers.get(mcp_wire.APPROVAL_KEY))
            answer = Answer(params.request_state, approved)
        capabilities = request.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        # An elicitation capability that names no mode means forms.
        if modes is not None and (modes.form is not None or modes.url is None):
            if mcp_wire.is_modern(request.protocol_version):
                return Approval(answer=answer, can_return=True)
            if request.session.can_send_request:
                return Approval(answer=answer, ask=partial(self._elicit, request))
        return Approval(answer=answer)

    async def _elicit(self, request: Request, question: ApprovalRequest) -> bool:
        with anyio.move_on_after(self._server.approvals.seconds):
            try:
                answer = await request.session.elicit_form(
                    question.message, mcp_wire.APPROVAL_FORM, request.request_id
                )
            except (MCPError, ValidationError):
                return False
            return mcp_wire.approves(answer.model_dump())
        return False

    def _list_tools(self, revision: str) -> list[dict[str, Any]]:
        return [mcp_wire.tool(name, a, revision) for name, a in self._server.actions.items()]

    def _routed_schema(self, name: str) -> Schema | None:
        """The SDK searches a schema for header mirrors on every call, so skip one that has none."""
        schema = self._server.actions[name].input
        return schema if "x-mcp-header" in json.dumps(schema) else None


def _failure_result(failure: Failure | Pending, revision: str) -> dict[str, Any]:
    if isinstance(failure, Pending):
        question = failure.request
        form = {
            "mode": "form",
            "message": question.message,
            "requestedSchema": mcp_wire.APPROVAL_FORM,
        }
        return {
            "resultType": "input_required",
            "inputRequests": {
                mcp_wire.APPROVAL_KEY: {"method": "elicitation/create", "params": form}
            },
            "requestState": question.token,
        }
    if failure.tag == "InvalidInput" and revision < "2025-11-25":
        raise MCPError(INVALID_PARAMS, failure.text, failure.body)
    return mcp_wire.error_result(failure.text)
