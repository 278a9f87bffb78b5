"""A write that has started is not left half done by a shutdown, a disconnect or a slow host."""

import asyncio
import json
import re
import signal
import subprocess
import threading
import time

import pytest
from actionspec.http import HttpApp
from actionspec.testing import REVISIONS, Harness, Spawned

from support.serving import OverHttp, notification, served, served_here, until

pytestmark = pytest.mark.anyio

TRANSFER = "print('debit')\ntime.sleep(1.2)\nprint('credit')\nreturn 'paid'"
STUCK = "print('stuck')\ntime.sleep(600)"


@pytest.mark.parametrize("stop", ["stdin", "SIGTERM", "SIGHUP"])
async def test_on_stdio_a_write_finishes_and_is_answered_before_the_services_close(teller, stop):
    async with Spawned(teller.command("stdio"), cwd=teller.root) as host:
        call = asyncio.create_task(host.call("pay_in_thread", {"code": TRANSFER}))
        await until(lambda: "debit" in host.stderr)
        if stop == "stdin":
            host.process.stdin.close()
        else:
            host.process.send_signal(signal.Signals[stop])
        assert (await call).value == "paid"
    assert host.stderr.index("credit") < host.stderr.index("services closed")


async def test_on_stdio_a_write_that_is_cut_is_reported_to_everyone(teller):
    command = teller.command("stdio", "--drain-seconds", 0.2)
    async with Spawned(command, cwd=teller.root, status=1) as host:
        call = asyncio.create_task(host.call("pay_in_thread", {"code": STUCK}))
        await until(lambda: "stuck" in host.stderr)
        host.process.terminate()
        assert "may have taken effect" in (await call).error["message"]
    assert "ERROR" in next(line for line in host.stderr.splitlines() if "pay_in_thread" in line)
    assert "stopped: a write did not finish in 0.2 seconds" in host.stderr


@pytest.mark.slow
async def test_on_http_a_shutdown_finishes_the_writes_it_can_and_reports_the_rest(teller):
    with served(teller.http("--drain-seconds", 2), cwd=teller.root) as server:
        async with OverHttp(server.url) as new, OverHttp(server.url, revision=REVISIONS[1]) as old:
            rest = old.http.post(f"{server.root}/api/pay_in_thread", json={"code": STUCK})
            calls = asyncio.gather(
                new.call("pay_in_thread", {"code": STUCK}),
                old.call("pay_in_thread", {"code": STUCK}),
                rest,
            )
            await until(lambda: server.log.count("stuck") == 3)
            quick = asyncio.create_task(old.call("pay_in_thread", {"code": TRANSFER}))
            await until(lambda: "debit" in server.log)
            server.process.terminate()
            assert (await quick).value == "paid"
            assert ["may have taken effect" in reply.text for reply in await calls] == [True] * 3
        assert await asyncio.to_thread(server.wait) == 1
    assert server.log.index("credit") < server.log.index("services closed")
    assert "stopped: 3 writes did not finish" in server.log


def test_call_finishes_its_write_after_ctrl_c(teller):
    command = teller.command("call", "pay_in_thread", "--code", TRANSFER)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=teller.root, **pipes) as process:
        assert process.stderr.readline() == "debit\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ('"paid"\n', "credit\nservices closed\n")
    assert process.returncode == 0


@pytest.mark.slow
def test_call_waits_for_a_thread_that_outlives_its_timeout(teller):
    done = teller.run(*teller.command("call", "pay_in_a_hurry", "--code", TRANSFER))
    lines = [line for line in done.stderr.splitlines() if "actionspec" not in line]
    assert json.loads(lines.pop(1))["_tag"] == "Timeout"
    assert (lines, done.returncode) == (["debit", "credit", "services closed"], 1)


WAITS_FOR_A_GO = """
seen.append("debit")
try:
    while "go" not in seen:
        await ctx.progress(time.monotonic())
        await asyncio.sleep(0.01)
    seen.append("credit")
finally:
    seen.append("ended")
"""


