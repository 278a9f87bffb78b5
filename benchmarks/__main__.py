"""Takes the servers in turn within each round, so that a slow spell costs them all alike."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import apis, costly, report, serving
from .building import builds
from .load import under_load
from .report import Samples
from .workload import MODULES, write_servers

GITHUB = Path(".tools/node_modules/@octokit/openapi/generated/api.github.com.json")
Options = argparse.Namespace


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--soak", type=int, default=100_000, help="calls in the memory test")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--chart", type=Path, default=Path("docs/performance.png"))
    parser.add_argument("--stripe", type=Path, help="spec3.yaml, from stripe/openapi")
    options = parser.parse_args()
    # An installed package has its bytecode, so no timed process should be compiling source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    print(report.machine())
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            print("", *PARTS[part](Path(scratch), options), sep="\n", flush=True)


def _serving(scratch: Path, options: Options) -> Iterator[str]:
    samples = Samples()
    folders = {size: scratch / str(size) for size in options.sizes}
    for size, folder in folders.items():
        write_servers(folder, size)
        for server in MODULES:
            # The first launch writes the bytecode that every later one reads.
            serving.on_stdio(server, folder, size, 1)
    for _ in _rounds("serving", options):
        for size, folder in folders.items():
            for measure in (serving.on_stdio, serving.on_http):
                for server in MODULES:
                    samples.note(server, measure(server, folder, size, options.calls), size)
    yield from report.serving_table(samples, options.sizes)
    report.chart(samples, options.sizes, options.chart)
    smallest = options.sizes[0]
    resident = serving.memory_over_time(folders[smallest], smallest, options.soak)
    yield f"\nResident MB after each tenth of {options.soak:,} calls:"
    yield " ".join(f"{megabytes:.1f}" for megabytes in resident)


def _load(scratch: Path, options: Options) -> Iterator[str]:
    samples = Samples()
    write_servers(scratch, 10)
    for _ in _rounds("load", options):
        for server in MODULES:
            samples.note(server, under_load(server, scratch))
    return report.table(samples, report.LOAD, {server: server for server in MODULES})


def _costly(scratch: Path, options: Options) -> Iterator[str]:
    samples = Samples()
    costly.write_server(scratch)
    for _ in _rounds("costly", options):
        for request, column, figure in costly.costs(scratch):
            samples.note(column, {request: figure})
    return report.costly_table(samples, list(costly.SIZES))


def _building(scratch: Path, options: Options) -> Iterator[str]:
    samples = Samples()
    for _ in _rounds("building", options):
        for size in options.sizes:
            samples.note(str(size), builds(scratch / "build", size))
    return report.table(samples, report.BUILDING, {str(n): f"{n:,} actions" for n in options.sizes})


def _apis(scratch: Path, options: Options) -> Iterator[str]:
    samples = Samples()
    small, github, stripe = (scratch / name for name in ("small", "github", "stripe"))
    (document := scratch / "small.json").write_text(json.dumps(apis.SMALL_DOCUMENT))
    apis.write_servers(small, document)
    apis.write_servers(github, GITHUB.resolve(), search=True)
    with apis.mock_upstream() as url:
        apis.listing("Actionspec", github, url)
        for _ in _rounds("apis", options):
            for server in apis.SERVERS:
                cpu = apis.upstream_cpu(server, small, url, options.calls)
                listed = apis.listing(server, github, url)
                samples.note(server, {"upstream_cpu": cpu, "github_launch": listed["seconds"]})
        if options.stripe:
            cpu, memory = apis.write_servers(stripe, options.stripe.resolve())
            ours = apis.listing("Actionspec", stripe, url, "--no-search")
            theirs = apis.listing("FastMCP", stripe, url)
            samples.note("Actionspec", _of_stripe(ours | {"cpu": cpu, "memory": memory}))
            samples.note("FastMCP", _of_stripe(theirs))
    return report.table(
        samples, report.APIS, {server: server for server in apis.SERVERS}, ratio=True
    )


def _of_stripe(figures: dict[str, float]) -> dict[str, float]:
    return {f"stripe_{name}": figure for name, figure in figures.items()}


def _rounds(part: str, options: Options) -> Iterator[int]:
    for number in range(1, options.rounds + 1):
        print(f"{part}: round {number} of {options.rounds}", file=sys.stderr)
        yield number


PARTS = {
    "serving": _serving,
    "load": _load,
    "costly": _costly,
    "building": _building,
    "apis": _apis,
}

if __name__ == "__main__":
    main()
