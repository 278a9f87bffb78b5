"""An upstream that is a child process, as a transport for the SDK's client.

The SDK's own transport reads a line of any length, passes stderr on unmasked, misses an exit while
a grandchild holds the pipes, and leaves such a grandchild running.
"""

import asyncio
import re
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import cast
from weakref import WeakValueDictionary

import anyio
from anyio.abc import ObjectStream
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import (
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
    jsonrpc_message_adapter,
)

from ... import jsontext
from ...contract import placeholders
from ...contract.placeholders import Values
from ...contract.upstreams import Upstream
from ...logs import log, redact_any
from ...models import MISSING
from ..http.exchange import Unreadable
from ..http.pool import MAX_ANSWER_BYTES, TOO_LARGE
from .answer import Answer, awaited

MAX_LOGGED_LINES = 100
"""Of a child's own output, in a minute."""
SECONDS_AFTER_JUNK = 5
"""A child that is silent for this long after junk is taken to have meant it as its answer."""

_MAX_LINE_SHOWN = 1000
_MAX_JUNK_LINES = 100_000
_MAX_SKIPPED_BYTES = 16 * MAX_ANSWER_BYTES
_SECONDS_FOR_LAST_WORDS = 0.2
_SECONDS_BETWEEN_STDERR_READS = 0.002
_WATCHDOG = str(Path(__file__).with_name("watchdog.py"))

_END_BYTES = 64
_VERSION = rb'"jsonrpc":"2\.0"'
_RESPONSE_ID = re.compile(
    rb'^\{(?:%b,)?"id":(\d+),(?:%b,)?"(?:result|error)"|^\{(?:%b,)?"(?:result|error)".*'
    rb',"id":(\d+)(?:,%b)?\}$' % ((_VERSION,) * 4),
    re.DOTALL,
)


class Command:
    """An upstream's `command` and `env`, filled. Raises ValueError if the settings cannot."""

    def __init__(self, name: str, upstream: Upstream, settings: Mapping[str, object]) -> None:
        values = Values((), {}, settings)

        def lookup(setting: str) -> object:
            return MISSING if (value := values(setting)) is None else value

        self._name = name
        self._words = [
            placeholders.as_text(word)
            for filled in placeholders.fill(upstream.command, lookup)
            for word in (filled if isinstance(filled, list) else [filled])
        ]
        self._env = {
            variable: placeholders.as_text(value)
            for variable, value in placeholders.fill(upstream.env, lookup).items()
        }
        if not placeholders.fill(upstream.command[:1], lookup) or not any(self._words[:1]):
            raise ValueError(f"the upstream `{name}` cannot be used: its program is not set")

    def transport(self, on_end: Callable[[Unreadable], None]) -> Transport:
        """Starts a child. `on_end` is told why, if it stops by itself."""
        if sys.platform == "win32":
            # The SDK puts the child in a job, which Windows ends with this process.
            program, *arguments = self._words
            return stdio_client(
                StdioServerParameters(command=program, args=arguments, env=self._env)
            )
        return _started(_Child(self._name, on_end), self._words, self._env)


@asynccontextmanager
async def _started(
    child: "_Child", words: Sequence[str], env: dict[str, str]
) -> AsyncIterator[tuple["_Child", "_Child"]]:
    with anyio.CancelScope(shield=True):
        try:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: child, *words, env=get_default_environment() | env, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise Unreadable("could not be started", str(error)) from None
        try:
            watchdog = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", _WATCHDOG, str(process.get_pid())),
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                start_new_session=True,
            )
        except OSError:
            process.close()
            raise
    try:
        yield child, child
    finally:
        with anyio.CancelScope(shield=True):
            child.hang_up()
            await watchdog.communicate(b"\n")
            with anyio.move_on_after(1):
                await child.exited.wait()
            process.close()


