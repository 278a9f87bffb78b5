"""The same tools on each server: the CPU of a call, the time to launch, and memory.

Every round takes the servers in turn, so that a slow spell costs them all alike.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from . import report
from .process import (
    OLD_REVISION,
    REVISION,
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
from .report import Samples, table
from .workload import ANSWER, ARGUMENTS, MODULES, ROWS, write_servers

SIZES = (10, 1000)
WAYS = [(transport, r) for transport in ("HTTP", "stdio") for r in (REVISION, OLD_REVISION)]
SOAK_CALLS = 30_000


class Workload(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    answer: Any
    warm_calls: int
    batch: int

    def call(self, request: Request) -> None:
        result = request("tools/call", {"name": self.tool, "arguments": self.arguments})
        check(result.get("structuredContent", result), self.answer)


# Node's compiler needs that many calls to settle.
SMALL = Workload("find0", ARGUMENTS, ANSWER, warm_calls=1500, batch=300)
WORKLOADS = {
    "A small call": SMALL,
    "A result of 500 rows": Workload("give_rows", {"count": 500}, {"rows": ROWS}, 30, 50),
    "An input of 500 rows": Workload("take_rows", {"rows": ROWS}, {"count": 500}, 30, 50),
}


def tables(scratch: Path, rounds: int, chart: Path | None = None) -> Iterator[str]:
    samples, columns = Samples(), {server: server for server in MODULES}
    folders = {size: scratch / str(size) for size in SIZES}
    for size, folder in folders.items():
        write_servers(folder, size)
        for module in MODULES.values():
            # The first launch writes the bytecode that every later one reads.
            launch(module, folder, size)
        for _ in range(rounds):
            for server, module in MODULES.items():
                samples.note(server, launch(module, folder, size))
    for transport, revision in WAYS:
        # These batches are short, so there is time for more of them.
        measure_calls(samples, folders[SIZES[0]], transport, revision, rounds + 2)

    panels = {}
    for name in WORKLOADS:
        ways = {f"{name} {transport} {r}": f"{transport}, {r}" for transport, r in WAYS}
        panels[title := f"{name}: CPU (µs)"] = ways
        yield from table(samples, ways, columns, ratio=True, title=title)
        yield ""
    panels["A small call: latency (µs)"] = {f"latency {t} {r}": f"{t}, {r}" for t, r in WAYS}
    panels["Launch to tools/list (s)"] = {f"launch {n}": f"{n:,} tools" for n in SIZES}
    panels["Peak memory (MB)"] = {f"memory {n}": f"{n:,} tools" for n in SIZES}
    for title in list(panels)[len(WORKLOADS) :]:
        yield from table(samples, panels[title], columns, ratio=True, title=title)
        yield ""
    first, last = resident_memory(folders[SIZES[0]])
    yield (
        f"Actionspec's resident memory was {first:.1f} MB after {SOAK_CALLS // 10:,} calls, "
        f"and {last:.1f} MB after {SOAK_CALLS:,}."
    )
    if chart:
        wrapped = {
            title: {measure: label.replace(", ", "\n") for measure, label in measures.items()}
            for title, measures in panels.items()
        }
        report.chart(samples, wrapped, list(MODULES), chart)


def launch(module: str, folder: Path, tools: int) -> dict[str, float]:
    start = time.perf_counter()
    with started(module, folder, "stdio") as process:
        request = over_stdio(process)
        listed = list_tools(request)
        seconds = time.perf_counter() - start
        check(len(listed), tools)
        SMALL.call(request)
        return {f"launch {tools}": seconds, f"memory {tools}": megabytes(process, "VmHWM")}


def measure_calls(
    samples: Samples, folder: Path, transport: str, revision: str, batches: int
) -> None:
    with ExitStack() as stack:
        clients = {}
        for server, module in MODULES.items():
            if transport == "stdio":
                process = stack.enter_context(started(module, folder, "stdio"))
                clients[server] = process, over_stdio(process, revision)
            else:
                process, port = stack.enter_context(listening(module, folder))
                clients[server] = process, stack.enter_context(over_http(port, revision))
        for name, work in WORKLOADS.items():
            for number in range(batches):
                for server, (process, request) in clients.items():
                    warm_calls = 0 if number else work.warm_calls
                    call = partial(work.call, request)
                    cpu, latency = per_call(process, call, work.batch, warm_calls)
                    samples.note(server, {f"{name} {transport} {revision}": cpu})
                    if work is SMALL:
                        samples.note(server, {f"latency {transport} {revision}": latency})


def resident_memory(folder: Path) -> tuple[float, float]:
    """Our megabytes after the first tenth of many calls, and after the last."""
    with started(MODULES["Actionspec"], folder, "stdio") as process:
        request, sizes = over_stdio(process), []
        for _ in range(10):
            for _ in range(SOAK_CALLS // 10):
                SMALL.call(request)
            sizes.append(megabytes(process, "VmRSS"))
    return sizes[0], sizes[-1]


def per_call(
    process: Process, call: Callable[[], None], calls: int, warm_calls: int = 300
) -> tuple[float, float]:
    """The server's CPU per call and the median latency, in microseconds."""
    for _ in range(warm_calls):
        call()
    before, latencies = cpu_seconds(process), []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        latencies.append(time.perf_counter() - start)
    return (cpu_seconds(process) - before) / calls * 1e6, statistics.median(latencies) * 1e6
