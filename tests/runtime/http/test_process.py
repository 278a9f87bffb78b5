import asyncio
import signal
import sys

import httpx2
import pytest
from actionspec.testing import REVISIONS

from support.serving import OverHttp, served

pytestmark = pytest.mark.anyio

APP = "https://app.example.com"


@pytest.fixture(scope="module")
def server(lab):
    flags = ["--allow-origin", APP + "/", "--allow-host", "mcp.example.com", "--rest"]
    with served(lab.command("http", "--port", 0, *flags), cwd=lab.root) as running:
        yield running


def post(server, headers=(), **options):
    session = OverHttp(server.url)
    message = session.message("tools/call", {"name": "nothing"})
    headers = session.headers(message) | dict(headers)
    return httpx2.post(server.url, headers=headers, **(options or {"json": message}))


def test_it_listens_on_loopback_and_has_a_health_route(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert httpx2.get(f"{server.root}/health").json() == {"status": "ok"}
    assert httpx2.get(f"{server.root}/elsewhere").status_code == 404


@pytest.mark.parametrize(
    "origin",
    [
        "https://evil.example",
        "null",
        "http://localhost:1",
        APP + ".evil.example",
        APP + ":8443",
        "",
    ],
)
def test_another_origin_gets_403_on_every_route(server, origin):
    refusals = [
        post(server, {"origin": origin}),
        httpx2.post(f"{server.root}/api/nothing", headers={"origin": origin}),
        httpx2.options(
            server.url, headers={"origin": origin, "access-control-request-method": "POST"}
        ),
    ]
    assert [response.status_code for response in refusals] == [403] * 3
    assert not any("access-control-allow-origin" in response.headers for response in refusals)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("evil.example", 421),
        ("localhost.evil.example", 421),
        ('a"b', 421),
        ("[1.2.3.4]", 421),
        ("[:::]", 421),
        ("MCP.example.com:443", 200),
        ("localhost:9", 200),
        ("[::1]:9", 200),
    ],
)
def test_the_host_is_checked_against_rebinding(server, host, status):
    assert post(server, {"host": host}).status_code == status


def test_an_allowed_origin_gets_cors_on_preflight_answers_and_refusals(server):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "mcp-name"}
    preflight = httpx2.options(server.url, headers={"origin": APP, **asked})
    assert preflight.headers["access-control-allow-headers"] == "mcp-name"
    responses = [
        preflight,
        post(server, {"origin": APP}),
        post(server, {"origin": APP, "host": "evil.example"}),
        post(server, {"origin": APP}, content=b" " * (2**22 + 1)),
    ]
    assert [response.status_code for response in responses] == [204, 200, 421, 413]
    assert {response.headers["access-control-allow-origin"] for response in responses} == {APP}


def test_a_body_without_a_length_is_held_to_the_limit_too(server):
    response = post(server, content=(b" " * 2**16 for _ in range(65)))
    assert (response.status_code, "4194304 bytes" in response.text) == (413, True)


def test_origins_are_checked_when_listening_on_every_address(lab):
    with served(lab.command("http", "--port", 0, "--host", "0.0.0.0"), cwd=lab.root) as server:
        server.url = server.url.replace("0.0.0.0", "127.0.0.1")
        assert post(server).status_code == 200
        assert post(server, {"origin": "https://evil.example"}).status_code == 403
        assert post(server, {"host": "evil.example"}).status_code == 421


@pytest.mark.parametrize("way", [*REVISIONS, "rest"])
async def test_a_read_is_cancelled_when_its_client_disconnects(server, way):
    code = f"try:\n print('in {way}'); await asyncio.sleep(600)\nfinally:\n print('out {way}')"
    async with OverHttp(server.url, revision=REVISIONS[0] if way == "rest" else way) as host:
        rest = f"{server.root}/api/user"
        calling = (
            host.http.post(rest, json={"code": code})
            if way == "rest"
            else host.call("user", {"code": code})
        )
        call = asyncio.create_task(calling)
        await asyncio.to_thread(server.wait_for, f"in {way}")
        call.cancel()
        assert await asyncio.to_thread(server.wait_for, f"out {way}")
        assert (await host.call("nothing")).ok


FEATURES = """
def features(server):
    server.resource("lab://notes", name="notes")(lambda: "notes")
"""


@pytest.mark.parametrize("revision", REVISIONS[:2])
@pytest.mark.slow
async def test_shutdown_finishes_calls_in_flight_and_ends_idle_streams(lab, revision):
    code = "print('started')\nawait asyncio.sleep(1)\nreturn [1]"
    with served(
        lab.command("http", "--port", 0), cwd=lab.root, env={"LAB_IMPORT": FEATURES}
    ) as server:
        async with OverHttp(server.url, revision=revision) as host:
            listen = host.message(
                "subscriptions/listen", {"notifications": {"toolsListChanged": True}}
            )
            how = ("GET", None) if host.session_id else ("POST", listen)
            async with host.http.stream(
                how[0], server.url, json=how[1], headers=host.headers(listen)
            ) as idle:
                assert idle.status_code == 200
                call = asyncio.create_task(host.call("run", {"code": code}))
                await asyncio.to_thread(server.wait_for, "started")
                server.process.send_signal(signal.SIGTERM)
                assert (await call).value == [1]
                await idle.aread()
        assert await asyncio.to_thread(server.wait) == 0
    assert server.log.count("services open") == server.log.count("services closed") == 1
    assert "ERROR" not in server.log


def test_a_port_in_use_is_a_failed_start(lab, server):
    done = lab.run(*lab.command("http", "--port", server.root.rpartition(":")[2]))
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.startswith("startup failed: cannot listen")) == (1, True)


MOUNTED = """
import socket, sys, uvicorn
from actionspec.http import HttpApp
from generated.demo.server import create_server
from {} import {} as App

actions = HttpApp(create_server(), rest=True)
app = App(lifespan=actions.lifespan)
app.mount("/tools", actions)
listener = socket.create_server(("127.0.0.1", 0))
print(f"ready: http://127.0.0.1:{{listener.getsockname()[1]}}/tools/mcp", file=sys.stderr)
uvicorn.Server(uvicorn.Config(app, access_log=False)).run([listener])
"""


@pytest.mark.parametrize("outer", [("fastapi", "FastAPI"), ("starlette.applications", "Starlette")])
async def test_the_app_mounts_in_another(lab, outer):
    with served([sys.executable, "-c", MOUNTED.format(*outer)], cwd=lab.root) as server:
        for revision in REVISIONS:
            async with OverHttp(server.url, revision=revision) as host:
                assert (await host.call("numbers")).value == [1, 2]
        assert httpx2.post(f"{server.root}/tools/api/numbers").json() == [1, 2]
        assert httpx2.get(f"{server.root}/tools/openapi.json").json()["servers"] == [
            {"url": "/tools"}
        ]
