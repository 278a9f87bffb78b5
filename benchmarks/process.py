"""A server in a process of its own: talking MCP to it, and reading its costs from /proc."""

import http.client
import itertools
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

REVISION = "2026-07-28"
OLD_REVISION = "2025-06-18"

Process = subprocess.Popen[bytes]
Request = Callable[[str, dict[str, Any]], Any]

# A child's peak memory starts at its parent's size, so the parent must be a small process.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
_IDS = itertools.count(1)
_CLIENT = {"name": "benchmark", "version": "1"}
_META = {
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
# FastMCP would look for a newer release at every start, and a Redis store needs a secret.
_ENVIRONMENT = {"FASTMCP_CHECK_FOR_UPDATES": "off", "ACTIONSPEC_SECRET": secrets.token_hex(32)}


@contextmanager
def started(module: str, folder: Path, *arguments: str) -> Iterator[Process]:
    """Run a Python module, or a JavaScript one if its name ends in `.mjs`."""
    runtime = ["node"] if module.endswith(".mjs") else [sys.executable, "-m"]
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen(
            [*runtime, module, *arguments],
            cwd=folder,
            env=os.environ | _ENVIRONMENT | {"XDG_STATE_HOME": str(folder / "state")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if arguments[0] == "stdio" else log,
            stderr=log,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def listening(module: str, folder: Path, *flags: str) -> Iterator[tuple[Process, int]]:
    """An HTTP server and its port, once it takes connections."""
    port = free_port()
    with started(module, folder, "http", "--port", str(port), *flags) as process:
        if not wait_for_port(process, port):
            raise RuntimeError(f"{process.args!r} exited: {(folder / 'log').read_text()[-2000:]}")
        yield process, port


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(process: Process, port: int) -> bool:
    """False if the process exits before it takes connections."""
    while process.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.05)
    return False


def over_stdio(process: Process, revision: str = REVISION) -> Request:
    def request(method: str, params: dict[str, Any]) -> Any:
        assert process.stdin and process.stdout
        process.stdin.write(message(method, params, revision) + b"\n")
        process.stdin.flush()
        return None if _is_notification(method) else _result(process.stdout.readline())

    _shake_hands(request, revision)
    return request


@contextmanager
def over_http(port: int, revision: str = REVISION, token: str | None = None) -> Iterator[Request]:
    extra = {"Authorization": f"Bearer {token}"} if token else {}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    last_used = time.monotonic()

    def request(method: str, params: dict[str, Any]) -> Any:
        nonlocal last_used
        # The peers close a connection that has been idle for five seconds.
        if time.monotonic() - last_used > 2:
            connection.close()
        sent = headers(params.get("name", ""), revision) | extra
        connection.request("POST", "/mcp", message(method, params, revision), sent)
        response = connection.getresponse()
        body, last_used = response.read(), time.monotonic()
        if session := response.getheader("Mcp-Session-Id"):
            extra["Mcp-Session-Id"] = session
        if "event-stream" in response.getheader("Content-Type", ""):
            body = body.partition(b"data: ")[2]
        return None if _is_notification(method) else _result(body)

    with closing(connection):
        _shake_hands(request, revision)
        check("Mcp-Session-Id" in extra, revision != REVISION)
        yield request


def _shake_hands(request: Request, revision: str) -> None:
    if revision != REVISION:
        hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": _CLIENT}
        check(request("initialize", hello)["protocolVersion"], revision)
        request("notifications/initialized", {})


def _is_notification(method: str) -> bool:
    return method.startswith("notifications/")


def _result(response: bytes) -> Any:
    parsed = json.loads(response)
    if "result" not in parsed:
        raise RuntimeError(f"the server refused a request: {response[:2000]!r}")
    return parsed["result"]


def headers(tool: str, revision: str = REVISION) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
        **({"Mcp-Method": "tools/call", "Mcp-Name": tool} if revision == REVISION else {}),
    }


def message(method: str, params: dict[str, Any], revision: str = REVISION) -> bytes:
    meta = {"_meta": _META} if revision == REVISION else {}
    whole = {"jsonrpc": "2.0", "method": method, "params": params | meta}
    if not _is_notification(method):
        whole["id"] = next(_IDS)
    return json.dumps(whole, separators=(",", ":")).encode()


def list_tools(request: Request) -> list[Any]:
    page = request("tools/list", {})
    tools = page["tools"]
    while page.get("nextCursor"):
        page = request("tools/list", {"cursor": page["nextCursor"]})
        tools += page["tools"]
    return tools


def cpu_seconds(process: Process) -> float:
    """User and system time of all its threads, from the clock that Linux keeps for each process."""
    return time.clock_gettime((~process.pid << 3) | 2)


def megabytes(process: Process, field: str) -> float:
    """`VmHWM` is the peak resident size, and `VmRSS` the current one."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def run(folder: Path, *command: str) -> tuple[float, float, float]:
    """A command's seconds, CPU seconds and peak megabytes."""
    measuring = [sys.executable, "-c", _MEASURE, *command]
    done = subprocess.run(measuring, cwd=folder, check=True, stdout=subprocess.PIPE)
    seconds, cpu, kibibytes = map(float, done.stdout.split())
    return seconds, cpu, kibibytes * 1024 / 1e6


def check(found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"expected {expected!r}, got {found!r}"[:2000])
