"""Tasks on replicas that share a Redis."""

import json
from contextlib import ExitStack

import anyio
import pytest

from support.project import Project
from support.redis import RedisServer, failing_over
from support.serving import until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def replica(jobs, redis):
    """Starts one more replica."""
    with ExitStack() as running:

        def start(*flags, **options):
            flags += ("--store", redis.url)
            return running.enter_context(
                jobs.serve(*flags, REDELIVERY_SECONDS="2", LEASE_SECONDS="2", **options)
            )

        yield start


def everything_in(redis):
    commands = {
        b"string": ["GET"],
        b"hash": ["HGETALL"],
        b"set": ["SMEMBERS"],
        b"zset": ["ZRANGE", 0, -1],
        b"stream": ["XRANGE", "-", "+"],
    }
    found = {}
    for key in redis.command("KEYS", "*"):
        if command := commands.get(redis.command("TYPE", key)):
            found[key] = redis.command(command[0], key, *command[1:])
    return repr(found)


async def test_a_task_made_on_one_replica_is_read_answered_and_cancelled_on_the_other(
    jobs, redis, replica, mark
):
    first = replica()
    async with jobs.host(first.url, token="ada", approve=True) as host:
        task = await host.start("write", mark=mark.name, password="hunter2-hunter2")
        asking = await host.start("confirm_delete", filename="plans.txt")
        await host.until(asking, "input_required")
        assert await mark.begun() == first.process.pid

        host.url = replica().url
        assert (await host.about_task("get", task)).result["status"] == "working"
        [key] = (await host.until(asking, "input_required"))["inputRequests"]
        stored = everything_in(redis)
        assert "task/" in stored
        for private in (mark.name, "hunter2", "plans.txt", '"ada"', task.partition("~")[2]):
            assert private not in stored

        answer = {"action": "accept", "content": {"confirm": True}}
        await host.about_task("update", asking, inputResponses={key: answer})
        assert (await host.until(asking))["result"]["content"][0]["text"] == "True"
        await host.about_task("cancel", task)
        assert ((await host.until(task))["status"], mark.left) == ("cancelled", True)


async def test_after_its_worker_is_killed_only_an_idempotent_task_runs_again(jobs, replica, mark):
    doomed, other = replica(), type(mark)(jobs.root)
    async with jobs.host(doomed.url, token="ada") as host:
        repeatable = await host.start("repeatable", mark=mark.name)
        write = await host.start("write", mark=other.name, key="k")
        assert await mark.begun() == await other.begun() == doomed.process.pid
        survivor = replica()
        doomed.process.kill()
        doomed.wait()
        mark.let_go()
        other.let_go()

        host.url = survivor.url
        assert (await host.until(repeatable))["result"]["structuredContent"] == {
            "by": survivor.process.pid
        }
        assert "may have taken effect" in (await host.until(write))["result"]["content"][0]["text"]
        retry = await host.call("write", {"mark": other.name, "key": "k"})
        assert "may have taken effect" in retry.error["message"]
        assert other.runs == [doomed.process.pid]


async def test_a_replica_that_shuts_down_hands_a_read_to_another(jobs, replica):
    leaving = replica()
    async with jobs.host(leaving.url, approve=True) as host:
        task = await host.start("confirm_delete", filename="a.txt")
        [old] = (await host.until(task, "input_required"))["inputRequests"]
        host.url = replica().url
        leaving.process.terminate()
        assert leaving.wait() == 0, leaving.log
        new = old
        while new == old:
            [new] = (await host.until(task, "input_required"))["inputRequests"]
        answer = {"action": "accept", "content": {"confirm": True}}
        await host.about_task("update", task, inputResponses={new: answer})
        assert (await host.until(task))["result"]["content"][0]["text"] == "True"


async def test_a_redis_that_forgets_that_a_write_started_does_not_run_it_again(
    jobs, redis, replica, mark
):
    first, blocking = replica(SLOTS="1"), type(mark)(jobs.root)
    async with jobs.host(first.url, token="ada") as host:
        await host.start("write", mark=blocking.name)
        await blocking.begun()
        task = await host.start("write", mark=mark.name)
        restore = redis.back_up()
        blocking.let_go()
        await mark.begun()
        first.process.kill()
        first.wait()
        restore()
        mark.let_go()

        host.url = replica().url
        assert "may have taken effect" in (await host.until(task))["result"]["content"][0]["text"]
        assert len(mark.runs) == 1


async def test_a_running_task_outlasts_a_restart_of_redis(jobs, redis, replica, mark):
    server = replica()
    async with jobs.host(server.url, token="ada") as host:
        task = await host.start("write", mark=mark.name, key="k")
        await mark.begun()
        redis.kill()
        mark.let_go()
        await until(lambda: mark.left)
        redis.start()
        assert (await host.until(task))["result"]["structuredContent"] == {"by": server.process.pid}
        retry = await host.call("write", {"mark": mark.name, "key": "k"})
        assert retry.value == {"by": server.process.pid}
        assert (await host.until(await host.start("greet_later", name="Ada")))["result"]
        assert len(mark.runs) == 1


async def test_a_task_does_not_start_under_a_changed_contract(jobs, replica, mark, tmp_path):
    changed = jobs.build_in(Project(tmp_path), jobs.spec.replace("Note that", "Record that"))
    busy = replica(SLOTS="1")
    async with jobs.host(busy.url, token="ada") as host:
        await host.start("write", mark=mark.name)
        await mark.begun()
        queued = await host.start("write", mark="never")
        host.url = replica(root=changed.root).url
        busy.process.kill()
        refusal = json.loads((await host.until(queued))["result"]["content"][0]["text"])
        assert (refusal["_tag"], "did not start" in refusal["message"]) == ("Refusal", True)
        assert not (changed.root / "never.runs").exists()


@pytest.mark.parametrize("other", ["project", "settings", "secret"])
async def test_deployments_that_share_a_redis_each_run_all_their_own_tasks(
    jobs, replica, mark, tmp_path, other
):
    spec = jobs.spec + "settings: {stage: {type: string, default: production}}"
    ours = jobs.build_in(Project(tmp_path / "ours"), spec)
    theirs = jobs.build_in(Project(tmp_path / "theirs"), spec.replace("Note that", "Record that"))
    replica(
        **{
            "project": {"root": theirs.root},
            "settings": {"root": ours.root, "DEMO_STAGE": "staging"},
            "secret": {"root": ours.root, "ACTIONSPEC_SECRET": "t" * 32},
        }[other]
    )
    server, mark = replica(root=ours.root), type(mark)(ours.root)
    mark.let_go()
    async with jobs.host(server.url, token="ada") as host:
        for task in [await host.start("write", mark=mark.name) for _ in range(8)]:
            assert (await host.until(task))["result"]["isError"] is False
    assert mark.runs == [server.process.pid] * 8


async def test_tasks_go_on_after_a_failover_that_leaves_the_old_primary_up(jobs, tmp_path):
    async with failing_over(tmp_path) as pair:
        with ExitStack() as stack:
            starting = jobs.serve("--store", pair.url)
            server = await anyio.to_thread.run_sync(stack.enter_context, starting)
            async with jobs.host(server.url) as host:
                await host.until(await host.start("greet_later", name="Ada"))
                pair.promote()
                pair.demote()
                for _ in range(3):
                    ended = await host.until(await host.start("greet_later", name="Bob"))
                    assert ended["result"]["content"][0]["text"] == "Hello, Bob!"
