"""Tasks that were made before their action was renamed."""

import pytest

from support.project import Project
from support.redis import RedisServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_a_task_of_a_former_name_is_read_run_and_kept_from_others(jobs, mark, tmp_path):
    spec = jobs.spec.replace("write: {", "store: {aliases: [write], ")
    renamed = Project(tmp_path / "renamed")
    renamed.write("generated/demo/handlers/store.py", "from ..work import job as store\n")
    jobs.build_in(renamed, spec)
    done, queued = type(mark)(jobs.root), type(mark)(renamed.root)
    done.let_go()
    queued.let_go()
    with RedisServer(tmp_path) as redis:
        flags, quick = ("--store", redis.url), {"REDELIVERY_SECONDS": "2", "LEASE_SECONDS": "2"}
        with jobs.serve(*flags, SLOTS="1", **quick) as old:
            async with jobs.host(old.url, token="ada") as host:
                ended = await host.start("write", mark=done.name)
                await host.until(ended)
                await host.start("write", mark=mark.name)
                await mark.begun()
                waiting = await host.start("write", mark=queued.name)
        with jobs.serve(*flags, root=renamed.root, **quick) as new:
            async with jobs.host(new.url, token="ada") as host:
                assert (await host.call("wait_for_task", {"id": ended})).value == {
                    "by": old.process.pid
                }
                result = (await host.until(waiting))["result"]
                assert result["structuredContent"] == {"by": new.process.pid}
                host.token = "bob"
                assert not (await host.about_task("get", ended)).ok
