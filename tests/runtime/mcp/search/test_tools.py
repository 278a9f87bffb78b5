import json

import pytest
from actionspec import ApprovalDenied, Caller, Refusal
from actionspec.contract import SEARCH_TOOLS
from actionspec.testing import REVISIONS, Harness
from actionspec.toolkit import Toolkit

pytestmark = pytest.mark.anyio

LIBRARIAN = Caller("hal", ["a"])


@pytest.fixture(params=["mcp", "toolkit"])
async def call(request, library):
    """Calls a tool as a caller with no scopes, and gives the JSON of its result or error."""
    if request.param == "mcp":
        async with Harness(library.server, caller=Caller("bea")) as host:

            async def call(tool, **arguments):
                return json.loads((await host.call(tool, arguments)).text)

            yield call
    else:
        async with Toolkit(library.server()) as tools:

            async def call(tool, **arguments):
                result = await tools.call(tool, json.dumps(arguments), caller=Caller("bea"))
                return json.loads(result.json)

            yield call


@pytest.mark.parametrize("revision", REVISIONS)
async def test_four_small_tools_stand_in_for_actions_that_stay_callable(library, revision):
    async with Harness(library.server, revision=revision) as host:
        tools = await host.list_tools()
        assert (await host.call("get_book", {"id": 7})).value == {"id": 7}
    assert list(tools) == [*SEARCH_TOOLS, "ping"]
    assert len(json.dumps([tools[name] for name in SEARCH_TOOLS])) < 3000
    hints = [tools[name]["annotations"]["readOnlyHint"] for name in SEARCH_TOOLS]
    assert hints == [True, True, True, False]


async def test_there_is_no_write_tool_without_a_write_and_no_search_tool_without_search(library):
    async with Harness(library.server, read_only=True) as host:
        assert "write_action" not in await host.list_tools()
    async with Harness(library.server, search=False, caller=LIBRARIAN) as host:
        assert (await host.list_tools()).keys() & {"lend", "review", *SEARCH_TOOLS} == {"lend"}
        assert (await host.call("read_action", {"name": "newest"})).message["error"][
            "code"
        ] == -32602


async def test_a_list_that_depends_on_the_caller_may_not_be_shared_by_a_cache(library):
    async with Harness(library.server, search=False) as host:
        result = (await host.request("tools/list")).result
        assert (await host.call("lent")).text == "No action is named `lent`."
        assert (await host.call("lend", {"pin": "1"})).error["_tag"] == "Unauthenticated"
        host.caller = LIBRARIAN
        assert (await host.call("lent")).text.endswith("Did you mean `lend`?")
        assert "lend" in await host.list_tools()
    assert (result["ttlMs"], result["cacheScope"]) == (60_000, "private")
    assert {tool["name"].partition("_")[0] for tool in result["tools"]} == {
        "get",
        "newest",
        "open",
        "ping",
    }


async def test_an_action_is_found_described_and_called(call):
    found = await call("search_actions", query="getting books", wait=True)
    summary = "Get a book from the catalogue."
    assert found["actions"][0] == {"name": "get_book", "summary": summary, "readOnly": True}
    described = await call("describe_action", name="get_book")
    assert (described["description"], described["inputSchema"]["required"]) == (summary, ["id"])
    for arguments in ({"id": 7}, '{"id": 7}'):
        assert await call("read_action", name="get_book", arguments=arguments, wait=1) == {"id": 7}
    assert (await call("read_action", name="get_book", arguments={"id": 0}))["_tag"] == "NoBook"


async def test_a_hidden_action_is_neither_found_nor_described_nor_suggested(call):
    found = await call("search_actions", query="lend a volume")
    assert (found["actions"], "lend" in found["hint"], "book" in found["hint"]) == ([], False, True)
    assert (await call("describe_action", name="lend"))["scopes"] == ["a"]
    assert (await call("write_action", name="lend"))["scopes"] == ["a"]
    assert (await call("read_action", name="lend"))["scopes"] == ["a"]
    assert (await call("write_action", name="lent"))["message"] == "No action is named `lent`."
    assert "`get_book`?" in (await call("read_action", name="get_bok"))["message"]


