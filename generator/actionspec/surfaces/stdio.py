"""MCP over stdin and stdout.

The SDK's own transport changes thread for every read and write, has no limit on a line, and leaves
most malformed ones unanswered. This one has a thread that reads, and writes from the event loop.
"""

import asyncio
import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import anyio
import pydantic_core
from mcp import types
from mcp.shared.message import SessionMessage

from ..context import Caller
from ..pipeline.server import Server
from ..sdk.peer import Peer
from ..sdk.server import sdk_server
from ..text.jsontext import MAX_LEVELS, MAX_REQUEST_BYTES
from .streams import claim_stdin, claim_stdout

# `printf ... | server` closes stdin right behind its requests, and still wants the quick answers.
_SECONDS_TO_FINISH = 0.5
_BYTES_SEARCHED = 4096
_ID_AT_THE_END = re.compile(rb',\s*"id"\s*:\s*(-?[0-9]+|"[^"\\]*")\s*}\s*$')


@dataclass(frozen=True)
class _TooLong:
    """The two ends of a line that was not kept. Clients write a request's id at one of them."""

    head: bytes
    tail: bytes

    def request_id(self) -> int | str | None:
        with suppress(ValueError):
            start = pydantic_core.from_json(self.head, allow_partial=True)
            if not (isinstance(start, dict) and "method" in start):
                return None
            # The last key's value may have been cut short.
            if "id" in list(start)[:-1]:
                return _request_id(json.dumps({"id": start["id"]}).encode())
            if found := _ID_AT_THE_END.search(self.tail):
                return _request_id(b'{"id":%b}' % found[1])
        return None


async def serve_stdio(
    server: Server[Any],
    *,
    caller: Caller | None = None,
    max_request_bytes: int = MAX_REQUEST_BYTES,
    ready: Callable[[], object] = lambda: None,
    closing: Callable[[], object] = lambda: None,
) -> None:
    """Serve until stdin closes or this is cancelled, as `caller`.

    `ready` is called once the services are open, and `closing` once stdin has closed.
    """
    peer = Peer(caller)
    sdk = sdk_server(server, lambda _: peer)
    wire = _Wire(claim_stdin(), claim_stdout(), max_request_bytes, ready, closing)
    await sdk.run(wire, wire, sdk.create_initialization_options())


class _Wire:
    """Both of the streams that the SDK's server runs on."""

    def __init__(
        self,
        stdin: BinaryIO,
        stdout: BinaryIO,
        limit: int,
        ready: Callable[[], object],
        closing: Callable[[], object],
    ) -> None:
        self._stdin, self._stdout, self._limit = stdin, stdout, limit
        self._ready, self._closing = ready, closing
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[bytes | _TooLong] = asyncio.Queue()
        self._reader = threading.Thread(target=self._read, name="stdin", daemon=True)
        self._unanswered = 0

    def _read(self) -> None:
        # After the loop has closed, nobody is left to tell.
        with suppress(RuntimeError):
            with suppress(OSError):
                while line := self._stdin.readline(self._limit + 2):
                    fits = len(line) <= self._limit or len(line.rstrip(b"\r\n")) <= self._limit
                    item = line if fits else self._skip(line)
                    self._loop.call_soon_threadsafe(self._lines.put_nowait, item)
            self._loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    def _skip(self, start: bytes) -> _TooLong:
        tail = start[-_BYTES_SEARCHED:]
        while not tail.endswith(b"\n") and (more := self._stdin.readline(2**16)):
            tail = (tail + more)[-_BYTES_SEARCHED:]
        return _TooLong(start[:_BYTES_SEARCHED], tail)

    async def __anext__(self) -> SessionMessage:
        # The SDK first reads once its lifespan has started.
        if self._reader.ident is None:
            self._reader.start()
            self._ready()
        while line := await self._lines.get():
            if (message := self._parse(line)) is not None:
                self._unanswered += isinstance(message, types.JSONRPCRequest)
                return SessionMessage(message)
        with anyio.move_on_after(_SECONDS_TO_FINISH):
            while self._unanswered > 0:
                await anyio.sleep(0.01)
        self._closing()
        # The SDK reads once more if the input ends before a first request.
        self._lines.put_nowait(b"")
        raise StopAsyncIteration

    def _parse(self, line: bytes | _TooLong) -> types.JSONRPCMessage | None:
        if isinstance(line, _TooLong):
            problem = f"A line may hold {self._limit} bytes; --max-request-bytes raises the limit."
            self._refuse(line.request_id(), types.INVALID_REQUEST, problem)
            return None
        if line.isspace():
            return None
        try:
            data = pydantic_core.from_json(line)
        except ValueError:
            problem = f"Parse error: send one line of UTF-8 JSON, at most {MAX_LEVELS} levels deep."
            self._refuse(_request_id(line), types.PARSE_ERROR, problem)
            return None
        try:
            # Left to the adapter, a request with a bad id would pass for a notification.
            if isinstance(data, dict) and "id" in data and "method" in data:
                return types.JSONRPCRequest.model_validate(data, by_name=False)
            return types.jsonrpc_message_adapter.validate_python(data, by_name=False)
        except ValueError:
            problem = "Invalid request: this is not one JSON-RPC 2.0 message."
            self._refuse(_request_id(line), types.INVALID_REQUEST, problem)
            return None

    def _refuse(self, request_id: int | str | None, code: int, message: str) -> None:
        reply = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
        self._write(json.dumps(reply, separators=(",", ":")))

    async def send(self, item: SessionMessage, /) -> None:
        self._unanswered -= isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError)
        self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True))

    def _write(self, line: str) -> None:
        try:
            self._stdout.write(line.encode() + b"\n")
            self._stdout.flush()
        except OSError:
            self._lines.put_nowait(b"")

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
