"""One client's calls, one at a time, with every answer checked."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .process import (
    Process,
    Request,
    check,
    cpu_seconds,
    list_tools,
    listening,
    megabytes,
    over_http,
    over_stdio,
    started,
)
from .workload import ANSWER, ARGUMENTS, MODULES

WARM_CALLS = 300


def on_stdio(server: str, folder: Path, actions: int, calls: int) -> dict[str, float]:
    start = time.perf_counter()
    with started(MODULES[server], folder, "stdio") as process:
        request = over_stdio(process)
        tools = list_tools(request)
        launch = time.perf_counter() - start
        check(len(tools), actions)
        cpu, latency = per_call(process, partial(find, request, actions), calls)
        peak = megabytes(process, "VmHWM")
    return {"stdio_cpu": cpu, "stdio_latency": latency, "launch": launch, "memory": peak}


def on_http(server: str, folder: Path, actions: int, calls: int) -> dict[str, float]:
    with listening(MODULES[server], folder) as (process, port), over_http(port) as request:
        cpu, latency = per_call(process, partial(find, request, actions), calls)
    return {"http_cpu": cpu, "http_latency": latency}


def memory_over_time(folder: Path, actions: int, calls: int) -> list[float]:
    """Our resident memory after each tenth of the calls."""
    with started(MODULES["Actionspec"], folder, "stdio") as process:
        request, sizes = over_stdio(process), []
        for _ in range(10):
            for _ in range(calls // 10):
                find(request, actions)
            sizes.append(megabytes(process, "VmRSS"))
    return sizes


def find(request: Request, actions: int) -> None:
    result = request("tools/call", {"name": f"find{actions // 2}", "arguments": ARGUMENTS})
    check(result.get("structuredContent"), ANSWER)


def per_call(process: Process, call: Callable[[], None], calls: int) -> tuple[float, float]:
    """The server's CPU per call and the median latency, in microseconds."""
    for _ in range(WARM_CALLS):
        call()
    before, latencies = cpu_seconds(process), []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        latencies.append(time.perf_counter() - start)
    return (cpu_seconds(process) - before) / calls * 1e6, statistics.median(latencies) * 1e6
