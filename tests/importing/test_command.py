"""`codegen import` on files."""

import json
import re

import pytest
from click.testing import CliRunner

from actionspec_codegen.commands import main
from actionspec_codegen.importing import parse_tools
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
def test_every_wrapping_and_encoding_gives_the_same_tools(wrap, encoding):
    answer = TOOLS * 2
    for key in wrap:
        answer = {key: answer}
    assert parse_tools(json.dumps(answer, ensure_ascii=False).encode(encoding), "f") == TOOLS * 2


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
