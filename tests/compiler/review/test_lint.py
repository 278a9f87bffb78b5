import json
import random
import re
import shlex

import pytest

from actionspec_codegen.review.lint import RULES, lint
from actionspec_codegen.review.report import PRINTERS
from actionspec_codegen.review.sides import Side, of_spec
from support.needs import ROOT
from support.project import spec_of

CLOSED = {"type": "object", "additionalProperties": False}
OPEN = {"type": "object", "properties": {"b": {"type": "string"}}, "required": ["b"]}
DRAFT_6 = "http://json-schema.org/draft-06/schema#"


def tool(name="act", **keys):
    return {"name": name, "description": "Act.", "inputSchema": CLOSED} | keys


def taking(schema, name="a", **root):
    described = {"description": "A."} | schema
    return tool(inputSchema=CLOSED | {"properties": {name: described}, "required": [name]} | root)


def spec(top=None, **keys):
    action = {"description": "Act.", "caller": "authenticated", "readOnly": True} | keys
    return json.dumps({"actions": {"act": action}} | (top or {}))


def findings(subject, hosts=("all",)):
    tools = subject if isinstance(subject, list) else [subject]
    side = of_spec(spec_of(subject)) if isinstance(subject, str) else Side("", tools)
    return [f for f in lint([side], hosts=hosts).findings if f.rule.id != "context-size"]


HOST_CASES = [
    ("root-combinator", "Claude Code", tool(inputSchema=CLOSED | {"anyOf": [{}]})),
    ("tool-name", "OpenAI", tool("a.b")),
    ("name-length", "Cursor", spec({"server": {"name": "s" * 57}})),
    ("property-name", "Claude API", taking({"type": "string"}, "é")),
    ("array-without-items", "VS Code", taking({"type": "array"})),
    ("type-array", "Gemini", taking({"type": ["string", "null"]})),
    (
        "draft-07",
        "Claude Desktop",
        tool(inputSchema=CLOSED | {"$schema": "http://json-schema.org/draft-07/schema#"}),
    ),
    ("pattern-colon", "JavaScript", taking({"type": "string", "pattern": r"a\:b"})),
    ("pattern-property", "OpenAI", taking({"type": "string", "pattern": r"\p{L}"})),
    ("pattern-lookaround", "OpenAI", taking({"type": "string", "pattern": "^(?!a)"})),
    ("integer-enum", "Gemini", taking({"enum": [1, 2]})),
    ("root-not", "OpenAI", tool(inputSchema=CLOSED | {"not": {"required": ["a"]}})),
    ("output-root", "TypeScript SDK", tool(outputSchema={"type": "array"})),
    ("output-withheld", "TypeScript SDK", spec(success="list<string>")),
    ("input-size", "Codex", taking({"type": "string", "description": "x" * 5000})),
    ("object-ref", "Claude Code", taking({"$ref": "#/$defs/A"}, **{"$defs": {"A": CLOSED}})),
    ("untyped-value", "Claude Code", taking({})),
    ("description-length", "Claude Code", tool(description="é" * 1025)),
    ("too-many-tools", "VS Code", [tool(f"t{n}") for n in range(129)]),
    ("openai-strict", "OpenAI", taking({"type": "string"}, required=[])),
    ("claude-strict", "Claude", taking({"type": "string", "maxLength": 9})),
    (
        "claude-strict",
        "Claude",
        taking(
            {"$ref": "#/$defs/A"},
            **{"$defs": {"A": {"type": "array", "items": {"$ref": "#/$defs/A"}}}},
        ),
    ),
]
OWN_CASES = [
    ("duplicate-name", [tool(), tool()]),
    ("invalid-schema", taking({"type": "text"})),
    ("invalid-schema", taking({"type": "text"}, **{"$schema": DRAFT_6})),
    ("fractional-multiple", spec(success={"price": {"type": "number", "multipleOf": 0.01}})),
    ("open-input", taking({"anyOf": [CLOSED, OPEN]})),
    ("open-input", tool(inputSchema={"type": "object"})),
    ("destructive-without-approval", spec(readOnly=False)),
    (
        "approval-never-asks",
        spec(
            input={"n": {"type": "integer", "description": "A."}},
            approval={"unless": {"n": {"multipleOf": 1}}},
        ),
    ),
    ("public-write", spec(readOnly=False, destructive=False, caller="anyone")),
    ("missing-description", tool(description=" ")),
    ("undescribed-argument", spec(input={"a": "string"})),
    ("unused-type", spec({"types": {"Loop": "list<Loop>"}})),
    ("unused-error", spec({"errors": {"Oops": {"message": "Oops."}}})),
    ("credential-not-secret", spec(input={"apiKey": {"type": "string", "description": "A."}})),
    ("credential-not-secret", spec({"settings": {"token?": "string"}})),
    ("unknown-rule", spec(lint={"ignore": ["public-writes"]})),
]


