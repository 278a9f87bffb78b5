"""A server in a process of its own: talking MCP to it, and reading its costs from /proc."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

REVISION = "2026-07-28"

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
_META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
# Its one change from the defaults: FastMCP would look for a newer release at every start.
_ENVIRONMENT = {"FASTMCP_CHECK_FOR_UPDATES": "off"}


@contextmanager
def started(module: str, folder: Path, *arguments: str) -> Iterator[Process]:
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=folder,
            env=os.environ | _ENVIRONMENT,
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
def listening(module: str, folder: Path) -> Iterator[tuple[Process, int]]:
    """An HTTP server and its port, once it takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(module, folder, "http", "--port", str(port)) as process:
        while process.poll() is None:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
            except ConnectionRefusedError:
                time.sleep(0.05)
            else:
                yield process, port
                return
    raise RuntimeError(f"{process.args!r} exited with {process.returncode}")


def over_stdio(process: Process) -> Request:
    def request(method: str, params: dict[str, Any]) -> Any:
        assert process.stdin and process.stdout
        process.stdin.write(message(method, params) + b"\n")
        process.stdin.flush()
        return json.loads(process.stdout.readline())["result"]

    return request


@contextmanager
def over_http(port: int) -> Iterator[Request]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:

        def request(method: str, params: dict[str, Any]) -> Any:
            connection.request("POST", "/mcp", message(method, params), headers(params["name"]))
            return json.loads(connection.getresponse().read())["result"]

        yield request


def headers(tool: str) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": REVISION,
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
    }


def message(method: str, params: dict[str, Any]) -> bytes:
    envelope = {"jsonrpc": "2.0", "id": time.perf_counter_ns(), "method": method}
    whole = envelope | {"params": params | {"_meta": _META}}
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
