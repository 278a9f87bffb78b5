"""How a server signs in to its upstreams, and where its credentials never go."""

import base64
import itertools
import logging

import anyio
import pytest
from actionspec import Caller
from actionspec.bindings.http import tokens

from support.upstream import MockUpstream, Reply

pytestmark = pytest.mark.anyio

NAMES = ("keyed", "basic", "client", "exchange", "vault", "tenant", "optional", "lan", "plain")
SPEC = """
settings:
  base_url: string
  issuer?: string
  other_url?: string
  lan_url?: string
  user?: string
  key?: {type: string, secret: true}
  secret?: {type: string, secret: true}
upstreams:
  keyed:
    url: "{settings.base_url}"
    headers: {X-Api-Key: "{settings.key}", Accept: application/vnd.api+json}
    query: {api_key: "{settings.key}", v: "2"}
    cookies: {sid: "{settings.key}"}
  basic:
    url: "{settings.base_url}"
    auth: {basic: {username: "{settings.user}", password: "{settings.secret}"}}
  client:
    url: "{settings.base_url}"
    auth:
      clientCredentials: {tokenUrl: "{settings.issuer}", clientId: "{settings.user}", clientSecret: "{settings.secret}", scopes: [a, b]}
  exchange:
    url: "{settings.base_url}"
    auth:
      tokenExchange: {tokenUrl: "{settings.issuer}", clientId: "{settings.user}", clientSecret: "{settings.secret}", audience: api}
  key_alone:
    url: "{settings.base_url}"
    auth: {basic: {username: "{settings.key}", password: "{settings.secret}"}}
  vault: {url: "{settings.base_url}"}
  tenant: {url: "{settings.base_url}/orgs/{caller.claims.org}", headers: {Sudo: "{caller.id}"}}
  optional: {url: "{settings.other_url}"}
  lan: {url: "{settings.lan_url}", headers: {Authorization: "{settings.key}"}, insecure: true}
  plain: {url: "{settings.lan_url}"}
actions:
  key_alone: {http: {upstream: key_alone, request: GET /x}}
  client_write: {http: {upstream: client, request: POST /x}}
  log_in:
    input: {password: {type: string, secret: true}}
    http: {upstream: plain, request: POST /x, body: [password]}
  pages:
    success: {next: string, link: string}
    http: {upstream: keyed, request: GET /x, result: {next: "{body.next}", link: "{headers.Link}"}}
""" + "".join(f"  {n}: {{success: any, http: {{upstream: {n}, request: GET /x}}}}\n" for n in NAMES)

HOOKS = """

async def credentials(upstream, caller, services):
    from actionspec import Forbidden

    if caller.id == "stranger":
        raise Forbidden("Link your account first.")
    return {"Authorization": f"Bearer own-{caller.id}"} if upstream == "vault" or caller.id == "linked" else {}
"""

KEY = "k3y/with+signs"
# Only for servers that must refuse to start, so it is never contacted.
ELSEWHERE = "http://api.invalid"


@pytest.fixture
def issuer():
    numbers = itertools.count(1)
    with MockUpstream() as mock:
        mock.lasts = 3600
        mock.respond = lambda _: Reply({"access_token": f"issued-{next(numbers)}", "expires_in": mock.lasts})  # fmt: skip
        mock.settings = {"issuer": f"{mock.url}/token", "user": "our app", "secret": "sh:h/h"}
        yield mock


@pytest.fixture
def proxied(api, monkeypatch):
    monkeypatch.setenv("http_proxy", api.url)
    monkeypatch.setenv("no_proxy", "")


def bearers(api):
    return [request.headers.get("authorization") for request in api.requests]


async def test_a_key_goes_in_a_header_a_query_or_a_cookie_and_into_no_log(connect, api, caplog):
    caplog.set_level(logging.DEBUG)
    api.script(Reply(status=302, headers={"Location": "/y?page=2"}), Reply({}))
    async with connect(key=KEY + "\n") as calls:
        await calls.ok("keyed")
    first, second = api.requests
    assert (first.headers["x-api-key"], first.cookies) == (KEY, {"sid": KEY})
    assert first.headers["accept"] == "application/vnd.api+json"
    assert first.query == [("api_key", KEY), ("v", "2")]
    assert second.query == [("page", "2"), *first.query]
    assert "action=keyed" in caplog.text
    assert "k3y" not in caplog.text


