"""`--env-file`, and `<VARIABLE>_FILE`."""

import json
import sys

import pytest

from support.forking import forking
from support.project import Project

SPEC = """
settings:
  token: {type: string, secret: true}
  size: {type: integer, default: 1}
  key?: string
  key_file?: string
  log_format?: string
actions:
  show: {description: S., caller: anyone, readOnly: true, success: any}
"""
SHOW = """
def show(input, ctx):
    return ctx.settings.model_dump() | {"token": list(ctx.settings.token)}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("files")).build(SPEC, handlers={"show": SHOW})
    with forking(project.root, "generated.demo") as run:
        project.fork = run
        yield project


def shown(built, *flags, **env):
    status, stdout, stderr = built.fork(["call", "show", *flags], env)
    assert status == 0, stderr
    return (settings := json.loads(stdout)) | {"token": "".join(settings["token"])}


def refusal(built, *flags, **env):
    status, _, stderr = built.fork(["call", "show", *flags], env)
    assert status == 1 and "Traceback" not in stderr and "hunter2" not in stderr
    return stderr


@pytest.mark.parametrize(
    ("saved", "token"),
    [
        (
            b"\xef\xbb\xbfDEMO_TOKEN=abc\r\n\r\n# A comment.\r\nexport DEMO_SIZE = 7 # another\r\n",
            "abc",
        ),
        (b"DEMO_SIZE=7\nDEMO_TOKEN='a${B}#c $d'", "a${B}#c $d"),
        (b'B=\xc3\xa9\nDEMO_SIZE="7"\nDEMO_TOKEN="a${B}\nz=1"\n', "a\xe9\nz=1"),
        (b'DEMO_SIZE=7\r\nDEMO_TOKEN="a\r\nb"\r\n', "a\nb"),
        (b"\xef\xbb\xbfDEMO_TOKEN=a\n\xef\xbb\xbfDEMO_SIZE=7\n", "a"),
        (b"DEMO_SIZE=7\nDEMO_TOKEN=\\\\host\\new\\", "\\\\host\\new\\"),
        (b'DEMO_SIZE=7\nDEMO_TOKEN="-----BEGIN A-----\\nAA"', "-----BEGIN A-----\nAA"),
        (b"DEMO_SIZE=7\nDEMO_TOKEN='C:\\new' # or D:\\\\", "C:\\new"),
        (b'DEMO_SIZE=7\nDEMO_TOKEN="{\\"a\\": \\d}"', '{"a": \\d}'),
    ],
)
def test_a_dotenv_file_as_people_save_it(built, saved, token):
    built.write(".env", saved)
    assert shown(built, "--env-file", ".env") == {"token": token, "size": 7}


def test_a_flag_and_then_the_environment_win_over_the_file(built):
    built.write(".env", "DEMO_TOKEN=file\nDEMO_SIZE=2\nDEMO_KEY=file\nACTIONSPEC_AUDIT=audit.jsonl")
    settings = shown(built, "--env-file", ".env", "--size", 3, DEMO_TOKEN="real", DEMO_KEY="")
    assert settings == {"token": "real", "size": 3, "key": "file"}
    assert (built.root / "audit.jsonl").exists()


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (None, "No such file"),
        ("DEMO_TOKEN=hunter2".encode("utf-16"), "not UTF-8"),
        (b'A=1\n\nDEMO_TOKEN="hunter2\n', "line 3 is not NAME=value"),
        (b"A=1\nhunter2\n", "line 2 is not NAME=value"),
        (b"A=1\nDEMO_TOKEN=a${hunter2}b\n", "line 2 uses a variable that is not set"),
        (b"DEMO_TOKEN='hunter2\\\\b'", "line 1 has a backslash in quotes"),
        (b'DEMO_TOKEN="C:\\new\\hunter2"', "line 1 has a backslash in quotes"),
        (b"DEMO_TOKEN=hunter2\xef\xbb\xbfDEMO_SIZE=7", "line 1 has a byte order mark"),
        (b"\n# Ours.\xef\xbb\xbfDEMO_TOKEN=hunter2", "line 2 has a byte order mark"),
        (b"set DEMO_TOKEN=hunter2", "remove `set`"),
        (b'$env:DEMO_TOKEN="hunter2"', "remove `$env:`"),
        (b"DEMO_TOKEN: hunter2", "write `=` in place of `:`"),
        (b"DEMO_TOKEN:hunter2==", "write `=` in place of `:`"),
        (b"\xe2\x80\x8bDEMO_TOKEN=hunter2", "a name has only letters, digits"),
    ],
)
def test_a_dotenv_file_that_cannot_be_read_is_named(built, saved, says):
    name = "gone.env" if saved is None else built.write("bad.env", saved).name
    assert (
        f"cannot read {name}" in (message := refusal(built, "--env-file", name)) and says in message
    )


@pytest.mark.parametrize(
    ("saved", "token"), [(b"a\n", "a"), (b"a\r\n", "a"), (b" a\nb\n\n", " a\nb\n")]
)
def test_a_mounted_secret_loses_one_final_newline(built, saved, token):
    built.write("token", saved)
    built.write("size", b"5\n")
    settings = shown(built, DEMO_TOKEN_FILE="token", DEMO_SIZE_FILE="size", DEMO_KEY_FILE="own")
    assert settings == {"token": token, "size": 5, "key_file": "own"}


def test_a_mounted_secret_that_is_missing_or_given_twice_is_named(built):
    message = refusal(built, DEMO_TOKEN_FILE="gone", DEMO_SIZE="1", DEMO_SIZE_FILE="size")
    assert "token: cannot read gone, which DEMO_TOKEN_FILE names" in message
    assert "DEMO_SIZE and DEMO_SIZE_FILE are both set" in message


def test_the_environment_wins_inside_a_value_too(built):
    lines = "HOST=dev", "RAW='${x}'", "EMPTY=", "DEMO_TOKEN=${HOST} ${RAW} ${EMPTY:-d}${NONE:-}"
    built.write(".env", "\n".join(lines))
    assert shown(built, "--env-file", ".env", HOST="prod")["token"] == "prod ${x} d"


def test_a_mounted_secret_and_a_variable_each_win_over_the_other_in_the_file(built):
    built.write("token", "mounted")
    built.write(".env", "DEMO_TOKEN=file\nDEMO_SIZE_FILE=gone\nDEMO_KEY=file")
    env = {"DEMO_TOKEN_FILE": "token", "DEMO_SIZE": "3", "DEMO_KEY_FILE": "own"}
    settings = shown(built, "--env-file", ".env", **env)
    assert settings == {"token": "mounted", "size": 3, "key": "file", "key_file": "own"}


def test_an_empty_mounted_secret_is_named(built):
    built.write("empty", b"\n")
    assert "empty, which DEMO_TOKEN_FILE names, is empty" in refusal(built, DEMO_TOKEN_FILE="empty")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the environment is always Unicode")
def test_a_character_that_the_locale_lacks_is_named_by_its_line(built):
    built.write(".env", "DEMO_TOKEN=caf\xe9".encode())
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = built.run(*built.command("call", "show", "--env-file", ".env"), env=locale)
    assert done.stderr.startswith("Error: cannot read .env: line 1 has a character")


def test_a_hosts_entry_names_the_file_and_holds_nothing_from_it(built):
    built.write(".env", "DEMO_TOKEN=hunter2")
    flags = ["--env-file", ".env", "--server-log-format", "json", "--log-format", "own"]
    _, stdout, _ = built.fork(["config", *flags], {"DEMO_SIZE_FILE": "size"})
    entry = json.loads(stdout)["mcpServers"]["demo"]
    assert entry["args"][3:] == [
        "--server-log-format",
        "json",
        "--env-file",
        str(built.root / ".env"),
    ]
    assert "DEMO_TOKEN" not in entry["env"] and entry["env"]["DEMO_LOG_FORMAT"] == "own"
    assert entry["env"]["DEMO_SIZE_FILE"] == str(built.root / "size")
