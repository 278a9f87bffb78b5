"""The package's commands: settings, identity, hosts' entries, and what they must never print."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from actionspec.commands import main
from actionspec.testing import Spawned

from support.redis import SECRET, RedisServer
from support.serving import OverHttp, served_here

pytestmark = pytest.mark.anyio

WHO = "return [ctx.caller.id, dict(ctx.caller.claims), ctx.settings.branch, ctx.settings.port]"
SHARED_NAME = """
settings: {branch: string}
actions:
  both: {description: Both., caller: anyone, readOnly: true, input: {branch: string}, success: string}
"""
BOTH = "def both(input, ctx): return f'{ctx.settings.branch} {input.branch}'"


@pytest.fixture
def run(teller, capsys, monkeypatch):
    """Run a command that starts no server in this process, and give its status and output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["demo", *arguments])
        with pytest.raises(SystemExit) as exit:
            main("generated.demo", teller.root / "generated/demo")
        return exit.value.code, *capsys.readouterr()

    return run


def test_call_takes_settings_claims_and_an_audit_file(teller, tmp_path):
    own = ["--caller", "ada", "--scope", "read", "--claim", "org=a=b", "--audit", tmp_path / "a"]
    command = teller.command("call", "--branch", "007", "statement", "--code", WHO, *own)
    done = teller.run(*command, env={"DEMO_BRANCH": "overridden", "DEMO_PORT": "7"})
    assert json.loads(done.stdout) == ["ada", {"org": "a=b"}, "007", 7]
    assert json.loads((tmp_path / "a").read_text())["surface"] == "cli"


def test_a_settings_flag_may_follow_the_action(teller):
    before = ["call", "--branch", "east", "--port", "7", "statement", "--code", WHO]
    done = teller.run(
        *teller.command(*before, "--branch", "west", "--caller", "a", "--scope", "read")
    )
    assert json.loads(done.stdout)[2:] == ["west", 7]


def test_a_field_takes_the_flag_of_a_setting_with_its_name(project):
    project.write("specs/demo.yaml", SHARED_NAME)
    project.write("generated/demo/handlers/both.py", BOTH)
    project.codegen("build", "specs")
    call = [sys.executable, "-m", "generated.demo", "call"]
    done = project.run(*call, "--branch", "setting", "both", "--branch", "field")
    assert json.loads(done.stdout) == "setting field"
    assert "own --branch before the action's name" in project.run(*call, "both", "--help").stdout


def test_only_a_terminal_is_told_how_to_name_a_caller(teller):
    command = teller.command("call", "open_vault")
    assert teller.run(*command).stderr.startswith('{"_tag":"Unauthenticated"')
    screen, terminal = os.openpty()
    with open(screen, "rb") as shown, open(terminal, "wb") as stderr:
        assert subprocess.call(command, cwd=teller.root, stderr=stderr, timeout=60) == 1
        assert b"--caller ID --scope admin" in shown.readline()


def test_config_says_when_a_setting_may_be_a_relative_path(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "west").mkdir()
    _, entry, notes = run("config", "--branch", "west")
    assert json.loads(entry)["mcpServers"]["bank"]["env"]["DEMO_BRANCH"] == "west"
    assert f"if DEMO_BRANCH is a path, give it as {folder}" in notes
    for other in ("east", str(folder)):
        assert "is a path" not in run("config", "--branch", other)[2]


def test_help_lists_each_setting_and_no_secrets_value(run, monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", "hunter2")
    for command in ("stdio", "http", "call", "config"):
        shown = " ".join(run(command, "--help")[1].split())
        assert "--branch TEXT Which branch this is. [env var: DEMO_BRANCH]" in shown
        only = "DEMO_PORT, DEMO_API_KEY" if command == "http" else "DEMO_API_KEY"
        assert f"Set only in the environment: {only}." in shown
        assert ("--api-key" in shown, "hunter2" in shown) == (False, False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["call", "log_in", "--password", "my", "hunter2"], "has no flag"),
        (["call", "log_in", "--input", '\'{"password": "hunter2"}\''], "readable file"),
        (["call", "log_in", "--input", '{"password": hunter2}'], "not JSON"),
        (["call", "log_in", "--pasword=hunter2"], "No such option"),
        (["stdio", "--api-key=hunter2"], "No such option"),
        (["stdio", "--caller", "ada", "--claim", "hunter2"], "KEY=VALUE"),
        (["stdio", "--claim", "a=hunter2"], "--claim needs --caller"),
    ],
)
def test_a_usage_error_quotes_no_secret(run, arguments, words):
    status, _, error = run(*arguments)
    assert (status, words in error, "hunter2" in error) == (2, True, False)


