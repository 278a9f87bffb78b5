"""Generated servers in real processes on loopback, and a client for any revision over HTTP."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx2
from actionspec.http import serve_http
from actionspec.mcp.protocol import NEWEST, is_modern
from actionspec.testing import Session

from .needs import ROOT

TRACKER = [sys.executable, "-m", "generated.tracker"]
TRACKER_OPTIONS = {"cwd": ROOT, "env": {"TRACKER_DB": ":memory:"}}


class Served:
    def __init__(self, command, cwd, env):
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | {"PYTHONUNBUFFERED": "1"} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.log = ""
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._note(line)
        self._note("<end of log>")

    def _note(self, line):
        with self._changed:
            self.log += line
            self._changed.notify_all()

    def wait_for(self, pattern):
        with self._changed:
            self._changed.wait_for(lambda: re.search(f"{pattern}|<end of log>", self.log), 60)
        match = re.search(pattern, self.log)
        assert match, self.log
        return match

    def wait(self):
        status = self.process.wait(60)
        self._reader.join(10)
        return status


@contextmanager
def served(command, *, cwd, env=None):
    """Run a command that prints `ready: <url>`, such as `... http --port 0`."""
    server = Served(command, cwd, env)
    try:
        server.url = server.wait_for(r"ready: (http\S+)")[1]
        server.root = re.match(r"http://[^/]+", server.url)[0]
        yield server
    finally:
        server.process.kill()
        server.wait()


@asynccontextmanager
async def served_here(app, **options):
    """Serve an `HttpApp` on loopback from this event loop, and give its MCP URL."""
    ready = asyncio.get_running_loop().create_future()
    serving = asyncio.create_task(serve_http(app, port=0, ready=ready.set_result, **options))
    await asyncio.wait([ready, serving], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield ready.result() if ready.done() else serving.result()
    finally:
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


class OverHttp(Session):
    """`token` and `url` may change between calls. `response` is the latest request's."""

    def __init__(self, url, *, revision=NEWEST, token=None, approve=None):
        super().__init__(revision=revision, approve=approve, timeout=30)
        self.url, self.token, self.session_id = url, token, None

    async def __aenter__(self):
        self.http = httpx2.AsyncClient(timeout=30, trust_env=False)
        self.about = await self.handshake()
        return self

    async def __aexit__(self, *_):
        await self.http.aclose()

    def headers(self, message):
        headers = {"accept": "application/json, text/event-stream"}
        if message.get("method") != "initialize":
            headers["mcp-protocol-version"] = self.revision
        if is_modern(self.revision):
            headers["mcp-method"] = message["method"]
            params = message.get("params", {})
            if name := params.get("name") or params.get("uri"):
                headers["mcp-name"] = name
        if self.token:
            headers["authorization"] = f"Bearer {self.token}"
        if self.session_id:
            headers["mcp-session-id"] = self.session_id
        return headers

    async def send(self, message):
        headers = self.headers(message) | {"content-type": "application/json"}
        content = json.dumps(message)
        async with self.http.stream("POST", self.url, content=content, headers=headers) as response:
            self.session_id = response.headers.get("mcp-session-id", self.session_id)
            if "event-stream" in response.headers.get("content-type", ""):
                async for line in response.aiter_lines():
                    if line.startswith("data: {"):
                        await self.received(json.loads(line.removeprefix("data: ")))
            elif body := await response.aread():
                # A refusal by the HTTP layer is handed over as the error of this request.
                reply = json.loads(body)
                reply = reply if "jsonrpc" in reply else {"error": {"message": body.decode()}}
                await self.received(reply | {"id": message.get("id")})
        if "id" in message and "method" in message:
            self.response = response


def free_port():
    """For a server that must be told its port, or its own URL, before it starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
