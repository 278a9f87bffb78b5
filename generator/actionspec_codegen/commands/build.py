"""`codegen build`."""

import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..output import Plan
    from ..spec import Spec

_POLL_SECONDS = 0.25
_VERBS = {"missing": "added", "changed": "changed", "leftover": "removed"}


@click.command()
@click.argument("specs", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="generated",
    show_default=True,
    help="The folder that gets a package for each server.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the output is out of date.")
@click.option("--watch", is_flag=True, help="Build again whenever a spec changes.")
def build(specs: Path, out: Path, check: bool, watch: bool) -> None:
    """Check SPECS, and write a package for each server.

    SPECS is one spec file, or a folder in which each file and each subfolder is a server.
    """
    if check and watch:
        raise click.UsageError("--check and --watch do not go together")
    if specs.is_dir() and out.resolve().is_relative_to(specs.resolve()):
        raise click.UsageError(f"{out} is inside {specs}, where it would be read as a server")
    # As an exception, this lets a build that is told to stop put the old files back.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if not watch:
        sys.exit(0 if _once(specs, out, check=check) else 1)
    with suppress(KeyboardInterrupt):
        _watch(specs, out)


def _once(source: Path, out: Path, *, check: bool) -> bool:
    from ..diagnostics import SpecError
    from ..output import plan, write
    from ..render import render
    from ..spec import load_specs

    try:
        _status(f"checking {source}")
        specs = load_specs(source)
        if source.is_dir():
            _refuse_a_servers_folder(source, out, [spec.package for spec in specs])
        _status(f"rendering {sum(len(spec.contract.actions) for spec in specs):,} actions")
        found = plan([render(spec) for spec in specs], out, whole=source.is_dir())
        if not check and not found.in_the_way:
            _status(f"writing {len(found.changes):,} files")
            write(found.changes, out)
    except SpecError as error:
        count = len(error.diagnostics)
        _complain(f"{error}\n\n{count} error{'s' * (count > 1)}; nothing was written")
        return False
    except OSError as error:
        _complain(f"error: {error}; the output is as it was")
        return False
    _status("")
    _warn_of_hosts(specs)
    for path in found.orphans:
        _complain(f"warning: no action has the handler {path.as_posix()}; move or delete it")
    for path in found.in_the_way:
        _complain(
            f"error: no build wrote {path.as_posix()}, so none will overwrite it; move it away"
        )
    if check:
        return _report_drift(found, source)
    if not found.in_the_way:
        _report_build(found, out, [spec.package for spec in specs])
    return not found.in_the_way


def _refuse_a_servers_folder(source: Path, out: Path, packages: list[str]) -> None:
    """Built by itself, each of its files would be a server, and every real one would be removed."""
    from ..names import package_name
    from ..output import MANIFEST

    own = package_name(source.resolve().name)
    if own not in packages and (out / own / MANIFEST).exists():
        _status("")
        raise click.UsageError(
            f"{source} looks like the spec of {out / own}, so give the folder above it. "
            f"If each of its files is a server, first move {out / own} away."
        )


def _warn_of_hosts(specs: "list[Spec]") -> None:
    from ..review.lint import rejections
    from ..review.report import sentence
    from ..review.sides import of_spec

    for finding in (finding for spec in specs for finding in rejections(of_spec(spec))):
        _complain(f"{finding.place}: warning[{finding.rule.id}]: {sentence(finding, server=False)}")


def _report_drift(found: "Plan", source: Path) -> bool:
    for change in found.changes:
        click.echo(f"{change.kind}: {change.path.as_posix()}")
    for path in found.strays:
        click.echo(f"leftover: {path.as_posix()} (no build wrote it; delete it yourself)")
    current = not (found.changes or found.strays or found.in_the_way)
    click.echo("up to date" if current else f"out of date; run `codegen build {source.as_posix()}`")
    return current


def _report_build(found: "Plan", out: Path, packages: list[str]) -> None:
    counts: dict[str, Counter[str]] = {package: Counter() for package in packages}
    for change in found.changes:
        counts.setdefault(change.path.relative_to(out).parts[0], Counter())[change.kind] += 1
    for package, kinds in counts.items():
        done = ", ".join(f"{kinds[kind]} {verb}" for kind, verb in _VERBS.items() if kinds[kind])
        click.echo(f"{(out / package).as_posix()}: {done or 'up to date'}")


def _watch(specs: Path, out: Path) -> None:
    from ..spec import spec_files

    built = None
    while True:
        # An editor may replace a file between the listing and the look at it.
        with suppress(OSError):
            stats = [(file, file.stat()) for file in spec_files(specs)]
            now = [(file, stat.st_mtime_ns, stat.st_size) for file, stat in stats]
            if now != built:
                built = now
                _once(specs, out, check=False)
                click.echo(f"watching {specs.as_posix()}; Ctrl-C stops")
        time.sleep(_POLL_SECONDS)


def _status(text: str) -> None:
    """One line of progress that the next replaces, on a terminal only."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text}", nl=False, err=True)


def _complain(text: str) -> None:
    _status("")
    click.echo(text, err=True)