def test_call_suggests_only_what_the_caller_may_call(run):
    assert "open_vault" not in run("call", "open_valt", "--caller", "ada")[2]
    assert "open_vault" in run("call", "open_valt", "--caller", "ada", "--scope", "admin")[2]


def test_each_host_gets_the_same_entry_in_its_own_form(run, monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", "hunter2")
    flags = ["--branch", 'a "b"', "--caller", "ada", "--read-only"]
    texts = {
        h: run("config", "--host", h, *flags)[1] for h in ("claude", "cursor", "vscode", "codex")
    }
    vscode, codex = (
        json.loads(texts["vscode"]),
        tomllib.loads(texts["codex"])["mcp_servers"]["bank"],
    )
    entries = [json.loads(texts[host])["mcpServers"]["bank"] for host in ("claude", "cursor")]
    entries += [vscode["servers"]["bank"], codex]
    secrets = [entry["env"].pop("DEMO_API_KEY", None) for entry in entries]
    assert secrets == ["", "${env:DEMO_API_KEY}", "${input:DEMO_API_KEY}", None]
    assert (vscode["inputs"][0]["id"], codex["env_vars"]) == ("DEMO_API_KEY", ["DEMO_API_KEY"])
    for entry in entries:
        assert entry["args"][2:] == ["stdio", "--caller", "ada", "--read-only"]
        assert entry["env"].items() >= {("DEMO_BRANCH", 'a "b"'), ("DEMO_PORT", "")}
    assert "hunter2" not in str(texts)


FORKS = """
children = [multiprocessing.get_context("fork").Process(target=time.sleep, args=[60]) for _ in "abc"]
for child in children:
    child.start()
    child.terminate()
    child.join(10)
return [child.exitcode for child in children]
"""


async def test_the_entry_works_as_it_is_and_so_does_one_with_no_command(run, tmp_path):
    entry = json.loads(run("config")[1])["mcpServers"]["bank"]
    command = [entry["command"], *entry["args"], "--branch", "west"]
    command.remove("stdio")
    env = entry["env"] | {"DEMO_API_KEY": "hunter2"}
    async with Spawned(command, env=env, cwd=tmp_path) as host:
        assert (await host.call("statement", {"code": WHO})).value[1:] == [{}, "west", 1]
        if sys.platform == "linux":
            assert (await host.call("pay_in_thread", {"code": FORKS})).value == [-15] * 3
        loaded = (await host.call("look", {"code": "return list(sys.modules)"})).value
        assert {"actionspec.http", "jwt"}.isdisjoint(loaded)
        await host.call("look", {"code": "import logging; logging.error(ctx.settings.api_key)"})
    assert ("ERROR root ***" in host.stderr, "hunter2" in host.stderr) == (True, False)


def test_output_is_utf_8_whatever_the_pipe_claims(teller):
    done = teller.run(*teller.command("call", "lo✓ok"), env={"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, "`lo✓ok`" in done.stderr) == (2, True)


async def test_call_and_rest_give_text_and_files_as_the_same_json(teller):
    printed = teller.run(
        *teller.command("call", "receipt"), env={"PYTHONIOENCODING": "cp1252"}
    ).stdout
    async with served_here(teller.app()) as url, OverHttp(url) as host:
        answer = await host.http.post(url.replace("mcp", "api/receipt"))
    scan = {"data": "JVBERg==", "mimeType": "application/pdf", "name": "a.pdf"}
    assert json.loads(printed) == answer.json() == {"note": "paid ✓\n", "scan": scan}


@pytest.mark.slow
def test_a_store_that_refuses_us_stops_the_start_with_one_line(teller, tmp_path):
    with RedisServer(tmp_path, "--requirepass", "right") as redis:
        store = ["--store", redis.url.replace("//", "//:hunter2@")]
        for command in (teller.command("stdio", *store), teller.http(*store)):
            done = teller.run(*command, env=SECRET)
            [line] = done.stderr.splitlines()
            assert line.startswith("startup failed: the store cannot be used")
            assert (done.returncode, "hunter2" in line) == (1, False)
