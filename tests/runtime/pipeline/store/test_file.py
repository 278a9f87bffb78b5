"""The default store: a SQLite file, and what can be wrong with one."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from actionspec.pipeline.store import absolute, sqlite
from actionspec.testing import Spawned

from support.project import Project

pytestmark = pytest.mark.anyio

PAY = {"amount": 1, "key": "a"}
SPEC = """
x-write: &write {description: Writes., caller: authenticated, readOnly: false, success: integer}
actions:
  pay: {<<: *write, input: {key: string}, idempotencyKey: key}
  daily: {<<: *write, rateLimit: 1/day}
  plain: *write
"""
COUNTS = """
def {}(input, ctx):
    with open("runs", "a") as runs:
        runs.write("x")
        return runs.tell()
"""


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    handlers = {name: COUNTS.format(name) for name in ("pay", "daily", "plain")}
    return Project(tmp_path_factory.mktemp("till")).build(SPEC, handlers=handlers)


def call(till, *words):
    return till.run(*till.command("call", *words, "--caller", "ada"))


def state_files():
    return sorted(Path(os.environ["XDG_STATE_HOME"]).glob("actionspec/*"))


async def paid(input, ctx):
    return "paid"


@pytest.mark.slow
async def test_commands_and_servers_share_one_private_file_by_default(till):
    first = call(till, "pay", "--key", "1").stdout
    assert call(till, "pay", "--key", "1").stdout == first
    assert [(f.suffix, f.stat().st_mode & 0o777) for f in state_files()] == [
        (".sqlite", 0o600),
        (".secret", 0o600),
    ]
    command = till.command("stdio", "--caller", "ada")
    async with Spawned(command, cwd=till.root, env={"ACTIONSPEC_STORE": ""}) as host:
        assert (await host.call("pay", {"key": "1"})).value == int(first)
        assert (await host.call("daily")).value == int(first) + 1
    assert json.loads(call(till, "daily").stderr)["_tag"] == "RateLimited"


async def test_no_file_is_opened_with_nothing_to_keep_or_by_the_test_kit(till):
    assert call(till, "plain").returncode == 0
    assert till.run(*till.command("stdio", "--action", "plain")).returncode == 0
    async with Spawned(till.command("stdio", "--caller", "ada"), cwd=till.root) as host:
        assert (await host.call("daily")).ok
    assert state_files() == []


def test_the_log_says_when_a_server_starts_on_a_new_file(till, tmp_path, caplog):
    caplog.set_level("INFO")
    for _ in range(2):
        till.server(store=tmp_path / "new")
    assert caplog.text.count(f"created the store {tmp_path / 'new'}") == 1


def test_a_server_that_cannot_write_its_file_names_the_flag(till, tmp_path):
    (tmp_path / "file").touch()
    done = till.run(*till.command("stdio"), env={"XDG_STATE_HOME": str(tmp_path / "file")})
    assert (done.returncode, "--store" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "not a database"),
        ("CREATE TABLE orders (id)", "another program"),
        (
            f"CREATE TABLE t (a); PRAGMA application_id = {int.from_bytes(b'ASpc')}; PRAGMA user_version = 99",
            "format 99",
        ),
    ],
)
def test_a_file_that_is_no_store_of_ours_is_refused_and_left_alone(bank, tmp_path, script, problem):
    file = tmp_path / "store"
    if script is None:
        file.write_text("Dear diary, " * 100)
    else:
        with closing(sqlite3.connect(file)) as db:
            db.executescript(script)
    before = file.read_bytes()
    with pytest.raises(ValueError, match=f"{file}.*{problem}.*--store"):
        bank.server(store=file)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "slip",
    [
        *("sqlite:///store.db", "sqlite:store.db", ":memory:", ""),
        *("redis:/cache", "redis//cache", "REDIS://cache", "cache:6379", ":pw@10.0.0.1:6379/0"),
    ],
)
def test_a_url_or_an_address_is_not_taken_for_a_path(bank, slip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="path of a SQLite file"):
        bank.server(store=absolute(slip))


@pytest.mark.parametrize("path", ["redis.db", "redis/store", "./cache:6379", "C:\\store.db"])
def test_a_path_that_resembles_an_address_is_a_path(path):
    assert absolute(path) == os.path.abspath(path)


async def test_no_write_runs_while_the_file_is_locked(serve, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "SECONDS_TO_WAIT", 0.05)
    async with serve(paid, store=tmp_path / "store") as call:
        with closing(sqlite3.connect(tmp_path / "store", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            refused = await call("pay", PAY)
            assert (refused.tag, "taken effect" in refused.text) == ("InternalError", False)
            assert "store cannot be used: database is locked" in caplog.text
        assert (await call("pay", PAY)).value == "paid"


async def test_no_write_runs_once_the_file_is_full(serve, tmp_path, caplog):
    runs = []

    async def pay(input, ctx):
        runs.append(input.key)

    async with serve(pay, store=tmp_path / "store") as call:
        call.server.store._db.execute("PRAGMA max_page_count = 1")
        ends = [await call("pay", PAY | {"key": str(number)}) for number in range(60)]
        assert (ends[-1].tag, "disk is full" in caplog.text) == ("InternalError", True)
        assert len(runs) == sum(end.text == "null" for end in ends)
        call.server.store._db.execute("PRAGMA max_page_count = 100000")
        for number in range(60):
            assert (await call("pay", PAY | {"key": str(number)})).text == "null"
    assert sorted(map(int, runs)) == list(range(60))


async def test_the_file_shows_no_caller_argument_or_result(serve, tmp_path):
    async with serve(paid, store=tmp_path / "store") as call:
        await call("pay", PAY | {"note": "for the rent"})
    stored = (tmp_path / "store").read_bytes()
    assert b"outcome/" in stored
    assert [
        word for word in (b"caller ada", b"acme", b"the rent", b'"paid"') if word in stored
    ] == []
