"""Takes the servers in turn within each round, so that a slow spell costs them all alike."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import report, serving
from .building import builds
from .workload import MODULES, write_servers


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--soak", type=int, default=100_000, help="calls in the memory test")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--chart", type=Path, default=Path("docs/performance.png"))
    options = parser.parse_args()
    # An installed package has its bytecode, so no timed process should be compiling source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    samples: dict[tuple[str, str, int], list[float]] = defaultdict(list)

    def note(server: str, size: int, figures: dict[str, float]) -> None:
        for measure, figure in figures.items():
            samples[measure, server, size].append(figure)

    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in options.sizes}
        for size, folder in folders.items():
            write_servers(folder, size)
            for server in MODULES:
                # The first launch writes the bytecode that every later one reads.
                serving.stdio(server, folder, size, 1)
        for number in range(1, options.rounds + 1):
            print(f"round {number} of {options.rounds}", file=sys.stderr)
            for size, folder in folders.items():
                for measure in (serving.stdio, serving.over_http):
                    for server in MODULES:
                        note(server, size, measure(server, folder, size, options.calls))
                note("Actionspec", size, builds(Path(scratch, "build"), size))
        smallest = options.sizes[0]
        resident = serving.memory_over_time(folders[smallest], smallest, options.soak)

    print(report.machine(), end="\n\n")
    print(*report.serving_table(samples, options.sizes), sep="\n", end="\n\n")
    print(*report.building_table(samples, options.sizes), sep="\n", end="\n\n")
    print(
        f"Resident MB after each tenth of {options.soak:,} calls:",
        *(f"{mb:.1f}" for mb in resident),
    )
    report.chart(samples, options.sizes, options.chart)


if __name__ == "__main__":
    main()