@pytest.mark.parametrize(
    "query", ['"book', "book*", "NOT book", "name:book", "book AND (", "^book -", "NEAR(book\0)"]
)
async def test_a_query_is_text_and_never_syntax(call, query):
    assert (await call("search_actions", query=query))["actions"][0]["name"] == "get_book"


@pytest.mark.parametrize("query", ["", "  ", '"*', "zzzz", "🙂"])
async def test_an_empty_or_hopeless_query_is_told_what_to_try(call, query):
    found = await call("search_actions", query=query)
    assert (found["actions"], "book" in found["hint"]) == ([], True)


@pytest.mark.parametrize(
    ("tool", "arguments", "path"),
    [
        ("search_actions", {}, ["query"]),
        ("search_actions", {"query": "x" * 1001}, ["query"]),
        ("describe_action", {"name": ["get_book"]}, ["name"]),
        ("read_action", {"name": "get_book", "id": 7}, ["id"]),
        ("read_action", {"name": "get_book", "arguments": "{"}, []),
        ("read_action", {"name": "get_book", "arguments": [7]}, []),
        ("read_action", {"name": "get_book", "arguments": None}, ["id"]),
    ],
)
async def test_a_malformed_call_says_where(call, tool, arguments, path):
    assert [issue["path"] for issue in (await call(tool, **arguments))["issues"]] == [path]


async def test_limits_and_audit_count_the_named_action(library):
    records, lend = [], {"name": "lend", "arguments": {"pin": "s3cret"}}
    async with Harness(library.server, caller=LIBRARIAN, audit=records.append) as host:
        await host.call("read_action", lend)
        await host.call("write_action", lend)
        await host.call("lend", lend["arguments"])
    finished = [(r["action"], r["outcome"]) for r in records if r["event"] == "finished"]
    assert finished == [("lend", "Refusal"), ("lend", "ok"), ("lend", "RateLimited")]
    assert "s3cret" not in str(records)


async def test_ten_results_stay_small_in_any_script(project):
    names = [f"{'a' * 50}_{n}" for n in range(12)]
    keys = {"description": "注文を取り消す。" * 200, "caller": "anyone", "readOnly": True}
    spec = {"server": {"search": True}, "actions": dict.fromkeys(names, keys)}
    async with Toolkit(project.build(json.dumps(spec)).server()) as tools:
        found = await tools.call("search_actions", {"query": "注文"})
    assert (len(found.value["actions"]), len(found.json.encode()) < 4000) == (10, True)


async def test_a_toolkit_asks_through_the_write_tool_and_keeps_its_own_selection(library):
    careful = Toolkit(
        library.server(), actions=["open_write_never"], needs_approval=lambda *_: True
    )
    async with careful as tools:
        assert [tool["name"] for tool in tools.openai_tools(strict=True)] == list(SEARCH_TOOLS)
        call = {"name": "open_write_never", "arguments": {"_json": '{"mark": "toolkit"}'}}
        no, yes = [(await tools.call("write_action", call)).approval for _ in range(2)]
        assert type((await tools.answer(no, False)).error) is ApprovalDenied
        assert (await tools.answer(yes, True)).value == "nobody"
        assert type((await tools.call("read_action", {"name": "newest"})).error) is Refusal
    assert library.runs("toolkit") == 1


def test_a_toolkit_lists_what_each_caller_may_call(library):
    tools = Toolkit(library.server(), actions=["newest", "lend"], search=False)
    assert [tool["name"] for tool in tools.anthropic_tools()] == ["newest"]
    assert [tool["name"] for tool in tools.openai_tools(caller=LIBRARIAN)] == ["lend", "newest"]
