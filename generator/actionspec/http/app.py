"""The HTTP server: an ASGI app to mount, and a way to run it alone."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio
import uvicorn
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from ..context import Caller
from ..errors import Refusal
from ..pipeline.server import Server
from ..pipeline.telemetry import internal_error
from ..text.jsontext import MAX_REQUEST_BYTES
from ..wire.rest import PREFIX
from .auth.gate import METADATA_PATH, Gate
from .exchange import Disconnected, Rejected, allow, json_response
from .mcp import Streamable
from .origins import Origins, preflight
from .rest import Rest

SECONDS_TO_DRAIN = 10


class HttpApp:
    """An ASGI app. To mount it, give `app.lifespan` to the app around it too.

    Each option is the `http` command's flag of the same name.
    """

    def __init__(
        self,
        server: Server[Any],
        *,
        path: str = "/mcp",
        allow_origins: Iterable[str] = (),
        allow_hosts: Iterable[str] = (),
        tokens: Mapping[str, Caller] | None = None,
        issuer: str | None = None,
        resource: str | None = None,
        audience: str | None = None,
        rest: bool = False,
        sessions: bool | None = None,
        max_request_bytes: int = MAX_REQUEST_BYTES,
    ) -> None:
        self._server = server
        self.path = "/" + path.strip("/")
        self._gate = Gate(
            server, self.path, tokens=tokens, issuer=issuer, resource=resource, audience=audience
        )
        own_host = [urlsplit(resource).netloc] if resource else []
        self._origins = Origins(allow_origins, [*allow_hosts, *own_host])
        # A session lives in one process, and a store means that there are several.
        sessions = not server.store.shared if sessions is None else sessions
        self._mcp = Streamable(server, self._gate, limit=max_request_bytes, sessions=sessions)
        self._rest = Rest(server, self._gate, limit=max_request_bytes) if rest else None
        self._running = False

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with self._mcp.running():
            self._running = True
            try:
                yield
            finally:
                self._running = False

    def stop_listening(self) -> None:
        self._mcp.stop_listening()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await Router(lifespan=self.lifespan)(scope, receive, send)
            return
        try:
            send = self._origins.admit(scope, send)
            self._origins.check_host(scope)
            response = preflight(scope) or await self._route(scope, receive, send)
        except Rejected as rejected:
            response = rejected.response
        except Disconnected:
            # Nobody reads it, but middleware around a mount takes no reply for a fault.
            response = Response(status_code=400)
        if response is not None:
            await response(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        if not self._running:
            problem = "the app is not running; give `app.lifespan` to the app that mounts it"
            raise Rejected(internal_error(problem), 503)
        path = "/" + scope["path"].removeprefix(scope.get("root_path", "")).strip("/")
        if path == self.path:
            await self._mcp(scope, receive, send)
            return None
        if self._rest and path.startswith(PREFIX):
            return await self._rest.call(path.removeprefix(PREFIX), scope, receive)
        if self._rest and path == "/openapi.json":
            return await self._rest.document(scope)
        if path == "/health":
            allow(scope, "GET", "HEAD")
            if not self._server.has_services:
                return json_response({"status": "failed"}, 503)
            return json_response({"status": "ok"})
        if self._gate.active and (path + "/").startswith(METADATA_PATH + "/"):
            allow(scope, "GET")
            return json_response(self._gate.metadata(scope))
        raise Rejected(Refusal(f"Nothing is at this path. MCP is at {self.path}."), 404)


async def serve_http(
    app: HttpApp,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    trust_proxies: Iterable[str] = (),
    ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve until cancelled, then give calls in flight some time. `ready` gets the MCP URL."""
    proxies = list(trust_proxies)
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        proxy_headers=bool(proxies),
        forwarded_allow_ips=proxies,
        timeout_graceful_shutdown=SECONDS_TO_DRAIN,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    with listener:
        # asyncio sets this only on sockets that it made itself.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"[{host}]" if ":" in host else host
        url = f"http://{name}:{listener.getsockname()[1]}{app.path}"
        # Shielded, since cancelling the lifespan's tasks would end the calls that it waits for.
        uvicorn_server = _Uvicorn(config, lambda: ready(url))
        serving = asyncio.create_task(_serve(app, uvicorn_server, listener))
        try:
            await asyncio.shield(serving)
        finally:
            if not serving.done():
                uvicorn_server.should_exit = True
                app.stop_listening()
                if not uvicorn_server.started:
                    serving.cancel()
                with anyio.CancelScope(shield=True):
                    await serving


async def _serve(app: HttpApp, server: uvicorn.Server, listener: socket.socket) -> None:
    async with app.lifespan():
        await server.serve([listener])


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], object]) -> None:
        super().__init__(config)
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to whoever owns the process."""
        yield
