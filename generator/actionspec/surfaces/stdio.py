"""MCP over stdin and stdout.

The SDK's own transport changes thread for every read and write, has no limit on a line, and leaves
most malformed ones unanswered. So it gets these streams instead.
"""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import anyio
import pydantic_core
from mcp import types
from mcp.shared.message import SessionMessage

from ..context import Caller
from ..jsontext import MAX_LEVELS, MAX_REQUEST_BYTES
from ..mcp.server.factory import sdk_server
from ..mcp.server.peer import Peer
from ..pipeline.in_flight import DRAIN_SECONDS
from ..pipeline.server import Server
from .pipes import MAX_UNREAD_BYTES, LineReader, LineWriter, TooLong, claim_stdin, claim_stdout
from .shutdown import Detached, drain, reopen_for_others

_SECONDS_FOR_RESPONSES = 0.5
_SECONDS_TO_READ_AFTER_A_SIGNAL = 1
_ID_AT_THE_END = re.compile(rb',\s*"id"\s*:\s*(-?[0-9]+|"[^"\\]*")\s*}\s*$')


async def serve_stdio(
    server: Server[Any],
    *,
    caller: Caller | None = None,
    max_request_bytes: int = MAX_REQUEST_BYTES,
    drain_seconds: float = DRAIN_SECONDS,
    ready: Callable[[], object] = lambda: None,
    closing: Callable[[], object] = lambda: None,
) -> None:
    """Serve as `caller` until stdin closes or this is cancelled, then let writes in flight finish.

    `ready` is called once the services are open, and `closing` once stdin has closed.
    Raises TimeoutError if a write had to be cut after `drain_seconds`.
    """
    peer = Peer(caller)
    sdk = sdk_server(server, lambda _: peer)
    transport = _Transport(max_request_bytes, ready)
    serving = Detached(lambda: sdk.run(transport, transport, sdk.create_initialization_options()))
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
            await serving.stop()
            await reopen_for_others(server)
        await transport.output.wait_until_unread(at_most=0)
    finally:
        with anyio.move_on_after(_SECONDS_TO_READ_AFTER_A_SIGNAL, shield=True):
            await transport.output.wait_until_unread(at_most=0)
        if cut:
            raise cut


class _Transport:
    """Both of the streams that the SDK's server runs on."""

    def __init__(self, limit: int, ready: Callable[[], object]) -> None:
        self._limit, self._ready = limit, ready
        self._lines = LineReader(claim_stdin(), limit)
        self.output = LineWriter(claim_stdout(), on_broken=self._on_disconnect)
        self._pending_ids: set[object] = set()
        self.is_open = False
        self.disconnected: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the host has closed either stream."""

    async def wait_for_responses(self) -> None:
        """Wait a moment for the requests that are nearly answered."""
        with anyio.move_on_after(_SECONDS_FOR_RESPONSES):
            while self._pending_ids:
                await anyio.sleep(0.01)

    async def __anext__(self) -> SessionMessage:
        # The SDK first reads once its lifespan has started.
        if not self.is_open:
            self.is_open = True
            self._ready()
        while True:
            await self.output.wait_until_unread(at_most=MAX_UNREAD_BYTES)
            if (line := await self._lines.read()) is None:
                break
            if (message := self._parse(line)) is not None:
                self._track(message)
                return SessionMessage(message)
        # At the end of its input the SDK cancels every call, so it is not told of it.
        self._on_disconnect()
        await anyio.sleep_forever()
        raise StopAsyncIteration

    def _on_disconnect(self) -> None:
        if not self.disconnected.done():
            self.disconnected.set_result(None)

    def _track(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCRequest):
            self._pending_ids.add(message.id)
        elif getattr(message, "method", None) == "notifications/cancelled":
            match getattr(message, "params", None):
                case {"requestId": int() | str() as cancelled}:
                    self._pending_ids.discard(cancelled)

    def _parse(self, line: bytes | TooLong) -> types.JSONRPCMessage | None:
        if isinstance(line, TooLong):
            problem = f"A line may hold {self._limit} bytes; --max-request-bytes raises the limit."
            self._send_error(_request_id_at_an_end(line), types.INVALID_REQUEST, problem)
            return None
        if not line or line.isspace():
            return None
        try:
            data = pydantic_core.from_json(line)
        except ValueError:
            problem = f"Parse error: send one line of UTF-8 JSON, at most {MAX_LEVELS} levels deep."
            self._send_error(_request_id(line), types.PARSE_ERROR, problem)
            return None
        try:
            # Left to the adapter, a request with a bad id would pass for a notification.
            if isinstance(data, dict) and "id" in data and "method" in data:
                return types.JSONRPCRequest.model_validate(data, by_name=False)
            return types.jsonrpc_message_adapter.validate_python(data, by_name=False)
        except ValueError:
            problem = "Invalid request: this is not one JSON-RPC 2.0 message."
            self._send_error(_request_id(line), types.INVALID_REQUEST, problem)
            return None

    def _send_error(self, request_id: int | str | None, code: int, message: str) -> None:
        reply = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
        self.output.write(json.dumps(reply, separators=(",", ":")).encode())

    async def send(self, item: SessionMessage, /) -> None:
        """Never waits, so that a host that has stopped reading holds no handler up."""
        message = item.message
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._pending_ids.discard(message.id)
        elif self.output.is_full and isinstance(message, types.JSONRPCNotification):
            return
        self.output.write(message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    async def receive(self) -> SessionMessage:
        try:
            return await anext(self)
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    def __aiter__(self) -> Self:
        return self

    async def aclose(self) -> None:
        """The streams are the process's, and outlast the server."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass


def _request_id(line: bytes) -> int | str | None:
    """A refused request's id, if a laxer reading finds one, so that its sender stops waiting."""
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"result": _} | {"error": _} | {"id": bool()}:
                pass
            case {"id": int() | str() as found}:
                return found
    return None


def _request_id_at_an_end(line: TooLong) -> int | str | None:
    """The id of a request that was too long to keep. Clients write it first or last."""
    with suppress(ValueError):
        start = pydantic_core.from_json(line.head, allow_partial=True)
        if not (isinstance(start, dict) and "method" in start):
            return None
        # The last key's value may have been cut short.
        if "id" in list(start)[:-1]:
            return _request_id(json.dumps({"id": start["id"]}).encode())
        if found := _ID_AT_THE_END.search(line.tail):
            return _request_id(b'{"id":%b}' % found[1])
    return None
