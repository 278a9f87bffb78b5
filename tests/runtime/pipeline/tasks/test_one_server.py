"""Tasks in one process, on the default store."""

import asyncio
import json
import sys

import anyio
import pytest
from actionspec import Caller
from actionspec.client import InProcess, McpHttp
from actionspec.pipeline.store import Pool, StoreError, outcomes
from actionspec.pipeline.store import task_records as records
from actionspec.pipeline.tasks import worker
from actionspec.pipeline.tasks.queue import TaskQueue
from actionspec.testing import Harness
from mcp import Client

from support.serving import OverHttp, notification, until

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def server(jobs):
    with jobs.serve("--audit", "audit.jsonl", "--rest", "--wait-seconds=1") as running:
        yield running


@pytest.fixture
async def ada(jobs, server):
    async with jobs.host(server.url, token="ada", approve=True) as host:
        yield host


async def test_a_task_reports_progress_and_then_its_result(jobs, server, ada, mark):
    task = await ada.start("write", mark=mark.name, password="hunter2-hunter2")
    with anyio.fail_after(30):
        while "statusMessage" not in (working := await ada.until(task, "working")):
            await anyio.sleep(0.02)
    assert working["statusMessage"] == "waiting with *** (1 of 2)"
    mark.let_go()
    ended = await ada.until(task)
    assert ended["status"] == "completed"
    assert ended["result"]["structuredContent"] == {"by": server.process.pid}

    trail = map(json.loads, (jobs.root / "audit.jsonl").read_text().splitlines())
    own = [record for record in trail if mark.name in str(record["arguments"])]
    assert sorted((record["event"], str(record["outcome"])) for record in own) == [
        ("finished", "StillRunning"),
        ("finished", "ok"),
        ("started", "None"),
    ]
    assert len({record["id"] for record in own}) == 1
    assert task.partition("~")[2] not in server.log
    assert "hunter2" not in server.log + str(own)


@pytest.mark.parametrize(
    ("approve", "tag"), [(None, "ApprovalRequired"), (False, "ApprovalDenied")]
)
async def test_no_task_is_made_without_approval(ada, mark, approve, tag):
    ada.approve = approve
    assert (await ada.call("approved", {"mark": mark.name})).error["_tag"] == tag
    ada.approve = True
    mark.let_go()
    assert (await ada.until(await ada.start("approved", mark=mark.name)))["status"] == "completed"
    assert len(mark.runs) == 1


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("ada-no-scope", 403), ("bob", None)])
async def test_only_its_own_caller_reaches_a_task(ada, mark, token, status):
    task = await ada.start("write", mark=mark.name)
    ada.token = token
    for request in [
        lambda: ada.about_task("get", task),
        lambda: ada.about_task("update", task, inputResponses={}),
        lambda: ada.about_task("cancel", task),
        lambda: ada.call("wait_for_task", {"id": task}),
        *([lambda: ada.call("write", {"mark": mark.name})] if status else []),
    ]:
        reply = await request()
        assert not reply.ok
        if status:
            assert ada.response.status_code == status
            assert 'scope="jobs"' in ada.response.headers["www-authenticate"]
        else:
            assert "No task has this id" in reply.text
    ada.token = "ada"
    mark.let_go()
    assert (await ada.until(task))["status"] == "completed"


async def test_the_id_of_a_public_task_is_its_credential(ada):
    task = await ada.start("greet_later", name="Ada")
    ada.token = None
    assert (await ada.until(task))["result"]["content"][0]["text"] == "Hello, Ada!"
    assert (await ada.about_task("get", task[:-1])).message["error"]["code"] == -32602


async def test_a_cancelled_write_stops_and_says_that_it_may_have_taken_effect(ada, mark):
    task = await ada.start("write", mark=mark.name)
    await mark.begun()
    assert (await ada.about_task("cancel", task)).ok
    ended = await ada.until(task)
    assert (ended["status"], mark.left) == ("cancelled", True)
    assert "may have taken effect" in ended["statusMessage"]


