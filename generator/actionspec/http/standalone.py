"""Running the app alone on uvicorn, with limits on connections, their headers and their silence.

uvicorn has no options for those limits, so this subclasses its server and its HTTP protocol, and
pyproject.toml bounds its version.
"""

import asyncio
import math
import socket
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any

import anyio
import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import Refusal
from ..shares import EvictingPool
from ..surfaces.embedded_uvicorn import EmbeddedServer
from ..surfaces.shutdown import Detached
from . import bodies
from .app import HttpApp
from .asgi import Rejected, address

KEEP_ALIVE_SECONDS = 75
MAX_HEADER_BYTES = 64 * 2**10
MAX_CONNECTIONS = 10_000

_SPARE_FILES = 256
"""For the handlers, and for connections that are accepted but not yet counted."""
_SECONDS_TO_SEND_ERRORS = 1
"""After the drain, for the clients of the writes that it cut."""
_SECONDS_UNREAD = 60
_BACKLOG = 2048
_ACCEPTED_AT_ONCE = 16


async def serve_http(
    app: HttpApp,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    trust_proxies: Iterable[str] = (),
    keep_alive_seconds: int = KEEP_ALIVE_SECONDS,
    ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve until cancelled, then give calls in flight the app's `drain_seconds`.

    `ready` is called with the MCP URL. Raises TimeoutError if a write had to be cut.
    """
    proxies, connections = list(trust_proxies), _Connections()
    config = uvicorn.Config(
        app,
        http=partial(_Protocol, connections),  # type: ignore[arg-type]
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        proxy_headers=bool(proxies),
        forwarded_allow_ips=proxies,
        backlog=_ACCEPTED_AT_ONCE,
        timeout_keep_alive=keep_alive_seconds,
        timeout_graceful_shutdown=int(app.drain_seconds + 1) + _SECONDS_TO_SEND_ERRORS,
    )
    with _listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        url = f"http://{name}:{listener.getsockname()[1]}{app.path}"
        server = _Uvicorn(config, app, connections, lambda: ready(url))
        serving = Detached(lambda: _serve(app, server, listener))
        try:
            await asyncio.wait([serving.task])
        finally:
            if server.started:
                server.should_exit = True
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([serving.task])
            await serving.stop()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise OSError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit both. asyncio sets the first only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _SECONDS_UNREAD * 1000)
    return listener


async def _serve(app: HttpApp, server: uvicorn.Server, listener: socket.socket) -> None:
    async with app.lifespan():
        await server.serve([listener])


class _Uvicorn(EmbeddedServer):
    def __init__(
        self,
        config: uvicorn.Config,
        app: HttpApp,
        connections: "_Connections",
        ready: Callable[[], object],
    ) -> None:
        super().__init__(config)
        self._app, self._connections, self._ready = app, connections, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio has one number for the kernel's queue and for how many it accepts at once. A large
        # batch could use up the process's files before any connection in it is counted.
        for listener in sockets or ():
            listener.listen(_BACKLOG)
        self._ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            self._connections.end_overdue()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._connections.end_all()
        await asyncio.gather(super().shutdown(sockets), self._app.drain())


class _Connections:
    """The open connections, shared among the clients' addresses."""

    def __init__(self) -> None:
        self.pool = EvictingPool[_Protocol](_max_connections())

    def add(self, connection: "_Protocol") -> None:
        self.pool.put(connection, address({"client": connection.client}))
        for evicted in self.pool.evict(lambda other: other.waiting_since is not None):
            evicted.refuse(_retry("The server has too many connections."))

    def end_overdue(self) -> None:
        """Close each connection whose request is taking too long to arrive."""
        self._end_arriving(time.monotonic() - bodies.SECONDS_TO_ARRIVE, bodies.too_slow)

    def end_all(self) -> None:
        """Refuse each request that is still arriving, so that none holds a shutdown up."""
        self._end_arriving(math.inf, lambda: _retry("The server is shutting down."))

    def _end_arriving(self, before: float, refusal: Callable[[], Rejected]) -> None:
        for connection in list(self.pool):
            since = connection.waiting_since
            if since is not None and since < before and not connection.is_idle:
                connection.refuse(refusal())


def _max_connections() -> int:
    if sys.platform != "win32":
        import resource

        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if files != resource.RLIM_INFINITY:
            return min(MAX_CONNECTIONS, max(files - _SPARE_FILES, files // 2))
    return MAX_CONNECTIONS


def _retry(problem: str) -> Rejected:
    return Rejected(Refusal(f"{problem} Nothing ran; retry."), 503, {"Retry-After": "1"})


class _Protocol(HttpToolsProtocol):
    """One HTTP/1.1 connection."""

    def __init__(self, connections: _Connections, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self.is_idle = False
        """Whether it is between two requests, where uvicorn's keep-alive timer runs."""
        self.waiting_since: float | None = None
        """When it began to wait for its client. None while the client waits for an answer."""
        self._all = connections
        self._arriving = False
        self._header_bytes = 0
        self._use(_Parser(self))

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._begin_waiting()
        self._all.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._all.pool.discard(self)
        # After a reset, uvicorn would leave the timer to hold the connection's memory.
        if self.timeout_keep_alive_task:
            self.timeout_keep_alive_task.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.is_idle:
            self.is_idle = False
            self._begin_waiting()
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

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._arriving = False
            super().on_message_complete()
            if not self.cycle.response_complete:
                self.waiting_since = None

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # A request that was refused early is still arriving, and its deadline still holds.
        if self.cycle.response_complete and not self._arriving and self in self.connections:
            self.is_idle = True
            self._begin_waiting()

    def refuse(self, rejected: Rejected) -> None:
        """Close the connection, saying why if a request is waiting for its answer."""
        self._all.pool.discard(self)
        answered = self.cycle is not None and self._arriving and self.cycle.response_started
        if (self._arriving or self._header_bytes) and not answered:
            response = rejected.response
            response.headers["connection"] = "close"
            status = HTTPStatus(response.status_code)
            lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode()]
            lines += [b"%b: %b" % pair for pair in response.raw_headers]
            self.transport.write(b"\r\n".join([*lines, b"", response.body]))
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

    def _begin_waiting(self) -> None:
        self.waiting_since = time.monotonic()
        self._all.pool.touch(self)

    def _use(self, parser: "_Parser") -> None:
        parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.parser = parser


class _Parser(httptools.HttpRequestParser):
    def __init__(self, connection: _Protocol) -> None:
        super().__init__(connection)
        self._connection = connection

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._connection.decline_upgrade(data[upgrade.args[0] :])
