"""An upstream that is down, slow, endless or redirecting."""

import itertools
import logging
import socket
import zlib

import anyio
import httpx2
import pytest
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT

from support.upstream import HANG_UP, MockUpstream, Reply

pytestmark = pytest.mark.anyio

SPEC = """
errors:
  Gone: {message: It is gone.}
actions:
  read: {success: any, http: {request: GET /a}}
  search: {readOnly: true, input: {q: string}, success: any, http: {request: POST /a, body: [q]}}
  write: {success: any, http: {request: POST /a}}
  delete: {idempotent: true, errors: [Gone], http: {request: DELETE /a, errors: {404: Gone}}}
  quick_read: {timeout: 0.3, success: any, http: {request: GET /a}}
  quick_write: {timeout: 0.3, http: {request: POST /a}}
"""

NO_EFFECT = "The action did not take effect."
LIMIT = 16 * 2**20


@pytest.fixture
def down():
    """A mock that does not listen yet."""
    mock = MockUpstream()
    yield mock
    mock.server_close()


async def failure(calls, action):
    return (await calls.error("UpstreamFailed", action))["message"]


async def test_an_upstream_that_is_down_got_no_write(connect, down):
    async with connect(base_url=down.url) as calls:
        assert await failure(calls, "read") == "The upstream `api` could not be reached."
        assert (await failure(calls, "write")).endswith(NO_EFFECT)


async def test_a_write_counts_as_sent_without_any_trace_event(connect, api, down, monkeypatch):
    send = httpx2.AsyncHTTPTransport.handle_async_request

    def untraced(transport, request):
        request.extensions.clear()
        return send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", untraced)
    api.answer(status=500)
    for url, ending in [(api.url, MAY_HAVE_TAKEN_EFFECT), (down.url, NO_EFFECT)]:
        async with connect(base_url=url) as calls:
            assert (await failure(calls, "write")).endswith(ending)


async def test_the_log_shows_where_a_request_went_if_the_url_may_be_wrong(
    connect, api, down, caplog
):
    caplog.set_level(logging.INFO)
    api.answer(status=404)
    for url, tag in [(down.url, "UpstreamFailed"), (api.url, "Refusal")]:
        async with connect(base_url=f"{url}/v1/t0ken", token="t0ken") as calls:
            error = await calls.error(tag, "read")
        assert f"Request: GET /a. Base URL: {url}/v1/***" in caplog.text
        assert url not in error["message"]


async def test_a_401_names_the_setting_that_is_not_set(connect, api):
    api.answer(status=401)
    async with connect() as calls:
        assert (await failure(calls, "read")).endswith("the server's settings lack `token`.")
    async with connect(token="t0ken") as calls:
        assert (await failure(calls, "read")).endswith("to this server's credentials.")


async def test_a_write_that_was_never_sent_is_tried_again(connect, down, monkeypatch):
    async def start_instead_of_pausing(seconds):
        monkeypatch.undo()
        down.__enter__()

    async with connect(base_url=down.url) as calls:
        monkeypatch.setattr(anyio, "sleep", start_instead_of_pausing)
        await calls.ok("write")
    down.shutdown()
    assert len(down.requests) == 1


async def test_a_write_that_times_out_before_it_is_sent_says_so(connect):
    # This port accepts connections and never finishes a TLS handshake.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with connect(base_url=f"https://127.0.0.1:{silent.getsockname()[1]}") as calls:
            assert (await failure(calls, "quick_write")).endswith(NO_EFFECT)


@pytest.mark.parametrize("fault", [HANG_UP, Reply(status=503), Reply(b"{", headers={"Content-Length": "9", "Connection": "close"})])  # fmt: skip
async def test_only_a_read_or_an_idempotent_write_is_repeated(calls, api, fault):
    api.script(fault, Reply("second"), fault, Reply(), fault, Reply())
    assert await calls.ok("read") == "second"
    await calls.ok("delete")
    assert (await failure(calls, "write")).endswith(MAY_HAVE_TAKEN_EFFECT)
    assert [request.method for request in api.requests] == [
        "GET",
        "GET",
        "DELETE",
        "DELETE",
        "POST",
    ]


async def test_retries_end(calls, api):
    api.answer(status=502)
    assert "502 Bad Gateway" in await failure(calls, "read")
    assert len(api.requests) == 3
    api.answer(status=503, headers={"Retry-After": "120"})
    await failure(calls, "read")
    assert len(api.requests) == 4


async def test_a_refusal_of_a_retry_does_not_hide_the_first_attempt(calls, api):
    api.script(HANG_UP, Reply(status=404))
    assert (await failure(calls, "delete")).endswith(MAY_HAVE_TAKEN_EFFECT)
    await calls.error("Gone", "delete")


async def test_one_deadline_covers_a_silent_upstream_and_one_that_trickles(calls, api):
    def trickle():
        while not api.closing.wait(0.02):
            yield b" "

    api.respond = lambda request: Reply(trickle())
    assert "within 0.3 seconds" in await failure(calls, "quick_read")
    api.respond = lambda request: api.closing.wait() and HANG_UP
    assert (await failure(calls, "quick_write")).endswith(MAY_HAVE_TAKEN_EFFECT)
    api.answer("well")
    assert await calls.ok("read") == "well"


def endless_gzip():
    packer = zlib.compressobj(1, wbits=31)
    while True:
        yield packer.compress(b" " * 2**20) + packer.flush(zlib.Z_SYNC_FLUSH)


async def test_an_endless_answer_is_cut_at_the_limit_even_if_it_is_compressed(calls, api):
    api.script(
        Reply(itertools.repeat(b" " * 2**16)),
        Reply(endless_gzip(), headers={"Content-Encoding": "gzip"}),
        Reply(b"[1]".ljust(LIMIT + 1)),
        Reply(b"[1]".ljust(LIMIT)),
    )
    for _ in range(3):
        assert "more than 16 MiB" in await failure(calls, "read")
    assert await calls.ok("read") == [1]


def redirect(status, location):
    return Reply(status=status, headers={"Location": location})


async def test_a_read_follows_redirects_on_its_own_origin(calls, api):
    api.script(redirect(301, "b?x=1"), redirect(303, f"{api.url}/c"), Reply("found"))
    assert await calls.ok("search", q="a") == "found"
    assert [(r.method, r.target, r.body) for r in api.requests] == [
        ("POST", "/a", b'{"q":"a"}'),
        ("POST", "/b?x=1", b'{"q":"a"}'),
        ("GET", "/c", b""),
    ]
    assert {r.headers["authorization"] for r in api.requests} == {"token s3cr3t/t0ken"}


async def test_no_read_leaves_its_origin(calls, api):
    with MockUpstream() as other:
        elsewhere = [other.url, other.url.removeprefix("http:"), api.url.replace("http", "https")]
        for location in [*elsewhere, "http://[", "mailto:a"]:
            api.script(redirect(302, location), Reply("followed"))
            assert "redirect that is not followed" in await failure(calls, "read")
        assert other.requests == []


async def test_a_loop_of_redirects_ends(calls, api):
    api.script(redirect(302, "/a"))
    await failure(calls, "read")
    assert len(api.requests) == 6


@pytest.mark.parametrize("status", [301, 303, 307])
async def test_a_write_follows_no_redirect(calls, api, status):
    api.script(redirect(status, "/b"), Reply())
    assert (await failure(calls, "write")).endswith(MAY_HAVE_TAKEN_EFFECT)
    assert len(api.requests) == 1
