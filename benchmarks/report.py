"""Samples as Markdown tables and a chart."""

import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from .workload import MODULES

SERVING = {
    "stdio_cpu": "stdio CPU per call (µs)",
    "stdio_latency": "stdio latency (µs)",
    "http_cpu": "HTTP CPU per call (µs)",
    "http_latency": "HTTP latency (µs)",
    "launch": "Launch to tools/list (s)",
    "memory": "Peak memory (MB)",
}
BUILDING = {
    "build": "Build (s)",
    "diff": "Diff after one edit (s)",
    "models_alone": "datamodel-code-generator, models only (s)",
    "build_memory": "Peak memory of a build (MB)",
}
LOAD = {
    "throughput_1": "Calls a second, one replica",
    "p99_1": "99th percentile, one replica (ms)",
    "throughput_2": "Calls a second, two replicas",
    "p99_2": "99th percentile, two replicas (ms)",
    "beside_large": "A small call beside 4 MiB requests, mean (ms)",
    "beside_large_p99": "The same, 99th percentile (ms)",
}
APIS = {
    "upstream_cpu": "CPU per upstream call (µs)",
    "github_launch": "GitHub's API with search, launch to tools/list (s)",
    "stripe_cpu": "Stripe: CPU to import and build, or to list (s)",
    "stripe_memory": "Stripe: peak memory for the same (MB)",
    "stripe_list": "Stripe: the full tool list (MB)",
}


class Samples(dict[tuple[str, str, int], list[float]]):
    """Each round's figure, by measure, column and number of actions."""

    def note(self, column: str, figures: Mapping[str, float], actions: int = 0) -> None:
        for measure, figure in figures.items():
            self.setdefault((measure, column, actions), []).append(figure)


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


def table(
    samples: Samples,
    measures: Mapping[str, str],
    columns: Mapping[str, str],
    *,
    ratio: bool = False,
) -> Iterator[str]:
    """A row for each measure that was taken. `ratio` adds the first column divided by the last."""
    yield _row("Measure", *columns.values(), *(["Ratio"] if ratio else []))
    yield "|---|" + "--:|" * (len(columns) + ratio)
    for measure, label in measures.items():
        runs = [samples.get((measure, column, 0), []) for column in columns]
        if all(runs):
            divided = [f"{median(runs[0]) / median(runs[-1]):.2f}"] if ratio else []
            yield _row(label, *map(_cell, runs), *divided)


def costly_table(samples: Samples, sizes: Sequence[str]) -> Iterator[str]:
    yield _row("Request", *(f"CPU for {size} (ms)" for size in sizes), "Ratio", "Peak memory (MB)")
    yield "|---|" + "--:|" * 4
    for request in dict.fromkeys(measure for measure, _, _ in samples):
        small, large, memory = (median(samples[request, c, 0]) for c in (*sizes, "memory"))
        yield _row(
            request, f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.1f}", f"{memory:.0f}"
        )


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
    if len(run) == 1:
        return f"{run[0]:,.{digits}f}"
    middle, low, high = (f"{pick(run):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({low} to {high})"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
