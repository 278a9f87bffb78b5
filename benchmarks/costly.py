"""The requests that cost a server most, at two sizes, to show how their cost grows."""

import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from .process import check, cpu_seconds, megabytes, over_stdio, run, started
from .report import Samples, row
from .workload import CODEGEN

SIZES = {"0.4 MiB": 419_000, "4 MiB": 4_190_000}
MEMORY_CAP = 2**30

_SPEC = """\
types:
  Node:
    by: kind
    union:
      - fields: {kind: {enum: [branch]}, next: Node}
      - fields: {kind: {enum: [leaves]}, values: list<integer>}
  Row: {fields: {id: integer, name: string}}
actions:
  take:
    description: Take a large input.
    caller: anyone
    readOnly: true
    input:
      unique?: {type: list<integer>, uniqueItems: true}
      slugs?: {type: list, items: {type: string, pattern: '^(?!-)([a-z0-9]+-?)+(?<!-)$'}}
      tree?: Node
      rows?: list<Row>
"""


def _unique(size: int, valid: bool) -> Any:
    return {"unique": [10**30 + n for n in range(size // 32)] + ([] if valid else [10**30])}


def _slugs(size: int, valid: bool) -> Any:
    return {"slugs": ["a" * 40 + ("b" if valid else "!")] * (size // 44)}


def _tree(size: int, valid: bool) -> Any:
    node: Any = {"kind": "leaves", "values": [1000] * (size // 5) + ([] if valid else [""])}
    for _ in range(60):
        node = {"kind": "branch", "next": node}
    return {"tree": node}


def _rows(size: int, valid: bool) -> Any:
    return {"rows": [{"id": 1, "name" if valid else "nmae": "a"}] * (size // 20)}


KINDS: dict[str, Callable[[int, bool], Any]] = {
    "Unique 31-digit integers": _unique,
    "Texts under a backtracking pattern": _slugs,
    "A list below 60 levels of a union": _tree,
    "Many small objects": _rows,
}


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    samples = Samples()
    write_server(scratch)
    for _ in range(rounds):
        for request, column, figure in costs(scratch):
            samples.note(column, {request: figure})
    yield row("Request", *(f"CPU for {size} (ms)" for size in SIZES), "Ratio", "Peak memory (MB)")
    yield "|---|" + "--:|" * 4
    for request in dict.fromkeys(measure for measure, _ in samples):
        small, large, peak = (median(samples[request, column]) for column in (*SIZES, "memory"))
        yield row(request, f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.1f}", f"{peak:.0f}")


def write_server(folder: Path) -> None:
    (folder / "specs").mkdir(parents=True)
    (folder / "specs/costly.yaml").write_text(_SPEC)
    run(folder, CODEGEN, "build", "specs")
    (folder / "generated/costly/handlers/take.py").write_text("async def take(input, ctx): ...\n")


def costs(folder: Path) -> Iterator[tuple[str, str, float]]:
    """Each request's CPU milliseconds at each size, and its server's peak megabytes."""
    for kind, arguments in KINDS.items():
        for valid in (True, False):
            label = f"{kind}, {'valid' if valid else 'invalid'}"
            with started("generated.costly", folder, "stdio") as process:
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
                request = over_stdio(process)
                request("tools/call", {"name": "take", "arguments": arguments(50, valid)})
                for name, size in SIZES.items():
                    call = {"name": "take", "arguments": arguments(size, valid)}
                    before = cpu_seconds(process)
                    result = request("tools/call", call)
                    yield label, name, (cpu_seconds(process) - before) * 1000
                    refused = "InvalidInput" in result["content"][0]["text"]
                    check((result.get("isError", False), refused), (not valid, not valid))
                yield label, "memory", megabytes(process, "VmHWM")
