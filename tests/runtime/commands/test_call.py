import json
import os
import signal
import subprocess

import pytest


def call(shop, *arguments, **options):
    return shop.run(*shop.command("call", *arguments), **options)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ([], {}),
        (["--page-size", "-5", "--state", "open"], {"pageSize": -5, "state": "open"}),
        (["--dry-run", "--name", "null"], {"dry_run": True, "name": "null"}),
        (["--no-dry-run", "--no-name", "--no-ids"], {"dry_run": False, "name": None, "ids": []}),
        (["--ids", "1", "--ids", "2", "--tags", "007"], {"ids": [1, 2], "tags": ["007"]}),
        (["--ids", "[1, 2]", "--where", '{"x": 1.5}'], {"ids": [1, 2], "where": {"x": 1.5}}),
        (["--url", "u", "--yes", "y", "--help", ""], {"url": "u", "yes": "y", "help": ""}),
        (["--input", '{"name": "a", "url": "b"}', "--name", "c"], {"name": "c", "url": "b"}),
    ],
)
def test_flags_become_arguments(shop, flags, arguments):
    done = call(shop, "echo", *flags)
    assert (json.loads(done.stdout), done.stderr, done.returncode) == (arguments, "", 0)


def test_input_comes_from_a_file_or_stdin(shop, tmp_path):
    (tmp_path / "in.json").write_bytes('{"name": "é"}'.encode("utf-16"))
    assert call(shop, "echo", "--input", tmp_path / "in.json").stdout == '{"name":"é"}\n'
    assert call(shop, "echo", "--input", "-", input='{"name": "é"}').stdout == '{"name":"é"}\n'


def test_a_displaced_flag_works_before_the_action(shop, shop_server):
    assert call(shop, "--url", shop_server.url, "echo", "--url", "u").stdout == '{"url":"u"}\n'
    assert shop_server.wait_for("action=echo")


def test_a_reader_that_has_gone_is_not_a_failed_call(shop):
    gone, pipe = os.pipe()
    os.close(gone)
    streams = {"stdout": pipe, "stderr": subprocess.PIPE}
    done = subprocess.run(shop.command("call", "word"), cwd=shop.root, check=False, **streams)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_wrong_value_is_the_same_error_as_everywhere(shop):
    done = call(shop, "echo", "--state", "shut", "--page-size", "ten")
    assert (done.returncode, done.stdout) == (1, "")
    assert [issue["path"] for issue in json.loads(done.stderr)["issues"]] == [
        ["pageSize"],
        ["state"],
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ecko"], "Did you mean `echo`?"),
        (["echo", "--input", "{"], "not JSON"),
        (["echo", "--input", "absent.json"], "readable file"),
        (["echo", "--tags", '["a"]'], "repeat --tags"),
        (["echo", "--name", "a", "--no-name"], "disagree"),
        (["ship", "--scope", "ship"], "--scope needs --caller"),
        (["ship", "--caller", "ada", "--url", "http://127.0.0.1:1"], "ACTIONSPEC_TOKEN"),
    ],
)
def test_wrong_usage_exits_2(shop, arguments, words):
    done = call(shop, *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_help_comes_from_the_spec_and_imports_none_of_the_users_code(shop):
    done = call(shop, "echo", "-h", env={"PYTHONPROFILEIMPORTTIME": "1"})
    for words in (
        "Gives its input back.",
        "How many at once.",
        "[open|closed]",
        "--dry-run / --no-dry-run",
    ):
        assert words in done.stdout
    assert "actionspec.commands" in done.stderr
    assert "demo.hooks" not in done.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a POSIX terminal")
@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_on_a_terminal_approval_is_a_prompt(shop, typed, status):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    command = shop.command("call", "cancel", "--id", "7", "--caller", "ada")
    streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    done = subprocess.run(command, cwd=shop.root, timeout=60, check=False, **streams)
    screen = os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stdout) == (status, b"" if status else b"null\n")
    assert b'"id": 7' in screen
    assert (b"ApprovalDenied" in screen) == bool(status)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a POSIX terminal")
def test_ctrl_c_at_the_prompt_exits_1(shop):
    keyboard, terminal = os.openpty()
    command = shop.command("call", "cancel", "--id", "7", "--caller", "ada")
    with subprocess.Popen(command, cwd=shop.root, stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        screen = b""
        while b"[y/N]" not in screen:
            screen += os.read(keyboard, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
    os.close(keyboard)


def test_help_says_which_member_of_a_union_a_flag_goes_with(shop):
    shown = " ".join(call(shop, "pay", "--help").stdout.split())
    assert "--number TEXT [required with --by card]" in shown
    assert "--change NUMBER [only with --by cash]" in shown