async def test_a_link_that_repeats_the_key_is_masked(connect, api):
    api.respond = lambda r: Reply({"next": r.target}, headers={"Link": f"<{r.target}>"})
    async with connect(key=KEY) as calls:
        assert await calls.ok("pages") == {"next": "/x?api_key=***&v=2", "link": "</x?api_key=***&v=2>"}  # fmt: skip


async def test_credentials_whose_settings_are_absent_are_not_sent(connect, api):
    async with connect(user="ada") as calls:
        for action in ("keyed", "basic", "client", "exchange"):
            await calls.ok(action)
    assert api.requests[0].query == [("v", "2")]
    for request in api.requests:
        assert {"authorization", "x-api-key", "cookie"}.isdisjoint(request.headers)


@pytest.mark.parametrize(
    ("action", "settings"), [("key_alone", {"key": KEY}), ("basic", {"user": KEY, "secret": ""})]
)
async def test_a_key_as_the_user_name_needs_no_password(connect, api, action, settings):
    api.answer({"message": f"{KEY} has expired"}, 400)
    async with connect(**settings) as calls:
        assert KEY not in (await calls.error("Refusal", action))["message"]
    assert bearers(api) == ["Basic " + base64.b64encode(f"{KEY}:".encode()).decode()]


async def test_basic(connect, api):
    signed = base64.b64encode("zoë:p:w".encode()).decode()
    api.respond = lambda request: Reply({"message": request.headers["authorization"]}, 400)
    async with connect(user="zoë", secret="p:w") as calls:
        assert signed not in (await calls.error("Refusal", "basic"))["message"]
    assert bearers(api) == [f"Basic {signed}"]


async def test_client_credentials_get_one_token_for_all_calls(connect, api, issuer):
    async with connect(**issuer.settings) as calls, anyio.create_task_group() as group:
        for _ in range(10):
            group.start_soon(calls.ok, "client")
    [asked] = issuer.requests
    assert dict(asked.form) == {"grant_type": "client_credentials", "scope": "a b"}
    assert base64.b64decode(asked.headers["authorization"].split()[1]) == b"our+app:sh%3Ah%2Fh"
    assert bearers(api) == ["Bearer issued-1"] * 10


async def test_a_token_is_renewed_once_it_expires_or_is_refused(connect, api, issuer):
    async with connect(**issuer.settings) as calls:
        issuer.lasts = 0
        await calls.ok("client")
        issuer.lasts = 3600
        api.script(Reply(status=401), Reply({}), Reply(status=401))
        await calls.ok("client")
        assert "did not take effect" in (await calls.error("UpstreamFailed", "client_write"))["message"]  # fmt: skip
        await calls.error("UpstreamFailed", "client")
    assert bearers(api) == [f"Bearer issued-{n}" for n in (1, 2, 3, 3, 4, 5)]


@pytest.mark.parametrize(
    "errors",
    [("invalid_request", "invalid_request"), ("invalid_request", "invalid_client"), ("invalid_client", "invalid_request")],
)  # fmt: skip
async def test_an_exchange_that_is_an_invalid_request_is_forbidden(connect, api, issuer, errors):
    issuer.script(*(Reply({"error": error}, 400) for error in errors))
    async with connect(bearer="theirs", **issuer.settings) as calls:
        await calls.error("Forbidden", "exchange")
    assert api.requests == []


@pytest.mark.parametrize(("error", "status"), [("invalid_client", 401), ("invalid_request", 400)])
async def test_an_issuer_that_wants_the_secret_in_the_body_gets_it_there(
    connect, api, issuer, error, status
):
    issuer.script(Reply({"error": error}, status), Reply({"access_token": "t", "expires_in": 0}))  # fmt: skip
    async with connect(**issuer.settings) as calls:
        await calls.ok("client")
        await calls.ok("client")
    assert [dict(r.form).get("client_secret") for r in issuer.requests] == [
        None,
        "sh:h/h",
        "sh:h/h",
    ]


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"error": "invalid_scope", "error_description": "sh:h/h may not"}, 400),
        Reply(b"<html>"),
        Reply({"access_token": "a\r\nb"}),
        Reply(status=307, headers={"Location": "/elsewhere"}),
    ],
)
async def test_without_a_token_nothing_is_sent(connect, api, issuer, caplog, reply):
    issuer.script(reply)
    async with connect(**issuer.settings) as calls:
        assert "did not take effect" in (await calls.error("UpstreamFailed", "client_write"))["message"]  # fmt: skip
    assert (len(issuer.requests), api.requests) == (1, [])
    assert f"The issuer answered {reply.status}" in caplog.text
    assert "sh:h" not in caplog.text


