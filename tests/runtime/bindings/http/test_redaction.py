"""An upstream that repeats a credential does not get it to the caller, by any way."""

import base64
import json
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from support.upstream import Reply

pytestmark = pytest.mark.anyio

SPEC = """
settings: {base_url: string, key: {type: string, secret: true}}
types: {Starless: {type: string, pattern: "^[^*]+$"}}
upstreams:
  api: {url: "{settings.base_url}", query: {api_key: "{settings.key}"}}
  oauth:
    url: "{settings.base_url}"
    auth: {clientCredentials: {tokenUrl: /token, clientId: me, clientSecret: "{settings.key}"}}
actions:
  fetch: {success: any, http: {upstream: api, request: GET /a}}
  page: {success: text, http: {upstream: api, request: GET /a}}
  download: {success: file, http: {upstream: api, request: GET /a}}
  strict: {success: Starless, http: {upstream: api, request: GET /a}}
  by_hand: {success: any, input: {upstream: string}}
  log_in:
    success: any
    input: {password: {type: string, secret: true}}
    http: {upstream: api, request: POST /a, body: [password]}
"""
HANDLERS = {
    "by_hand": """
        async def by_hand(input, ctx):
            return (await ctx.upstream(input.upstream).get("/a")).text
    """
}
HOOKS = """
async def credentials(upstream, caller, services):
    return {"X-Api-Key": "the-hooks-own-key", "X-Org": "acme-corporation"}
"""
KEY, PASSWORD = "k3y/0f+the=server", "a<b&c/d-long-enough"


@pytest.fixture
async def calls(connect):
    async with connect(key=KEY) as calls:
        yield calls


@pytest.mark.parametrize("key", [KEY, "sh0rt"])
async def test_a_link_loses_the_key_however_it_is_fetched(connect, api, key):
    link = f"/a?api_key\\u003d{quote(key, safe='')}\\u0026page\\u003d2"
    api.answer(f'{{"next": "{link}"}}'.encode(), headers={"content-type": "application/json"})
    async with connect(key=key) as calls:
        results = [await calls.ok("fetch"), json.loads(await calls.ok("page"))]
        results.append(json.loads(await calls.ok("by_hand", upstream="api")))
    assert results == [{"next": "/a?api_key=***&page=2"}] * 3


async def test_a_text_and_a_file_lose_the_key(calls, api):
    api.answer(f"You are {KEY}.".encode(), headers={"content-type": "text/plain"})
    assert await calls.ok("page") == "You are ***."
    assert base64.b64decode((await calls.ok("download"))["data"]) == b"You are ***."


async def test_a_result_that_cannot_hold_a_mask_is_withheld(calls, api, caplog):
    api.answer(KEY)
    await calls.error("InternalError", "strict")
    assert "a secret was masked, after which the result" in caplog.text
    assert KEY not in caplog.text


async def test_an_issuers_token_and_a_hooks_key_are_masked_but_its_other_headers_are_not(
    calls, api
):
    echo = b"issued-access-token the-hooks-own-key acme-corporation"
    api.script(Reply({"access_token": "issued-access-token"}), Reply(echo))
    assert await calls.ok("by_hand", upstream="oauth") == "*** *** acme-corporation"


async def test_a_success_keeps_a_short_setting_and_the_callers_own_secret(connect, api):
    api.answer({"env": "production", "password": PASSWORD})
    async with connect(key="production") as calls:
        result = await calls.ok("log_in", password=PASSWORD)
    assert result == {"env": "production", "password": PASSWORD}


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(
    "quoted",
    [escape(PASSWORD), "a%3cb%26c%2fd-long-enough", base64.b64encode(PASSWORD.encode()).decode()],
)
async def test_an_error_that_quotes_an_encoded_password(calls, api, caplog, status, quoted):
    api.answer(f"<why>{quoted}</why>".encode(), status, {"content-type": "text/xml"})
    told = (await calls.outcome("log_in", {"password": PASSWORD})).text + caplog.text
    assert "<why>***</why>" in told
    assert quoted not in told
