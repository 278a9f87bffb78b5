"""`codegen diff`."""

import os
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
    from ..findings import Finding
    from ..review.report import Report
    from ..review.sides import Side

_FAILS_ON = {
    "breaking": ("breaking",),
    "security": ("security",),
    "caution": ("breaking", "security", "caution"),
    "safe": ("breaking", "security", "caution", "safe"),
}


@click.command()
@click.argument("old")
@click.argument("new", required=False)
@click.option("--against", metavar="GIT_REF", help="Compare the one path given with its past self.")
@click.option("--command", help="Start this stdio server, and take its tools as NEW.")
@click.option(
    "--for",
    "users",
    metavar="SPECS",
    type=click.Path(exists=True, path_type=Path),
    help="Of two API descriptions, report only what reaches the actions of these specs.",
)
@click.option("--server", help="Compare only the server of this name.")
@click.option(
    "--accepted",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The ids of intended changes, with reasons.  [default: accepted-changes.txt]",
)
@click.option("--accept", "reason", help="Accept every change that now fails, for this reason.")
@click.option(
    "--fail-on",
    "levels",
    type=click.Choice(list(_FAILS_ON)),
    multiple=True,
    help="Fail on this level; caution and safe include all that is worse. Repeatable.  "
    "[default: breaking, security]",
)
@ignore_option
@format_option
@timeout_option
def diff(
    old: str,
    new: str | None,
    against: str | None,
    command: str | None,
    users: Path | None,
    server: str | None,
    accepted: Path | None,
    reason: str | None,
    levels: tuple[str, ...],
    ignore: tuple[str, ...],
    style: str,
    timeout: float,
) -> None:
    """Say what a change does to callers; exit 1 if it breaks them or weakens security.

    OLD and NEW are each a specs folder or file, a contract.json, a JSON file that holds a
    tools/list answer, or a server's URL. A URL gets the bearer token in ACTIONSPEC_TOKEN. They
    may also be two releases of an OpenAPI or Swagger document.

    \b
      codegen diff specs/ --against origin/main
      codegen diff specs/ https://example.com/mcp
      codegen diff old-openapi.yaml new-openapi.yaml --for specs/
    """
    if [new, against, command].count(None) != 2:
        raise click.UsageError("give exactly one of NEW, --against and --command")
    old = checked_source(old, "OLD", against)
    new = None if new is None else checked_source(new, "NEW")
    if reason is not None and not any(map(str.isalnum, reason)):
        raise click.BadParameter("say why the changes are intended", param_hint="--accept")
    if accepted and reason is None and not accepted.exists():
        raise click.BadParameter(f"{accepted} does not exist", param_hint="--accepted")

    def review() -> "Report":
        from ..review.diff.accepted import read_accepted
        from ..review.diff.servers import RULES, diff, of_api
        from ..review.drift import RULES as DRIFT_RULES
        from ..review.report import ACCEPTED_FILE

        check_names(ignore, dict(RULES | DRIFT_RULES), "--ignore", "rule")
        file = accepted or Path(ACCEPTED_FILE)
        intended = read_accepted(file) if file.exists() else {}
        olds, news = _sides(old, new, against, command, timeout)
        alone = not (os.path.isdir(old) and os.path.isdir(new or old))
        if users or any(side.api for side in olds + news):
            findings, remarks = _drift(olds, news, users, server)
            report = replace(of_api(findings, intended, ignore), remarks=remarks)
        else:
            report = diff(olds, news, intended, server=server, alone=alone, ignore=ignore)
        report.accepted_file = file.as_posix()
        if levels:
            report.fail_on = frozenset(each for level in levels for each in _FAILS_ON[level])
        if against and not olds:
            report.remarks.append(f"{against} has no specs at {old}, so everything is new")
        return report if reason is None else _accept_all(report, file, reason)

    finish(review, style)


def _sides(
    old: str, new: str | None, against: str | None, command: str | None, timeout: float
) -> "tuple[list[Side], list[Side]]":
    from ..review.sides import read_at
    from ..sources.git import Commit

    given = _read(old, None, timeout)
    if against is None:
        olds, news = given, _read(new, command, timeout)
    else:
        olds, news = read_at(Commit(against, Path(old)), Path(old)), given
    if not olds and not news:
        raise click.ClickException("neither side holds a spec")
    return olds, news


def _drift(
    olds: "list[Side]", news: "list[Side]", users: Path | None, server: str | None
) -> "tuple[list[Finding], list[str]]":
    from ..importing.openapi.exact import ApiSchemas
    from ..review.drift import drift
    from ..review.sides import read_path

    old, new = olds[0].api if olds else ApiSchemas([], {}), news[0].api if news else None
    if old is None or new is None:
        raise click.UsageError(
            "--for needs two API descriptions, and one is compared only with another: "
            "codegen diff old-openapi.yaml new-openapi.yaml --for specs/"
        )
    sides = [s for s in read_path(users) if server in (None, s.name)] if users else None
    remarks: list[str] = []
    return drift(old, new, sides, remarks), remarks


def _accept_all(report: "Report", file: Path, reason: str) -> "Report":
    from ..quoting import count
    from ..review.diff.accepted import append_accepted

    reason = " ".join(reason.split())
    if ids := dict.fromkeys(str(finding.id) for finding in report.failing):
        append_accepted(file, ids, reason)
    report.remarks.append(f"added {count(len(ids), 'line')} to {file.as_posix()}")
    report.findings = [
        replace(f, accepted=reason) if report.fails(f) else f for f in report.findings
    ]
    return report.sorted()


def _read(source: str | None, command: str | None, timeout: float) -> "list[Side]":
    from ..review.sides import read_sides
    from ..spec import spec_files

    if source is None or not os.path.isdir(source) or spec_files(Path(source)):
        return read_sides(source, command, timeout)
    if built := min(Path(source).rglob("contract.json"), default=None):
        raise click.UsageError(f"{source} holds no spec; did you mean {built.as_posix()}?")
    # A build refuses a folder with no spec, but here it means that every server came or went.
    return []
