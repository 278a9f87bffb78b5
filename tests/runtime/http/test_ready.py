"""`GET /ready`."""

import asyncio
from types import SimpleNamespace

import httpx2
import pytest
from actionspec.http import HttpApp
from actionspec.pipeline import readiness
from actionspec.pipeline.store import StoreError

from support.project import Project

pytestmark = pytest.mark.anyio

SPEC = "actions: {a: {description: A., caller: anyone, readOnly: true}}"
HOOKS = "\nasync def ready(services):\n    return await services.answer()\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("ready")).build(SPEC, hooks=HOOKS)


@pytest.fixture
async def probe(built):
    async def answer():
        return None

    services = SimpleNamespace(answer=answer)
    server = built.server(services=services)
    app = HttpApp(server)
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1")
    async with app.lifespan(), client:
        yield SimpleNamespace(get=client.get, services=services, server=server)


async def refused():
    raise OSError("login refused")


async def false():
    return False


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refused, "login refused"),
        (false, "answered False"),
        (asyncio.Event().wait, "did not answer"),
    ],
)
async def test_the_cause_is_logged_once_and_not_sent(probe, caplog, monkeypatch, answer, cause):
    monkeypatch.setattr(readiness, "SECONDS_TO_ANSWER", 0.2)
    healthy, probe.services.answer = probe.services.answer, answer
    for _ in range(2):
        response = await probe.get("/ready")
        assert (response.status_code, response.json()) == (503, {"status": "not ready"})
    assert cause in caplog.text and caplog.text.count("not ready: the `ready` hook") == 1
    assert (await probe.get("/health")).status_code == 200
    monkeypatch.undo()
    probe.services.answer = healthy
    assert (await probe.get("/ready")).status_code == 200


async def test_a_store_that_is_down_or_a_shutdown_makes_it_503(probe, caplog, monkeypatch):
    async def ping():
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(probe.server.store, "ping", ping)
        assert (await probe.get("/ready")).status_code == 503 and "the disk is full" in caplog.text
    await probe.server.drain(0)
    assert (await probe.get("/ready")).status_code == 503


async def test_probes_at_the_same_time_ask_once(probe):
    asked, go = [], asyncio.Event()

    async def answer():
        asked.append(True)
        await go.wait()

    probe.services.answer = answer
    checks = [asyncio.create_task(probe.server.is_ready()) for _ in range(20)]
    await asyncio.sleep(0)
    go.set()
    assert all(await asyncio.gather(*checks)) and len(asked) == 1


@pytest.mark.slow
async def test_a_database_that_refuses_logins_is_not_ready_until_it_takes_them(
    project, postgres, caplog
):
    postgres.psql("CREATE ROLE probed LOGIN")
    spec = 'settings: {url: {type: string, secret: true}}\ndatabases: {shop: {engine: postgres, url: "{settings.url}"}}\n'
    server = project.build(spec + SPEC).server(settings={"url": postgres.url("probed")})
    async with server.running():
        assert await server.is_ready()
        own = (
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'probed'"
        )
        postgres.psql(f"ALTER ROLE probed NOLOGIN; {own}")
        assert not await server.is_ready() and "not ready: the database `shop`" in caplog.text
        postgres.psql("ALTER ROLE probed LOGIN")
        assert await server.is_ready()
