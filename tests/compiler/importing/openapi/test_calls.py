"""From an API description, through import and build, to the request that its API gets."""

import base64
import json
from functools import partial
from pathlib import Path

import httpx2
import pytest
from actionspec import Caller
from actionspec.http import HttpApp
from actionspec.testing import Harness
from click.testing import CliRunner

from actionspec_codegen.commands import main
from support.project import Project
from support.upstream import MockUpstream

pytestmark = pytest.mark.anyio

SWAGGER = {
    "swagger": "2.0",
    "securityDefinitions": {"key": {"type": "apiKey", "in": "query", "name": "key"}},
    "paths": {
        "/notes?v=2": {
            "post": {
                "operationId": "note",
                "parameters": [
                    {"name": "key", "in": "query", "type": "string"},
                    {"name": "csv", "in": "query", "type": "array", "items": {"type": "integer"}},
                    {"name": "all", "in": "query", "type": "array", "collectionFormat": "multi"},
                    {"name": "bar", "in": "query", "type": "array", "collectionFormat": "pipes"},
                    {"name": "text", "in": "formData", "type": "string", "required": True},
                    {"name": "scan", "in": "formData", "type": "file"},
                ],
                "responses": {"200": {"description": "How many", "schema": {"type": "integer"}}},
            }
        }
    },
}
PNG = b"\x89PNG\x00\xff"
ENCODED = base64.b64encode(PNG).decode()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calls"))
    documents = {
        "shop": Path(__file__).with_name("shop.openapi.yaml"),
        "old": project.write("swagger.json", json.dumps(SWAGGER)),
    }
    for name, document in documents.items():
        out = project.root / f"specs/{name}.yaml"
        done = CliRunner().invoke(main, ["import", str(document), "--out", str(out)])
        assert (done.exit_code, done.stderr) == (0, "")
    return project.build()


@pytest.fixture(scope="module")
def upstream():
    with MockUpstream() as api:
        yield api


@pytest.fixture
def api(upstream):
    upstream.reset()
    return upstream


@pytest.fixture
def call(built, api):
    async def call(action, arguments, *, name="shop", approve=True):
        settings = {"base_url": api.url, "token": "ours"}
        create = partial(built.module(f"{name}.server").create_server, settings=settings)
        async with Harness(create, caller=Caller("ada"), approve=approve) as host:
            return await host.call(action, arguments)

    return call


def without_notes(reply):
    """The value of a reply that says it was trimmed."""
    assert "left out" in reply.value["_notes"][0]
    return {key: value for key, value in reply.value.items() if key != "_notes"}


async def test_one_name_in_three_places_is_three_fields(call, api):
    api.answer(status=204)
    reply = await call("rename", {"name": "a", "name_query": "b", "name_body": "c"})
    (sent,) = api.requests
    assert (sent.method, sent.target, sent.json) == ("PUT", "/users/a?name=b", {"name": "c"})
    assert reply.value == {}


async def test_a_list_as_the_whole_body_is_sent_as_a_list(call, api):
    users = [{"email": "a@example.com"}]
    api.answer([{"id": 1, "internal": True}])
    assert without_notes(await call("add_users", {"body": users})) == {"items": [{"id": 1}]}
    assert api.requests[0].json == users
    api.answer(status=204)
    assert (await call("add_users", {"body": []})).value == {}


async def test_each_parameter_is_sent_under_its_name_in_its_style(call, api):
    query = {"filter": {"state": "open"}, "ids": [1, 2], "tags": ["a", "b"], "top": 5}
    api.answer([1, "any"])
    reply = await call("find_users", query | {"where": {"a": 1}, "X-Trace": "t", "session": "s"})
    (sent,) = api.requests
    assert sent.query == [
        *[("filter[state]", "open"), ("ids", "1,2"), ("tags[]", "a"), ("tags[]", "b")],
        *[("$top", "5"), ("where", '{"a":1}')],
    ]
    assert (sent.headers["x-trace"], sent.cookies) == ("t", {"session": "s"})
    assert reply.value == [1, "any"]


async def test_an_all_of_body_has_all_its_fields_and_sends_null_but_no_default(call, api):
    fields = {"email": "a@example.com", "role": "admin", "note": None}
    assert (await call("edit_user", {"name": "a"} | fields)).ok
    assert api.requests[0].json == fields
    assert api.requests[0].headers["content-type"] == "application/merge-patch+json"


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("edit_user", {"name": "a", "email": "a@example.com", "id": 1}),
        ("add_users", {"body": [{"email": "a@example.com", "id": 1}]}),
        ("edit_user", {"name": "a", "email": "a@example.com", "role": "amdin"}),
        ("rename", {"name": "a", "Authorization": "Bearer theirs"}),
        ("rename", {"name": "a", "Cookie": "a=b"}),
        ("get_user", {"name": ".."}),
        ("pay", {"kind": "cash", "number": "4"}),
    ],
)
async def test_what_the_document_does_not_take_is_refused_and_not_sent(
    call, api, action, arguments
):
    assert (await call(action, arguments)).error["_tag"] == "InvalidInput"
    assert api.requests == []


