"""MCP over stdin and stdout.

The SDK's own transport changes thread for every read and write, has no limit on a line, and leaves
most malformed ones unanswered. So this one carries the messages instead.
"""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
import pydantic_core
from mcp import types
from mcp.server import Server as SdkServer

from ..context import Caller
from ..jsontext import MAX_REQUEST_BYTES
from ..mcp.server import jsonrpc
from ..mcp.server.factory import sdk_server
from ..mcp.server.peer import Peer
from ..mcp.server.stream import StreamServer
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
    """Reads the host's lines, and writes the server's."""

    def __init__(self, sdk: SdkServer[Any], limit: int) -> None:
        self._limit = limit
        self._lines = LineReader(claim_stdin(), limit)
        self.output = LineWriter(claim_stdout(), on_broken=self._on_disconnect)
        self.is_open = False
        self.disconnected: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the host has closed either stream."""
        self._stream = StreamServer(sdk, self.output.write, lambda: self.output.is_full)

    async def run(self, ready: Callable[[], object]) -> None:
        """Serve until cancelled. Calls in flight go on past the end of the input."""
        async with self._stream.running():
            self.is_open = True
            ready()
            while (line := await self._read()) is not None:
                if isinstance(line, TooLong):
                    self._refuse(line)
                elif line and not line.isspace():
                    await self._stream.receive(line)
            self._on_disconnect()
            await anyio.sleep_forever()

    async def wait_for_responses(self) -> None:
        """Wait a moment for the requests that are nearly answered."""
        with anyio.move_on_after(_SECONDS_FOR_RESPONSES):
            while self._stream.has_requests:
                await anyio.sleep(0.01)

    def _on_disconnect(self) -> None:
        if not self.disconnected.done():
            self.disconnected.set_result(None)

    async def _read(self) -> bytes | TooLong | None:
        await self.output.wait_until_unread(at_most=MAX_UNREAD_BYTES)
        return await self._lines.read()

    def _refuse(self, line: TooLong) -> None:
        problem = f"A line may hold {self._limit} bytes; --max-request-bytes raises the limit."
        error = types.ErrorData(code=types.INVALID_REQUEST, message=problem)
        self._stream.send(jsonrpc.error_response(_request_id_at_an_end(line), error))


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
