"""A report for a terminal, a pull request, GitHub's annotations or a program."""

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from ...diagnostics import Place
from ...findings import Finding
from ...quoting import code, escape_line, series
from .summary import Report, elsewhere, heading, sentence, witness_line

_COMMENT_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""
_FOLDED = ("safe", "note", "existing")
_MAX_ACTIONS = 250
_MAX_OTHERWISE = 25
"""How many actions are named for a cause that fails, and for any other."""
_UNMATCHED = "matches no change, and can be deleted"


def text(report: Report) -> str:
    lines: list[str] = []
    several = _several_servers(report)
    for group in report.listed():
        first = group[0]
        at = f"{first.place}: " if first.place and first.place.file.lines else ""
        lines.append(f"{at}{heading(first)}[{first.rule.id}]: {sentence(first, server=several)}")
        lines += [f"    {detail}" for detail in _details(report, group)]
    lines += [f"{place}: note: {id} {_UNMATCHED}" for id, place in report.unmatched]
    lines += [*([""] if lines else []), report.tally(), *report.advice()]
    if report.command == "diff" and report.failing:
        how = f"put its id and a reason in {report.accepted_file}"
        lines.append(f'To accept a change, {how}. `--accept "reason"` does that for all of them.')
    return "\n".join(map(escape_line, lines))


def _details(report: Report, group: list[Finding]) -> list[str]:
    first = group[0]
    details = [*_elsewhere(report, group), ": ".join(witness_line(first) or ())]
    details += [f"reason: {first.accepted}"] if first.accepted else []
    details += [f"id: {first.id}"] if first.id and report.fails(first) else []
    return list(filter(None, details))


def _elsewhere(report: Report, group: list[Finding]) -> list[str]:
    return elsewhere(group, _MAX_ACTIONS if report.fails(group[0]) else _MAX_OTHERWISE)


def markdown(report: Report) -> str:
    title = "Contract changes" if report.command == "diff" else "Contract lint"
    head = [f"### {title}: {report.tally()}", *(f"\n{line}." for line in report.advice())]
    room = _COMMENT_CHARACTERS
    several = _several_servers(report)
    body: list[str] = []
    ids: list[str] = []
    left_out = 0
    for level, groups in groupby(report.listed(), lambda group: heading(group[0])):
        items = []
        for group in groups:
            item = _item(group, _elsewhere(report, group), several)
            accept = [_to_accept(group[0])] if group[0].id and report.fails(group[0]) else []
            if (needed := len("\n".join(["", item, *accept]))) > room:
                left_out += 1
            else:
                room -= needed
                items.append(item)
                ids += accept
        if items and level in _FOLDED:
            body += _folded(level.title(), items)
        elif items:
            body += ["", f"**{level.title()}**", "", *items]
    if left_out:
        body += ["", f"{left_out:,} more did not fit; `--format text` lists them all."]
    if ids:
        how = f"Add its id to {code(report.accepted_file)}, with a reason on the same line."
        body += _folded("Accept an intended change", [how, "", "```text", *ids, "```"])
    if report.unmatched:
        ids = [code(id) for id, _ in report.unmatched]
        body += ["", f"Accepted, but matching no change: {series(ids)}."]
    return "\n".join(head + body)


def _item(group: list[Finding], details: list[str], several: bool) -> str:
    first = group[0]
    rule = f" ({code(first.rule.id)})" if first.id is None else ""
    if shown := witness_line(first):
        details.append(f"{shown[0]}: {code(shown[1], 2000)}")
    if first.accepted:
        details.append(f"{first.rule.level}, accepted because {code(first.accepted, 500)}")
    lines = [f"- {sentence(first, server=several)}{rule}"]
    return "\n".join(lines + [f"  - {detail}" for detail in details])


def _to_accept(finding: Finding) -> str:
    about = " ".join(filter(None, [finding.action or finding.server, finding.path]))
    return f"# {escape_line(about)[:200]}\n{finding.id}"


def _folded(summary: str, lines: list[str]) -> list[str]:
    return ["", f"<details><summary>{summary}</summary>", "", *lines, "", "</details>"]


def github(report: Report) -> str:
    return "\n".join([*_annotations(report), escape_line(report.tally())])


def _annotations(report: Report) -> Iterator[str]:
    several = _several_servers(report)
    for group in report.listed():
        first = group[0]
        if heading(first) == "safe" and not report.fails(first):
            continue
        # One annotation for each line of a spec, since a reviewer may look at only one file.
        for place in dict.fromkeys(finding.place for finding in group):
            here = [finding for finding in group if finding.place == place]
            lines = [sentence(here[0], server=several), *_details(report, here)]
            kind = "error" if report.fails(first) and first.rule.level != "warning" else "warning"
            quiet = heading(first) in ("accepted", "note", "existing")
            title = f"{heading(first)}: {first.rule.id}"
            yield _command("notice" if quiet else kind, place, title, lines)
    for id, place in report.unmatched:
        yield _command("notice", place, "unmatched", [f"{id} {_UNMATCHED}"])


def _command(kind: str, place: Place | None, title: str, lines: list[str]) -> str:
    at = {"file": place.file.path, "line": place.line, "col": place.column} if place else {}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in (at | {"title": title}).items()
    )
    return f"::{kind} {properties}::{'%0A'.join(_escaped(line) for line in lines)}"


def _escaped(line: str) -> str:
    return escape_line(line).replace("%", "%25")


def json_report(report: Report) -> str:
    name = "changes" if report.command == "diff" else "findings"
    document: dict[str, Any] = {name: [_record(finding) for finding in report.findings]}
    if report.versions:
        document["versions"] = [version._asdict() for version in report.versions]
    if report.unmatched:
        document["unmatched"] = [id for id, _ in report.unmatched]
    return json.dumps(document, indent=2)


def _record(finding: Finding) -> dict[str, Any]:
    record: dict[str, Any] = {"id": finding.id} if finding.id else {}
    record |= {
        "rule": finding.rule.id,
        "level": finding.rule.level,
        "server": finding.server,
        "action": finding.action,
        "where": finding.where,
        "path": finding.path,
        "message": finding.message,
    }
    if finding.witness:
        record["witness"] = finding.witness.value
    if finding.accepted:
        record["accepted"] = finding.accepted
    if finding.existing:
        record["existing"] = True
    if finding.place and finding.place.file.lines:
        record |= {"file": finding.place.file.path, "line": finding.place.line}
    return record


def _several_servers(report: Report) -> bool:
    return len({finding.server for finding in report.findings}) > 1


PRINTERS: dict[str, Callable[[Report], str]] = {
    "text": text,
    "markdown": markdown,
    "json": json_report,
    "github": github,
}
