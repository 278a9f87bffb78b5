"""Forwarding to a server of the Python SDK at a URL."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager

import pytest
import uvicorn
from actionspec import Caller
from actionspec.testing import Harness
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from support.certificates import Certificates
from support.project import Project
from support.serving import free_port, notification, until
from support.upstream import MockUpstream, Reply, calling

pytestmark = pytest.mark.anyio

ADA = Caller("ada")
SPEC = """
settings:
  url: string
  key?: {type: string, secret: true}
  issuer?: string
  ca?: string
  cert?: string
  cert_key?: string
upstreams:
  shop:
    url: "{settings.url}"
    query: {key: "{settings.key}"}
    headers: {X-Api-Key: "{settings.key}"}
    auth: {clientCredentials: {tokenUrl: "{settings.issuer}", clientId: us, clientSecret: "{settings.key}"}}
    tls: {ca: "{settings.ca}", cert: "{settings.cert}", key: "{settings.cert_key}"}
x-read: &read {description: Act., caller: authenticated, readOnly: true, success: text, mcp: {}}
actions:
  repeat: {<<: *read, input: {text: string, times: {type: integer, default: 1}}}
  wait: {<<: *read}
  change: {<<: *read}
  total: {<<: *read, success: {sum: decimal}}
  pay: {<<: *read, readOnly: false}