@pytest.mark.parametrize(
    ("way", "sessions", "finishes"),
    [
        *[(revision, sessions, True) for revision in REVISIONS[1:] for sessions in (True, False)],
        ("rest", True, True),
        (REVISIONS[0], True, False),
    ],
)
async def test_a_disconnect_cancels_a_write_only_where_the_revision_says_so(
    teller, seen, way, sessions, finishes
):
    arguments = {"code": WAITS_FOR_A_GO}
    async with (
        served_here(teller.app(sessions=sessions)) as url,
        OverHttp(url, revision=REVISIONS[0] if way == "rest" else way) as host,
    ):
        call = asyncio.create_task(
            host.http.post(url.replace("/mcp", "/api/pay"), json=arguments)
            if way == "rest"
            else host.call("pay", arguments, _meta={"progressToken": 1} if finishes else {})
        )
        await until(lambda: "debit" in seen)
        call.cancel()
        await asyncio.sleep(0.1)
        if sessions and host.session_id:
            assert (await host.http.delete(url, headers=host.headers({}))).status_code == 200
            await asyncio.sleep(0.1)
        if finishes:
            seen.append("go")
        await until(lambda: "ended" in seen)
    assert ("credit" in seen) == finishes


async def test_a_notification_still_cancels_a_write(teller, seen):
    async with served_here(teller.app()) as url, OverHttp(url, revision=REVISIONS[1]) as host:
        call = host.message("tools/call", {"name": "pay", "arguments": {"code": WAITS_FOR_A_GO}})
        sending = asyncio.create_task(host.send(call))
        await until(lambda: "debit" in seen)
        await host.send(notification("cancelled", requestId=call["id"]))
        await sending
    assert seen == ["debit", "ended"]


@pytest.mark.slow
def test_a_host_that_stops_reading_holds_no_call_up_and_cannot_send_without_bound(teller):
    def line(action, code):
        call = session.message("tools/call", {"name": action, "arguments": {"code": code}})
        return json.dumps(call).encode() + b"\n"

    def flood():
        for _ in range(40):
            server.stdin.write(line("look", "#" * 2**15 + "\nreturn 'x' * 2**20"))
            server.stdin.flush()
            sent.append(1)
        server.stdin.close()

    session, sent = Spawned([]), []
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(teller.command("stdio"), cwd=teller.root, **pipes) as server:
        server.stdin.write(line("look", "return 'x' * 2**20"))
        server.stdin.write(line("pay", "await asyncio.sleep(0.3)\nprint('credit')"))
        server.stdin.flush()
        assert b"credit\n" in iter(server.stderr.readline, b"")

        threading.Thread(target=flood, daemon=True).start()
        for _ in range(15):
            server.stderr.readline()
        time.sleep(0.5)
        assert len(sent) < 30
        assert sorted(json.loads(reply)["id"] for reply in server.stdout) == list(range(1, 43))
    assert server.returncode == 0


@pytest.mark.slow
def test_a_host_that_ignores_stderr_holds_no_call_up(teller):
    logs_much = "import logging\nfor n in range(15000): logging.error('line %d', n)\nreturn 'done'"
    call = Spawned([]).message("tools/call", {"name": "look", "arguments": {"code": logs_much}})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(teller.command("stdio"), cwd=teller.root, text=True, **pipes) as server:
        print(json.dumps(call), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["structuredContent"] == "done"
        numbers, dropped = [], 0
        while len(numbers) + dropped < 15000:
            line = server.stderr.readline()
            assert line
            numbers += map(int, re.findall(r"line (\d+)", line))
            dropped += sum(map(int, re.findall(r"(\d+) unread log lines were dropped", line)))
        server.communicate()
    assert (numbers[:10000], numbers) == (list(range(10000)), sorted(set(numbers)))
    # The call's own line may be among those that were dropped.
    assert (dropped > 0, len(numbers) + dropped <= 15001) == (True, True)


async def test_a_surface_that_stops_leaves_the_others_of_its_server_serving(teller):
    server = teller.server(actions=["pay"])
    async with Harness(lambda **_: server) as host:
        async with served_here(HttpApp(server)):
            pass
        assert (await host.call("pay", {"code": "pass"})).ok
