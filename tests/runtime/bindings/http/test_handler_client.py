"""`ctx.upstream(name)` has the guards of an `http` action."""

import gzip
import logging

import pytest
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT

from support.upstream import HANG_UP, MockUpstream, Reply

pytestmark = pytest.mark.anyio

SPEC = """
actions:
  fetch:
    idempotent: true
    input: {method: string, urls: list<string>, options: {type: map<any>, default: {}}}
    success: {status: integer, text: string, request: string}
  pay: {input: {method: string, key: string}, idempotencyKey: key}
"""
HANDLERS = {
    "fetch": """
        async def fetch(input, ctx):
            async with ctx.upstream("api") as client:
                for url in input.urls:
                    response = await client.request(input.method, url, **input.options)
            request = f"{response.request.url} {response.request.headers.raw}"
            return {"status": response.status_code, "text": response.text, "request": request}
    """,
    "pay": """
        from actionspec import Unavailable

        async def pay(input, ctx):
            await ctx.upstream("api").request(input.method, "/payments")
            raise Unavailable
    """,
}


async def test_a_handler_sends_with_the_upstreams_url_and_credentials(connect, api, caplog):
    caplog.set_level(logging.DEBUG)
    api.answer(gzip.compress(b"no"), 404, {"Content-Encoding": "gzip", "Set-Cookie": "a=b"})
    options = {"params": {"q": "private"}, "json": [1], "headers": {"Host": "other", "X-A": "b"}}
    async with connect(base_url=f"{api.url}/v1", token="t0ken") as calls:
        got = await calls.ok("fetch", method="POST", urls=["/a", "b"], options=options)
        await calls.ok("fetch", method="GET", urls=[f"{api.url}/v1/c?page=2"])
    assert (got["status"], got["text"]) == (404, "no")
    assert "t0ken" not in got["request"] + caplog.text
    assert "private" not in caplog.text
    first, second, _ = api.requests
    assert [r.target for r in api.requests] == [
        "/v1/a?q=private",
        "/v1/b?q=private",
        "/v1/c?page=2",
    ]
    assert (first.json, first.headers["x-a"], second.cookies) == ([1], "b", {})
    assert (first.headers["authorization"], first.headers["host"]) == ("token t0ken", api.url[7:])
    assert len({request.connection for request in api.requests}) == 1


async def test_a_handlers_request_stays_below_the_upstreams_url(connect, api):
    with MockUpstream() as other:
        async with connect(base_url=f"{api.url}/v1") as calls:
            for url in (f"{other.url}/v1/a", f"{api.url}/admin", f"{api.url}/v1x"):
                await calls.error("UpstreamFailed", "fetch", method="GET", urls=[url])
            for url in ("/repos/../admin", "../admin", "/repos/%2e%2e/admin", "/a/..#"):
                await calls.error("Refusal", "fetch", method="GET", urls=[url])
            options = {"headers": {"X-A": "a\r\nX-B: b"}}
            await calls.error("Refusal", "fetch", method="GET", urls=["/"], options=options)
            assert api.requests == []
            api.answer(status=302, headers={"Location": other.url})
            assert (await calls.ok("fetch", method="GET", urls=["/"]))["status"] == 302
        assert other.requests == []


async def test_a_handlers_read_is_repeated_and_its_write_is_not(calls, api):
    api.script(HANG_UP, Reply(b"second"), HANG_UP, Reply())
    assert (await calls.ok("fetch", method="GET", urls=["/"]))["text"] == "second"
    error = await calls.error("UpstreamFailed", "fetch", method="POST", urls=["/"])
    assert error["message"].endswith(MAY_HAVE_TAKEN_EFFECT)
    assert len(api.requests) == 3


@pytest.mark.parametrize(
    ("method", "status", "wrote"), [("POST", 201, True), ("POST", 429, False), ("GET", 200, False)]
)
async def test_a_write_that_was_accepted_keeps_its_key_whatever_the_handler_says_next(
    calls, api, method, status, wrote
):
    api.answer(status=status)
    for _ in range(2):
        message = (await calls.error("Unavailable", "pay", method=method, key="k"))["message"]
        assert (MAY_HAVE_TAKEN_EFFECT in message, "did nothing" in message) == (wrote, not wrote)
    assert len(api.requests) == (1 if wrote else 2)
