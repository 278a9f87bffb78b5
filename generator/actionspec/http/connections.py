"""uvicorn's connections, with bounds on their number, their headers and their silence."""

import asyncio
import sys
import time
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ..errors import Refusal
from . import bodies
from .exchange import Rejected

MAX_HEADER_BYTES = 64 * 2**10
MAX_CONNECTIONS = 10_000

_SPARE_FILES = 256
"""For the handlers, and for connections that are accepted but not yet counted."""


class Waiting:
    """The connections that wait for their client, the longest first, each with when it began."""

    def __init__(self) -> None:
        self.since: dict[BoundedHttpProtocol, float] = {}
        self.most_connections = MAX_CONNECTIONS
        if sys.platform != "win32":
            import resource

            files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            if files != resource.RLIM_INFINITY:
                self.most_connections = min(MAX_CONNECTIONS, max(files - _SPARE_FILES, files // 2))

    def restart(self, connection: "BoundedHttpProtocol") -> None:
        self.since.pop(connection, None)
        self.since[connection] = time.monotonic()

    def end_overdue(self) -> None:
        """Close each connection whose request is taking too long to arrive."""
        cutoff = time.monotonic() - bodies.SECONDS_TO_ARRIVE
        overdue = [c for c, since in self.since.items() if since < cutoff and not c.is_idle]
        for connection in overdue:
            connection.refuse(bodies.too_slow())

    def end_all(self) -> None:
        """Refuse each request that is still arriving, so that none holds a shutdown up."""
        for connection in [c for c in self.since if not c.is_idle]:
            problem = Refusal("The server is shutting down. Nothing ran; retry.")
            connection.refuse(Rejected(problem, 503, {"Retry-After": "1"}))


class BoundedHttpProtocol(HttpToolsProtocol):
    """One HTTP/1.1 connection. When there are too many, the one that has waited longest ends."""

    def __init__(self, waiting: Waiting, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self.is_idle = False
        """Whether it is between two requests, where uvicorn's keep-alive timer runs."""
        self._waiting = waiting
        self._arriving = False
        self._header_bytes = 0
        self._use(_Parser(self))

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self._waiting.most_connections:
            problem = Refusal("The server has too many connections. Nothing ran; retry.")
            longest = next(iter(self._waiting.since), self)
            longest.refuse(Rejected(problem, 503, {"Retry-After": "1"}))
        self._waiting.restart(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.since.pop(self, None)
        # After a reset, uvicorn would leave the timer to hold the connection's memory.
        if self.timeout_keep_alive_task:
            self.timeout_keep_alive_task.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.is_idle:
            self.is_idle = False
            self._waiting.restart(self)
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES:
            problem = Refusal(f"A request's headers may hold {MAX_HEADER_BYTES} bytes.")
            self.refuse(Rejected(problem, 431))

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        self._arriving = True
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            if self.scope["method"] == "POST":
                self.cycle.transport = _OnePacket(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._arriving = False
            super().on_message_complete()
            if not self.cycle.response_complete:
                self._waiting.since.pop(self, None)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # A request that was refused early is still arriving, and its deadline still holds.
        if self.cycle.response_complete and not self._arriving and self in self.connections:
            self.is_idle = True
            self._waiting.restart(self)

    def refuse(self, rejected: Rejected) -> None:
        """Close the connection, saying why if a request is waiting for its answer."""
        self._waiting.since.pop(self, None)
        answered = self.cycle is not None and self._arriving and self.cycle.response_started
        if (self._arriving or self._header_bytes) and not answered:
            response = rejected.response
            response.headers["connection"] = "close"
            head = b"".join(b"%b: %b\r\n" % pair for pair in response.raw_headers)
            self.transport.write(STATUS_LINE[response.status_code] + head + b"\r\n" + response.body)
        self.transport.abort()

    def decline_upgrade(self, rest: bytes) -> None:
        """Read a request again, without its offer of another protocol.

        httptools drops the body of such a request, and Java's client offers HTTP/2 on every one.
        """
        method = self.parser.get_method()
        if method == b"CONNECT":
            raise httptools.HttpParserError("CONNECT is not served")
        lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
        lines += [b"%b: %b" % pair for pair in self.headers if pair[0] != b"upgrade"]
        self._use(_Parser(self))
        self.parser.feed_data(b"\r\n".join([*lines, b"", rest]))

    def _use(self, parser: "_Parser") -> None:
        parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.parser = parser


class _OnePacket:
    """The transport of one answer. uvicorn would send its head and its body in two system calls."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""

    def write(self, data: bytes) -> None:
        # A head that gives a length has its body right behind it. A stream's must not wait.
        if data.startswith(STATUS_LINE[200]) and b"\r\ncontent-length: " in data:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _Parser(httptools.HttpRequestParser):
    def __init__(self, connection: BoundedHttpProtocol) -> None:
        super().__init__(connection)
        self._connection = connection

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._connection.decline_upgrade(data[upgrade.args[0] :])
