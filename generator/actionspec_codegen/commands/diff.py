"""`codegen diff`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .reviewing import check_source, finish, format_option, timeout_option

if TYPE_CHECKING:
    from ..review.report import Report
    from ..review.sides import Side


@click.command()
@click.argument("old")
@click.argument("new", required=False)
@click.option("--against", metavar="GIT_REF", help="Compare the one path given with its past self.")
@click.option("--command", help="Start this stdio server, and take its tools as NEW.")
@click.option("--server", help="Compare only the server of this name.")
@click.option(
    "--accepted",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The ids of intended changes, with reasons.  [default: accepted-changes.txt]",
)
@format_option
@timeout_option
def diff(
    old: str,
    new: str | None,
    against: str | None,
    command: str | None,
    server: str | None,
    accepted: Path | None,
    style: str,
    timeout: float,
) -> None:
    """Say what a change does to callers; exit 1 if it breaks them or weakens security.

    OLD and NEW are each a specs folder or file, a contract.json, a JSON file that holds a
    tools/list answer, or a server's URL. A URL gets the bearer token in ACTIONSPEC_TOKEN.

    \b
      codegen diff specs/ --against origin/main
      codegen diff specs/ https://example.com/mcp
    """
    if [new, against, command].count(None) != 2:
        raise click.UsageError("give exactly one of NEW, --against and --command")
    check_source(old, "OLD")
    check_source(new, "NEW")
    if against is not None and not os.path.exists(old):
        raise click.UsageError("--against needs a path, not a URL")

    def review() -> "Report":
        from ..review.diff.accepted import read_accepted
        from ..review.diff.servers import diff
        from ..review.report import ACCEPTED_FILE

        file = accepted or Path(ACCEPTED_FILE)
        intended = read_accepted(file) if file.exists() else {}
        given = _read(old, None, timeout)
        if against is None:
            olds, news = given, _read(new, command, timeout)
        else:
            olds, news = _at(against, Path(old)), given
        if not olds and not news:
            raise click.ClickException("neither side holds a spec")
        alone = not (os.path.isdir(old) and os.path.isdir(new or old))
        report = diff(olds, news, intended, server=server, alone=alone)
        report.accepted_file = file.as_posix()
        if against and not olds:
            report.remarks.append(f"{against} has no specs at {old}, so everything is new")
        return report

    finish(review, style)


def _read(source: str | None, command: str | None, timeout: float) -> "list[Side]":
    from ..review.sides import read_sides
    from ..spec import spec_files

    if source is None or not os.path.isdir(source) or spec_files(Path(source)):
        return read_sides(source, command, timeout)
    if built := min(Path(source).rglob("contract.json"), default=None):
        raise click.UsageError(f"{source} holds no spec; did you mean {built.as_posix()}?")
    # A build refuses a folder with no spec, but here it means that every server came or went.
    return []


def _at(ref: str, path: Path) -> "list[Side]":
    from ..diagnostics import SpecError
    from ..review.finding import ReviewError
    from ..review.sides import read_path
    from ..sources.git import copy_from

    with tempfile.TemporaryDirectory() as folder:
        if (copy := copy_from(ref, path, Path(folder))) is None:
            return []
        try:
            return read_path(copy)
        except (SpecError, ReviewError) as error:
            first = str(error).partition("\n")[0].replace(copy.as_posix(), path.as_posix())
            raise ReviewError(f"the old side, at {ref}, cannot be read: {first}") from None