class _Child(asyncio.SubprocessProtocol, ObjectStream[SessionMessage]):
    """The messages to and from one process, and what else it prints."""

    def __init__(self, name: str, on_end: Callable[[Unreadable], None]) -> None:
        self._on_end = on_end
        self._output = _OutputLog(name)
        self._messages: deque[SessionMessage] = deque()
        self._arrived = asyncio.Event()
        self._line = bytearray()
        self._skipped = self._junk_lines = 0
        self._has_ended = self._ends_in_junk = False
        self._awaited: WeakValueDictionary[RequestId, Answer] = WeakValueDictionary()
        self._silence: asyncio.TimerHandle | None = None
        self.exited = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, process.get_pipe_transport(1))
        self._stderr = cast(asyncio.ReadTransport, process.get_pipe_transport(2))

    async def send(self, item: SessionMessage) -> None:
        if self._has_ended:
            raise anyio.BrokenResourceError
        if isinstance(item.message, JSONRPCRequest) and (answer := awaited.get()):
            self._awaited[item.message.id] = answer
        if not self._stdin.is_closing():
            text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            self._stdin.write(text.encode() + b"\n")

    async def receive(self) -> SessionMessage:
        while not self._messages:
            if self._has_ended:
                raise anyio.EndOfStream
            self._stdout.resume_reading()
            self._arrived.clear()
            await self._arrived.wait()
        return self._messages.popleft()

    async def send_eof(self) -> None:
        self.hang_up()

    async def aclose(self) -> None:
        self.hang_up()

    def hang_up(self) -> None:
        self._has_ended = True
        self._arrived.set()
        self._stdin.close()
        self._stdout.resume_reading()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._output.add(data)
            # A flood then slows the child down, and not the server.
            self._stderr.pause_reading()
            loop = asyncio.get_running_loop()
            loop.call_later(_SECONDS_BETWEEN_STDERR_READS, self._stderr.resume_reading)
        elif not self._has_ended:
            if self._messages:
                self._stdout.pause_reading()
            *lines, rest = data.split(b"\n")
            for line in lines:
                self._extend_line(line)
                self._end_line()
            self._extend_line(rest)
            self._time_silence()

    def _time_silence(self) -> None:
        if self._silence is not None:
            self._silence.cancel()
            self._silence = None
        # Junk need not end its line, as a prompt for input does not.
        if self._ends_in_junk or bytes(self._line[:_END_BYTES]).lstrip()[:1] not in (b"", b"{"):
            requests = [id for id, answer in self._awaited.items() if not answer.is_patient]
            loop = asyncio.get_running_loop()
            self._silence = loop.call_later(SECONDS_AFTER_JUNK, self._give_up, requests)

    def _give_up(self, requests: list[RequestId]) -> None:
        for request in requests:
            self._fail(request, "printed what is not MCP, and no answer", self._output.last_words())

    def _extend_line(self, data: bytes) -> None:
        self._line += data
        if self._skipped or len(self._line) > MAX_ANSWER_BYTES:
            self._skipped += max(0, len(self._line) - 2 * _END_BYTES)
            del self._line[_END_BYTES:-_END_BYTES]
            if self._skipped > _MAX_SKIPPED_BYTES:
                self._end(TOO_LARGE)

    def _end_line(self) -> None:
        line, self._line = self._line.strip(), bytearray()
        skipped, self._skipped = self._skipped, 0
        if skipped:
            if not self._fail_request(line, TOO_LARGE):
                self._end(TOO_LARGE)
        elif not (line.startswith(b"{") and self._read_message(line)):
            self._output.add(line + b"\n")
            self._ends_in_junk |= bool(line)
            self._junk_lines += 1
            if self._junk_lines > _MAX_JUNK_LINES:
                self._end("keeps printing what is not MCP")

    def _read_message(self, line: bytearray) -> bool:
        try:
            # `validate_json` would build a large result once for each kind of message.
            message = jsonrpc_message_adapter.validate_python(jsontext.loads(bytes(line)))
        except ValueError:
            return self._fail_request(line, "sent an answer that is not MCP")
        if isinstance(message, JSONRPCResponse) and (answer := self._awaited.get(message.id)):
            answer.body = line
        self._deliver(SessionMessage(message))
        return True

    def _fail_request(self, line: bytearray, what: str) -> bool:
        """Fail only the call that a line answers, if one of its ends says which that is."""
        ends = line if len(line) <= 2 * _END_BYTES else line[:_END_BYTES] + line[-_END_BYTES:]
        if match := _RESPONSE_ID.search(b"".join(ends.split())):
            self._fail(int(match[1] or match[2]), what)
        return match is not None

    def _fail(self, request: RequestId, what: str, detail: str = "") -> None:
        error = ErrorData(code=PARSE_ERROR, message=what, data=Unreadable(what, detail))
        self._deliver(SessionMessage(JSONRPCError(jsonrpc="2.0", id=request, error=error)))

    def _deliver(self, message: SessionMessage) -> None:
        self._junk_lines, self._ends_in_junk = 0, False
        self._messages.append(message)
        self._arrived.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2:
            self._end_soon()

    def process_exited(self) -> None:
        self.exited.set()
        self._end_soon()

    def _end_soon(self) -> None:
        """Its last answers, the end of its stderr and its status may arrive in any order."""
        if self.exited.is_set() and self._stdout.is_closing() and self._stderr.is_closing():
            self._end("stopped")
        else:
            asyncio.get_running_loop().call_later(_SECONDS_FOR_LAST_WORDS, self._end, "stopped")

    def _end(self, what: str) -> None:
        if not self._has_ended:
            status = self._process.get_returncode()
            detail = "" if status is None else f"Its exit status is {status}. "
            self._on_end(Unreadable(what, detail + self._output.last_words()))
            self.hang_up()


class _OutputLog:
    """Logs what a child prints besides messages, up to a rate, and keeps the end of it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._tail = self._unfinished = b""
        self._minute = self._logged = 0

    def add(self, data: bytes | bytearray) -> None:
        self._tail = (self._tail + data)[-_MAX_LINE_SHOWN:]
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._logged = minute, 0
        if (room := MAX_LOGGED_LINES - self._logged) <= 0:
            return
        *lines, rest = (self._unfinished + data).split(b"\n", room)
        self._unfinished = rest[:_MAX_LINE_SHOWN] if len(lines) < room else b""
        self._logged += len(lines)
        for line in filter(bytes.strip, lines):
            log.info("the upstream `%s` printed: %s", self._name, _readable(line))
        if len(lines) == room:
            log.warning("the upstream `%s` prints too much to log this minute", self._name)

    def last_words(self) -> str:
        return f"Its output ends: {_readable(self._tail)}" if self._tail.strip() else ""


def _readable(output: bytes) -> str:
    text = redact_any(output[:_MAX_LINE_SHOWN].decode(errors="replace"))
    return jsontext.visible(" ".join(text.split()))
