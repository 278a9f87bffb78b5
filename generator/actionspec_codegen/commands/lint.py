"""`codegen lint`."""

from typing import TYPE_CHECKING

import click

from .reviewing import check_source, finish, format_option, timeout_option

if TYPE_CHECKING:
    from ..review.report import Report


@click.command()
@click.argument("source", required=False)
@click.option("--command", help="Start this stdio server, and read its tools instead of SOURCE.")
@format_option
@timeout_option
def lint(source: str | None, command: str | None, style: str, timeout: float) -> None:
    """Find what hosts refuse, and what a reviewer should question; exit 1 unless all are notes.

    SOURCE is a specs folder or file, a contract.json, a JSON file that holds a tools/list answer,
    or a server's URL. A URL gets the bearer token in ACTIONSPEC_TOKEN.
    """
    if (source is None) == (command is None):
        raise click.UsageError("give either SOURCE or --command")
    check_source(source, "SOURCE")

    def review() -> "Report":
        from ..review.lint import lint
        from ..review.sides import read_sides

        return lint(read_sides(source, command, timeout))

    finish(review, style)
