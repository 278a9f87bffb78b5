"""What a build, `diff` and `lint` say of `mcp`, and of an upstream that is a command."""

import shlex

import jsonschema_rs
import pytest
import yaml

from actionspec_codegen.bindings.mcp.lint import unpinned
from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.render import render
from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.lint import lint
from actionspec_codegen.review.sides import of_spec
from actionspec_codegen.spec.keys import editor_schema
from support.project import spec_of

CHILD = """\
    command: [npx, -y, files@1.2.3, "{settings.root}"]
    env: {KEY: "{settings.key}"}
"""
CALL = '{tool: read_file, arguments: {path: "{settings.folder}/{name}", head: "{lines}"}}'
SPEC = f"""\
settings:
  root: {{type: string, default: /srv}}
  folder: {{type: string, default: reports}}
  key: {{type: string, secret: true}}
upstreams:
  files:
{CHILD}actions:
  read:
    description: Read.
    caller: authenticated
    readOnly: true
    input: {{name: string, "lines?": integer}}
    success: text
    mcp: {CALL}
"""
URL = "    url: https://files.example/mcp\n"
EXCHANGE = "    auth: {tokenExchange: {tokenUrl: /t, clientId: a, clientSecret: b}}\n"


def edited(old="", new=""):
    assert old in SPEC
    return spec_of(SPEC.replace(old, new))


def test_the_editor_and_the_readme_know_the_keys():
    for text in (SPEC, SPEC.replace(CHILD, URL).replace(CALL, "{}")):
        jsonschema_rs.validate(editor_schema(), yaml.safe_load(text))
    readme = render(edited()).generated["README.md"]
    assert "Forwarded to the tool `read_file` of the upstream `files`" in readme
    assert "runs `npx -y files@1.2.3 {settings.root}`" in readme


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        (
            '[npx, -y, files@1.2.3, "{settings.root}"]',
            "npx -y files",
            7,
            "a program and its arguments",
        ),
        ('"{settings.root}"]', '"{caller.id}"]', 7, "share one process"),
        ('"{settings.root}"]', '"{name}"]', 7, "names no field"),
        ('"{settings.key}"', '"{caller.claims.key}"', 8, "share one process"),
        ("{KEY:", "{A=B:", 8, "cannot be named"),
        (CHILD, CHILD + URL, 9, "has no `url`"),
        (CHILD, URL + "    env: {A: b}\n", 8, "only an upstream with a `command`"),
        (CHILD, URL + '    headers: {X-User: "{caller.id}"}\n', 16, "share one session"),
        (CHILD, URL + EXCHANGE, 16, "share one session"),
        (CHILD, URL + "    lenient: true\n", 16, "only to `http` actions"),
        (', head: "{lines}"', "", 16, "does not use the input field `lines`"),
        ("{name}", "{nmae}", 16, "names no field"),
        (CALL, '{arguments: "{name}"}', 16, "a field that is an object"),
        (CALL, "{omit: [a]}", 16, "no paths to omit"),
        (CALL, "{upstream: file}", 16, "no upstream is named"),
        (CALL, "read_file", 16, "a mapping, such as"),
        (
            f"mcp: {CALL}",
            'http: {request: "GET /{name}", query: [lines]}',
            16,
            "takes no HTTP request",
        ),
    ],
)
def test_a_mistake_is_one_error_that_names_its_line(old, new, line, says):
    with pytest.raises(SpecError) as raised:
        edited(old, new)
    (problem,) = raised.value.diagnostics
    assert problem.place.line == line and says in str(raised.value)


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("1.2.3", "1.2.4", "destination-changed"),
        ("KEY:", "NODE_OPTIONS:", "credentials-changed"),
        (CHILD, URL, "destination-changed"),
        ("read_file", "write_file", "destination-changed"),
        ("read_file", "read_file, requireReadOnlyHint: true", "destination-changed"),
        ("{settings.folder}/", "", "destination-changed"),
        (CALL, "{tool: read_file}", "destination-changed"),
        ("default: /srv", "default: /", "destination-changed"),
        ("default: reports", "default: private", "destination-changed"),
        ("{settings.folder}", "{caller.id}", "caller-placeholder-changed"),
        (f"    mcp: {CALL}\n", "", "destination-changed"),
        ("head:", "tail:", "request-changed"),
    ],
)
def test_a_change_is_reported_by_its_rule(old, new, rule):
    findings = diff([of_spec(edited())], [of_spec(edited(old, new))], {}).findings
    assert any(finding.rule.id == rule and finding.place for finding in findings), findings
    assert any(f.rule.level == "security" for f in findings) == (rule != "request-changed")


def test_spelling_out_the_defaults_is_no_change():
    sides = (
        [of_spec(edited(CALL, call))] for call in ("{}", "{tool: read, arguments: [name, lines]}")
    )
    assert diff(*sides, {}).findings == []


def test_lint_warns_at_a_command_with_no_version():
    assert lint([of_spec(edited())]).failing == []
    (finding,) = lint([of_spec(edited("@1.2.3", ""))]).failing
    assert (finding.rule.id, finding.place.line) == ("unpinned-command", 7)


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("npx -y @scope/files /srv@1.2.3", ["@scope/files"]),
        ("/usr/bin/npx files@latest", ["files@latest"]),
        ("cmd /c npx.cmd files@^1.2.3", ["files@^1.2.3"]),
        ("npx files@1", ["files@1"]),
        ("npx -p a@1.0.0 --package=b files", ["b"]),
        ("uvx --python 3.12 files", ["files"]),
        ("uvx --from files>=1 serve", ["files>=1"]),
        ("pipx run files", ["files"]),
        ("npx --yes @scope/files@1.2.3-rc.1 other", []),
        ("uvx -p 3.12 files==1.2", []),
        ("uvx files@1.2", []),
        ("uvx --from ./files serve", []),
        ("node files.js", []),
    ],
)
def test_which_packages_have_no_exact_version(command, packages):
    assert unpinned(shlex.split(command)) == packages
