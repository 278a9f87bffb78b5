"""The approval page of a stdio server, served on loopback and opened in the user's browser.

Nobody signs in here. Any process of this user that knows a page's address may decide its request,
so the address holds a secret of this process, and is kept out of every answer and every log.
"""

import asyncio
import hmac
import os
import platform
import secrets
import socket
import subprocess
import sys
from contextvars import Context
from functools import cached_property, partial
from pathlib import Path

import anyio.to_thread
import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..pipeline.approvals import Approvals, has_expired
from .embedded_uvicorn import EmbeddedServer

_MAX_CONNECTIONS = 100
_SECONDS_TO_CLOSE = 1
_OPEN_BROWSER = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"


class LoopbackPage:
    """Serves the page on a free port, from when an address is first needed until `close`."""

    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals
        self._secret = secrets.token_bytes(32)
        self._opened: set[str] = set()
        self._serving: tuple[uvicorn.Server, asyncio.Task[None]] | None = None

    @cached_property
    def _host(self) -> str:
        """Starts the listener."""
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(
            self,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=_SECONDS_TO_CLOSE,
        )
        server = EmbeddedServer(config)
        # It outlives the call that starts it, so it takes none of that call's context.
        self._serving = server, asyncio.create_task(server.serve([listener]), context=Context())
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def url(self, id: str) -> str:
        return f"http://{self._host}{self._path(id)}"

    async def open(self, id: str) -> bool:
        """Open a request's page, unless this process has. False if there is no browser."""
        if id in self._opened:
            return True
        if not _has_browser():
            return False
        self._opened = {other for other in self._opened if not has_expired(other)} | {id}
        if not (opened := await _open_browser(self.url(id))):
            self._opened.discard(id)
        return opened

    async def close(self) -> None:
        if self._serving is not None:
            server, task = self._serving
            server.should_exit = True
            with anyio.CancelScope(shield=True):
                await task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, http: Request) -> Response:
        # Imported late, so that a server whose page is never opened does not load jinja2.
        from .approval_page import Viewer, not_found, show_or_decide

        path = http.scope["path"]
        id = path.rpartition("/")[2]
        # A page that reaches this port by DNS rebinding sends its own name as the host.
        own_host = http.headers.get("host") == self._host
        if not (own_host and hmac.compare_digest(path.encode(), self._path(id).encode())):
            return not_found("")
        if _is_another_users(http.scope):
            return not_found("")
        if (request := await self._approvals.find(id)) is None:
            return not_found(id)
        viewer = Viewer(f"http://{self._host}", self._sign(f"form {id}"))
        return await show_or_decide(http, self._approvals, request, viewer)

    def _path(self, id: str) -> str:
        return f"/{self._sign(f'page {id}')}/{id}"

    def _sign(self, text: str) -> str:
        return hmac.digest(self._secret, text.encode(), "sha256")[:16].hex()


def _is_another_users(scope: Scope) -> bool:
    """Whether another user made this connection, who on Linux can read a browser's command line."""
    # Under WSL the browser runs in Windows, so its end of the connection is in no table here.
    if sys.platform != "linux" or "microsoft" in platform.release().lower():
        return False
    ours, theirs = (f"0100007F:{scope[end][1]:04X}" for end in ("server", "client"))
    tables = (Path("/proc/net", name) for name in ("tcp", "tcp6"))
    rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()[1:]]
    users = {(row[1][-13:], row[2][-13:]): int(row[7]) for row in rows}
    return (ours, theirs) in users and users.get((theirs, ours)) not in (os.getuid(), 0)


def _has_browser() -> bool:
    """Without a desktop, `webbrowser` would start a text browser on the host's own terminal."""
    variables = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, variables))


async def _open_browser(url: str) -> bool:
    """Whether a browser started. It may not return until that browser ends."""
    # Started from this process, a browser would inherit stderr, and could print the address there.
    run = partial(
        subprocess.run,
        [sys.executable, "-I", "-c", _OPEN_BROWSER],
        input=url.encode(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    own_thread = anyio.CapacityLimiter(1)
    done = await anyio.to_thread.run_sync(run, abandon_on_cancel=True, limiter=own_thread)
    return done.returncode == 0
