"""`codegen lint`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .reviewing import (
    check_names,
    checked_source,
    finish,
    format_option,
    ignore_option,
    timeout_option,
)

if TYPE_CHECKING:
    from ..review.report import Report


@click.command()
@click.argument("source", required=False)
@click.option("--command", help="Start this stdio server, and read its tools instead of SOURCE.")
@click.option("--against", metavar="GIT_REF", help="Fail only on what is new since this commit.")
@click.option(
    "--host",
    "hosts",
    metavar="NAME",
    multiple=True,
    help="Fail on this host's rules too, such as claude, codex, gemini or all. Repeatable.",
)
@ignore_option
@click.option("--notes", is_flag=True, help="List the notes, which are otherwise only counted.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="generated",
    show_default=True,
    help="The folder of the generated packages, where untouched stubs are looked for.",
)
@format_option
@timeout_option
def lint(
    source: str | None,
    command: str | None,
    against: str | None,
    hosts: tuple[str, ...],
    ignore: tuple[str, ...],
    notes: bool,
    out: Path,
    style: str,
    timeout: float,
) -> None:
    """Find what hosts refuse, and what a reviewer should question; exit 1 unless all are notes.

    SOURCE is a specs folder or file, a contract.json, a JSON file that holds a tools/list answer,
    or a server's URL. A URL gets the bearer token in ACTIONSPEC_TOKEN.
    """
    if (source is None) == (command is None):
        raise click.UsageError("give either SOURCE or --command")
    if source is not None:
        source = checked_source(source, "SOURCE", against)
    elif against is not None:
        raise click.UsageError("--against needs a path, not --command")

    def review() -> "Report":
        from ..review.lint import RULES, lint, only_new
        from ..review.sides import UnreadableCommit, read_at, read_sides
        from ..sources.git import Commit
        from ..spec.language import HOSTS

        check_names(hosts, HOSTS, "--host", "host")
        check_names(ignore, dict(RULES), "--ignore", "rule")
        sides = read_sides(source, command, timeout)
        if any(side.api for side in sides):
            raise click.UsageError(f"{source} describes an API; lint the spec that it imports as")
        report = replace(lint(sides, hosts=hosts, ignore=ignore, out=out), lists_notes=notes)
        if against is None or source is None:
            return report
        commit = Commit(against, Path(source))
        try:
            olds = read_at(commit, Path(source))
        except UnreadableCommit as error:
            return replace(report, remarks=[f"every finding counts as new, since {error}"])
        if len(olds) == len(sides) == 1:
            olds = [replace(olds[0], name=sides[0].name)]
        return only_new(report, lint(olds, out=out, read=commit.read))

    finish(review, style)
