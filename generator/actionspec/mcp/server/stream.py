"""Serving one client over a two-way stream of messages, for stdio and for the test kit."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server as SdkServer
from mcp.server.connection import Connection, NotifyOnlyOutbound
from mcp.server.runner import ServerRunner

from ..protocol import NEWEST
from . import jsonrpc
from .dispatch import CLOSED, Incoming, InFlight, Outbound, connection_from_envelope, sessionless
from .jsonrpc import Message


class StreamServer:
    """Runs each request in a task of its own, and gives `write` each line for the client.

    `write` must not wait, so that a client that has stopped reading holds no handler up.
    Notifications are dropped while the output `is_full`.
    """

    def __init__(
        self,
        sdk: SdkServer[Any],
        write: Callable[[bytes], None],
        is_full: Callable[[], bool] = lambda: False,
    ) -> None:
        self._sdk, self._write_line, self._is_full = sdk, write, is_full
        self._tasks: dict[asyncio.Task[None], Incoming] = {}
        self._in_flight = InFlight()
        self._outbound = Outbound(self._write, self._in_flight)
        self._notify_only = NotifyOnlyOutbound(self._outbound)
        self._session = Connection.for_loop(self._outbound)
        self._modern: bool | None = None
        """Whether the host speaks 2026-07-28. Its first request decides."""

    @property
    def has_requests(self) -> bool:
        return bool(self._in_flight.from_client)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the services open. At the end, cancels what still runs."""
        async with self._sdk.lifespan(self._sdk) as self._state:
            try:
                yield
            finally:
                await self._cancel_tasks()
                # Connections are cached, and would otherwise keep this server in memory.
                self._outbound.write = None

    async def receive(self, line: bytes) -> None:
        try:
            message = jsonrpc.parse(line)
        except MCPError as malformed:
            return self.send(jsonrpc.error_response(jsonrpc.recover_id(line), malformed.error))
        await self._dispatch(message)

    def send(self, message: Message) -> None:
        self._write_line(jsonrpc.encode(message))

    async def _dispatch(self, message: Message) -> None:
        self._in_flight.settle(message)
        if "method" not in message:
            return
        try:
            runner = ServerRunner(self._sdk, self._connection_of(message), self._state)
        except MCPError as refusal:
            return self.send(jsonrpc.error_response(message["id"], refusal.error))
        incoming = Incoming(message, self._write, self._in_flight, can_ask=not self._modern)
        if "id" not in message:
            self._start(incoming, incoming.deliver(runner))
        elif message["method"] == "initialize":
            # A host may send its next request without waiting for this one's response.
            await self._respond(incoming, runner)
        else:
            self._start(incoming, self._respond(incoming, runner))

    def _start(self, incoming: Incoming, work: Coroutine[Any, Any, None]) -> None:
        # A task group would add a twentieth to the cost of a call.
        task = asyncio.create_task(work)
        self._tasks[task] = incoming
        task.add_done_callback(self._tasks.pop)

    async def _cancel_tasks(self) -> None:
        """Cancel what still runs, tell the host so, and wait until it has cleaned up."""
        for request in self._in_flight.from_client.values():
            if not request.cancel_requested.is_set():
                self.send(jsonrpc.error_response(request.request_id, CLOSED))
        for incoming in self._tasks.values():
            incoming.cancel()
        if self._tasks:
            with anyio.CancelScope(shield=True):
                await asyncio.wait(self._tasks)

    def _connection_of(self, message: Message) -> Connection:
        """Raises MCPError for a request that is not of the kind that the host began with."""
        if "id" in message:
            self._check_revision(message["method"], message.get("params") or {})
        if not self._modern:
            return self._session
        if "id" in message:
            return connection_from_envelope(message, outbound=self._notify_only)
        return sessionless(NEWEST, outbound=self._notify_only)

    def _check_revision(self, method: str, params: Message) -> None:
        meta = params.get("_meta") if method != "initialize" else None
        has_envelope = isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta
        if self._modern is None:
            self._modern = has_envelope
        elif self._modern and method == "initialize":
            asked = params.get("protocolVersion")
            data = {"supported": [NEWEST]} | (
                {"requested": asked} if isinstance(asked, str) else {}
            )
            problem = f"This connection began on {NEWEST}, which has no `initialize`."
            raise MCPError(types.UNSUPPORTED_PROTOCOL_VERSION, problem, data)
        elif has_envelope and not self._modern:
            problem = f"This connection began on a revision before {NEWEST}, and cannot change."
            raise MCPError(types.INVALID_REQUEST, problem)

    async def _respond(self, request: Incoming, runner: ServerRunner[Any]) -> None:
        if response := await request.respond(runner):
            self.send(response)

    async def _write(self, message: Message) -> None:
        if "id" in message or not self._is_full():
            self.send(message)