async def test_retries_of_one_key_share_a_task_and_then_its_outcome(server, ada, mark):
    arguments = {"mark": mark.name, "key": mark.name}
    task = await ada.start("write", **arguments)
    assert await ada.start("write", **arguments) == task
    mark.let_go()
    await ada.until(task)
    assert (await ada.call("write", arguments)).value == {"by": server.process.pid}
    assert len(mark.runs) == 1


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ({"action": "accept", "content": {"confirm": False}}, "False"),
        ({"action": "accept", "content": {}}, "does not fit"),
        ({"action": "decline"}, "declined"),
        ("yes", "declined"),
    ],
)
async def test_a_task_asks_its_user(ada, answer, text):
    task = await ada.start("confirm_delete", filename="a.txt")
    [(key, question)] = (await ada.until(task, "input_required"))["inputRequests"].items()
    assert question["params"]["message"] == "Delete a.txt?"
    assert question["params"]["requestedSchema"]["required"] == ["confirm"]
    await ada.about_task("update", task, inputResponses={key: answer})
    assert text in (await ada.until(task))["result"]["content"][0]["text"]


async def test_a_client_that_shows_no_forms_is_asked_nothing(ada):
    ada.approve = None
    ended = await ada.until(await ada.start("confirm_delete", filename="a.txt"))
    assert json.loads(ended["result"]["content"][0]["text"])["_tag"] == "Refusal"


async def test_the_official_client_gets_a_long_result_through_wait_for_task(server):
    async with Client(server.url) as client:
        assert "wait_for_task" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("slow_compute", {"seconds": 0})).content[0].text == "done"
        result = await client.call_tool("slow_compute", {"seconds": 2.5})
        waits = 0
        while result.is_error:
            error = json.loads(result.content[0].text)
            assert error["_tag"] == "StillRunning"
            advice = error["remediation"]
            result = await client.call_tool(advice["suggestedTool"], advice["suggestedArgs"])
            waits += 1
        assert (result.content[0].text, waits > 0) == ("done", True)


@pytest.mark.parametrize("revision", ["2025-11-25", "2025-06-18"])
async def test_an_older_client_waits_with_progress_or_is_refused(server, mark, revision):
    async with OverHttp(server.url, revision=revision, token="ada") as host:
        await host.call("slow_compute", {"seconds": 0})
        waiting = await host.call("write", {"mark": mark.name}, _meta={"progressToken": 1})
        assert waiting.error["_tag"] == "StillRunning"
        mark.let_go()
        while not (ended := await host.call("wait_for_task", {"id": waiting.error["id"]})).ok:
            assert ended.error["_tag"] == "StillRunning"
        assert ended.value == {"by": server.process.pid}
        assert [each["params"]["progress"] for each in host.notifications] == [1]
        assert (await host.call("failing_job")).message["error"]["code"] == -32021


async def test_other_surfaces_wait_to_the_end(jobs, server):
    for connection in (McpHttp(server.url), InProcess(jobs.server())):
        async with jobs.module("demo.client").Client(connection) as client:
            assert await client.slow_compute(seconds=1.5) == "done"


async def test_one_callers_open_tasks_are_bounded_and_stop_nobody_else(ada):
    ada.token = "eve"
    open_tasks = [
        await ada.start("slow_compute", seconds=60, label="x" * 1_000_000) for _ in range(4)
    ]
    while (reply := await ada.call("slow_compute", {"seconds": 60})).ok:
        open_tasks.append(reply.result["taskId"])
    assert (reply.error["_tag"], len(open_tasks)) == ("RateLimited", 4 + 100 - 4 * 21)
    ada.token = "bob"
    assert (await ada.until(await ada.start("slow_compute", seconds=0)))["status"] == "completed"
    ada.token = "eve"
    for task in open_tasks:
        await ada.about_task("cancel", task)
    await ada.until(open_tasks[0])
    await ada.start("slow_compute", seconds=0)


@pytest.fixture
async def in_process(jobs, monkeypatch):
    """A host of the tasks extension, on a server in this process with one worker slot."""

    class Host(Harness):
        start, about_task, until = jobs.host.start, jobs.host.about_task, jobs.host.until

        def _capabilities(self):
            return {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}

    monkeypatch.setattr(worker, "SLOTS", 1)
    monkeypatch.chdir(jobs.root)
    create_server = jobs.module("demo.server").create_server
    async with Host(create_server, caller=Caller("ada", ["jobs"])) as host:
        yield host


async def test_redeliveries_of_one_task_take_turns(in_process, monkeypatch):
    events = []

    async def run(job):
        events.append("start")
        await asyncio.sleep(0)
        events.append("end")

    monkeypatch.setattr(worker.Job, "run", run)
    deliver = worker.Worker(in_process.server)._deliver
    await asyncio.gather(*(deliver("key", "") for _ in range(3)))
    assert events == ["start", "end"] * 3