"""


class Order(BaseModel):
    id: int
    tags: list[str]


class Shop:
    """With `is_old`, it knows only the revisions that have sessions."""

    def __init__(self, *, is_old=False):
        self.is_old, self.status, self.refusal = is_old, None, 400
        self.requests, self.events = [], []

    def app(self):
        server, reads = MCPServer("shop"), ToolAnnotations(read_only_hint=True)

        @server.tool(annotations=reads, structured_output=False)
        def repeat(text: str, times: int = 1) -> str:
            return text * times

        @server.tool(annotations=reads)
        def order(id: int) -> Order:
            if id < 0:
                raise ToolError("No such order.")
            return Order(id=id, tags=["new"])

        @server.tool(annotations=reads)
        def logo() -> Image:
            return Image(data=b"png", format="png")

        @server.tool(annotations=reads)
        async def wait(ctx: Context) -> str:
            await ctx.report_progress(1, 2, "half")
            try:
                await asyncio.Event().wait()
            finally:
                self.events.append("cancelled")

        @server.tool()
        def pay() -> str:
            self.events.append("paid")
            return "paid"

        @server.tool(annotations=reads)
        def total() -> dict[str, int]:
            return {"sum": 0}

        @server.tool(annotations=reads)
        async def change(ctx: Context) -> str:
            server.remove_tool("total")
            await ctx.notify_tools_changed()
            return "changed"

        return server.streamable_http_app()

    @asynccontextmanager
    async def serving(self, port=0, **options):
        inner = self.app()

        async def app(scope, receive, send):
            status = None
            if scope["type"] == "http":
                self.requests.append(scope)
                is_new = Headers(scope=scope).get("mcp-protocol-version", "") > "2026"
                status = self.refusal if self.is_old and is_new else self.status
            answer = status and JSONResponse({"message": "Not now."}, status, {"Retry-After": "7"})
            await (answer or inner)(scope, receive, send)

        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1, **options)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", port)) as listener:
            task = asyncio.create_task(server.serve([listener]))
            await until(lambda: server.started)
            try:
                yield f"http{'s' * bool(options)}://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                server.should_exit = True
                await task


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("forward")).build(SPEC)


@pytest.mark.parametrize("is_old", [False, True])
async def test_an_import_is_served_with_no_edit(project, is_old):
    shop = Shop(is_old=is_old)
    async with shop.serving() as url:
        done = await asyncio.to_thread(
            project.codegen, "import", url, "--forward", "--out", "specs/demo.yaml"
        )
        assert done.returncode == 0, done.stderr
        assert await project.build().server().check() == []
        async with Harness(project.server(), caller=ADA, approve=True) as host:
            assert (await host.call("repeat", {"text": "é"})).result["content"] == [
                {"type": "text", "text": "é"}
            ]
            assert (await host.call("order", {"id": 3})).result["structuredContent"] == {
                "id": 3,
                "tags": ["new"],
            }
            assert (await host.call("logo")).result["content"] == [
                {"type": "image", "data": "cG5n", "mimeType": "image/png"}
            ]
            assert (
                (await host.call("order", {"id": -1})).error["message"].endswith("No such order.")
            )
            assert (await host.call("pay")).ok and len(host.questions) == 1
            waiting = host.message("tools/call", {"name": "wait", "_meta": {"progressToken": 7}})
            await host.send(waiting)
            await until(lambda: host.notifications)
            assert host.notifications[0]["params"] == {
                "progressToken": 7,
                "progress": 1,
                "total": 2,
                "message": "half",
            }
            await host.send(notification("cancelled", requestId=waiting["id"]))
            await until(lambda: shop.events == ["paid", "cancelled"])


async def test_it_signs_in_as_the_server_over_tls_and_keeps_its_connection(built, tmp_path):
    shop, pem, key = Shop(is_old=True), Certificates(tmp_path), "the-servers-own-key"
    tls = {"ssl_certfile": pem.server_cert, "ssl_keyfile": pem.server_key}
    tls |= {"ssl_ca_certs": pem.ca, "ssl_cert_reqs": ssl.CERT_REQUIRED}
    with MockUpstream() as issuer:
        issuer.answer({"access_token": "an-issued-long-token"})
        async with shop.serving(**tls) as url:
            (problem,) = await built.server(settings={"url": url}).check()
            assert "certificate that is not trusted" in problem
            settings = {"url": url, "key": key, "issuer": issuer.url}
            settings |= {"ca": pem.ca, "cert": pem.cert, "cert_key": pem.key}
            async with calling(built.server(settings=settings), ADA, "callers-token") as calls:
                for _ in range(20):
                    assert await calls.ok("repeat", text=f"{key} an-issued-long-token") == "*** ***"
    assert len(issuer.requests) == 1
    assert len({request["client"] for request in shop.requests}) < 12
    for request in shop.requests:
        headers = Headers(scope=request)
        assert (headers["authorization"], headers["x-api-key"]) == (
            "Bearer an-issued-long-token",
            key,
        )
        assert request["query_string"] == f"key={key}".encode()
        assert "callers-token" not in str(request["headers"])


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_server_that_goes_and_comes_back_gets_each_write_once(built, is_old):
    shop, port = Shop(is_old=is_old), free_port()
    async with calling(
        built.server(settings={"url": f"http://127.0.0.1:{port}/mcp"}), ADA
    ) as calls:
        never_sent = "could not be reached. The action did not take effect."
        assert (await calls.error("UpstreamFailed", "pay"))["message"].endswith(never_sent)
        async with shop.serving(port):
            await calls.ok("pay")
        assert (await calls.error("UpstreamFailed", "pay"))["message"].endswith(never_sent)
        async with shop.serving(port):
            await asyncio.gather(*(calls.ok("pay") for _ in range(5)))
    assert shop.events == ["paid"] * 6


async def test_a_server_without_sessions_is_heard_when_its_tools_change(built):
    shop = Shop()
    async with shop.serving() as url, calling(built.server(settings={"url": url}), ADA) as calls:
        assert await calls.ok("total") == {"sum": "0"}
        await calls.ok("change")
        async with asyncio.timeout(30):
            while (outcome := await calls.outcome("total", {})).tag == "Refusal":
                await asyncio.sleep(0.01)
    assert "has no tool `total`" in outcome.body["message"]


@pytest.mark.parametrize("is_stream", [False, True])
async def test_a_structured_number_is_not_rounded(built, is_stream):
    results = {
        "server/discover": '"supportedVersions": ["2026-07-28"], "capabilities": {}',
        "tools/list": '"tools": [{"name": "total"}]',
        "tools/call": '"content": [], "structuredContent": {"sum": 12345678901234567.891}',
    }

    def respond(request):
        rest = '"resultType": "complete", "ttlMs": 0, "cacheScope": "private"'
        result = f"{{{results[request.json['method']]}, {rest}}}"
        body = f'{{"jsonrpc": "2.0", "id": {request.json["id"]},\n"result": {result}}}'
        if not is_stream:
            return Reply(body.encode(), headers={"content-type": "application/json"})
        events = ": wait\n\ndata: " + body.replace("\n", "\ndata: ") + "\n\n"
        return Reply(events.encode(), headers={"content-type": "text/event-stream"})

    with MockUpstream() as shop:
        shop.respond = respond
        async with calling(built.server(settings={"url": shop.url}), ADA) as calls:
            assert await calls.ok("total") == {"sum": "12345678901234567.891"}


async def test_an_old_server_that_fails_at_what_it_does_not_know(built):
    shop = Shop(is_old=True)
    shop.refusal = 500
    async with shop.serving() as url:
        assert await built.server(settings={"url": url}).check() == []


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_status_or_a_huge_answer_fails_only_its_call(built, is_old):
    shop = Shop(is_old=is_old)
    async with shop.serving() as url, calling(built.server(settings={"url": url}), ADA) as calls:
        error = await calls.error("UpstreamFailed", "repeat", text="x", times=17 * 2**20)
        assert "16 MiB" in error["message"]
        shop.status = 429
        assert (await calls.error("RateLimited", "pay"))["retryAfter"] == 7
        shop.status = 401
        assert "did not take effect" in (await calls.error("UpstreamFailed", "pay"))["message"]
        shop.status = 502
        assert "may have taken effect" in (await calls.error("UpstreamFailed", "pay"))["message"]
        shop.status = None
        assert await calls.ok("repeat", text="x", times=2**21) == "x" * 2**21
