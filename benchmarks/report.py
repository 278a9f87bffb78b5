"""Samples as Markdown tables and a chart."""

import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from .workload import MODULES

Samples = Mapping[tuple[str, str, int], Sequence[float]]
"""By measure, server and number of actions."""

SERVING = {
    "stdio_cpu": "stdio CPU per call (µs)",
    "stdio_latency": "stdio latency (µs)",
    "http_cpu": "HTTP CPU per call (µs)",
    "http_latency": "HTTP latency (µs)",
    "launch": "Launch to tools/list (s)",
    "memory": "Peak memory (MB)",
}
BUILDING = {
    "build": "First build (s)",
    "rebuild": "Rebuild after one edit (s)",
    "models_alone": "datamodel-code-generator, models only (s)",
    "build_memory": "Peak memory of a build (MB)",
}


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0]
    libraries = ", ".join(
        f"{n} {version(n)}" for n in ("mcp", "fastmcp", "datamodel-code-generator")
    )
    cores = len(os.sched_getaffinity(0))
    python = platform.python_version()
    return f"{processor.partition(': ')[2]}, {cores} cores, Python {python}, {libraries}"


def serving_table(samples: Samples, sizes: Sequence[int]) -> Iterator[str]:
    yield _row("Measure", "Actions", *MODULES, "Ours ÷ MCPServer")
    yield "|---|" + "--:|" * 5
    for measure, label in SERVING.items():
        for size in sizes:
            ours, sdk, fast = (samples[measure, server, size] for server in MODULES)
            ratio = f"{median(ours) / median(sdk):.2f}"
            yield _row(
                label if size == sizes[0] else "",
                f"{size:,}",
                *map(_cell, (ours, sdk, fast)),
                ratio,
            )


def building_table(samples: Samples, sizes: Sequence[int]) -> Iterator[str]:
    yield _row("Measure", *(f"{size:,} actions" for size in sizes))
    yield "|---|" + "--:|" * len(sizes)
    for measure, label in BUILDING.items():
        yield _row(label, *(_cell(samples[measure, "Actionspec", size]) for size in sizes))


def chart(samples: Samples, sizes: Sequence[int], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.2), layout="constrained")
    panels = figure.subplots(2, 3).T.flat
    for axes, (measure, label) in zip(panels, SERVING.items(), strict=True):
        for offset, server in enumerate(MODULES, -1):
            runs = [samples[measure, server, size] for size in sizes]
            middles = [median(run) for run in runs]
            spread = [[abs(pick(run) - median(run)) for run in runs] for pick in (min, max)]
            places = [index + offset * 0.27 for index in range(len(sizes))]
            axes.bar(places, middles, 0.27, yerr=spread, label=server)
        axes.set_title(label, fontsize=10)
        axes.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.supxlabel("Number of actions. Lower is better; lines span all runs.", fontsize=10)
    figure.savefig(path, dpi=90)


def _cell(run: Sequence[float]) -> str:
    digits = 2 if median(run) < 20 else 0
    middle, low, high = (f"{pick(run):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({low} to {high})"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