@pytest.mark.parametrize(("rule", "host", "subject"), HOST_CASES, ids=[c[0] for c in HOST_CASES])
def test_a_host_rule_names_its_host_and_says_that_it_is_hearsay(rule, host, subject):
    (finding,) = findings(subject)
    assert finding.rule.id == rule
    assert host in finding.message.partition("Reported, not reproduced:")[2]


@pytest.mark.parametrize(("rule", "subject"), OWN_CASES, ids=[case[0] for case in OWN_CASES])
def test_a_rule_finds_its_fault(rule, subject):
    assert [f.rule.id for f in findings(subject) if f.rule.id != "openai-strict"] == [rule]


@pytest.mark.parametrize(
    "subject",
    [
        taking({"type": "string", "pattern": r"a\\:b\\p"}, "anyOf"),
        taking({"type": "string", "default": {"type": "array"}}),
        [tool(f"t{n}") for n in range(128)],
        spec(readOnly=False, approval="conditional"),
        taking({"type": "string", "pattern": r"[(?!]\(?=", "enum": ["(="]}),
        spec(success={"a": "image", "b": "text"}),
        spec(
            {
                "settings": {"token": "Key", "password": "boolean"},
                "types": {"Key": {"type": "string", "secret": True}},
            }
        ),
        spec(input={"a": "string"}, tool=False, resource="demo://{a}", success="text"),
        spec(success={"hours": {"type": "number", "multipleOf": 0.25}}),
        spec({"types": {"A": "list<B>", "B": "string"}}, success={"a": "A"}),
        spec(readOnly=False, lint={"ignore": ["destructive-without-approval"]}),
        spec({"server": {"lint": {"ignore": ["unused-type"]}}, "types": {"A": "string"}}),
    ],
)
def test_near_misses_and_ignored_rules_are_not_reported(subject):
    assert findings(subject) == []


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "$ref": "#/$defs/A", "$defs": {"A": CLOSED}},
        {"type": "object", "anyOf": [CLOSED, CLOSED]},
        OPEN | CLOSED | {"oneOf": [OPEN]},
        CLOSED | {"$schema": "https://json-schema.org/draft/2019-09/schema", "items": [{}]},
    ],
)
def test_an_input_may_be_closed_at_one_remove_and_written_in_an_older_draft(schema):
    found = {finding.rule.id for finding in findings(tool(inputSchema=schema))}
    assert not found & {"open-input", "invalid-schema"}


def test_every_rule_has_a_case_and_a_row_in_the_manual():
    elsewhere = {
        "image-beside-structured",
        "context-size",
        "untouched-stub",
        "search-hides-actions",
        "faulty-statement",
        "tenant-unused",
        "unpinned-command",
        "database-url-not-secret",
    }
    assert {case[0] for case in HOST_CASES + OWN_CASES} | elsewhere == dict(RULES).keys()
    rows = re.findall(r"^\| (`.*?) \| (\w+) \|", (ROOT / "docs/lint.md").read_text(), re.MULTILINE)
    assert {id: level for ids, level in rows for id in re.findall("`(.*?)`", ids)} == dict(RULES)


def test_a_malformed_tool_is_reported_rather_than_fatal():
    rng = random.Random(0)
    keys = ["type", "properties", "items", "anyOf", "required", "$ref", "pattern", "$defs"]
    keys += ["patternProperties", "additionalProperties", "$schema"]

    def junk(depth):
        if depth and rng.random() < 0.6:
            return {key: junk(depth - 1) for key in rng.sample(keys, 3)}
        return rng.choice([None, 1, True, "object", "array", "#", [], [1, {}], {}, "\ud800"])

    tools = [
        {"name": f"t{n}", "inputSchema": junk(4), "outputSchema": junk(2), "description": junk(0)}
        for n in range(300)
    ]
    for each in tools[::2]:
        each["inputSchema"] = {"type": "object", "properties": {"a": each["inputSchema"]}}
    report = lint([Side("", tools)])
    assert sum(finding.rule.id == "invalid-schema" for finding in report.findings) > 200
    assert all(printer(report).encode() for printer in PRINTERS.values())


def test_the_examples_lint_clean(project):
    done = project.codegen("lint", ROOT / "specs", "--out", ROOT / "generated")
    assert (done.returncode, "no errors or warnings" in done.stdout) == (0, True)


