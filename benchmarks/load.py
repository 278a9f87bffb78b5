"""Many HTTP clients at once, and a small call beside a client that sends large ones."""

import asyncio
import json
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from .process import check, headers, listening, message
from .report import Samples, table
from .workload import ANSWER, ARGUMENTS, MODULES, write_servers

CLIENTS = 64
SECONDS = 1
MEASURES = {
    "throughput_1": "Calls a second, one replica",
    "p99_1": "99th percentile, one replica (ms)",
    "throughput_2": "Calls a second, two replicas",
    "p99_2": "99th percentile, two replicas (ms)",
    "beside_large": "A small call beside 4 MiB requests, mean (ms)",
    "beside_large_p99": "The same, 99th percentile (ms)",
}

# A long list, since each of its items is parsed, validated and decoded.
_LARGE = ARGUMENTS | {"filter": {"owner": "ada", "tags": ["tag-0001"] * (4_190_000 // 11)}}


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    samples = Samples()
    write_servers(scratch, 10)
    with ExitStack() as stack:
        replicas = {
            server: [stack.enter_context(listening(module, scratch))[1] for _ in range(2)]
            for server, module in MODULES.items()
        }
        for ports in replicas.values():
            asyncio.run(_warm_up(ports))
        for _ in range(rounds):
            for server, ports in replicas.items():
                samples.note(server, asyncio.run(_measure(ports)))
    return table(samples, MEASURES, {server: server for server in MODULES})


async def _warm_up(ports: list[int]) -> None:
    await asyncio.gather(*(_client(port, _request(ARGUMENTS), SECONDS) for port in ports))


async def _measure(ports: list[int]) -> dict[str, float]:
    small, large = _request(ARGUMENTS), _request(_LARGE)
    figures = {}
    for replicas in (1, 2):
        start = time.perf_counter()
        clients = (_client(ports[n % replicas], small, SECONDS) for n in range(CLIENTS))
        latencies = [each for own in await asyncio.gather(*clients) for each in own]
        figures[f"throughput_{replicas}"] = len(latencies) / (time.perf_counter() - start)
        figures[f"p99_{replicas}"] = _p99(latencies)
    beside, _ = await asyncio.gather(*(_client(ports[0], r, SECONDS) for r in (small, large)))
    return figures | {
        "beside_large": statistics.mean(beside) * 1000,
        "beside_large_p99": _p99(beside),
    }


def _p99(latencies: list[float]) -> float:
    return statistics.quantiles(latencies, n=100, method="inclusive")[-1] * 1000


def _request(arguments: dict[str, object]) -> bytes:
    body = message("tools/call", {"name": "find0", "arguments": arguments})
    lines = headers("find0") | {"Host": "127.0.0.1:0", "Content-Length": str(len(body))}
    head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
    return f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + body


async def _client(port: int, request: bytes, seconds: float) -> list[float]:
    """Raw HTTP, because a client library would take more of the two cores than the servers do."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    request = request.replace(b"127.0.0.1:0", b"127.0.0.1:%d" % port, 1)
    latencies, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        writer.write(request)
        reply = json.loads(await _read_body(reader))
        latencies.append(time.perf_counter() - start)
        check(reply.get("result", {}).get("structuredContent", reply), ANSWER)
    writer.close()
    return latencies


async def _read_body(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        return await reader.readexactly(int(length[1]))
    body = b""
    while size := int(await reader.readline(), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    await reader.readline()
    return body