async def test_a_task_that_waits_for_an_answer_holds_no_slot(in_process, mark):
    host = in_process
    asking = await host.start("multi_input")
    await host.until(asking, "input_required")
    working = await host.start("write", mark=mark.name)
    await mark.begun()
    assert (await host.about_task("get", asking)).result["status"] == "input_required"
    mark.let_go()
    assert (await host.until(working))["status"] == "completed"


async def test_a_task_that_is_cancelled_in_the_queue_never_runs(in_process, mark):
    host = in_process
    blocking = await host.start("slow_compute", seconds=60)
    queued = await host.start("write", mark=mark.name)
    await host.about_task("cancel", queued)
    assert "before it started" in (await host.until(queued, "cancelled"))["statusMessage"]
    await host.about_task("cancel", blocking)
    await host.until(await host.start("slow_compute", seconds=0))
    assert mark.runs == []


async def test_a_waiting_client_that_cancels_its_call_cancels_the_task(jobs, monkeypatch, mark):
    monkeypatch.chdir(jobs.root)
    create_server = jobs.module("demo.server").create_server
    async with Harness(create_server, caller=Caller("ada", ["jobs"])) as host:
        call = host.message("tools/call", {"name": "write", "arguments": {"mark": mark.name}})
        await host.send(call)
        await mark.begun()
        await host.send(notification("cancelled", requestId=call["id"]))
        await until(lambda: mark.left)


async def test_results_do_not_stay_for_good(in_process, monkeypatch):
    monkeypatch.setattr(records, "LIFETIME_SECONDS", 2)
    first = await in_process.start("greet_later", name="Ada")
    await in_process.until(first)
    with anyio.fail_after(30):
        while (reply := await in_process.about_task("get", first)).ok:
            await anyio.sleep(0.1)
    assert reply.message["error"]["code"] == -32602


async def test_one_callers_results_push_out_only_its_own(jobs, monkeypatch):
    monkeypatch.setattr(outcomes, "OUTCOMES", Pool("outcomes", 20_000, evicts=True))
    server = jobs.server(wait_seconds=0)

    async def start(host, name):
        return (await host.call("slow_compute", {"seconds": 0, "label": name})).error["id"]

    async def result(host, task):
        while "StillRunning" in (text := (await host.call("wait_for_task", {"id": task})).text):
            await anyio.sleep(0.02)
        return text

    async with (
        Harness(server, caller=Caller("bob")) as bob,
        Harness(server, caller=Caller("eve")) as eve,
    ):
        await result(bob, small := await start(bob, "small"))
        for task in (large := [await start(eve, "x" * 3000) for _ in range(8)]):
            await result(eve, task)
        assert "ResultTooLarge" in await result(eve, await start(eve, "x" * 30_000))
        assert "no longer kept" in await result(eve, large[0])
        assert await result(bob, small) == "small"


async def test_a_task_whose_handler_crashes_is_completed_with_an_error(ada):
    ended = await ada.until(await ada.start("protocol_error_job"))
    assert (ended["status"], ended["result"]["isError"]) == ("completed", True)
    assert "InternalError" in ended["result"]["content"][0]["text"]


async def test_a_task_follows_a_renewed_token_and_no_other_tenant(ada, mark):
    mark.let_go()
    ada.token = "ada-acme-1"
    task = await ada.start("write", mark=mark.name)
    ada.token = "ada-beta-1"
    assert "No task has this id" in (await ada.about_task("get", task)).text
    ada.token = "ada-acme-2"
    assert (await ada.until(task))["status"] == "completed"


async def test_a_rest_retry_of_a_running_tasks_key_waits(server, ada, mark):
    arguments = {"mark": mark.name, "key": mark.name}
    await ada.start("write", **arguments)
    await mark.begun()
    headers = {"Authorization": "Bearer ada"}
    retry = asyncio.create_task(
        ada.http.post(f"{server.root}/api/write", json=arguments, headers=headers)
    )
    assert not (await asyncio.wait([retry], timeout=0.3))[0]
    mark.let_go()
    assert ((await retry).json(), len(mark.runs)) == ({"by": server.process.pid}, 1)


