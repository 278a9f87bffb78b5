"""MCP over Streamable HTTP: every revision at one path, public and protected actions alike."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import anyio.lowlevel
import pydantic_core
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from ..contract import Action
from ..contract.access import access_error
from ..errors import Refusal
from ..mcp.protocol import NEWEST
from ..mcp.server import routing
from ..mcp.server.factory import sdk_server
from ..mcp.server.peer import Peer
from ..mcp.server.requests import Request
from ..pipeline.server import Server
from . import accept
from .asgi import Rejected, allow, header, with_header
from .auth.challenges import Challenge, StepUp
from .auth.gate import Gate, sdk_access_token
from .bodies import SMALL_BYTES, Bodies, replaying
from .keepalive import KeptAlive
from .peer import HttpPeer
from .streaming import Streaming

_PEER = "actionspec.peer"


@dataclass(slots=True)
class _Summary:
    """What the transport needs of a message. The message itself is not kept, as it may be large."""

    method: object
    id: object
    action: Action | None
    wants_progress: bool

    @classmethod
    def of(cls, message: dict[str, Any], action: Action | None) -> Self:
        match message:
            case {"params": {"_meta": {"progressToken": _}}}:
                return cls(message.get("method"), message.get("id"), action, True)
        return cls(message.get("method"), message.get("id"), action, False)


class McpEndpoint:
    """The ASGI app at the MCP path. It decides who may go on, and the SDK speaks the protocol."""

    def __init__(self, server: Server[Any], gate: Gate, bodies: Bodies, *, sessions: bool) -> None:
        self._server, self._gate, self._bodies = server, gate, bodies
        self._sdk = sdk_server(server, _peer_of)
        self._streaming = Streaming(self._sdk, gate, limit=bodies.limit, sessions=sessions)
        # Only `features` have anything to say outside a call.
        self._methods = ("POST", "DELETE", "GET") if server.hooks.features else ("POST", "DELETE")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        features = self._server.hooks.features
        # A call that asks for no progress needs no stream, and costs less without one.
        self._plain = StreamableHTTPSessionManager(
            sdk_server(self._server, _peer_of, features=False) if features else self._sdk,
            json_response=True,
            max_request_body_size=self._bodies.limit,
        )
        async with self._streaming.running(), self._plain.run():
            yield

    def stop_listening(self) -> None:
        self._streaming.stop_listening()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        peer, body, message = await self._admit(scope, receive)
        allow(scope, *self._methods)
        scope = {**scope, _PEER: peer, "user": None}
        listens = scope["method"] == "GET" or message.method == "subscriptions/listen"
        if scope["method"] == "POST":
            if self._gate.active and not listens:
                send = StepUp(send, partial(self._gate.step_up, scope, peer, message.action))
            scope, send = _negotiate(scope, send, peer, message, listens=listens)

        with self._bodies.in_use(body, peer), sdk_access_token(peer, message.action):
            if _is_modern(scope) and message.action and not message.wants_progress:
                peer.disconnect_cancels = True
                kept_alive = KeptAlive(send)
                with peer.watching(receive, kept_alive.pad):
                    await self._plain.handle_request(scope, replaying(body, receive), kept_alive)
            elif _is_modern(scope):
                peer.disconnect_cancels = True
                await self._streaming.serve(scope, replaying(body, receive), send, peer, listens)
            elif message.method == "initialize":
                await self._streaming.initialize(scope, body, receive, send, peer)
            else:
                await self._streaming.resume(scope, replaying(body, receive), send, peer, listens)

    async def _admit(self, scope: Scope, receive: Receive) -> tuple[HttpPeer, bytes, _Summary]:
        """Read a request, or raise Challenge. One that is sure to be refused is not waited for."""
        message = None
        try:
            peer = await self._gate.identify(scope)
            if peer.signed_out and self._gate.guards_everything:
                body = await self._bodies.peek(scope, receive)
            else:
                body = await self._bodies.read(scope, receive, peer)
            if len(body) > SMALL_BYTES and (action := self._named_in_headers(scope, peer, body)):
                return peer, body, _Summary("tools/call", None, action, wants_progress=False)
            # The body decides. Headers that name another method or tool get the SDK's 400.
            message = _parse(body)
            if action := routing.action_of(self._server, message):
                self._gate.admit(scope, peer, action)
            elif self._gate.guards_everything or not self._is_open(scope, message):
                self._gate.require_caller(scope, peer)
        except Challenge as challenge:
            message = (
                _parse(await self._bodies.peek(scope, receive)) if message is None else message
            )
            await self._gate.record(scope, challenge, "mcp", routing.call_of(self._server, message))
            raise
        if len(body) > SMALL_BYTES:
            # The SDK parses it again, so let other clients have a turn between the two.
            await anyio.lowlevel.checkpoint()
        return peer, body, _Summary.of(message, action)

    def _named_in_headers(self, scope: Scope, peer: HttpPeer, body: bytes) -> Action | None:
        """The action of a plain call that this client may make, found without parsing the body.

        The SDK refuses a body that differs from these headers, and the pipeline checks again.
        """
        if not _is_modern(scope) or header(scope, b"mcp-method") != "tools/call":
            return None
        action = self._server.actions.get(header(scope, b"mcp-name") or "")
        if action is None or not action.tool or b"progressToken" in body:
            return None
        return None if access_error(action, peer.caller) else action

    def _is_open(self, scope: Scope, message: dict[str, Any]) -> bool:
        return scope["method"] != "POST" or routing.open_to_all(self._server, message)


def _negotiate(
    scope: Scope, send: Send, peer: HttpPeer, message: _Summary, *, listens: bool
) -> tuple[Scope, Send]:
    """The request as the SDK wants it, and a `send` that answers in a type the client takes."""
    asked = header(scope, b"accept")
    if asked == accept.BOTH:
        return scope, send
    takes = accept.accepted(asked)
    if accept.EVENTS not in takes:
        if listens or not takes:
            needed = accept.EVENTS if listens else f"{accept.JSON} or {accept.EVENTS}"
            raise Rejected(Refusal(f"The Accept header must allow {needed}."), 406)
        peer.can_ask = False
        send = accept.AsJson(send, message.id)
    elif accept.JSON not in takes:
        send = accept.AsEvents(send)
    return with_header(scope, b"accept", accept.BOTH.encode()), send


def _is_modern(scope: Scope) -> bool:
    return header(scope, b"mcp-protocol-version") == NEWEST


def _peer_of(request: Request) -> Peer:
    assert request.request is not None
    peer: Peer = request.request.scope[_PEER]
    return peer


def _parse(body: bytes) -> dict[str, Any]:
    """Read with the SDK's own parser, so that the two cannot see different messages."""
    try:
        message = pydantic_core.from_json(body) if body else None
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}
