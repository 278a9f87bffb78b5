"""Running the app alone, on uvicorn."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import anyio
import uvicorn

from ..surfaces.shutdown import Detached
from .app import HttpApp
from .connections import BoundedHttpProtocol, Waiting

KEEP_ALIVE_SECONDS = 75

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
    proxies, waiting = list(trust_proxies), Waiting()
    config = uvicorn.Config(
        app,
        http=partial(BoundedHttpProtocol, waiting),  # type: ignore[arg-type]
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
        server = _Uvicorn(config, app, waiting, lambda: ready(url))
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


class _Uvicorn(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, app: HttpApp, waiting: Waiting, ready: Callable[[], object]
    ) -> None:
        super().__init__(config)
        self._app, self._waiting, self._ready = app, waiting, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio has one number for the kernel's queue and for how many it accepts at once. A large
        # batch could use up the process's files before any connection in it is counted.
        for listener in sockets or ():
            listener.listen(_BACKLOG)
        self._ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            self._waiting.end_overdue()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._waiting.end_all()
        await asyncio.gather(super().shutdown(sockets), self._app.drain())

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to whoever owns the process."""
        yield
