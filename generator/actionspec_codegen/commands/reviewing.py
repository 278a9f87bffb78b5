"""What `codegen diff` and `codegen lint` share: their options, and how they end."""

import os
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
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
ignore_option = click.option(
    "--ignore", metavar="RULE", multiple=True, help="Leave out this rule's findings. Repeatable."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=30,
    show_default=True,
    help="Seconds that a running server gets to list its tools.",
)


def checked_source(source: str, name: str, against: str | None = None) -> str:
    """The path or URL to read. A generated package stands for its contract."""
    from ..sources.tool_list import is_server_url
    from ..spec import SUFFIXES, spec_files

    if os.path.exists(source):
        contract = Path(source, "contract.json")
        is_package = contract.is_file() and not spec_files(Path(source))
        return contract.as_posix() if is_package else source
    if not is_server_url(source):
        may_be_a_ref = name == "NEW" and not source.lower().endswith((*SUFFIXES, ".json", "/"))
        advice = f". For a git ref, use --against {source}" if may_be_a_ref else ""
        raise click.BadParameter(f"{source} does not exist{advice}", param_hint=name)
    if against is not None:
        raise click.UsageError("--against needs a path, not a running server")
    return source


def check_names(given: Iterable[str], known: Collection[str], option: str, noun: str) -> None:
    from actionspec.spelling import nearest

    for name in given:
        if name not in known:
            guess = nearest(name, known)
            advice = f"; did you mean `{guess}`?" if guess else ""
            raise click.BadParameter(f"no {noun} is named `{name}`{advice}", param_hint=option)


def finish(review: Callable[[], "Report"], style: str) -> NoReturn:
    from ..diagnostics import SpecError
    from ..findings import ReviewError
    from ..quoting import escape_line
    from ..review.report import PRINTERS
    from ..sources.errors import SourceError

    # Types that refer to each other are followed depth first, a dozen frames for each.
    sys.setrecursionlimit(5000)
    try:
        report = review()
    except SpecError as error:
        click.echo("\n".join(map(escape_line, str(error).split("\n"))), err=True)
        sys.exit(1)
    except (ReviewError, SourceError, OSError) as error:
        raise click.ClickException(escape_line(str(error))) from None
    except RecursionError:
        raise click.ClickException("a schema is nested too deeply to review") from None
    for remark in report.remarks:
        click.echo(f"note: {escape_line(remark)}", err=True)
    click.echo(PRINTERS[style](report))
    sys.exit(1 if report.failing else 0)
