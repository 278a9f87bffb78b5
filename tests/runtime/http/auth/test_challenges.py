"""401 and 403 are the same, and leave the same trace, however an action is reached."""

import logging

import pytest
from actionspec import Caller
from actionspec.http import HttpApp
from actionspec.testing import REVISIONS, Spawned

from support.project import Project
from support.serving import OverHttp, served_here

pytestmark = pytest.mark.anyio

WAYS = [(revision, sessions) for revision in REVISIONS[:2] for sessions in (True, False)]


@pytest.mark.parametrize(("revision", "sessions"), WAYS)
async def test_a_handler_can_ask_for_more_scopes_until_it_has_sent_something(
    teller, revision, sessions
):
    raises = "raise Forbidden(scopes=['admin', 'a\"\\r\\nb'])"
    challenge = 'Bearer error="insufficient_scope", scope="read admin a%22%0D%0Ab", '
    raises_late = f"await ctx.progress(1)\nawait asyncio.sleep(0.1)\n{raises}"
    async with (
        served_here(teller.app(sessions=sessions)) as url,
        OverHttp(url, revision=revision, token="ada") as host,
    ):
        for code, meta, status in [
            (raises, {}, 403),
            (raises, {"progressToken": 1}, 403),
            (raises_late, {"progressToken": 1}, 200),
            ("raise Forbidden()", {}, 200),
        ]:
            reply = await host.call("statement", {"code": code}, _meta=meta)
            assert (reply.error["_tag"], host.response.status_code) == ("Forbidden", status)
            sent = host.response.headers.get("www-authenticate", "")
            assert sent.startswith(challenge) == (status == 403)
        host.http.headers["authorization"] = "Bearer ada"
        rest = await host.http.post(url.replace("mcp", "api/statement"), json={"code": raises})
    assert rest.headers["www-authenticate"].startswith(challenge)


@pytest.mark.parametrize(("revision", "sessions"), WAYS)
async def test_a_protected_handler_always_has_the_token_and_a_public_one_never(
    teller, monkeypatch, revision, sessions
):
    app, tokens = teller.app(sessions=sessions), []
    run = app._server.call
    monkeypatch.setattr(app._server, "call", lambda call: tokens.append(call.token) or run(call))
    arguments = {"code": "return [(token := get_access_token()) and token.token]"}
    async with served_here(app) as url, OverHttp(url, revision=revision) as host:
        host.token, host.http.headers["authorization"] = "ada", "Bearer ada"
        for action, expected in [("statement", ["ada"]), ("look", [None])]:
            for meta in ({}, {"progressToken": 1}):
                assert (await host.call(action, arguments, _meta=meta)).value == expected
            rest = await host.http.post(url.replace("mcp", f"api/{action}"), json=arguments)
            assert rest.json() == expected
    assert tokens == ["ada"] * 6


@pytest.mark.parametrize("served", [None, ["open_vault"]])
async def test_each_refusal_gets_a_log_line_and_an_audit_record(teller, caplog, served):
    caplog.set_level(logging.INFO, "actionspec")
    records = []
    app = teller.app(server={"audit": records.append, "actions": served})
    async with served_here(app) as url, OverHttp(url, token="ada") as host:
        for host.token in (None, "forged", "ada"):
            await host.call("open_vault")
            await host.http.post(
                url.replace("mcp", "api/open_vault"), headers=host.headers({"method": ""})
            )
        host.token = None
        await host.request("resources/list")
        await host.http.get(url, headers={"origin": "https://other.example"})
    outcomes = ["Unauthenticated"] * 4 + ["Forbidden"] * 2
    assert [(r["action"], r["outcome"]) for r in records] == [("open_vault", o) for o in outcomes]
    assert [r["surface"] for r in records] == ["mcp", "rest"] * 3
    logged = [m.partition("outcome=")[2].split()[0] for m in caplog.messages if "outcome=" in m]
    assert logged == [*outcomes, "Unauthenticated", "Forbidden"]


ADAPTERS = """
server: {search: true, listTools: permitted}
x-scoped: &scoped {description: D., caller: {scopes: [a]}, success: text}
actions:
  note: {<<: *scoped, readOnly: true, resource: "demo://note", prompt: true}
  save: {<<: *scoped, readOnly: false}
  free: {<<: *scoped, caller: anyone, readOnly: true, resource: "demo://free", prompt: true}
"""


@pytest.fixture(scope="module")
def adapters(tmp_path_factory):
    handlers = {n: f"async def {n}(input, ctx): return 'done'" for n in ("note", "save", "free")}
    return Project(tmp_path_factory.mktemp("adapters")).build(ADAPTERS, handlers=handlers)


def ways_to(name):
    return [
        ("tools/call", {"name": name}),
        ("tools/call", {"name": "read_action", "arguments": {"name": name, "arguments": {}}}),
        ("resources/read", {"uri": f"demo://{name}"}),
        ("prompts/get", {"name": name}),
    ]


@pytest.mark.parametrize("revision", REVISIONS)
async def test_search_resources_and_prompts_challenge_as_the_action_does(adapters, revision):
    app = HttpApp(adapters.server(), tokens={"bare": Caller("ada"), "full": Caller("ada", ["a"])})
    write = ("tools/call", {"name": "write_action", "arguments": {"name": "save", "arguments": {}}})
    async with served_here(app) as url, OverHttp(url, revision=revision) as host:
        for request in ways_to("free"):
            assert "done" in str((await host.request(*request)).result)
        for host.token, status in [(None, 401), ("bare", 403), ("full", 200)]:
            for request in [*ways_to("note"), write]:
                reply = await host.request(*request)
                challenge = host.response.headers.get("www-authenticate", "")
                assert host.response.status_code == status
                assert "done" in str(reply.result) if status == 200 else 'scope="a"' in challenge


@pytest.mark.parametrize("revision", REVISIONS)
async def test_describing_a_hidden_action_challenges(adapters, revision):
    app = HttpApp(adapters.server(), tokens={"bare": Caller("ada"), "full": Caller("ada", ["a"])})
    async with served_here(app) as url, OverHttp(url, revision=revision) as host:
        for host.token, status in [(None, 401), ("bare", 403), ("full", 200)]:
            await host.call("describe_action", {"name": "save"})
            challenge = host.response.headers.get("www-authenticate", "")
            assert (host.response.status_code, 'scope="a"' in challenge) == (status, status != 200)


async def test_a_call_that_names_no_action_or_cannot_be_read_is_audited(adapters):
    records, tokens = [], {"ada": Caller("ada")}
    app = HttpApp(adapters.server(audit=records.append), tokens=tokens, rest=True)
    async with served_here(app) as url, OverHttp(url, token="ada") as host:
        await host.call("drop_table", {"pin": "s3cret"})
        await host.call("write_action", {"name": "drop_table"})
        await host.http.post(url.replace("mcp", "api/free"), content="{")
    assert [(r["action"], r["outcome"], r["arguments"]) for r in records] == [
        ("drop_table", "Refusal", ["pin"]),
        ("write_action", "Refusal", ["name"]),
        ("free", "Refusal", []),
    ]


async def test_no_search_lists_the_actions_in_place_of_the_search_tools(adapters):
    command = adapters.command("stdio", "--no-search", "--caller", "ada", "--scope", "a")
    async with Spawned(command, cwd=adapters.root) as host:
        assert set(await host.list_tools()) == {"note", "save", "free"}
