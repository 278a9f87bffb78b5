from functools import partial

import pytest
from actionspec.testing import REVISIONS, Harness, Spawned
from mcp.types.methods import serialize_server_result

from support.serving import OverHttp, served

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def http(lab):
    with served(lab.command("http", "--port", 0), cwd=lab.root) as server:
        yield server


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(
    scope="module",
    params=[(way, revision) for way in ("stdio", "http") for revision in REVISIONS],
    ids="-".join,
)
async def host(request, lab, http):
    way, revision = request.param
    stdio = Spawned(lab.command("stdio"), cwd=lab.root, revision=revision)
    async with stdio if way == "stdio" else OverHttp(http.url, revision=revision) as session:
        session.newest = revision == "2026-07-28"
        yield session


async def test_schemas_are_served_as_committed_and_in_a_stable_order(host, lab):
    tools = await host.list_tools()
    assert list(tools) == sorted(tools)
    for name, tool in tools.items():
        committed = lab.json(f"generated/demo/schemas/{name}.input.json")
        assert list(tool["inputSchema"].items()) == list(committed.items())
    with_output = {"report", "search", "user"} | ({"numbers", "text"} if host.newest else set())
    assert {name for name, tool in tools.items() if "outputSchema" in tool} == with_output
    for name in with_output:
        assert tools[name]["outputSchema"] == lab.json(f"generated/demo/schemas/{name}.output.json")


async def test_information_hints_and_meta_are_served_as_declared(host):
    about = host.about
    info = about.get("serverInfo") or about["_meta"]["io.modelcontextprotocol/serverInfo"]
    assert info.items() >= {"name": "lab", "version": "2.0.0", "title": "Lab"}.items()
    assert info["websiteUrl"] == "https://example.com"
    assert info["icons"] == [{"src": "https://example.com/lab.png", "sizes": ["48x48"]}]
    assert about["instructions"] == "Be careful."
    if host.newest:
        assert about["capabilities"]["extensions"] == {"com.example/lab": {"level": 2}}
    tools = await host.list_tools()
    assert tools["run"]["annotations"] == {"readOnlyHint": False}
    assert tools["search"]["annotations"] == {
        "readOnlyHint": True,
        "destructiveHint": False,
        "idempotentHint": True,
        "openWorldHint": False,
    }
    assert tools["search"]["_meta"] == {
        "com.example/owner": None,
        "b": 1,
        "actionspec/deprecated": True,
    }
    assert ("icons" in tools["search"]) == (host.revision != "2025-06-18")


async def test_an_object_is_structured_and_one_text_block(host):
    result = (await host.call("search", {"text": "é"})).result
    assert result["structuredContent"] == {"text": "é", "note": None}
    assert result["content"] == [{"type": "text", "text": '{"text":"é","note":null}'}]


@pytest.mark.parametrize(
    ("action", "value", "text", "earlier_text"),
    [
        ("text", 'say "hi"', '"say \\"hi\\""', 'say "hi"'),
        ("numbers", [1, 2], "[1,2]", "[1,2]"),
        ("nothing", None, "null", "null"),
    ],
)
async def test_other_values_are_structured_only_on_the_newest(
    host, action, value, text, earlier_text
):
    reply = await host.call(action)
    assert reply.result.get("structuredContent", "absent") == (value if host.newest else "absent")
    assert reply.text == (text if host.newest else earlier_text)


async def test_images_and_audio_are_content_blocks(host):
    picture, report = (await host.call("picture")).result, (await host.call("report")).result
    assert picture["content"] == [{"type": "image", "data": "+/8=", "mimeType": "image/png"}]
    assert report["structuredContent"] == {"title": "T"}
    assert [block["type"] for block in report["content"]] == ["text", "audio"]
    assert report["content"][1]["data"] == "d2F2"


async def test_invalid_arguments_are_a_protocol_error_only_on_the_oldest(host):
    reply = await host.call("search", {"limit": "5"})
    assert reply.error["issues"] == [
        {"path": ["limit"], "message": "must be an integer, not a string"}
    ]
    if host.revision == "2025-06-18":
        assert reply.message["error"]["code"] == -32602
        assert reply.message["error"]["data"] == reply.error
    else:
        assert reply.result["isError"] is True


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
async def test_a_number_that_is_not_finite_is_invalid(host, number):
    assert (await host.call("search", {"extra": number})).error["_tag"] == "InvalidInput"


async def test_an_unknown_tool_gets_the_nearest_name(host):
    error = (await host.call("serach")).message["error"]
    assert error == {
        "code": -32602,
        "message": "No action is named `serach`. Did you mean `search`?",
    }


@pytest.mark.parametrize(
    ("action", "code"),
    [
        ("run", "await ctx.progress(1, 2, 'half')"),
        ("run_in_thread", "ctx.progress_from_thread(1, 2, 'half')"),
    ],
)
async def test_progress_reaches_a_client_that_asks_for_it(host, action, code):
    host.notifications.clear()
    assert (await host.call(action, {"code": code})).ok
    assert (await host.call(action, {"code": code}, _meta={"progressToken": "t"})).ok
    assert [note["params"] for note in host.notifications] == [
        {"progressToken": "t", "progress": 1, "total": 2, "message": "half"}
    ]


async def test_the_context_has_what_the_client_says_it_is(host):
    assert (await host.call("run", {"code": "return [ctx.client.name]"})).value == [
        "actionspec.testing"
    ]


async def test_a_slow_handler_times_out(host):
    assert (await host.call("hurried", {"code": "await asyncio.sleep(60)"})).error[
        "_tag"
    ] == "Timeout"


async def test_a_cursor_that_was_never_given_out_is_refused(host):
    assert (await host.request("tools/list", {"cursor": "2"})).message["error"]["code"] == -32602


@pytest.mark.parametrize("asked", ["2024-11-05", "2025-03-26", "2099-01-01"])
async def test_initialize_agrees_only_to_a_revision_that_we_speak(lab, http, asked):
    for session in (Harness(lab.server), OverHttp(http.url)):
        session.handshake = partial(initialize, session, asked)
        async with session:
            assert session.about["protocolVersion"] == "2025-11-25"
            # On the revisions before that one, this is a protocol error.
            assert (await session.call("search", {"limit": "5"})).result["isError"] is True


async def initialize(session, asked):
    session.revision = "2025-11-25"
    hello = {
        "protocolVersion": asked,
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    return (await session.request("initialize", hello)).result


async def test_results_are_as_the_sdk_would_write_them(host):
    for code in ["return {'a': [1, None]}", "return 'text'", "return [1]", "raise KeyError"]:
        result = (await host.call("run", {"code": code})).result
        assert result == serialize_server_result("tools/call", host.revision, result)
        assert ("io.modelcontextprotocol/serverInfo" in result.get("_meta", {})) == host.newest
    for params in [{"arguments": [1]}, {"_meta": {"progressToken": []}}]:
        reply = await host.request("tools/call", {"name": "nothing", **params})
        assert reply.message["error"]["code"] == -32602
