"""MCP over Streamable HTTP: every revision at one path, public and protected actions alike."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import pydantic_core
from mcp.server.auth.middleware.auth_context import auth_context_var
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import INVALID_REQUEST
from starlette.types import Message, Receive, Scope, Send

from ..context import Caller
from ..contract import Action
from ..pipeline.server import Server
from ..sdk.actions import Request
from ..sdk.peer import Peer
from ..sdk.server import sdk_server
from ..wire.mcp import NEWEST
from .auth.gate import Gate
from .exchange import address, allow, header, json_response, read_body
from .keepalive import KeptAlive
from .sessions import Sessions

_PEER = "actionspec.peer"
_SESSION = b"mcp-session-id"
_SIGNED_OUT_MAY = frozenset(
    {"server/discover", "initialize", "ping", "tools/list"}
    | {"notifications/initialized", "notifications/cancelled"}
)
_NO_SESSION = {
    "jsonrpc": "2.0",
    "id": None,
    "error": {"code": INVALID_REQUEST, "message": "Session not found"},
}


class Streamable:
    def __init__(self, server: Server[Any], gate: Gate, *, limit: int, sessions: bool) -> None:
        self._server, self._gate, self._limit = server, gate, limit
        self._sessions = Sessions() if sessions else None
        self._listening: set[anyio.CancelScope] = set()
        self._sdk = sdk_server(server, _peer_of)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._streaming = StreamableHTTPSessionManager(
            self._sdk, stateless=self._sessions is None, max_request_body_size=self._limit
        )
        # A call that asks for no progress needs no stream, and costs less without one.
        self._plain = StreamableHTTPSessionManager(
            sdk_server(self._server, _peer_of, features=False),
            json_response=True,
            json_cancel_on_disconnect=True,
            max_request_body_size=self._limit,
        )
        async with self._streaming.run(), self._plain.run():
            yield

    def stop_listening(self) -> None:
        """End the streams that only wait for news, which would hold a shutdown up for ever."""
        for listening in self._listening:
            listening.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await self._gate.identify(scope)
        body = await read_body(scope, receive, self._limit)
        # The body alone decides. Headers that name another method or tool get the SDK's 400.
        message = _message(body)
        action = self._action(message)
        if action is not None:
            self._gate.admit(scope, caller, action)
        elif self._gate.guards_everything or not _open_to_all(scope, message):
            self._gate.require(scope, caller)
        # Only `features` have anything to say outside a call.
        allow(scope, "POST", "DELETE", *(["GET"] if self._server.hooks.features else []))

        receive = _replaying(body, receive)
        peer = Peer(caller, address(scope))
        scope = {**scope, _PEER: peer, "user": None}
        modern = header(scope, b"mcp-protocol-version") == NEWEST
        if modern and action is not None and not _wants_progress(message):
            with KeptAlive(send) as kept_alive:
                await self._plain.handle_request(scope, receive, kept_alive)
            return
        if not modern and self._sessions is not None:
            if (session := header(scope, _SESSION)) is None:
                send = _noting_session(send, self._sessions, caller)
            elif not self._sessions.use(session, caller):
                if self._sessions.is_taken(session):
                    self._gate.require(scope, caller)
                await json_response(_NO_SESSION, 404)(scope, receive, send)
                return
        listens = scope["method"] == "GET" or message.get("method") == "subscriptions/listen"
        await self._stream(scope, receive, send, peer, listens=listens)

    async def _stream(
        self, scope: Scope, receive: Receive, send: Send, peer: Peer, *, listens: bool
    ) -> None:
        # A session's calls run apart from the request. Nothing is kept for a client to resume,
        # so a call whose request has gone has nobody left to answer.
        peer.connection = connection = anyio.CancelScope()
        signed_in = auth_context_var.set(_sdk_user(scope, peer.caller))
        request = anyio.CancelScope()
        self._listening.update([request] if listens else [])
        try:
            with request:
                await self._streaming.handle_request(scope, receive, send)
            if request.cancelled_caught:
                await send({"type": "http.response.body"})
        finally:
            self._listening.discard(request)
            auth_context_var.reset(signed_in)
            connection.cancel()

    def _action(self, message: dict[str, Any]) -> Action | None:
        match message:
            case {"method": "tools/call", "params": {"name": str(name)}}:
                return self._server.actions.get(name)
        return None


def _peer_of(request: Request) -> Peer:
    assert request.request is not None
    peer: Peer = request.request.scope[_PEER]
    return peer


def _message(body: bytes) -> dict[str, Any]:
    """Read by the SDK's own parser, so that the two cannot see different messages."""
    try:
        message = pydantic_core.from_json(body) if body else None
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}


def _open_to_all(scope: Scope, message: dict[str, Any]) -> bool:
    if scope["method"] != "POST":
        return True
    if "method" in message:
        return isinstance(message["method"], str) and message["method"] in _SIGNED_OUT_MAY
    # The answer to a public action's approval.
    return "result" in message or "error" in message


def _wants_progress(message: dict[str, Any]) -> bool:
    meta = message["params"].get("_meta")
    return isinstance(meta, dict) and "progressToken" in meta


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _noting_session(send: Send, sessions: Sessions, caller: Caller | None) -> Send:
    async def note(message: Message) -> None:
        opened = message["type"] == "http.response.start" and message["status"] < 400
        if opened and (session := header(message, _SESSION)):
            sessions.open(session, caller)
        await send(message)

    return note


def _sdk_user(scope: Scope, caller: Caller | None) -> AuthenticatedUser | None:
    """What the SDK's `get_access_token()` gives to `features`."""
    if caller is None:
        return None
    token = AccessToken(
        token=(header(scope, b"authorization") or "").split()[-1],
        client_id=str(caller.claims.get("client_id", caller.id)),
        subject=caller.id,
        scopes=sorted(caller.scopes),
        claims=dict(caller.claims),
    )
    return AuthenticatedUser(token)
