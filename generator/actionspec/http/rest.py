"""`POST /api/<action>`, and the OpenAPI document that describes it."""

import json
from functools import cached_property
from typing import Any

import anyio
import pydantic_core
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope

from ..errors import InvalidInput, Refusal
from ..pipeline.calls import Answer, Approval, Call, Outcome, Pending, Success
from ..pipeline.server import Server
from ..text.jsontext import MAX_LEVELS
from ..wire.rest import APPROVAL_HEADER, PREFIX
from .auth.gate import Gate
from .exchange import Disconnected, Rejected, address, allow, json_response, read_body


class Rest:
    def __init__(self, server: Server[Any], gate: Gate, *, limit: int) -> None:
        self._server, self._gate, self._limit = server, gate, limit

    async def call(self, name: str, scope: Scope, receive: Receive) -> Response:
        caller = await self._gate.identify(scope)
        if action := self._server.actions.get(name):
            self._gate.admit(scope, caller, action)
        elif self._gate.guards_everything:
            self._gate.require(scope, caller)
        allow(scope, "POST")
        headers = Headers(scope=scope)
        body = await read_body(scope, receive, self._limit)
        arguments = _arguments(body, headers) if action else {}
        answer = None
        if action and action.approval != "never" and APPROVAL_HEADER in headers:
            answer = Answer(headers[APPROVAL_HEADER], approved=True)
        approval = Approval(answer=answer, can_return=True)
        call = Call(
            name,
            arguments,
            caller,
            address(scope),
            trace=headers,
            approval=approval,
            surface="rest",
        )

        outcome = await self._until_disconnect(call, receive)
        if isinstance(outcome, Success):
            if action and action.output is None:
                return Response(status_code=204)
            return Response(outcome.text, media_type="application/json")
        extra = {}
        if isinstance(outcome, Pending):
            extra[APPROVAL_HEADER] = outcome.request.token
            outcome = outcome.failure
        if outcome.tag == "RateLimited" and "retryAfter" in outcome.body:
            extra["Retry-After"] = str(outcome.body["retryAfter"])
        return json_response(outcome.body, outcome.status, extra)

    async def document(self, scope: Scope) -> Response:
        caller = await self._gate.identify(scope)
        if self._gate.guards_everything:
            self._gate.require(scope, caller)
        allow(scope, "GET")
        mount = scope.get("root_path")
        return json_response(self._document | ({"servers": [{"url": mount}]} if mount else {}))

    @cached_property
    def _document(self) -> dict[str, Any]:
        """The committed one, less the actions that are not served."""
        document: dict[str, Any] = json.loads((self._server.folder / "openapi.json").read_bytes())
        served = [PREFIX + name for name in self._server.actions]
        return document | {"paths": {path: document["paths"][path] for path in served}}

    async def _until_disconnect(self, call: Call, receive: Receive) -> Outcome:
        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            outcome = await self._server.call(call)
            tasks.cancel_scope.cancel()
            return outcome
        raise Disconnected


def _arguments(body: bytes, headers: Headers) -> Any:
    if not body:
        return {}
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Rejected(Refusal("Send the arguments as application/json."), 415)
    try:
        return pydantic_core.from_json(body)
    except ValueError:
        problem = f"must be UTF-8 JSON, at most {MAX_LEVELS} levels deep"
        raise Rejected(InvalidInput.as_a_whole(problem)) from None
