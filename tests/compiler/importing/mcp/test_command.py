"""`codegen import` on files."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from actionspec_codegen.commands import main
from actionspec_codegen.spec import load_specs
from support.needs import ROOT

FIELDS = {"name": {"type": "string", "default": 1}}
TOOLS = [{"name": "greet", "description": "Grüßt.", "inputSchema": {"properties": FIELDS}}]
OUT = ["--out", "specs/demo.yaml"]


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("tools.json", json.dumps(TOOLS))
    return lambda *words, **options: CliRunner().invoke(
        main, ["import", *words], catch_exceptions=False, **options
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wrap", [[], ["tools"], ["tools", "result"]])
def test_every_wrapping_and_encoding_gives_the_same_spec(project, run, wrap, encoding):
    answer = TOOLS
    for key in wrap:
        answer = {key: answer}
    project.write("saved.json", json.dumps(answer, ensure_ascii=False).encode(encoding))
    run("tools.json", "--out", "clean/demo.yaml")
    run("saved.json", *OUT)
    assert Path("specs/demo.yaml").read_bytes() == Path("clean/demo.yaml").read_bytes()


@pytest.mark.parametrize(
    ("flags", "caller"), [([], "authenticated"), (["--caller", "anyone"], "anyone")]
)
def test_it_writes_a_spec_that_builds_and_says_what_it_changed(project, run, flags, caller):
    done = run("tools.json", *OUT, *flags)
    assert done.exit_code == 0
    assert "closed" in done.stdout
    assert done.stderr.startswith("note: greet: inputSchema/properties/name: dropped the default")
    assert (
        project.build().json("generated/demo/contract.json")["actions"]["greet"]["caller"] == caller
    )


def test_a_folder_gets_a_file_for_each_subject_and_the_same_contract(project, run):
    names = ["jira_get_issue", "jira_list_issues", "jira_user_add", "jira_user_drop", "jira_ping"]
    project.write("tools.json", json.dumps([TOOLS[0] | {"name": name} for name in names]))
    run("tools.json", "--out", "one/demo.yaml")
    run("tools.json", "--out", "specs/demo/")
    files = {file.stem for file in Path("specs/demo").iterdir()}
    assert files == {"server", "issue", "user", "actions"}
    (whole,), (split,) = load_specs(Path("one")), load_specs(Path("specs"))
    assert split.contract.actions == whole.contract.actions


@pytest.mark.parametrize(
    ("field", "keys", "hints"),
    [
        ({"type": "string"}, {}, ["success: text"]),
        ({"type": ["array", "null"]}, {"outputSchema": {"type": "object"}}, ["repairArguments"]),
        ({"type": "string"}, {"outputSchema": {"type": "object"}}, []),
    ],
)
def test_it_names_the_keys_that_would_keep_the_old_servers_habits(run, field, keys, hints):
    tool = TOOLS[0] | {"inputSchema": {"properties": {"a": field}}} | keys
    said = run("-", *OUT, input=json.dumps([tool])).stderr
    assert re.findall("success: text|repairArguments", said) == hints


def test_a_dash_reads_standard_input(project, run):
    assert run("-", *OUT, input=json.dumps(TOOLS)).exit_code == 0
    assert "Grüßt." in (project.root / "specs/demo.yaml").read_text("utf-8")


def test_a_file_is_overwritten_only_with_force(project, run):
    spec = project.write("specs/demo.yaml", "mine")
    refused = run("tools.json", *OUT)
    assert (refused.exit_code, spec.read_bytes()) == (1, b"mine")
    assert "--force" in refused.stderr
    assert run("tools.json", *OUT, "--force").exit_code == 0
    assert b"greet:" in spec.read_bytes()
    assert sorted(spec.parent.iterdir()) == [spec, spec.with_name("spec.schema.json")]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is not JSON"),
        (b"\xff\xff\xff", "is not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a": 1}', "holds no tools"),
        (b'{"error": {"message": "Not\\nallowed"}}', "error reply: Not allowed"),
        (b'[{"name": "a"}, 2]', "entry 2 of bad.json"),
        (b"[]", "no tools to import"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_source_is_one_line_and_leaves_the_old_spec(project, run, data, said):
    spec = project.write("specs/demo.yaml", "mine")
    project.write("bad.json", data)
    done = run("bad.json", *OUT, "--force")
    assert (done.exit_code, done.stderr.count("\n"), spec.read_bytes()) == (1, 1, b"mine")
    assert said in done.stderr


def test_a_place_that_cannot_be_written_is_named(run):
    done = run("tools.json", "--out", "tools.json/demo.yaml")
    assert done.exit_code == 1
    assert "cannot write tools.json/demo.yaml" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        OUT,
        ["tools.json"],
        ["absent.json", *OUT],
        ["tools.json", "--command", "server", *OUT],
        ["tools.json", "--out", "tools.json", "--force"],
        ["tools.json", "--out", "specs/"],
        ["tools.json", "--only", "greet", *OUT],
        ["tools.json", "--timeout", "0", *OUT],
    ],
)
def test_wrong_usage_exits_2(project, run, words):
    assert run(*words).exit_code == 2
    assert not (project.root / "specs").exists()


def test_the_example_in_the_manual_is_what_the_command_writes(project, run):
    page = (ROOT / "docs" / "import.md").read_text("utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    assert run("-", "--out", "shop.yaml", input=blocks["json"]).exit_code == 0
    assert (project.root / "shop.yaml").read_text("utf-8").endswith("\n\n" + blocks["yaml"])