async def test_each_callers_token_is_exchanged_and_never_goes_upstream(
    connect, api, issuer, monkeypatch
):
    monkeypatch.setattr(tokens, "MAX_TOKENS", 2)
    async with connect(**issuer.settings) as calls:
        for calls.token in ("of-ada", "of-bob", "of-ada", "of-cy", "of-ada", "of-bob"):
            await calls.ok("exchange")
    assert bearers(api) == [f"Bearer issued-{n}" for n in (1, 2, 1, 3, 1, 4)]
    assert dict(issuer.requests[0].form) == {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token": "of-ada",
        "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "audience": "api",
    }


async def test_an_exchange_needs_a_token_that_the_issuer_takes(connect, api, issuer):
    issuer.answer({"error": "invalid_grant"}, 400)
    async with connect(**issuer.settings) as calls:
        await calls.error("Unauthenticated", "exchange")
        calls.token = "of-ada"
        await calls.error("Forbidden", "exchange")
    assert api.requests == []


async def test_the_hook_gives_each_caller_its_own_headers(connect, api, issuer):
    api.respond = lambda request: Reply({"message": request.headers["authorization"][7:]}, 400)
    async with connect(**issuer.settings) as calls:
        assert (await calls.error("Refusal", "vault"))["message"].endswith(": ***")
        calls.caller = Caller("linked")
        await calls.error("Refusal", "client")
        calls.caller = Caller("stranger")
        assert (await calls.error("Forbidden", "vault"))["message"] == "Link your account first."
    assert (bearers(api), issuer.requests) == (["Bearer own-ada", "Bearer own-linked"], [])


async def test_an_upstream_may_name_the_caller(connect, api):
    async with connect(Caller("ada", claims={"org": "a/b"})) as calls:
        await calls.ok("tenant")
        calls.caller = Caller("a\nb", claims={"org": "a"})
        await calls.error("Forbidden", "tenant")
    assert [(r.target, r.headers["sudo"]) for r in api.requests] == [("/orgs/a%2Fb/x", "ada")]


async def test_an_upstream_whose_optional_url_is_absent_names_the_setting(connect):
    async with connect() as calls:
        assert (
            "`other_url` is not set" in (await calls.error("UpstreamFailed", "optional"))["message"]
        )


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"base_url": ELSEWHERE, "key": KEY}, "`insecure: true`"),
        ({"issuer": ELSEWHERE, "user": "a", "secret": KEY}, "`tokenUrl` is plain HTTP"),
        ({"base_url": "api.invalid"}, "`settings.base_url`, is not an http or https URL"),
        ({"base_url": f"https://ada:{KEY[:3]}@api.invalid"}, "belong in the upstream's `auth`"),
        ({"base_url": "https://api.invalid/?a=1"}, "has a query"),
        ({"base_url": "https://api.invalid:x"}, "port"),
        ({"key": "k3y\nX-Admin: 1"}, "`settings.key` cannot hold a line break"),
    ],
)
def test_settings_that_cannot_work_safely_stop_the_start(connect, settings, problem):
    with pytest.raises(ValueError, match="cannot be used") as raised:
        connect(**settings)
    assert problem in str(raised.value)
    assert "k3y" not in str(raised.value)


async def test_plain_http_carries_credentials_only_if_the_upstream_says_so(connect, api, proxied):
    # This counts as another machine, and the mock is the proxy that leads there.
    lan = api.url.replace("127.0.0.1", "lan.localhost")
    async with connect(lan_url=lan, key=KEY) as calls:
        await calls.ok("lan")
        await calls.ok("plain")
        await calls.ok("vault")
        assert "`insecure: true`" in (await calls.error("UpstreamFailed", "log_in", password="pw"))["message"]  # fmt: skip
        calls.caller = Caller("linked")
        await calls.error("UpstreamFailed", "plain")
    # Loopback is never reached through the proxy, which is sent whole URLs.
    assert [request.target for request in api.requests] == [f"{lan}/x", f"{lan}/x", "/x"]
    assert bearers(api)[:2] == [KEY, None]