def test_a_file_of_tools_is_judged_as_written_and_sized(project):
    project.write("tools.json", json.dumps({"tools": [taking({"type": "array"})]}))
    done = project.codegen("lint", "tools.json", "--format=json", "--host=vscode")
    flaw, size = json.loads(done.stdout)["findings"]
    assert (done.returncode, flaw["rule"], flaw["path"]) == (1, "array-without-items", "a")
    compact = json.dumps(taking({"type": "array"}), separators=(",", ":"))
    assert f"adds {len(compact)} bytes" in size["message"]


@pytest.mark.slow
def test_a_build_warns_of_a_rejection_that_lint_finds_in_the_running_server(project):
    project.write("specs/demo.yaml", spec(input={"a b": "string"}))
    done = project.codegen("build", "specs")
    assert done.returncode == 0
    assert re.fullmatch(r"specs/demo.yaml:1:\d+: warning\[property-name\]: .*\n", done.stderr)
    live = project.codegen(
        "lint", "--command", shlex.join(project.command("stdio")), "--host=claude"
    )
    assert (live.returncode, "error[property-name]" in live.stdout) == (1, True)
    project.write(
        "specs/demo.yaml", spec(input={"a b": "string"}, lint={"ignore": ["property-name"]})
    )
    assert project.codegen("build", "specs").stderr == ""


@pytest.mark.parametrize(
    ("hosts", "in_the_spec", "level"),
    [
        ([], None, "note"),
        (["cursor", "openai"], None, "note"),
        (["claude-api"], None, "error"),
        (["claude-code"], None, "error"),
        (["claude"], None, "error"),
        ([], ["claude"], "error"),
    ],
)
def test_a_rule_about_one_host_fails_only_if_that_host_is_asked_for(hosts, in_the_spec, level):
    top = {"server": {"lint": {"hosts": in_the_spec}}} if in_the_spec else {}
    found = findings(spec(top, input={"a b": "string"}), hosts)
    assert [f.rule.level for f in found if f.rule.id == "property-name"] == [level]


@pytest.mark.parametrize(("host", "level"), [("codex", "warning"), ("claude-code", "note")])
def test_an_image_beside_fields_is_a_warning_for_the_host_that_drops_it(host, level):
    (finding,) = findings(spec(success={"a": "image", "b": "string"}), [host])
    assert (finding.rule.id, finding.rule.level) == ("image-beside-structured", level)
    assert "Codex" in finding.message


def test_notes_are_counted_by_rule_and_listed_on_request(project, codegen):
    usual = OPEN | {"$schema": "http://json-schema.org/draft-07/schema#"}
    project.write("tools.json", json.dumps([tool(f"t{n}", inputSchema=usual) for n in range(9)]))
    done = codegen("lint", "tools.json")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "no errors or warnings, 5 notes")
    assert "`claude-desktop`" in done.stdout
    listed = codegen("lint", "tools.json", "--notes").stdout
    assert (listed.count("note[draft-07]"), listed.count("`t8`")) == (1, 5)
    assert codegen("lint", "tools.json", "--host=claude-desktop").returncode == 1
    assert codegen("lint", "tools.json", "--host=all", "--ignore=draft-07").returncode == 0
    assert "did you mean `vscode`?" in codegen("lint", "tools.json", "--host=vs-code").stderr


def test_with_search_the_search_tools_are_judged_and_every_action_is_still_questioned():
    found = findings(spec({"server": {"search": True}}, input={"a b": "string"}, readOnly=False))
    assert {f.rule.id for f in found if f.action in ("act", None)} == {
        "destructive-without-approval",
        "search-hides-actions",
    }
    assert [f for f in found if f.rule.level != "note" and f.action != "act"] == []


def test_against_a_commit_only_what_is_new_fails(repository, project, codegen):
    def failing():
        found = json.loads(codegen("lint", "specs", "--against=main", "--format=json").stdout)
        return [
            f["rule"] for f in found["findings"] if f["level"] != "note" and "existing" not in f
        ]

    repository.edit("      limit:", "      password: string\n      limit:")
    project.build()
    assert failing() == ["credential-not-secret", "untouched-stub", "untouched-stub"]
    repository.commit()
    done = codegen("lint", "specs", "--against=main")
    assert (done.returncode, "no new errors or warnings" in done.stdout) == (0, True)
    repository.edit("      limit:", "      api_key: string\n      limit:")
    assert failing() == ["credential-not-secret"]


def test_a_stub_is_untouched_until_its_handler_does_something(project, codegen):
    project.build(spec())
    assert "warning[untouched-stub]: `act`" in codegen("lint", "specs").stdout
    handler = project.root / "generated/demo/handlers/act.py"
    handler.write_text(handler.read_text().replace("    raise", "    print()\n    raise"))
    assert codegen("lint", "specs").returncode == 0