async def test_a_type_that_holds_itself_runs_and_a_fragment_is_not_sent(call, api):
    tree = {"name": "a", "branches": [{"branches": [{"name": "c"}]}]}
    api.answer({"branches": [{"branches": [{"name": "c", "age": 3}]}]})
    assert without_notes(await call("plant", tree)) == {"branches": tree["branches"]}
    assert (api.requests[0].target, api.requests[0].json) == ("/trees", tree)


async def test_a_form_is_sent_as_a_form(call, api):
    api.answer(b"Hello", headers={"content-type": "text/plain"})
    reply = await call("sign_in", {"user": "a b", "password": "p&q", "device": {"name": "x"}})
    assert api.requests[0].form == [("user", "a b"), ("password", "p&q"), ("device[name]", "x")]
    assert reply.text == "Hello"


async def test_a_multipart_body_carries_a_file(call, api):
    picture = {"picture": ENCODED, "picture_filename": "me.png"}
    assert (await call("upload", {"id": 1, "kind": "png", "caption": "Me"} | picture)).ok
    assert api.requests[0].path == "/pictures/1.png"
    parts = [(part.name, part.filename, part.content) for part in api.requests[0].parts]
    assert parts == [("caption", None, b"Me"), ("picture", "me.png", PNG)]


async def test_bytes_travel_both_ways(call, api):
    api.answer(PNG, headers={"content-type": "image/png"})
    reply = await call("replace", {"id": 1, "kind": "png", "body": ENCODED})
    assert (api.requests[0].headers["content-type"], api.requests[0].body) == ("image/png", PNG)
    assert ENCODED in json.dumps(reply.result["content"])


async def test_an_answer_that_breaks_its_description_succeeds_and_is_trimmed(call, api):
    api.answer({"id": 0, "email": None, "role": "owner", "password": "p", "hash": "h"})
    assert without_notes(await call("get_user", {"name": "a"})) == {"id": 0, "role": "owner"}


async def test_a_union_is_a_flat_input_and_its_answer_is_merged(call, api):
    api.answer({"kind": "voucher", "number": "4", "till": 2})
    reply = await call("pay", {"kind": "cash", "till": 2})
    assert api.requests[0].json == {"kind": "cash", "till": 2}
    assert reply.value == {"kind": "voucher", "number": "4", "till": 2}


async def test_a_union_beside_parameters_is_one_field(call, api):
    assert (await call("pay_into", {"account": 1, "body": {"kind": "cash"}})).ok
    (sent,) = api.requests
    assert (sent.path, sent.json) == ("/accounts/1/payments", {"kind": "cash"})


async def test_a_redirect_that_is_the_only_answer_gives_its_address(call, api):
    api.answer(status=302, headers={"location": f"{api.url}/shop.zip"})
    assert (await call("download", {})).value == {"location": f"{api.url}/shop.zip"}
    assert len(api.requests) == 1


async def test_a_path_value_stays_one_segment(call, api):
    assert (await call("get_user", {"name": "a/b?c"})).ok
    assert api.requests[0].target == "/users/a%2Fb%3Fc"


async def test_a_declined_write_is_not_sent(call, api):
    reply = await call("rename", {"name": "a"}, approve=False)
    assert (reply.error["_tag"], api.requests) == ("ApprovalDenied", [])


async def test_a_callers_authorization_never_reaches_the_upstream(built, api):
    server = built.server("shop", settings={"base_url": api.url, "token": "ours"})
    app = HttpApp(server, tokens={"theirs": Caller("ada")}, rest=True)
    headers = {"Authorization": "Bearer theirs", "Cookie": "a=b"}
    async with (
        app.lifespan(),
        httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers=headers) as http,
    ):
        reply = await http.post("http://127.0.0.1/api/get_user", json={"name": "a"})
    assert reply.status_code == 200
    assert api.requests[0].headers.get_list("authorization") == ["Bearer ours"]
    assert "theirs" not in str(api.requests[0].headers.raw) and not api.requests[0].cookies


async def test_swaggers_collections_forms_and_keys_are_sent_as_it_defines_them(call, api):
    api.answer(7)
    lists = {"csv": [1, 2], "all": [3, 4], "bar": [5, 6]}
    reply = await call("note", lists | {"text": "Hi", "scan": ENCODED}, name="old")
    (sent,) = api.requests
    assert sorted(sent.query) == [
        *[("all", "3"), ("all", "4"), ("bar", "5|6"), ("csv", "1,2"), ("key", "ours"), ("v", "2")]
    ]
    assert [(part.name, part.content) for part in sent.parts] == [("text", b"Hi"), ("scan", PNG)]
    assert reply.value == {"value": 7}
