"""What a reviewer should know about one version of a server."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import jsonschema_rs
from actionspec.contract import Contract
from actionspec.schema.validate import validator
from actionspec.schema.walk import Subschema, resolve
from actionspec.text.spelling import nearest

from ...spec import Spec
from ...spec.publish import type_names
from ..finding import WORST_FIRST, Finding, Rule
from ..places import placed
from ..quoting import code
from ..report import Report
from ..sides import Side
from .hosts import HOSTS, MAX_TOOLS, reported
from .served import Remark, Served, Steps, ToolRule, ToolRules, at, keywords, size

DUPLICATE_NAME = Rule("duplicate-name", "error")
TOO_MANY_TOOLS = Rule("too-many-tools", "warning")
UNUSED_TYPE = Rule("unused-type", "warning")
UNUSED_ERROR = Rule("unused-error", "warning")
UNKNOWN_RULE = Rule("unknown-rule", "warning")
OWN = ToolRules()

_BYTES_PER_TOKEN = 4
_OLDER_DRAFT = re.compile(r"json-schema\.org/draft(-0[467]|/2019-09)/")
_MEMBERS = ("anyOf", "oneOf")


@OWN.rule("invalid-schema", "error", "action")
def _invalid_schema(served: Served) -> Remark | None:
    if served.action:
        return None
    if served.input.get("type") != "object":
        return Remark("has no `inputSchema` with `type: object`, which MCP demands")
    for key in ("inputSchema", "outputSchema"):
        schema = served.tool.get(key) or {}
        try:
            # An older draft spells some keywords in ways that 2020-12 forbids.
            if isinstance(schema, dict) and _OLDER_DRAFT.search(str(schema.get("$schema"))):
                jsonschema_rs.validator_for(schema, offline=True)
            else:
                validator(schema if isinstance(schema, dict) else {"allOf": [schema]})
        except ValueError as error:
            flaw = code(str(error).partition("\n")[0])
            return Remark(f"has an `{key}` that is not JSON Schema: {flaw}")
    return None


@OWN.rule("open-input", "warning", "input", "A misspelt argument then passes unnoticed")
def _open_input(served: Served) -> Remark | None:
    schemas = dict(served.inputs)
    known: dict[int, bool] = {}

    def closed(schema: Subschema | None) -> bool:
        if not isinstance(schema, dict):
            return schema is False
        if id(schema) not in known:
            known[id(schema)] = False
            rest = schema.get("additionalProperties", schema.get("unevaluatedProperties", {}))
            known[id(schema)] = (
                rest not in ({}, True)
                or closed(resolve(served.input, str(schema.get("$ref"))))
                or any(all(map(closed, schema[key])) for key in _MEMBERS if schema.get(key))
            )
        return known[id(schema)]

    def in_a_closed_one(steps: Steps) -> bool:
        member = len(steps) > 1 and steps[-2] in _MEMBERS and steps[:-2] in schemas
        return member and (closed(schemas[steps[:-2]]) or in_a_closed_one(steps[:-2]))

    found = (
        steps
        for steps, schema in served.inputs
        if not steps or (schema.get("type") == "object" and schema.get("properties"))
        if not any(keyword in ("not", "if", "allOf") for keyword, _ in keywords(steps))
        if not closed(schema) and not in_a_closed_one(steps)
    )
    return at("accepts keys that it does not declare", found)


@OWN.rule(
    "fractional-multiple",
    "warning",
    "output",
    "The official Python client divides in floating point, so it raises on 19.99 for a step of "
    "0.01, after the action has run. Use an integer of cents, or drop `multipleOf`",
)
def _fractional_multiple(served: Served) -> Remark | None:
    found = (
        steps
        for steps, schema in served.schemas("outputSchema")
        if isinstance(step := schema.get("multipleOf"), float) and step % 2**-10
    )
    return at("has a `multipleOf` that binary fractions cannot hold", found)


@OWN.rule(
    "destructive-without-approval",
    "warning",
    "access",
    "Add `approval`, or `destructive: false` if it only adds",
    key="readOnly",
)
def _unapproved(served: Served) -> Remark | None:
    action = served.action
    risky = action and not action.read_only and action.destructive is not False
    unasked = action and action.approval == "never"
    return Remark("may destroy data, and asks no one") if risky and unasked else None


@OWN.rule("public-write", "warning", "access", key="caller")
def _public_write(served: Served) -> Remark | None:
    exposed = served.action and served.action.public and not served.action.read_only
    return Remark("writes, and anyone may call it") if exposed else None


@OWN.rule("missing-description", "warning", "action", "Models choose a tool by it")
def _missing_description(served: Served) -> Remark | None:
    text = served.tool.get("description")
    return None if isinstance(text, str) and text.strip() else Remark("has no description")


@OWN.rule("undescribed-argument", "note", "input")
def _undescribed_argument(served: Served) -> Remark | None:
    found = (
        ("properties", name)
        for name, schema in served.input.get("properties", {}).items()
        if not (isinstance(schema, dict) and schema.keys() & {"description", "$ref"})
    )
    return at("has no description", found)


@OWN.rule("context-size", "note", "action")
def _context_size(served: Served) -> Remark:
    used = size({key: served.tool.get(key) for key in ("name", "description", "inputSchema")})
    tokens = round(used / _BYTES_PER_TOKEN)
    return Remark(f"adds {used:,} bytes, about {tokens:,} tokens, to a model's context")


RULES = [
    *(each.rule for each in HOSTS + OWN),
    *(DUPLICATE_NAME, TOO_MANY_TOOLS, UNUSED_TYPE, UNUSED_ERROR, UNKNOWN_RULE),
]


def lint(sides: Iterable[Side]) -> Report:
    findings = [
        finding
        for side in sides
        for finding in _kept(side, [*_of_tools(side, HOSTS + OWN), *_of_server(side)])
    ]
    findings.sort(key=lambda f: (WORST_FIRST.index(f.rule.level), RULES.index(f.rule)))
    return Report("lint", findings)


def rejections(side: Side) -> list[Finding]:
    """The findings that make some host refuse a tool."""
    return _kept(side, _of_tools(side, [each for each in HOSTS if each.rule.level == "error"]))


def _kept(side: Side, findings: Iterable[Finding]) -> list[Finding]:
    ignored = side.spec.ignored_rules if side.spec else {}
    return [
        placed(replace(finding, server=side.name), side)
        for finding in findings
        if finding.rule.id not in (*ignored.get(None, ()), *ignored.get(finding.action, ()))
    ]


def _of_tools(side: Side, rules: list[ToolRule]) -> Iterator[Finding]:
    actions = side.contract.actions if side.contract else {}
    for tool in side.tools:
        served = Served(side.name, tool, actions.get(tool["name"]))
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
        yield from _unused_errors(side.contract)
    if side.spec:
        yield from _unused_types(side.spec)
        yield from _unknown_rules(side.spec)


def _unused_errors(contract: Contract) -> Iterator[Finding]:
    listed = {name for action in contract.actions.values() for name in action.errors}
    for name in contract.errors:
        if name not in listed:
            message = f"the error {code(name)} is listed by no action"
            yield Finding(UNUSED_ERROR, "errors", message, name, keys=("errors", name))


def _unused_types(spec: Spec) -> Iterator[Finding]:
    declared = spec.declared
    waiting = [*declared.inputs.values(), *declared.successes.values(), *declared.errors.values()]
    used: set[str] = set()
    for schema in waiting:
        reached = set(type_names(schema)) - used
        used |= reached
        waiting += [declared.types[name] for name in reached]
    for name in declared.types:
        if name not in used and "." not in name:
            message = f"the type {code(name)} is used by no action and no error"
            yield Finding(UNUSED_TYPE, "action", message, name, keys=("types", name))


def _unknown_rules(spec: Spec) -> Iterator[Finding]:
    known = [rule.id for rule in RULES]
    for action, ids in spec.ignored_rules.items():
        for id in (id for id in ids if id not in known):
            guess = nearest(id, known)
            message = f"{code(id)} is ignored, but no rule has that id"
            message += f"; did you mean `{guess}`?" if guess else ""
            keys = ("server",) * (action is None) + ("lint", "ignore")
            yield Finding(UNKNOWN_RULE, "action", message, id, action=action, keys=keys)
