"""The requests that the SDK may answer with an event stream, in a session or outside one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.server import Server as SdkServer
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import INVALID_REQUEST
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from ..errors import Refusal
from .asgi import Rejected, header, json_response, with_header
from .auth.challenges import Challenge
from .auth.gate import Gate
from .bodies import replaying
from .peer import HttpPeer
from .sessions import MAX_INITIALIZE_BYTES, Session, Sessions

_SESSION = b"mcp-session-id"
_NO_SESSION = {
    "jsonrpc": "2.0",
    "id": None,
    "error": {"code": INVALID_REQUEST, "message": "Session not found"},
}


class Streaming:
    """The SDK's streaming transport, with our rules for sessions and for clients that go."""

    def __init__(self, sdk: SdkServer[Any], gate: Gate, *, limit: int, sessions: bool) -> None:
        self._sdk, self._gate, self._limit, self._keeps_sessions = sdk, gate, limit, sessions
        self._listening: set[anyio.CancelScope] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._manager = StreamableHTTPSessionManager(
            self._sdk,
            stateless=not self._keeps_sessions,
            max_request_body_size=self._limit,
            session_idle_timeout=None,
            max_sessions=None,
        )
        async with self._manager.run(), anyio.create_task_group() as tasks:
            self._sessions = Sessions(lambda session: tasks.start_soon(self._end, session))
            yield
            tasks.cancel_scope.cancel()

    def stop_listening(self) -> None:
        """End the streams that only wait for news, which would hold a shutdown up for ever."""
        for listening in self._listening:
            listening.cancel()

    async def initialize(
        self, scope: Scope, body: bytes, receive: Receive, send: Send, peer: HttpPeer
    ) -> None:
        """Serve a 2025 revision's handshake. It opens a new session, whichever one it names."""

        async def noting_the_session(message: Message) -> None:
            opened = message["type"] == "http.response.start" and message["status"] < 400
            if opened and (session_id := header(message, _SESSION)):
                self._sessions.open(session_id, peer, len(body))
            await send(message)

        if self._keeps_sessions and len(body) > MAX_INITIALIZE_BYTES:
            raise Rejected(Refusal(f"`initialize` may hold {MAX_INITIALIZE_BYTES} bytes."), 413)
        scope = with_header(scope, _SESSION, None)
        await self.serve(scope, replaying(body, receive), noting_the_session, peer, listens=False)

    async def resume(
        self, scope: Scope, receive: Receive, send: Send, peer: HttpPeer, listens: bool
    ) -> None:
        """Serve any later request of a 2025 revision."""
        session_id = header(scope, _SESSION)
        if not self._keeps_sessions or session_id is None:
            # With no session, the SDK cancels a call as soon as its request ends.
            peer.shielded = True
            await self.serve(scope, receive, send, peer, listens)
        elif not (session := await self._enter(scope, session_id, peer)):
            await json_response(_NO_SESSION, 404)(scope, receive, send)
        else:
            try:
                if scope["method"] == "DELETE":
                    self._sessions.close(session)
                    await Response()(scope, receive, send)
                else:
                    await self.serve(scope, receive, send, peer, listens)
            finally:
                self._sessions.leave(session, peer)

    async def serve(
        self, scope: Scope, receive: Receive, send: Send, peer: HttpPeer, listens: bool
    ) -> None:
        """Hand a request to the SDK. Returns once its call has ended, even if its client went."""
        request = anyio.CancelScope()
        if listens:
            self._listening.add(request)
        try:
            with request:
                await self._manager.handle_request(scope, receive, send)
            if request.cancelled_caught:
                await send({"type": "http.response.body"})
        finally:
            self._listening.discard(request)
            # No answer is kept for a client to resume, so nobody is left to read one.
            peer.leave()
        await peer.call_ended()

    async def _enter(self, scope: Scope, session_id: str, peer: HttpPeer) -> Session | None:
        session = self._sessions.find(session_id)
        if session is None or self._sessions.enter(session, peer):
            return session
        try:
            self._gate.require_caller(scope, peer)
        except Challenge as challenge:
            await self._gate.record(scope, challenge, "mcp", None)
            raise
        return None

    async def _end(self, session: Session) -> None:
        """End the SDK's side of a session. That cancels its calls, so writes finish first."""
        peers = list(session.peers)
        for peer in peers:
            peer.leave()
        for peer in peers:
            await peer.call_ended()
        headers = [(_SESSION, session.id.encode())]
        delete = {"type": "http", "method": "DELETE", "headers": headers}
        await self._manager.handle_request(delete, _empty_body, _discard)


async def _empty_body() -> Message:
    return {"type": "http.request"}


async def _discard(message: Message) -> None:
    """Nobody reads the answer to a request that we made ourselves."""
