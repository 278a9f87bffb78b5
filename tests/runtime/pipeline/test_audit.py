import asyncio
import json
import queue
import re
import subprocess
import sys
import threading
from datetime import datetime

import pytest
from actionspec import ClientInfo, Unauthenticated
from actionspec.contract import digest
from actionspec.pipeline import audit
from actionspec.pipeline.calls import Approval, ApprovalAnswer, Call

from support.approvals import CAN_RETURN, yes_to

pytestmark = pytest.mark.anyio


async def test_a_write_is_recorded_before_it_runs_and_as_it_was_sent(serve, bank):
    records = []

    async def handler(input, ctx):
        input.note.clear()
        return len(records)

    async with serve(handler, audit=records.append) as call:
        sent = {"note": '{"a": [1]}'}
        outcome = await call("write", sent, client=ClientInfo("host", "2"), surface="mcp")
    assert outcome.value == 1
    started, finished = records
    assert datetime.fromisoformat(started["time"]) <= datetime.fromisoformat(finished["time"])
    assert started == {
        "event": "started",
        "time": started["time"],
        "id": finished["id"],
        "action": "write",
        "caller": "ada",
        "tenant": None,
        "client": {"name": "host", "version": "2"},
        "surface": "mcp",
        "arguments": {"note": {"a": [1]}},
        "approval": "none",
        "approver": None,
        "outcome": None,
        "ms": None,
        "contract": digest((bank.root / "generated/demo/contract.json").read_bytes()),
    }
    ended = {"event": "finished", "outcome": "ok", "time": finished["time"], "ms": finished["ms"]}
    assert finished == started | ended
    assert finished["ms"] >= 0


async def test_every_call_is_recorded_however_it_ends(serve):
    records, one = [], {"amount": 1}

    async def handler(input, ctx):
        await asyncio.sleep(getattr(input, "limit", 0) or 0)

    async def sink(record):
        records.append(record)

    async with serve(handler, audit=sink) as call:
        await call("read")
        await call("write", {"count": 1}, caller=None)
        await call("admin")
        await call("write", {"count": "hunter2", "other": 1})
        await call("wrote", {"count": 1})
        await call.server.refuse(Call("write", {"count": 1}), Unauthenticated())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call("read", {"limit": 60}), 0.01)
        yes = yes_to(await call("pay_asked", one, approval=CAN_RETURN))
        await call("pay_asked", one, approval=yes)
        await call("pay_asked", one, approval=yes)
        await call("pay_asked", one, approval=Approval(answer=ApprovalAnswer("forged", True)))
    assert [(r["outcome"], r["approval"], r["arguments"]) for r in records] == [
        ("ok", "none", {}),
        ("Unauthenticated", "none", ["count"]),
        ("Forbidden", "none", []),
        ("InvalidInput", "none", ["count", "other"]),
        ("Refusal", "none", ["count"]),
        ("Unauthenticated", "none", ["count"]),
        ("Cancelled", "none", {"limit": 60}),
        ("ApprovalRequired", "asked", one),
        (None, "granted", one),
        ("ok", "granted", one),
        ("ApprovalDenied", "denied", one),
        ("ApprovalDenied", "denied", one),
    ]


async def test_while_the_file_cannot_be_written_no_write_runs_and_reads_go_on(
    serve, tmp_path, caplog
):
    runs, file, pay = [], tmp_path / "logs/audit.jsonl", {"amount": 1, "key": "a"}

    async def handler(input, ctx):
        runs.append(type(input).__name__)

    async with serve(handler, audit=file) as call:
        assert f"no write will run until the audit file {file} is writable" in caplog.text
        refused = await call("pay", pay)
        assert (refused.tag, "may have" in refused.text) == ("InternalError", False)
        assert (await call("read")).text == "null"
        assert runs == ["ReadInput"]
        assert "pay did not run, because its audit record cannot be stored" in caplog.text
        file.parent.mkdir()
        assert (await call("pay", pay)).text == "null"
    events = [json.loads(line)["event"] for line in file.read_text().splitlines()]
    assert events == ["started", "finished"]
    assert file.stat().st_mode & 0o077 == 0


async def test_a_sink_that_hangs_does_not_hold_each_read_and_loses_no_record(serve, monkeypatch):
    gate, stored = threading.Event(), queue.Queue()
    async with serve(lambda *_: 1, audit=lambda record: gate.wait(60) and stored.put(1)) as call:
        monkeypatch.setattr(audit, "SECONDS_TO_STORE", 0.5)
        assert (await call("other_sync")).value == 1
        monkeypatch.setattr(audit, "SECONDS_TO_STORE", 60)
        assert (await asyncio.wait_for(call("other_sync"), 30)).value == 1
        assert stored.empty()
        gate.set()
        assert stored.get(timeout=30) + stored.get(timeout=30) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        {"note": {"text": "😀" * 1_000_000, "n": 7}, "count": 1},
        {"note": {"rows": [{"a": [1]}] * 100_000, "n": 7}, "count": 1},
        {"note": {str(key): key for key in range(100_000)}, "count": 1},
        {f"{key}" + "😀" * 20_000: 1 for key in range(50)},
    ],
    ids=["text", "list", "keys", "invalid"],
)
async def test_a_record_has_a_bound_and_says_what_it_leaves_out(serve, tmp_path, arguments):
    file = tmp_path / "audit.jsonl"
    async with serve(lambda *_: None, audit=file, authorize=lambda *_: False) as call:
        assert (await call("write", arguments)).tag in ("Forbidden", "InvalidInput")
    assert file.stat().st_size < 17_000
    kept = json.loads(file.read_text())["arguments"]
    assert re.search(r"… [\d,]+ more (characters|items)", str(kept))
    assert "count" not in arguments or kept["count"] == 1


async def test_a_record_after_a_torn_one_starts_a_new_line(serve, tmp_path):
    file, torn = tmp_path / "audit.jsonl", '{"event":"sta'
    async with serve(lambda *_: None, audit=file) as call:
        # As an earlier run of the server would leave it, and then as another process would.
        for _ in range(2):
            with file.open("a") as trail:
                trail.write(torn)
            await asyncio.gather(call("other_sync"), call("other_sync"))
    lines = [
        line if line == torn else json.loads(line)["event"]
        for line in file.read_text().splitlines()
    ]
    assert lines == [torn, "finished", "finished"] * 2


WRITER = """
import asyncio, sys
from actionspec.pipeline.calls import Call
from generated.demo.server import create_server

async def main():
    server = create_server(audit=sys.argv[1], services=lambda *_: asyncio.sleep(0))
    async with server.running():
        print(flush=True)
        input()
        calls = [Call("read", {"hint": sys.argv[2] * 15_000}) for _ in range(60)]
        await asyncio.gather(*map(server.call, calls))

asyncio.run(main())
"""


@pytest.mark.slow
def test_the_records_of_several_processes_do_not_interleave(bank, tmp_path):
    file, pipes = tmp_path / "audit.jsonl", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", WRITER, file]
    with (
        subprocess.Popen([*command, "a"], cwd=bank.root, **pipes) as one,
        subprocess.Popen([*command, "b"], cwd=bank.root, **pipes) as other,
    ):
        assert one.stdout.readline() and other.stdout.readline()
        for writer in (one, other):
            writer.stdin.write(b"\n")
            writer.stdin.flush()
    hints = [json.loads(line)["arguments"]["hint"] for line in file.read_text().splitlines()]
    assert sorted(hints) == ["a" * 15_000] * 60 + ["b" * 15_000] * 60
