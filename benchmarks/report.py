"""Samples as Markdown tables and a chart."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from .workload import NODE_MODULES

_PEERS = ("mcp", "fastmcp", "toolbox-server", "datamodel-code-generator")


class Samples(dict[tuple[str, str], list[float]]):
    """Each round's figure, by measure and column."""

    def note(self, column: str, figures: Mapping[str, float]) -> None:
        for measure, figure in figures.items():
            self.setdefault((measure, column), []).append(figure)


def machine() -> Iterator[str]:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0]
    node = subprocess.check_output(["node", "--version"], text=True).strip().removeprefix("v")
    sdk = json.loads((NODE_MODULES / "@modelcontextprotocol/server/package.json").read_text())
    libraries = [f"{n} {version(n)}" for n in _PEERS]
    yield f"- {processor.partition(': ')[2]}, {len(os.sched_getaffinity(0))} cores."
    yield f"- Python {platform.python_version()}, {', '.join(libraries)}."
    yield f"- Node {node}, @modelcontextprotocol/server {sdk['version']}."


def table(
    samples: Samples,
    measures: Mapping[str, str],
    columns: Mapping[str, str],
    *,
    ratio: bool = False,
    title: str = "Measure",
) -> Iterator[str]:
    """A row for each measure that was taken. `ratio` divides the first column by the second."""
    names = list(columns.values())
    yield row(title, *names, *([" ÷ ".join(names[:2])] if ratio else []))
    yield "|---|" + "--:|" * (len(columns) + ratio)
    for measure, label in measures.items():
        runs = [samples.get((measure, column), []) for column in columns]
        if all(runs):
            divided = [f"{median(runs[0]) / median(runs[1]):.2f}"] if ratio else []
            yield row(label, *map(_cell, runs), *divided)


def chart(
    samples: Samples, panels: Mapping[str, Mapping[str, str]], columns: Sequence[str], path: Path
) -> None:
    """A panel of bars for each title, with a group for each of its measures."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    width = 0.8 / len(columns)
    for axes, (title, measures) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        for offset, column in enumerate(columns):
            runs = [samples[measure, column] for measure in measures]
            spread = [[abs(pick(run) - median(run)) for run in runs] for pick in (min, max)]
            places = [group - 0.4 + (offset + 0.5) * width for group in range(len(runs))]
            axes.bar(places, list(map(median, runs)), width, yerr=spread, label=column)
        axes.set_title(title, fontsize=10)
        axes.set_xticks(range(len(measures)), list(measures.values()), fontsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    handles = axes.get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=len(columns), frameon=False)
    figure.supxlabel("Lower is better. The lines span all rounds.", fontsize=10)
    figure.savefig(path, dpi=90)


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what lies between `<!-- name -->` and `<!-- /name -->`."""
    section = re.compile(rf"(<!-- {name} -->).*?(<!-- /{name} -->)", re.DOTALL)
    changed, count = section.subn(lambda old: f"{old[1]}\n\n{text}\n\n{old[2]}", page.read_text())
    if count != 1:
        raise RuntimeError(f"{page} must have one section `<!-- {name} -->`")
    page.write_text(changed)


def _cell(run: Sequence[float]) -> str:
    digits = 2 if median(run) < 20 else 0
    if len(run) == 1:
        return f"{run[0]:,.{digits}f}"
    middle, low, high = (f"{pick(run):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({low} to {high})"


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