@pytest.mark.slow
async def test_a_restart_tells_the_truth_about_each_task(jobs, mark):
    done, queued = type(mark)(jobs.root), type(mark)(jobs.root)
    done.let_go()
    with jobs.serve(SLOTS="1", LEASE_SECONDS="1") as killed:
        async with jobs.host(killed.url, token="ada") as host:
            made = [
                await host.start("write", mark=m.name, key=m.name) for m in (done, mark, queued)
            ]
            await mark.begun()
    mark.let_go()
    queued.let_go()
    with jobs.serve() as server:
        async with jobs.host(server.url, token="ada") as host:
            told = [(await host.until(task))["result"]["content"][0]["text"] for task in made]
            assert json.loads(told[0]) == {"by": killed.process.pid}
            assert ("may have taken effect" in told[1], "did not run" in told[2]) == (True, True)
            assert (await host.call("write", {"mark": mark.name, "key": mark.name})).text == told[1]
            await host.until(await host.start("write", mark=queued.name, key=queued.name))
    assert (mark.runs, queued.runs) == ([killed.process.pid], [server.process.pid])


async def test_a_task_that_cannot_be_read_back_is_not_reported_as_failed(jobs, monkeypatch):
    async def store_is_down(*_):
        raise ConnectionError

    monkeypatch.setattr(TaskQueue, "find", store_is_down)
    async with Harness(jobs.server) as host:
        assert (await host.call("slow_compute", {"seconds": 0})).error["_tag"] == "StillRunning"


async def test_a_wait_during_an_outage_of_the_store_may_be_repeated(jobs, monkeypatch):
    async def store_is_down(*_):
        raise StoreError("down")

    monkeypatch.setattr(TaskQueue, "find", store_is_down)
    async with Harness(jobs.server) as host:
        reply = await host.call("wait_for_task", {"id": "slow_compute~a"})
    assert (reply.result["isError"], reply.error["_tag"]) == (True, "StillRunning")


@pytest.mark.slow
async def test_a_queued_write_that_another_process_cancels_holds_no_shutdown_up(jobs, mark):
    with jobs.serve("--drain-seconds", 2, SLOTS="1") as server, jobs.serve() as other:
        async with jobs.host(server.url, token="ada") as host:
            await host.start("write", mark=mark.name)
            await mark.begun()
            queued = await host.start("write", mark=mark.name)
            host.url = other.url
            await host.about_task("cancel", queued)
        mark.let_go()
        server.process.terminate()
        assert (server.wait(), len(mark.runs)) == (0, 1), server.log


async def test_the_end_of_a_session_does_not_cut_a_write_that_is_a_task(server, mark):
    async with OverHttp(server.url, revision="2025-11-25", token="ada") as host:
        async with anyio.create_task_group() as calls:
            calls.start_soon(host.call, "write", {"mark": mark.name})
            await mark.begun()
            calls.cancel_scope.cancel()
        ended = await host.http.delete(server.url, headers=host.headers({}))
    assert ended.status_code == 200
    await anyio.sleep(0.3)
    assert not mark.left
    mark.let_go()


async def test_a_shutdown_finishes_a_write_that_is_a_task(jobs, mark):
    with jobs.serve() as server:
        async with jobs.host(server.url, token="ada") as host:
            await host.start("write", mark=mark.name)
            await host.start("slow_compute", seconds=600)
        await mark.begun()
        server.process.terminate()
        await anyio.sleep(0.5)
        assert (server.process.poll(), mark.left) == (None, False)
        mark.let_go()
        assert server.wait() == 0, server.log
    assert 'action=write caller="ada" outcome=ok' in server.log


@pytest.mark.parametrize(("seconds", "status", "runs"), [(30, 0, 2), (0, 1, 1)])
async def test_a_shutdown_runs_a_queued_write_or_says_that_it_did_not(
    jobs, mark, seconds, status, runs
):
    with jobs.serve("--drain-seconds", seconds, SLOTS="1") as server:
        async with jobs.host(server.url, token="ada") as host:
            for _ in range(2):
                await host.start("write", mark=mark.name)
        await mark.begun()
        server.process.terminate()
        if seconds:
            await anyio.sleep(0.3)
            mark.let_go()
        assert (server.wait(), len(mark.runs)) == (status, runs), server.log
    assert ("dropped a task of write" in server.log) == bool(status)


def test_a_server_without_the_extra_says_what_to_install(jobs):
    hidden = "import runpy, sys; sys.modules['docket'] = None; runpy.run_module('generated.demo', run_name='__main__')"
    done = jobs.run(sys.executable, "-c", hidden, "stdio")
    assert done.returncode == 1
    assert "needs the `tasks` extra" in done.stderr
    assert "Traceback" not in done.stderr
