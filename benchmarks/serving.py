"""One server process, measured from outside through /proc, with every answer checked."""

import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .workload import ANSWER, ARGUMENTS, MODULES

REVISION = "2026-07-28"
WARM_CALLS = 300

Request = Callable[[str, dict[str, Any]], Any]

_META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
# Its one change from the defaults: FastMCP would look for a newer release at every start.
_ENVIRONMENT = {"FASTMCP_CHECK_FOR_UPDATES": "off"}


def stdio(server: str, folder: Path, actions: int, calls: int) -> dict[str, float]:
    started = time.perf_counter()
    with _process(server, folder, "stdio") as process:
        request = _over_stdio(process)
        tools, cursor = [], {}
        while True:
            page = request("tools/list", cursor)
            tools += page["tools"]
            if not page.get("nextCursor"):
                break
            cursor = {"cursor": page["nextCursor"]}
        launch = time.perf_counter() - started
        _check(len(tools), actions)
        cpu, latency = _calls(process, request, actions, calls)
        peak = _status(process, "VmHWM")
    return {"stdio_cpu": cpu, "stdio_latency": latency, "launch": launch, "memory": peak}


def over_http(server: str, folder: Path, actions: int, calls: int) -> dict[str, float]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with _process(server, folder, "http", "--port", str(port)) as process:
        connection = _connected(process, port)

        def request(method: str, params: dict[str, Any]) -> Any:
            headers = {
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
                "MCP-Protocol-Version": REVISION,
                "Mcp-Method": method,
                "Mcp-Name": params["name"],
            }
            connection.request("POST", "/mcp", _message(method, params), headers)
            return json.loads(connection.getresponse().read())["result"]

        cpu, latency = _calls(process, request, actions, calls)
        connection.close()
    return {"http_cpu": cpu, "http_latency": latency}


def memory_over_time(folder: Path, actions: int, calls: int) -> list[float]:
    """Our resident memory after each tenth of the calls."""
    with _process("Actionspec", folder, "stdio") as process:
        request, sizes = _over_stdio(process), []
        for _ in range(10):
            for _ in range(calls // 10):
                _call(request, actions)
            sizes.append(_status(process, "VmRSS"))
    return sizes


@contextmanager
def _process(server: str, folder: Path, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-m", MODULES[server], *arguments],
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


def _over_stdio(process: subprocess.Popen[bytes]) -> Request:
    def request(method: str, params: dict[str, Any]) -> Any:
        assert process.stdin and process.stdout
        process.stdin.write(_message(method, params) + b"\n")
        process.stdin.flush()
        return json.loads(process.stdout.readline())["result"]

    return request


def _connected(process: subprocess.Popen[bytes], port: int) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    while process.poll() is None:
        try:
            connection.connect()
        except ConnectionRefusedError:
            time.sleep(0.05)
        else:
            return connection
    raise RuntimeError(f"{process.args!r} exited with {process.returncode}")


def _message(method: str, params: dict[str, Any]) -> bytes:
    message = {"jsonrpc": "2.0", "id": time.perf_counter_ns(), "method": method}
    return json.dumps(message | {"params": params | {"_meta": _META}}).encode()


def _call(request: Request, actions: int) -> float:
    started = time.perf_counter()
    result = request("tools/call", {"name": f"find{actions // 2}", "arguments": ARGUMENTS})
    elapsed = time.perf_counter() - started
    _check(result.get("structuredContent"), ANSWER)
    return elapsed


def _calls(
    process: subprocess.Popen[bytes], request: Request, actions: int, calls: int
) -> tuple[float, float]:
    """The server's CPU per call and the median latency, in microseconds."""
    for _ in range(WARM_CALLS):
        _call(request, actions)
    before = _cpu_seconds(process)
    latencies = [_call(request, actions) for _ in range(calls)]
    return (_cpu_seconds(process) - before) / calls * 1e6, statistics.median(latencies) * 1e6


def _cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _status(process: subprocess.Popen[bytes], field: str) -> float:
    """In megabytes."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def _check(found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"expected {expected!r}, got {found!r}")
