"""Every rule of lint, run on some servers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from actionspec.spelling import nearest

from ...bindings import BINDINGS
from ...findings import Finding, Rule
from ...quoting import code
from ...spec import Spec
from ..places import with_place
from ..report import Report
from ..sides import Side
from . import declarations
from .declarations import ACTIONS, SEARCH_HIDES_ACTIONS, UNUSED_ERROR, UNUSED_TYPE
from .hosts import HOSTS, MAX_TOOLS, is_asked_for, reported
from .served import ServedTool, ToolRule
from .strict_modes import STRICT_MODES
from .tools import OPEN_INPUT, TOOLS

DUPLICATE_NAME = Rule("duplicate-name", "error")
TOO_MANY_TOOLS = Rule("too-many-tools", "warning")
UNKNOWN_RULE = Rule("unknown-rule", "warning")
RULES = [
    *(each.rule for each in HOSTS + STRICT_MODES + TOOLS + ACTIONS),
    *(DUPLICATE_NAME, TOO_MANY_TOOLS, UNKNOWN_RULE),
    *(UNUSED_TYPE, UNUSED_ERROR),
    *(rule for kind in BINDINGS.values() for rule in kind.lint_rules),
    SEARCH_HIDES_ACTIONS,
]

_ORDER = {rule.id: number for number, rule in enumerate(RULES)}
_HOSTS_OF = {each.rule: each.hosts for each in HOSTS} | {TOO_MANY_TOOLS: ("vscode",)}


def lint(
    sides: Iterable[Side],
    *,
    hosts: Collection[str] = (),
    ignore: Collection[str] = (),
    out: Path | None = None,
    read: Callable[[Path], bytes] = Path.read_bytes,
) -> Report:
    """The report on these servers.

    `hosts` and `ignore` add to those of each spec. `read` gives the handlers under `out`.
    """
    report = Report("lint")
    unasked: set[str] = set()
    for side in sides:
        found = [*_of_tools(side, HOSTS + STRICT_MODES + TOOLS), *_of_server(side)]
        found += _of_bindings(side, out, read)
        asked = (*hosts, *((side.spec and side.spec.hosts) or ()))
        for finding in _kept(side, found, ignore):
            about = _HOSTS_OF.get(finding.rule, ())
            other_host = bool(about) and not is_asked_for(about, asked)
            unasked.update(about if other_host else ())
            # Most frameworks leave inputs open. In a spec, someone chose to.
            as_usual = finding.rule == OPEN_INPUT and not side.contract
            demoted = other_host or as_usual or finding.rule.level == "note"
            report.findings.append(_as_note(finding) if demoted else finding)
    report.findings.sort(key=lambda finding: _ORDER[finding.rule.id])
    report.unasked_hosts = sorted(unasked)
    return report.sorted()


def only_new(report: Report, before: Report) -> Report:
    """The report, in which what was already found `before` no longer fails."""

    def spots(finding: Finding) -> set[object]:
        places = finding.facts or [finding.path]
        return {(finding.server, finding.rule.id, finding.action, place) for place in places}

    known = {spot for finding in before.findings for spot in spots(finding)}
    findings = [replace(f, existing=report.fails(f) and spots(f) <= known) for f in report.findings]
    return replace(report, findings=findings).sorted()


def rejections(side: Side) -> list[Finding]:
    """The findings that make a host refuse a tool: any host, unless the spec names its own."""
    asked = ("all",) if not side.spec or side.spec.hosts is None else side.spec.hosts
    errors = [each for each in HOSTS if each.rule.level == "error"]
    rules = [each for each in errors if not each.hosts or is_asked_for(each.hosts, asked)]
    return _kept(side, _of_tools(side, rules))


def _as_note(finding: Finding) -> Finding:
    """All notes of one rule count as one."""
    return replace(finding, rule=Rule(finding.rule.id, "note"), cause="note")


def _kept(side: Side, findings: Iterable[Finding], ignore: Collection[str] = ()) -> list[Finding]:
    ignored = side.spec.ignored_rules if side.spec else {}
    everywhere = (*ignore, *ignored.get(None, ()))
    return [
        with_place(replace(finding, server=side.name), side)
        for finding in findings
        if finding.rule.id not in (*everywhere, *ignored.get(finding.action, ()))
    ]


def _of_tools(side: Side, rules: list[ToolRule]) -> Iterator[Finding]:
    actions = side.contract.actions if side.contract else {}
    for tool in side.tools:
        served = ServedTool(side.name, tool, actions.get(tool["name"]))
        yield from filter(None, (rule.finding(served) for rule in rules))


def _of_server(side: Side) -> Iterator[Finding]:
    for name, count in Counter(tool["name"] for tool in side.tools).items():
        if count > 1:
            message = f"is the name of {count} tools, and a call can reach only one"
            yield Finding(DUPLICATE_NAME, "action", message, action=name)
    if len(side.tools) > MAX_TOOLS:
        limit = reported(
            f"VS Code took {MAX_TOOLS} in a request in 2025",
            "microsoft/vscode-copilot-release#11653",
        )
        message = f"the server has {len(side.tools):,} tools. {limit}"
        yield Finding(TOO_MANY_TOOLS, "action", message, keys=("actions",))
    if side.contract:
        every_action = [action.as_tool(name) for name, action in side.contract.actions.items()]
        yield from _of_tools(replace(side, tools=every_action), ACTIONS)
        yield from declarations.of_contract(side.contract)
    if side.spec:
        yield from declarations.unused_types(side.spec)
        yield from _unknown_rules(side.spec)


def _of_bindings(side: Side, out: Path | None, read: Callable[[Path], bytes]) -> Iterator[Finding]:
    def read_package_file(name: str) -> bytes:
        if side.spec is None or out is None:
            raise FileNotFoundError(name)
        return read(out / side.spec.package / name)

    if side.contract:
        for kind in BINDINGS.values():
            yield from kind.lint(side.contract, read_package_file)


def _unknown_rules(spec: Spec) -> Iterator[Finding]:
    for action, ids in spec.ignored_rules.items():
        for id in (id for id in ids if id not in _ORDER):
            guess = nearest(id, _ORDER)
            message = f"{code(id)} is ignored, but no rule has that id"
            message += f"; did you mean `{guess}`?" if guess else ""
            keys = ("lint", "ignore") if action else ("server", "lint", "ignore")
            yield Finding(UNKNOWN_RULE, "action", message, id, action=action, keys=keys)
