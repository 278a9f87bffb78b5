import asyncio

import httpx2
import pytest
from actionspec.http import HttpApp
from actionspec.testing import Spawned

from support.project import Project
from support.serving import served

pytestmark = pytest.mark.anyio

SPEC = "actions: {act: {description: Acts., caller: anyone, readOnly: true}}"
HANDLER = "async def act(input, ctx):\n    ctx.services.set()"
HOOKS = """
import asyncio

@asynccontextmanager
async def lifespan():
    called = asyncio.Event()

    async def work():
        await called.wait()
        raise KeyError("queue gone")

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(work())
        yield called
"""


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fragile"))
    return project.build(SPEC, handlers={"act": HANDLER}, hooks=HOOKS)


async def test_a_stdio_server_whose_lifespan_fails_says_why_and_exits_1(fragile):
    async with Spawned(fragile.command("stdio"), cwd=fragile.root, status=1) as host:
        await host.send(host.message("tools/call", {"name": "act"}))
        await asyncio.wait_for(host.process.wait(), 30)
    assert "stopped: KeyError: 'queue gone'" in host.stderr


def test_an_http_server_whose_lifespan_fails_says_why_and_exits_1(fragile):
    with served(fragile.command("http", "--port", 0, "--rest"), cwd=fragile.root) as server:
        httpx2.post(f"{server.root}/api/act")
        assert server.wait() == 1
    assert "stopped: KeyError: 'queue gone'" in server.log


async def test_in_another_program_no_handler_gets_services_that_are_closed(fragile):
    reported = asyncio.Queue()
    asyncio.get_running_loop().set_exception_handler(lambda _, what: reported.put_nowait(what))
    app = HttpApp(fragile.server(), rest=True)
    web = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")
    statuses = []
    with pytest.raises(ExceptionGroup) as raised:
        async with app.lifespan(), web:
            statuses += [(await web.post("/api/act")).status_code]
            assert "lifespan ended" in (await asyncio.wait_for(reported.get(), 30))["message"]
            statuses += [(await web.post("/api/act")).status_code]
            statuses += [(await web.get("/health")).status_code]
    assert statuses == [204, 500, 503]
    assert raised.group_contains(KeyError, match="queue gone")
