"""`POST /api/<action>`, and the OpenAPI document that describes it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import anyio
import pydantic_core
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope

from .. import jsontext
from ..contract import Action, current_name, no_such_action
from ..contract.rest import APPROVAL_HEADER, PREFIX, QUESTION
from ..errors import InvalidInput, Refusal
from ..pipeline.calls import Approval, ApprovalAnswer, Call, Outcome, Pending, Success, as_failure
from ..pipeline.server import Server
from .asgi import Disconnected, Rejected, allow, json_response, media_type, watching
from .auth.challenges import Challenge
from .auth.gate import Gate, sdk_access_token
from .bodies import Bodies
from .peer import HttpPeer

_COMPONENT = re.compile(r'"#/components/(schemas|responses)/([^/"]+)')


class RestEndpoints:
    """The REST surface: one path for each action, and `/openapi.json`."""

    def __init__(self, server: Server[Any], gate: Gate, bodies: Bodies) -> None:
        self._server, self._gate, self._bodies = server, gate, bodies
        self._document_text = lru_cache(maxsize=8)(self._document_for)

    async def call(self, name: str, scope: Scope, receive: Receive) -> Response:
        action = self._server.actions.get(own := current_name(self._server.actions, name))
        name, action = (own, action) if action and action.tool else (name, None)
        try:
            peer = await self._admit(scope, action)
        except Challenge as challenge:
            arguments = {}
            with suppress(ValueError):
                arguments = pydantic_core.from_json(await self._bodies.peek(scope, receive))
            await self._gate.record(scope, challenge, "rest", (name, arguments) if action else None)
            raise
        allow(scope, "POST")
        if action is None:
            unknown = Refusal(no_such_action(name, self._shown_to(peer)))
            await self._server.refuse(Call(name, {}, peer.caller, surface="rest"), unknown)
            raise Rejected(unknown, 404)
        headers = Headers(scope=scope)
        body = await self._bodies.read(scope, receive, peer)
        answer = None
        if action.approval != "never" and APPROVAL_HEADER in headers:
            answer = ApprovalAnswer(headers[APPROVAL_HEADER], approved=True)
        call = Call(
            name,
            {},
            peer.caller,
            peer.address,
            trace=headers,
            approval=Approval(answer=answer, can_return=True),
            surface="rest",
            token=peer.token,
        )
        try:
            call.arguments = _arguments(body, scope)
        except Rejected as malformed:
            await self._server.refuse(call, malformed.error)
            return malformed.response
        with self._bodies.in_use(body, peer), sdk_access_token(peer, action):
            with anyio.CancelScope() as request, watching(receive, peer.abandon):
                peer.cancel_request = request.cancel
                outcome = await peer.run(self._server.call, call)
            if request.cancelled_caught:
                raise Disconnected
        return _response(outcome, action, self._gate.step_up(scope, peer, action))

    async def document(self, scope: Scope) -> Response:
        try:
            peer = await self._admit(scope, None)
        except Challenge as challenge:
            await self._gate.record(scope, challenge, "rest", None)
            raise
        allow(scope, "GET")
        text = self._document_text(self._shown_to(peer), scope.get("root_path", ""))
        return Response(text, headers={"Vary": "Authorization"}, media_type="application/json")

    async def _admit(self, scope: Scope, action: Action | None) -> HttpPeer:
        peer = await self._gate.identify(scope)
        if action:
            self._gate.admit(scope, peer, action)
        elif self._gate.guards_everything:
            self._gate.require_caller(scope, peer)
        return peer

    def _shown_to(self, peer: HttpPeer) -> tuple[str, ...]:
        permitted = self._server.permitted(peer.caller)
        return tuple(name for name, action in permitted.items() if action.tool)

    @cached_property
    def _committed(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads((self._server.folder / "openapi.json").read_bytes())
        return document

    def _document_for(self, actions: Iterable[str], mount: str) -> str:
        """The committed document, less the other actions and what only they refer to."""
        document, wanted = self._committed, {PREFIX + name for name in actions}
        paths = {path: item for path, item in document["paths"].items() if path in wanted}
        if len(paths) < len(document["paths"]):
            used = _components_used(paths, document["components"])
            document = document | {"paths": paths, "components": used}
        return jsontext.dumps(document | ({"servers": [{"url": mount}]} if mount else {}))


def _components_used(paths: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    used: dict[str, dict[str, Any]] = {"schemas": {}, "responses": {}}
    unread = [paths]
    while unread:
        for kind, name in _COMPONENT.findall(jsontext.dumps(unread.pop())):
            if name not in used[kind] and name in components[kind]:
                used[kind][name] = components[kind][name]
                unread.append(components[kind][name])
    return components | used


def _arguments(body: bytes, scope: Scope) -> Any:
    if not body:
        return {}
    if media_type(scope) != "application/json":
        raise Rejected(Refusal("Send the arguments as application/json."), 415)
    try:
        return pydantic_core.from_json(body)
    except ValueError:
        problem = f"must be UTF-8 JSON, at most {jsontext.MAX_LEVELS} levels deep"
        raise Rejected(InvalidInput.as_a_whole(problem)) from None


def _response(outcome: Outcome, action: Action, step_up: Challenge | None) -> Response:
    if isinstance(outcome, Success):
        if action.output is None:
            return Response(status_code=204)
        return Response(outcome.text, media_type="application/json")
    if isinstance(outcome, Pending):
        failure, request = as_failure(outcome), outcome.request
        body = failure.body | {QUESTION: request.message}
        return json_response(body, failure.status, {APPROVAL_HEADER: request.token})
    outcome = as_failure(outcome)
    headers = {"WWW-Authenticate": step_up.how} if step_up else {}
    if outcome.tag == "RateLimited" and "retryAfter" in outcome.body:
        headers["Retry-After"] = str(outcome.body["retryAfter"])
    return json_response(outcome.body, outcome.status, headers)
