"""MCP over stdin and stdout.

The SDK's own transport changes thread for every read and write, has no limit on a line, and leaves
most malformed ones unanswered. So this one carries the messages instead.
"""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import anyio
import pydantic_core
from mcp import MCPError, types
from mcp.server import Server as SdkServer
from mcp.server.connection import Connection, NotifyOnlyOutbound
from mcp.server.runner import ServerRunner

from ..context import Caller
from ..jsontext import MAX_REQUEST_BYTES
from ..mcp.protocol import NEWEST
from ..mcp.server import jsonrpc
from ..mcp.server.dispatch import (
    CLOSED,
    Incoming,
    InFlight,
    Outbound,
    connection_from_envelope,
    sessionless,
)
from ..mcp.server.factory import sdk_server
from ..mcp.server.jsonrpc import Message
from ..mcp.server.peer import Peer
from ..pipeline.calls import Approval
from ..pipeline.in_flight import DRAIN_SECONDS
from ..pipeline.server import Server
from .loopback import LoopbackPage
from .pipes import MAX_UNREAD_BYTES, LineReader, LineWriter, TooLong, claim_stdin, claim_stdout
from .shutdown import Detached, drain, reopen_for_others

_SECONDS_FOR_RESPONSES = 0.5
_SECONDS_TO_READ_AFTER_A_SIGNAL = 1
_ID_AT_THE_END = re.compile(rb',\s*"id"\s*:\s*(-?[0-9]+|"[^"\\]*")\s*}\s*$')


async def serve_stdio(
    server: Server[Any],
    *,
    caller: Caller | None = None,
    host_approves: bool = False,
    no_browser: bool = False,
    max_request_bytes: int = MAX_REQUEST_BYTES,
    drain_seconds: float = DRAIN_SECONDS,
    ready: Callable[[], object] = lambda: None,
    closing: Callable[[], object] = lambda: None,
) -> None:
    """Serve as `caller` until stdin closes or this is cancelled, then let writes in flight finish.

    The options are the `stdio` command's flags.
    `ready` is called once the services are open, and `closing` once stdin has closed.
    Raises TimeoutError if a write had to be cut after `drain_seconds`.
    """
    page = LoopbackPage(server.approvals)
    approval = Approval(by_host=host_approves, local_page=None if no_browser else page)
    peer = Peer(caller, approval=approval)
    transport = _Transport(sdk_server(server, lambda _: peer), max_request_bytes)
    serving = Detached(lambda: transport.run(ready))
    cut = None
    try:
        try:
            await asyncio.wait(
                [serving.task, transport.disconnected], return_when=asyncio.FIRST_COMPLETED
            )
            closing()
            # `printf ... | server` closes stdin right behind its requests, and wants the answers.
            await transport.wait_for_responses()
        finally:
            if transport.is_open and not serving.task.done():
                cut = await drain(server, drain_seconds)
                with anyio.CancelScope(shield=True):
                    await transport.wait_for_responses()
            await page.close()
            await serving.stop()
            await reopen_for_others(server)
        await transport.output.wait_until_unread(at_most=0)
    finally:
        with anyio.move_on_after(_SECONDS_TO_READ_AFTER_A_SIGNAL, shield=True):
            await transport.output.wait_until_unread(at_most=0)
        if cut:
            raise cut


class _Transport:
    """Reads the host's lines, and runs each request in a task of its own."""

    def __init__(self, sdk: SdkServer[Any], limit: int) -> None:
        self._sdk, self._limit = sdk, limit
        self._lines = LineReader(claim_stdin(), limit)
        self.output = LineWriter(claim_stdout(), on_broken=self._on_disconnect)
        self.is_open = False
        self.disconnected: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the host has closed either stream."""
        self._tasks: dict[asyncio.Task[None], Incoming] = {}
        self._in_flight = InFlight()
        self._outbound = Outbound(self._write, self._in_flight)
        self._notify_only = NotifyOnlyOutbound(self._outbound)
        self._session = Connection.for_loop(self._outbound)
        self._modern: bool | None = None
        """Whether the host speaks 2026-07-28. Its first request decides."""

    async def run(self, ready: Callable[[], object]) -> None:
        """Serve until cancelled. Calls in flight go on past the end of the input."""
        async with self._sdk.lifespan(self._sdk) as self._state:
            self.is_open = True
            ready()
            try:
                while (line := await self._read()) is not None:
                    if (message := self._parse(line)) is not None:
                        await self._dispatch(message)
                self._on_disconnect()
                await anyio.sleep_forever()
            finally:
                await self._cancel_tasks()

    async def wait_for_responses(self) -> None:
        """Wait a moment for the requests that are nearly answered."""
        with anyio.move_on_after(_SECONDS_FOR_RESPONSES):
            while self._in_flight.from_client:
                await anyio.sleep(0.01)

    def _on_disconnect(self) -> None:
        if not self.disconnected.done():
            self.disconnected.set_result(None)

    async def _read(self) -> bytes | TooLong | None:
        await self.output.wait_until_unread(at_most=MAX_UNREAD_BYTES)
        return await self._lines.read()

    def _parse(self, line: bytes | TooLong) -> Message | None:
        if isinstance(line, TooLong):
            problem = f"A line may hold {self._limit} bytes; --max-request-bytes raises the limit."
            error = types.ErrorData(code=types.INVALID_REQUEST, message=problem)
            self._send(jsonrpc.error_response(_request_id_at_an_end(line), error))
        elif line and not line.isspace():
            try:
                return jsonrpc.parse(line)
            except MCPError as malformed:
                self._send(jsonrpc.error_response(jsonrpc.recover_id(line), malformed.error))
        return None

    async def _dispatch(self, message: Message) -> None:
        self._in_flight.settle(message)
        if "method" not in message:
            return
        try:
            runner = ServerRunner(self._sdk, self._connection_of(message), self._state)
        except MCPError as refusal:
            return self._send(jsonrpc.error_response(message["id"], refusal.error))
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
                self._send(jsonrpc.error_response(request.request_id, CLOSED))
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
            self._send(response)

    async def _write(self, message: Message) -> None:
        """Never waits, so that a host that has stopped reading holds no handler up."""
        if "id" in message or not self.output.is_full:
            self._send(message)

    def _send(self, message: Message) -> None:
        self.output.write(jsonrpc.encode(message))


def _request_id_at_an_end(line: TooLong) -> int | str | None:
    """The id of a request that was too long to keep. Clients write it first or last."""
    with suppress(ValueError):
        start = pydantic_core.from_json(line.head, allow_partial=True)
        if not (isinstance(start, dict) and "method" in start):
            return None
        # The last key's value may have been cut short.
        if "id" in list(start)[:-1]:
            return jsonrpc.recover_id(json.dumps({"id": start["id"]}).encode())
        if found := _ID_AT_THE_END.search(line.tail):
            return jsonrpc.recover_id(b'{"id":%b}' % found[1])
    return None
