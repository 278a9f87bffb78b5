"""What `codegen diff` and `codegen lint` share: their options, and how they end."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import click

if TYPE_CHECKING:
    from ..review.report import Report

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "json", "github"]),
    default="text",
    show_default=True,
    help="For a terminal, a comment, a program, or GitHub's annotations.",
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=30,
    show_default=True,
    help="Seconds that a running server gets to list its tools.",
)


def check_source(source: str | None, name: str) -> None:
    if source is not None and not os.path.exists(source):
        from ..review.sides import is_url

        if not is_url(source):
            raise click.BadParameter(f"{source} does not exist", param_hint=name)


def finish(review: Callable[[], "Report"], style: str) -> NoReturn:
    from ..diagnostics import SpecError
    from ..review.finding import ReviewError
    from ..review.quoting import inert
    from ..review.report.printers import PRINTERS
    from ..sources.tool_list import SourceError

    # Types that refer to each other are followed depth first, a dozen frames for each.
    sys.setrecursionlimit(5000)
    try:
        report = review()
    except SpecError as error:
        click.echo("\n".join(map(inert, str(error).split("\n"))), err=True)
        sys.exit(1)
    except (ReviewError, SourceError, OSError) as error:
        raise click.ClickException(inert(str(error))) from None
    except RecursionError:
        raise click.ClickException("a schema is nested too deeply to review") from None
    for remark in report.remarks:
        click.echo(f"note: {inert(remark)}", err=True)
    click.echo(PRINTERS[style](report))
    sys.exit(1 if report.failing else 0)
