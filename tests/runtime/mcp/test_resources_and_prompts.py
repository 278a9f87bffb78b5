import base64

import pytest
from actionspec import Caller
from actionspec.testing import REVISIONS, Harness
from mcp import Client

from support.serving import OverHttp

pytestmark = pytest.mark.anyio

NOT_FOUND = {"2026-07-28": -32602, "2025-11-25": -32002, "2025-06-18": -32002}

BOOKS = "library://books/{id}{?form,signed}"
LISTS = {
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}


@pytest.fixture(params=REVISIONS)
async def host(request, library):
    async with Harness(library.server, revision=request.param, caller=Caller("bea")) as host:
        yield host


async def listed(host, method):
    return {entry["name"]: entry for entry in (await host.request(method)).result[LISTS[method]]}


async def test_the_lists_hold_what_the_caller_may_use_and_then_the_features(host):
    resources, templates, prompts = [await listed(host, method) for method in LISTS]
    assert list(resources) == ["broken", "newest", "rules"]
    assert list(templates) == ["get_book", "member_read_never", "open_read_never", "page"]
    assert list(prompts) == ["member_read_never", "open_read_never", "review", "greet"]
    assert templates["get_book"] == {
        "uriTemplate": BOOKS,
        "name": "get_book",
        "title": "Book",
        "description": "Get a book from the catalogue.",
        "mimeType": "application/json",
    }
    assert prompts["review"]["description"].endswith("Deprecated: Ask a person.")
    assert prompts["review"]["arguments"] == [
        {"name": "id", "required": True, "description": "The book."},
        {"name": "tone", "required": False},
        {"name": "note", "required": False},
    ]


@pytest.mark.parametrize(
    ("path", "contents"),
    [
        ("books/7", {"mimeType": "application/json", "text": '{"id":7}'}),
        ("books/7?signed=true", {"mimeType": "application/json", "text": '{"id":7,"signed":true}'}),
        ("books/new", {"mimeType": "text/plain", "text": "1984"}),
        ("archive/a/b%20%C3%A9.md", {"mimeType": "text/markdown", "text": "a/b é.md"}),
        ("archive/12", {"mimeType": "image/png", "blob": base64.b64encode(b"12").decode()}),
        ("rules", {"mimeType": "text/plain", "text": "Hush."}),
    ],
)
async def test_a_resource_has_typed_variables_and_the_media_type_of_its_result(
    host, path, contents
):
    uri = f"library://{path}"
    assert (await host.read_resource(uri)).result["contents"] == [{"uri": uri, **contents}]


async def test_a_failed_read_is_a_protocol_error_that_holds_the_actions_error(host):
    for path, code, tag in [
        ("books/0", NOT_FOUND[host.revision], "NoBook"),
        ("books/seven", -32602, "InvalidInput"),
        ("broken", -32603, "InternalError"),
    ]:
        error = (await host.read_resource(f"library://{path}")).message["error"]
        assert (error["code"], error["data"]["_tag"]) == (code, tag)
        assert "hidden" not in str(error)


async def test_a_uri_that_leaves_its_folder_or_has_a_stray_key_names_no_resource(host):
    for path in [
        "archive/../key",
        "archive/a%2F..%2F..%2Fkey",
        "archive//etc/key",
        "archive/C:%5Ckey",
        "archive/a%00",
        "archive/a%FF",
        "books/7?from=hardback",
        "books/7?form=hardback&form=pamphlet",
        "shelves/1",
    ]:
        error = (await host.read_resource(f"library://{path}")).message["error"]
        assert error["code"] == NOT_FOUND[host.revision]
        assert error["data"] == {"uri": f"library://{path}"}


async def test_a_prompt_has_typed_arguments_and_an_empty_box_is_absent(host):
    reply = await host.get_prompt("review", {"id": "7", "tone": "", "note": "12"})
    text = {"type": "text", "text": '{"id":7,"note":"12"}'}
    assert reply.result["messages"] == [{"role": "user", "content": text}]
    assert (await host.get_prompt("review")).error["issues"][0]["path"] == ["id"]
    assert (await host.get_prompt("greet")).text == "Hello."
    assert (await host.get_prompt("get_book", {"id": "7"})).message["error"]["code"] == -32602


async def test_enums_and_booleans_complete_and_the_rest_is_left_to_features(host):
    review = {"type": "ref/prompt", "name": "review"}
    books = {"type": "ref/resource", "uri": BOOKS}
    for reference, name, start, values in [
        (review, "tone", "K", ["kind", "keen"]),
        (review, "tone", "x", []),
        (books, "form", "pa", ["paperback", "pamphlet"]),
        (books, "signed", "", ["true", "false"]),
        (books, "id", "", ["from features"]),
        ({"type": "ref/prompt", "name": "scoped_read_never"}, "mark", "", []),
    ]:
        params = {"ref": reference, "argument": {"name": name, "value": start}}
        reply = await host.request("completion/complete", params)
        assert reply.result["completion"]["values"] == values


async def test_an_action_that_is_no_tool_cannot_be_found_or_called_as_one(host):
    assert (await host.call("review", {"id": 7})).message["error"] == {
        "code": -32602,
        "message": "No action is named `review`.",
    }
    for tool in ("read_action", "describe_action"):
        assert (await host.call(tool, {"name": "review"})).error["_tag"] == "Refusal"
    assert (await host.call("search_actions", {"query": "review"})).value["actions"] == []


async def test_a_cursor_that_was_never_given_out_is_refused(host):
    for method in ["tools/list", *LISTS]:
        assert (await host.request(method, {"cursor": "x"})).message["error"]["code"] == -32602


@pytest.mark.parametrize("revision", REVISIONS)
async def test_the_signed_out_see_public_actions_and_nothing_of_features(library_server, revision):
    async with OverHttp(library_server.url, revision=revision) as host:
        assert list(await listed(host, "resources/list")) == ["broken", "newest"]
        assert list(await listed(host, "prompts/list")) == ["open_read_never", "review"]
        for name, values in [("form", ["hardback", "paperback", "pamphlet"]), ("id", [])]:
            reference = {"type": "ref/resource", "uri": BOOKS}
            params = {"ref": reference, "argument": {"name": name, "value": ""}}
            reply = await host.request("completion/complete", params)
            assert reply.result["completion"]["values"] == values
        await host.read_resource("library://rules")
        assert host.response.status_code == 401
        await host.get_prompt("greet")
        assert host.response.status_code == 401


@pytest.mark.parametrize("mode", ["2026-07-28", "legacy"])
async def test_the_official_client_reads_resources_and_prompts(library_server, mode):
    async with Client(library_server.url, mode=mode) as client:
        assert len((await client.list_resource_templates()).resource_templates) == 3
        assert (await client.read_resource("library://books/new")).contents[0].text == "1984"
        prompt = await client.get_prompt("review", {"id": "7"})
        assert prompt.messages[0].content.text == '{"id":7}'


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_server_without_features_declares_only_what_it_has(project, revision):
    action = "{description: D., caller: anyone, readOnly: true, success: text, prompt: true}"
    project.build(f"actions: {{a: {action}}}", handlers={"a": "def a(input, ctx): return 'A'"})
    async with Harness(project.server, revision=revision) as host:
        assert host.about["capabilities"].keys() & {"prompts", "resources"} == {"prompts"}
        assert list(await listed(host, "prompts/list")) == list(await host.list_tools()) == ["a"]
        assert (await host.get_prompt("a")).text == "A"
        assert (await host.get_prompt("b")).message["error"]["code"] == -32602
