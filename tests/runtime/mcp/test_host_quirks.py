"""What a host with a quirk is sent. `make hosts` shows that the real ones take it."""

import json

import pytest
from actionspec.http import HttpApp
from actionspec.testing import REVISIONS, Harness

from support.project import Project
from support.serving import OverHttp, served_here

pytestmark = pytest.mark.anyio

GEMINI, CODEX = "gemini-cli-mcp-client", "codex-mcp-client"
SPEC = """
types:
  Payment:
    by: method
    union:
      - fields: {method: {enum: [card]}, last4: string, "note?": string}
      - fields: {method: {enum: [voucher]}, recipient: email}
  Folder:
    fields: {name: {type: string, maxLength: 9}, "children?": list<Folder>}
errors:
  Missing: {message: It is gone.}
x-read: &read {description: Does it., caller: anyone, readOnly: true}
actions:
  count: {<<: *read, input: {n: {type: integer, maximum: 9, default: 1}}, success: {n: integer}, errors: [Missing]}
  tags: {<<: *read, success: list<string>}
  nothing: {<<: *read}
  echo: {<<: *read, input: {words: string}, success: text}
  own_key: {<<: *read, aliases: [former], input: {wait_for_previous: boolean}, success: {got: boolean}}
  chart: {<<: *read, success: {caption: string, picture: image}}
  price: {<<: *read, input: {cost: {type: decimal, scale: 0, maximum: 50}}}
  either: {<<: *read, input: {a: {union: [{type: string, maxLength: 2}, {type: integer, minimum: 3}]}}}
  pay: {<<: *read, input: Payment}
  tree: {<<: *read, input: {root: Folder, "sizes?": {type: map, values: {type: integer, minimum: 0}}}}
"""
BODIES = {
    "count": "if input.n == 0:\n        raise Missing()\n    return {'n': input.n}",
    "tags": "return ['a']",
    "nothing": "return None",
    "echo": "return input.words",
    "own_key": "return {'got': input.wait_for_previous}",
    "chart": "return {'caption': 'c', 'picture': Image(data=b'png', mime_type='image/png')}",
}
HEAD = "from actionspec import Image\nfrom ..errors import Missing\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    handlers = {n: f"{HEAD}async def {n}(input, ctx):\n    {body}\n" for n, body in BODIES.items()}
    project = Project(tmp_path_factory.mktemp("quirks")).build(SPEC, handlers=handlers)
    return project.build("server: {search: true}" + SPEC, name="finder", handlers=handlers)


def named(client, session):
    session.client_info = {"name": client, "version": "1"}
    return session


def connect(built, client, revision=REVISIONS[1]):
    return named(client, Harness(built.server(), revision=revision))


async def test_gemini_gets_no_bare_json_where_there_is_no_structured_content(built):
    calls = [("count", {"n": 0}), ("tags", {}), ("nothing", {}), ("count", {})]
    calls += [("echo", {"words": words}) for words in ("[1]", "9" * 5000, "3 apples")]
    missing = '{"_tag":"Missing","message":"It is gone."}'
    async with connect(built, GEMINI) as host:
        assert [(await host.call(*call)).text for call in calls] == [
            *(f"Error: {missing}", 'Result: ["a"]', "Done.", '{"n":1}'),
            *("Result: [1]", "Result: " + "9" * 5000, "3 apples"),
        ]
    async with connect(built, "another") as host:
        assert [(await host.call(*call)).text for call in calls[:3]] == [missing, '["a"]', "null"]


@pytest.mark.parametrize("sessions", [True, False])
async def test_gemini_is_known_over_http_with_or_without_a_session(built, sessions):
    async with (
        served_here(HttpApp(built.server(), sessions=sessions)) as url,
        named(GEMINI, OverHttp(url, revision=REVISIONS[1])) as host,
    ):
        assert (await host.call("nothing", {"wait_for_previous": True})).text == "Done."


async def test_the_key_that_gemini_adds_is_dropped_unless_the_action_declares_it(built):
    added = {"wait_for_previous": True}
    async with connect(built, GEMINI) as host:
        assert (await host.call("count", added)).value == {"n": 1}
        for name in ("own_key", "former"):
            assert (await host.call(name, added)).value == {"got": True}
    async with named(GEMINI, Harness(built.server("finder"), revision=REVISIONS[1])) as host:
        assert (await host.call("read_action", {"name": "nothing", **added})).text == "Done."
        assert (await host.call("search_actions", {"query": "tags", **added})).ok
    async with connect(built, "another") as host:
        assert (await host.call("count", added)).error["_tag"] == "InvalidInput"


@pytest.mark.parametrize("revision", REVISIONS)
async def test_codex_is_told_variants_and_limits_in_words(built, revision):
    async with connect(built, "another", revision) as host:
        plain = await host.list_tools()
    async with connect(built, CODEX, revision) as host:
        tools = await host.list_tools()
    rules = {name: tool["description"].split("\n- ")[1:] for name, tool in tools.items()}
    assert rules["count"] == ["`n` must be at most 9, and is 1 by default."]
    assert rules["pay"] == [
        'Variant 1 of 2 when `method` is "card": send `last4`, optionally `note`, and no other field.',
        'Variant 2 of 2 when `method` is "voucher": send `recipient`, and no other field.',
        '`recipient` must be an email address when `method` is "voucher".',
    ]
    assert rules["tree"] == [
        "`root.name` must have at most 9 characters.",
        "`root.children[]` has the rules of `root`.",
        "`sizes.*` must be at least 0.",
    ]
    assert rules["price"] == ["`cost` must match the pattern ^-?[0-9]+$, and must be at most 50."]
    assert rules["either"] == [
        "`a` must have at most 2 characters when `a` is of type string.",
        "`a` must be at least 3 when `a` is of type integer.",
    ]
    assert tools["tags"] == plain["tags"]
    assert {tool["description"] for tool in plain.values()} == {"Does it."}
    assert all(tools[name]["inputSchema"] == plain[name]["inputSchema"] for name in plain)


@pytest.mark.parametrize(("client", "structured"), [(CODEX, False), ("another", True)])
async def test_codex_gets_an_image_without_structured_content_beside_it(built, client, structured):
    async with connect(built, client) as host:
        tool, result = (await host.list_tools())["chart"], (await host.call("chart")).result
    assert ("outputSchema" in tool, "structuredContent" in result) == (structured, structured)
    assert json.loads(result["content"][0]["text"]) == {"caption": "c"}
    assert result["content"][1]["type"] == "image"


@pytest.mark.parametrize(("client", "times"), [(CODEX, 1), ("another", 2)])
async def test_codex_is_sent_invalid_input_once(built, client, times):
    async with connect(built, client, "2025-06-18") as host:
        reply = await host.call("count", {"n": 10})
    assert json.dumps(reply.message).count("must be at most 9") == times
