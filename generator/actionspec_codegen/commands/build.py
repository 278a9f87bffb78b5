"""`codegen build`."""

import errno
import signal
import sys
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..output import Plan
    from ..spec import Spec

_POLL_SECONDS = 0.25
_VERBS = {"missing": "added", "changed": "changed", "leftover": "removed"}


SPECS = click.argument("specs", type=click.Path(exists=True, path_type=Path))
OUT = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="generated",
    show_default=True,
    help="The folder that gets a package for each server.",
)


@click.command()
@SPECS
@OUT
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the output is out of date.")
@click.option("--watch", is_flag=True, help="Build again whenever a file that it reads changes.")
def build(specs: Path, out: Path, check: bool, watch: bool) -> None:
    """Check SPECS, and write a package for each server.

    SPECS is one spec file, or a folder in which each file and each subfolder is a server.
    """
    if check and watch:
        raise click.UsageError("--check and --watch do not go together")
    prepare_to_build(specs, out)
    if not watch:
        sys.exit(build_and_report(Sources(specs), out, check=check))
    with suppress(KeyboardInterrupt):
        _watch(Sources(specs), out)


def prepare_to_build(specs: Path, out: Path) -> None:
    """Raises UsageError for folders that do not go together."""
    if specs.is_dir() and out.resolve().is_relative_to(specs.resolve()):
        raise click.UsageError(f"{out} is inside {specs}, where it would be read as a server")
    # As an exception, this lets a build that is told to stop put the old files back.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


class Sources:
    """The files that a build reads, and whether any has changed since it did."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.specs: list[Spec] = []
        """What the latest load that succeeded gave."""
        self._specs: dict[Path, object] | None = None
        self._schemas: dict[Path, object] = {}

    def load(self) -> "list[Spec]":
        from ..foreign.files import read_file
        from ..spec import load_specs

        def read(file: Path) -> bytes:
            self._schemas[file] = stamp(file)
            return read_file(file)

        self._specs, self._schemas = self._stamp_specs(), {}
        self.specs = load_specs(self.path, read=read)
        return self.specs

    def changed(self) -> bool:
        schemas = {file: stamp(file) for file in self._schemas}
        return (self._specs, self._schemas) != (self._stamp_specs(), schemas)

    def _stamp_specs(self) -> dict[Path, object]:
        from ..spec import spec_files

        # An editor or git may replace a folder while it is being listed.
        with suppress(OSError):
            return {file: stamp(file) for file in spec_files(self.path)}
        return {}


def stamp(file: Path) -> object:
    """A value that changes whenever the file does."""
    with suppress(OSError):
        stat = file.stat()
        return (stat.st_mtime_ns, stat.st_size, stat.st_ino) if file.is_file() else None
    return None


def build_and_report(sources: Sources, out: Path, *, check: bool) -> int:
    """Build or check, say how it went, and give the exit status."""
    from ..diagnostics import SpecError

    try:
        specs, result = _build(sources, out, check=check)
    except SpecError as error:
        count = len(error.diagnostics)
        _echo_error(f"{error}\n\n{count} error{'s' if count > 1 else ''}; nothing was written")
        return 2 if error.diagnostics[0].code == "server-folder" else 1
    except OSError as error:
        _echo_error(f"error: {error}; the output is as it was")
        return 1
    _show_progress("")
    _warn_of_host_rejections(specs)
    for warning in dict.fromkeys(warning for spec in specs for warning in spec.warnings):
        _echo_error(f"warning: {warning}")
    for warning in result.warnings if check else [*result.warnings, *result.to_fix]:
        _echo_error(f"warning: {warning}")
    for problem in [*result.errors, *result.to_fix] if check else result.errors:
        _echo_error(f"error: {problem}")
    if check:
        return 0 if _report_drift(result, sources.path) else 1
    if result.errors:
        _echo_error("nothing was written")
        return 1
    _report_build(result, out, [spec.package for spec in specs])
    return 0


def _build(sources: Sources, out: Path, *, check: bool) -> "tuple[list[Spec], Plan]":
    from ..output import locked, plan, write
    from ..render import render
    from ..spec import check_not_a_server, servers_beside

    def waiting() -> None:
        _echo_error(f"waiting for another build of {out.as_posix()}")

    while True:
        _show_progress(f"checking {sources.path}")
        specs = sources.load()
        _show_progress(f"rendering {sum(len(spec.contract.actions) for spec in specs):,} actions")
        packages = [render(spec) for spec in specs]
        if not check:
            out.mkdir(parents=True, exist_ok=True)
        with locked(out, waiting) if out.is_dir() else nullcontext():
            # A build of newer specs may have finished meanwhile, and must not be undone.
            if sources.changed():
                continue
            whole = sources.path.is_dir()
            beside = () if whole else servers_beside(sources.path)
            result = plan(packages, out, whole=whole, beside=beside)
            check_not_a_server(sources.path, result.removed)
            if not check and not result.errors:
                _show_progress(f"writing {len(result.changes):,} files")
                try:
                    write(result.changes, out)
                except OSError as error:
                    # Someone made a new package's folder meanwhile, so the plan is out of date.
                    if error.errno != errno.ENOTEMPTY:
                        raise
                    continue
            return specs, result


def _warn_of_host_rejections(specs: "list[Spec]") -> None:
    from ..review.lint import rejections
    from ..review.report import sentence
    from ..review.sides import of_spec

    for finding in (finding for spec in specs for finding in rejections(of_spec(spec))):
        message = sentence(finding, server=False)
        _echo_error(f"{finding.place}: warning[{finding.rule.id}]: {message}")


def _report_drift(result: "Plan", source: Path) -> bool:
    for change in result.changes:
        click.echo(f"{change.kind}: {change.path.as_posix()}")
    for path in result.untracked:
        click.echo(f"leftover: {path.as_posix()} (no build wrote it; delete it yourself)")
    if result.changes:
        click.echo(f"out of date; run `codegen build {source.as_posix()}`")
    current = not (result.changes or result.untracked or result.errors or result.to_fix)
    if current:
        click.echo("up to date")
    return current


def _report_build(result: "Plan", out: Path, packages: list[str]) -> None:
    counts: dict[str, Counter[str]] = {package: Counter() for package in packages}
    for change in result.changes:
        counts.setdefault(change.path.relative_to(out).parts[0], Counter())[change.kind] += 1
    for package, kinds in counts.items():
        done = ", ".join(f"{kinds[kind]} {verb}" for kind, verb in _VERBS.items() if kinds[kind])
        click.echo(f"{(out / package).as_posix()}: {done or 'up to date'}")


def _watch(sources: Sources, out: Path) -> None:
    while True:
        if sources.changed():
            build_and_report(sources, out, check=False)
            click.echo(f"watching {sources.path.as_posix()}; Ctrl-C stops")
        time.sleep(_POLL_SECONDS)


def _show_progress(text: str) -> None:
    """One line of progress that the next replaces, on a terminal only."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text}", nl=False, err=True)


def _echo_error(text: str) -> None:
    _show_progress("")
    click.echo(text, err=True)
