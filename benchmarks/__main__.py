"""Measures each part in turn, prints its tables, and writes them into docs/performance.md."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import apis, building, costly, features, forward, load, report, serving, sql

PAGE = Path("docs/performance.md")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", help="print only these, and leave the manual alone")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--stripe", type=Path, help="spec3.yaml, from stripe/openapi")
    options = parser.parse_args()
    chart = None if options.parts else PAGE.with_suffix(".png")
    parts: dict[str, Callable[[Path, int], Iterator[str]]] = {
        "machine": lambda scratch, rounds: report.machine(),
        "serving": partial(serving.tables, chart=chart),
        "features": features.tables,
        "load": load.tables,
        "costly": costly.tables,
        "apis": partial(apis.tables, stripe=options.stripe),
        "sql": sql.tables,
        "forward": forward.tables,
        "building": building.tables,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    # An installed package has its bytecode, so no timed process should be compiling source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    for name in options.parts or parts:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            text = "\n".join(parts[name](Path(scratch), options.rounds))
        print(text + "\n", flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        if not options.parts:
            report.write_section(PAGE, name, text)


if __name__ == "__main__":
    main()
