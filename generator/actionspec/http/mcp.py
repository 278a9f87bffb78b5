"""MCP over Streamable HTTP: every revision at one path, public and protected actions alike.

Each request passes one list of middleware, and then runs in the SDK's `ServerRunner`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import anyio
from mcp import MCPError, types
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.server.streamable_http import REQUEST_CANCELLED
from mcp.shared import inbound
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..contract import Action
from ..errors import Refusal
from ..mcp.server import jsonrpc, routing
from ..mcp.server.dispatch import Incoming
from ..mcp.server.factory import sdk_server
from ..mcp.server.jsonrpc import Message
from ..mcp.server.peer import Peer
from ..mcp.server.requests import Request
from ..pipeline.server import Server
from . import envelope
from .asgi import Rejected, allow, header, media_type, watching
from .auth.challenges import Challenge
from .auth.gate import Gate, sdk_access_token
from .bodies import Bodies
from .peer import HttpPeer
from .reply import EVENTS, JSON, ReplyWriter, accepted
from .sessions import MAX_INITIALIZE_BYTES, HttpSession, SealedIds, Sessions

_PEER = "actionspec.peer"
_SESSION_ID = b"mcp-session-id"
_CANCELLED = types.ErrorData(code=REQUEST_CANCELLED, message="Request cancelled")
_NO_SESSION = types.ErrorData(code=types.INVALID_REQUEST, message="Session not found")


@dataclass(slots=True)
class _Exchange:
    """One HTTP request, with what each layer has found out about it."""

    scope: Scope
    receive: Receive
    send: Send
    reply: ReplyWriter
    revision: str | None
    """As its header gives it."""
    modern: bool
    """Whether the revision is one without a handshake, or an unknown one."""
    peer: HttpPeer = field(init=False)
    body: bytes = b""
    message: Message = field(default_factory=dict)
    malformed: types.ErrorData | None = None
    action: Action | None = None
    http: HttpRequest = field(init=False)
    session: HttpSession | None = None
    connection: Connection = field(init=False)

    @property
    def listens(self) -> bool:
        """Whether it only waits for notifications, for as long as the client likes."""
        return self.scope["method"] == "GET" or self.message.get("method") == "subscriptions/listen"


_Next: TypeAlias = Callable[[_Exchange], Awaitable[None]]


class McpEndpoint:
    """The ASGI app at the MCP path."""

    def __init__(self, server: Server[Any], gate: Gate, bodies: Bodies, *, sessions: bool) -> None:
        self._server, self._gate, self._bodies = server, gate, bodies
        self._sdk = sdk_server(server, _peer_of)
        self._sessions = Sessions() if sessions else None
        self._sealed_ids = SealedIds(server)
        self._listening: set[HttpPeer] = set()
        # Only `features` have anything to say outside a call.
        self._session_methods = ("POST", "DELETE", *(["GET"] if server.hooks.features else []))
        self._stack: _Next = self._dispatch
        for layer in reversed([self._admit, self._validate, self._connect]):
            self._stack = partial(layer, self._stack)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sdk.lifespan(self._sdk) as self._state:
            try:
                yield
            finally:
                if self._sessions:
                    self._sessions.close_all()

    def stop_listening(self) -> None:
        """End the streams that only wait for notifications, which would hold a shutdown up."""
        for peer in self._listening:
            peer.cancel_request()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = ReplyWriter(send, accepted(header(scope, b"accept")))
        revision = header(scope, b"mcp-protocol-version")
        modern = revision is not None and revision not in HANDSHAKE_PROTOCOL_VERSIONS
        exchange = _Exchange(scope, receive, send, reply, revision, modern)
        try:
            await self._stack(exchange)
        except MCPError as refusal:
            is_request = jsonrpc.is_request(exchange.message)
            request_id = exchange.message["id"] if is_request else jsonrpc.recover_id(exchange.body)
            response = jsonrpc.error_response(request_id, refusal.error)
            await reply.end(response, inbound.ERROR_CODE_HTTP_STATUS.get(refusal.code, 400))

    async def _admit(self, call_next: _Next, exchange: _Exchange) -> None:
        """Read the request of a client that may send it, and count its body against the limits."""
        scope, gate = exchange.scope, self._gate
        is_read = False
        try:
            exchange.peer = peer = await gate.identify(scope)
            if gate.guards_everything:
                gate.require_caller(scope, peer)
            _parse(exchange, await self._bodies.read(scope, exchange.receive, peer))
            is_read = True
            # The body decides. Headers that name another method or tool are refused later.
            exchange.action = routing.action_of(self._server, exchange.message)
            if exchange.action:
                gate.admit(scope, peer, exchange.action)
            elif peer.signed_out and not self._is_open(exchange):
                gate.require_caller(scope, peer)
        except Challenge as challenge:
            if not is_read:
                _parse(exchange, await self._bodies.peek(scope, exchange.receive))
            called = routing.call_of(self._server, exchange.message)
            await gate.record(scope, challenge, "mcp", called)
            raise
        exchange.http = HttpRequest({**scope, _PEER: peer})
        with self._bodies.in_use(exchange.body, peer), sdk_access_token(peer, exchange.action):
            await call_next(exchange)

    def _is_open(self, exchange: _Exchange) -> bool:
        if exchange.scope["method"] != "POST":
            return True
        return routing.open_to_all(self._server, exchange.message)

    async def _validate(self, call_next: _Next, exchange: _Exchange) -> None:
        """Refuse a method, a media type or a body that MCP does not allow."""
        scope, reply = exchange.scope, exchange.reply
        has_session = self._sessions is not None and not exchange.modern
        allow(scope, *(self._session_methods if has_session else ["POST"]))
        if exchange.listens and not reply.can_stream:
            raise Rejected(Refusal(f"The Accept header must allow {EVENTS}."), 406)
        if scope["method"] == "POST":
            if not reply.accepts:
                raise Rejected(Refusal(f"The Accept header must allow {JSON} or {EVENTS}."), 406)
            if media_type(scope) != JSON:
                raise MCPError(types.INVALID_REQUEST, f"The Content-Type must be {JSON}.")
            if exchange.malformed:
                raise MCPError.from_error_data(exchange.malformed)
        await call_next(exchange)

    async def _connect(self, call_next: _Next, exchange: _Exchange) -> None:
        """Find what the client has said of itself: in the request, its session or a sealed id."""
        message, session_id = exchange.message, header(exchange.scope, _SESSION_ID)
        initializes = message.get("method") == "initialize" and "id" in message
        if exchange.modern:
            exchange.connection = envelope.connection(self._sdk, message, exchange.http.headers)
        elif self._sessions is None:
            if initializes and (sealed := self._sealed_ids.seal(message.get("params"))):
                exchange.reply.headers.append((_SESSION_ID, sealed.encode()))
            revision = exchange.revision or types.DEFAULT_NEGOTIATED_VERSION
            exchange.connection = self._sealed_ids.connection(session_id, revision)
        elif initializes:
            return await self._initialize(call_next, exchange, self._sessions)
        elif session_id is None:
            raise MCPError(types.INVALID_REQUEST, "Bad Request: Missing session ID")
        else:
            return await self._resume(call_next, exchange, self._sessions, session_id)
        await call_next(exchange)

    async def _initialize(self, call_next: _Next, exchange: _Exchange, sessions: Sessions) -> None:
        """Open a new session, whichever one the request names."""
        if len(exchange.body) > MAX_INITIALIZE_BYTES:
            raise Rejected(Refusal(f"`initialize` may hold {MAX_INITIALIZE_BYTES} bytes."), 413)
        session = sessions.open(exchange.peer, len(exchange.body))
        exchange.reply.headers.append((_SESSION_ID, session.id.encode()))
        await self._resume(call_next, exchange, sessions, session.id)

    async def _resume(
        self, call_next: _Next, exchange: _Exchange, sessions: Sessions, session_id: str
    ) -> None:
        scope, peer = exchange.scope, exchange.peer
        session = sessions.find(session_id)
        if session is None or not sessions.enter(session, peer):
            try:
                if session:
                    self._gate.require_caller(scope, peer)
            except Challenge as challenge:
                await self._gate.record(scope, challenge, "mcp", None)
                raise
            return await exchange.reply.end(jsonrpc.error_response(None, _NO_SESSION), 404)
        exchange.session, exchange.connection = session, session.connection
        try:
            if scope["method"] == "DELETE":
                sessions.close(session)
                await Response()(scope, exchange.receive, exchange.send)
            elif scope["method"] == "GET":
                await self._listen(exchange, session)
            else:
                await call_next(exchange)
        finally:
            sessions.leave(session, peer)

    async def _listen(self, exchange: _Exchange, session: HttpSession) -> None:
        """Hold the stream that carries a session's messages which belong to no request."""
        peer, reply = exchange.peer, exchange.reply
        if session.outbound.write:
            raise Rejected(Refusal("This session already has a stream."), 409)
        session.outbound.write = reply.write
        self._listening.add(peer)
        try:
            with anyio.CancelScope() as stream, watching(exchange.receive, peer.abandon):
                peer.cancel_request = stream.cancel
                await reply.ping()
                await reply.keep_alive()
        finally:
            self._listening.discard(peer)
            session.outbound.write = None
        await reply.end(None)

    async def _dispatch(self, exchange: _Exchange) -> None:
        runner = ServerRunner(self._sdk, exchange.connection, self._state)
        if jsonrpc.is_request(exchange.message):
            await self._respond(exchange, runner)
        else:
            await self._accept(exchange, runner)

    async def _respond(self, exchange: _Exchange, runner: ServerRunner[Any]) -> None:
        message, peer, reply = exchange.message, exchange.peer, exchange.reply
        in_flight = exchange.session.in_flight if exchange.session else None
        write = reply.write if reply.can_stream else None
        request = Incoming(message, write, in_flight, http=exchange.http)
        peer.cancel_request = request.cancel
        if exchange.listens:
            self._listening.add(peer)
        try:
            with watching(exchange.receive, _on_disconnect(exchange), reply.keep_alive):
                response = await request.respond(runner)
        finally:
            self._listening.discard(peer)
            # The two refer to each other, which would keep a large request in memory.
            peer.cancel_request = lambda: None
        challenge = self._gate.step_up(exchange.scope, peer, exchange.action)
        if challenge and not reply.started:
            await challenge.response(exchange.scope, exchange.receive, exchange.send)
        elif exchange.modern:
            await reply.end(response, envelope.status(message, response))
        else:
            # On these revisions, only a response ends a request.
            await reply.end(response or jsonrpc.error_response(message["id"], _CANCELLED))

    async def _accept(self, exchange: _Exchange, runner: ServerRunner[Any]) -> None:
        """Take a notification, or the response to a request of ours."""
        message, session = exchange.message, exchange.session
        in_flight = session.in_flight if session else None
        if in_flight:
            in_flight.settle(message)
        # Before any handler runs, since the client may hold its next message back until then.
        await Response(status_code=202)(exchange.scope, exchange.receive, exchange.send)
        if "method" in message and (
            not exchange.modern or envelope.delivers(self._sdk, message, exchange.http.headers)
        ):
            write = session.outbound.write if session else None
            await Incoming(message, write, in_flight, http=exchange.http).deliver(runner)


def _on_disconnect(exchange: _Exchange) -> Callable[[], None]:
    """No response is kept for a client to resume, so nobody is left to read one."""
    if exchange.modern:
        # There, a disconnect is how a client cancels.
        return exchange.peer.cancel_request
    if exchange.session and not exchange.action:
        # A handler of `features` may be halfway through a write, and its session can cancel it.
        return exchange.peer.leave
    return exchange.peer.abandon


def _parse(exchange: _Exchange, body: bytes) -> None:
    """A malformed body is refused later, since a client that may not call must be told that."""
    exchange.body = body
    try:
        exchange.message = jsonrpc.parse(body)
    except MCPError as refusal:
        exchange.malformed = refusal.error


def _peer_of(request: Request) -> Peer:
    assert request.request is not None
    peer: Peer = request.request.scope[_PEER]
    return peer
