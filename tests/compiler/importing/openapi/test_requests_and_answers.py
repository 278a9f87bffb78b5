"""What an imported action sends, and what it makes of the answer, for the habits of real APIs."""

import base64
import json
from functools import partial

import pytest
from actionspec import Caller
from actionspec.testing import Harness

from support.descriptions import (
    BEARER,
    TEXT,
    WHOLE,
    Result,
    content,
    operation,
    posted,
    record,
    ref,
)
from support.project import Project
from support.upstream import MockUpstream

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\x00\xff"
BYTES = base64.b64encode(PNG).decode()
BINARY, FLAG = TEXT | {"format": "binary"}, {"type": "boolean"}
JSON, FORM, MULTIPART = (
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
)
JSON_PATCH, MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"


def listed(items):
    return {"type": "array", "items": items}


def offering(schema, *media_types):
    return {"content": {media_type: {"schema": schema} for media_type in media_types}}


def given(place, name, schema=TEXT, **keys):
    return {"in": place, "name": name, "schema": schema} | keys


def headed(response, **headers):
    return response | {"headers": {n.replace("_", "-"): {"schema": s} for n, s in headers.items()}}


OPTIONS = record(dryRun=listed(TEXT), seconds=WHOLE, preconditions=record(uid=TEXT))
NEEDS_A = record(a=TEXT) | {"required": ["a"]}
THING = record(id=WHOLE, location=TEXT)
FILES = record(
    any=listed({}),
    png=TEXT | {"contentMediaType": "image/png"},
    pdf=TEXT,
    photo={},
    encoded=TEXT | {"contentMediaType": "image/png", "contentEncoding": "base64"},
    csv=TEXT,
    rows=listed(record(n=WHOLE)),
)
PART_TYPES = {"pdf": "application/pdf", "photo": "image/png, image/jpeg", "csv": "text/csv"}
ENCODING = {name: {"contentType": media_type} for name, media_type in PART_TYPES.items()}
PROFILE = record(bio=TEXT | {"nullable": True}, tags=listed(TEXT), prefs={})
PHOTO = BINARY | {"nullable": True}


def profile(**fields):
    return {
        "requestBody": offering(record(**PROFILE["properties"], **fields), JSON, FORM, MULTIPART)
    }


ACTIONS = {
    "edit_profile": ("patch", profile(photo=PHOTO)),
    "edit_shown": ("patch", profile(photo=PHOTO | {"readOnly": True})),
    "edit_plain": ("patch", profile()),
    "drop": (
        "delete",
        {
            "body": OPTIONS,
            "parameters": [given("query", "dryRun"), given("query", "seconds", WHOLE)],
        },
    ),
    "drop_with": ("delete", {"requestBody": content(record(why=TEXT)) | {"required": True}}),
    "poke": (
        "post",
        {"requestBody": content(record(a=TEXT) | {"required": ["a"]}) | {"required": False}},
    ),
    "ack": ("post", {"body": {"anyOf": [NEEDS_A, {"type": "null"}]}}),
    "snooze": ("post", {"body": NEEDS_A | {"default": {"a": "b"}}}),
    "by_ids": ("get", {"parameters": [given("query", "ids", listed(WHOLE))]}),
    "by_joined": ("get", {"parameters": [given("query", "ids", listed(WHOLE), explode=False)]}),
    "by_header": ("get", {"parameters": [given("header", "ids", listed(WHOLE))]}),
    "all_by_header": (
        "get",
        {"parameters": [given("header", "ids", listed(WHOLE) | {"default": []})]},
    ),
    "tag_form": ("post", {"requestBody": content(record(ids=listed(TEXT)), FORM)}),
    "tag_parts": ("post", {"requestBody": content(record(ids=listed(TEXT)), MULTIPART)}),
    "say": ("post", {"requestBody": content(TEXT, "text/markdown")}),
    "merge": ("patch", {"requestBody": offering({"type": "object"}, JSON_PATCH, MERGE_PATCH)}),
    "steps": ("patch", {"requestBody": offering(listed({}), MERGE_PATCH, JSON_PATCH)}),
    "only_steps": ("patch", {"requestBody": offering({"type": "object"}, JSON_PATCH)}),
    "attach": ("post", {"requestBody": offering(record(file=BINARY), JSON, MULTIPART)}),
    "attach_either": (
        "post",
        {"requestBody": content({"oneOf": [record(file=BINARY), record(url=TEXT)]}, MULTIPART)},
    ),
    "files": (
        "post",
        {"requestBody": {"content": {MULTIPART: {"schema": FILES, "encoding": ENCODING}}}},
    ),
    "related": ("post", {"requestBody": content(record(a=TEXT), "multipart/related")}),
    "picture": ("put", {"requestBody": content(BINARY, "image/*") | {"required": True}}),
    "versioned": (
        "post",
        {
            "requestBody": content(record(a=TEXT), f"{JSON}; version=2"),
            "responses": {"200": content(THING, f"{JSON}; version=2")},
        },
    ),
    "dated": (
        "get",
        {
            "parameters": [
                given("header", "X-Version", TEXT | {"default": "2024-01"}),
                given("header", "X-Kind", {"enum": ["only"]}, required=True),
                given("header", "Accept", {"enum": ["application/vnd.a+json"]}, required=True),
                given("query", "size", WHOLE | {"default": 5}),
            ]
        },
    ),
    "history": (
        "get",
        {
            "parameters": [
                given("query", "token", required=True, description="Authentication token")
            ]
        },
    ),
    "post_form": (
        "post",
        {
            "requestBody": content(
                record(token=TEXT | {"description": "Your API token."}, text=TEXT)
                | {"required": ["token"]},
                FORM,
            )
        },
    ),
    "link_crm": ("post", {"body": record(api_key=TEXT | {"description": "Your API key there."})}),
    "adopt": ("post", {"body": ref("Pet")}),
    "confirm_email": ("post", {"parameters": [given("query", "token", required=True)]}),
    "admin": ("get", {"security": [{"adminKey": []}]}),
    "either": ("get", {"security": [{"adminKey": []}, {"bearer": []}]}),
    "by_password": ("get", {"security": [{"basic": []}]}),
    "status": ("get", {"security": []}),
    "overlap": ("post", {"body": {"oneOf": [record(name=TEXT), record(name=TEXT, flag=FLAG)]}}),
    "labels": ("post", {"body": record(labels=record(reserved=False))}),
    "wait": (
        "post",
        {
            "body": record(
                pause=TEXT | {"format": "duration", "example": "15s"},
                port=TEXT | {"format": "int-or-string"},
                day=TEXT | {"format": "date", "example": "2024-01-01"},
            )
        },
    ),
    "find": ("query", {"body": record(q=TEXT)}),
    "filter": (
        "get",
        {
            "parameters": [
                {"in": "querystring", "name": "q"} | content(record(a=WHOLE, b=TEXT), FORM)
            ]
        },
    ),
    "select": (
        "get",
        {"parameters": [{"in": "querystring", "name": "q"} | content(record(a=WHOLE))]},
    ),
    "join": (
        "post",
        {
            "responses": {
                "200": content(record(ok=FLAG)),
                "default": content(record(ok=FLAG, error=TEXT)),
            }
        },
    ),
    "job": ("get", {"answer": record(id=WHOLE, success=FLAG, message=TEXT)}),
    "thing": ("get", {"answer": THING}),
    "pet": ("get", {"answer": ref("Pet")}),
    "shape": ("get", {"answer": ref("Shape")}),
    "make": (
        "post",
        {
            "responses": {
                "201": headed(content(THING), Location=TEXT, X_Left=WHOLE, Set_Cookie=TEXT)
            }
        },
    ),
    "things": ("get", {"answer": listed(THING), "parameters": [given("query", "page", WHOLE)]}),
    "linked": ("get", {"responses": {"200": headed(content(listed(THING)), Link=TEXT)}}),
    "undescribed": ("post", {"responses": {"200": {"description": "Done."}}}),
    "untyped": ("get", {"answer": record(user={"items": THING})}),
    "raw": ("get", {"answer": TEXT}),
    "logo": ("get", {"responses": {"200": offering(BINARY, "image/png", "image/jpeg")}}),
    "report": ("get", {"responses": {"200": offering(THING, JSON, "text/csv")}}),
    "log": ("get", {"responses": {"200": offering(TEXT, "text/plain", JSON)}}),
}
SCHEMAS = {
    "Pet": record(kind=TEXT) | {"discriminator": {"propertyName": "kind"}},
    "Dog": {"allOf": [ref("Pet"), record(tricks=WHOLE, chip=TEXT | {"writeOnly": True})]},
    "Puppy": {"allOf": [ref("Dog"), record(mother=ref("Pet"))]},
    "Shape": record(kind=TEXT) | {"discriminator": {"propertyName": "kind"}},
}
SCHEMES = {
    "bearer": BEARER,
    "adminKey": {"type": "apiKey", "in": "header", "name": "X-Admin"},
    "basic": {"type": "http", "scheme": "basic"},
}
SETTINGS = {"token": "ours", "admin_key": "root", "basic_username": "key"}


@pytest.fixture(scope="module")
def imported():
    paths = {
        f"/{name}": {method: operation(name, **keys)} for name, (method, keys) in ACTIONS.items()
    }
    paths["/copy"] = {"additionalOperations": {"COPY": operation("copy")}}
    return Result(paths, SCHEMAS, SCHEMES, version="3.2.0", security=[{"bearer": []}])


@pytest.fixture(scope="module")
def built(imported, tmp_path_factory):
    with MockUpstream() as api:
        yield Project(tmp_path_factory.mktemp("habits")).build(imported.text.encode()), api


@pytest.fixture
async def serving(built):
    project, api = built
    create = partial(project.server, settings=SETTINGS | {"base_url": api.url})
    async with Harness(create, caller=Caller("ada"), approve=True) as host:
        yield host, api


@pytest.fixture
def send(serving):
    """Returns the request that a call makes, or None if the call is refused."""
    host, api = serving

    async def send(action, **arguments):
        api.reset()
        reply = await host.call(action, arguments)
        assert api.requests or reply.error["_tag"] == "InvalidInput"
        return api.requests[0] if api.requests else None

    return send


@pytest.fixture
def read(serving):
    host, api = serving

    async def read(action, body, **headers):
        api.answer(body, headers={name.replace("_", "-"): text for name, text in headers.items()})
        return await host.call(action, {})

    return read


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("drop", {"dryRun": "All"}),
        *((name, {}) for name in ("poke", "ack", "snooze", "say", "merge")),
    ],
)
async def test_an_optional_body_that_nothing_fills_is_not_sent(send, action, arguments):
    sent = await send(action, **arguments)
    assert (sent.body, sent.headers.get("content-type")) == (b"", None)
    assert sent.query == list(arguments.items())


async def test_a_required_body_is_sent_even_if_it_is_empty(send):
    assert (await send("drop_with")).json == {}


async def test_a_dry_run_is_repeated_in_a_body_that_would_override_the_query(send):
    sent = await send("drop", dryRun="All", seconds=5, preconditions={"uid": "u"})
    assert sent.json == {"dryRun": ["All"], "seconds": 5, "preconditions": {"uid": "u"}}


@pytest.mark.parametrize(
    ("action", "arguments", "media_type"),
    [
        ("merge", {"body": {"a": 1}}, MERGE_PATCH),
        ("steps", {"body": [{"op": "remove"}]}, JSON_PATCH),
        ("only_steps", {"body": [{"op": "remove"}]}, JSON_PATCH),
        ("versioned", {"a": "b"}, f"{JSON}; version=2"),
        ("say", {"body": "# Hi"}, "text/markdown"),
        ("picture", {"body": BYTES, "content_type": "image/png"}, "image/png"),
    ],
)
async def test_a_body_has_the_media_type_that_fits_it(send, action, arguments, media_type):
    assert (await send(action, **arguments)).headers["content-type"] == media_type


async def test_an_answers_version_is_asked_for(send):
    assert (await send("versioned")).headers["accept"] == f"{JSON}; version=2"


@pytest.mark.parametrize("action", ["attach", "attach_either"])
async def test_a_file_goes_as_a_part_and_not_as_base64(send, action):
    sent = await send(action, file=BYTES, file_filename="a.png")
    assert sent.parts == [("file", "a.png", "image/png", PNG)]


@pytest.mark.parametrize("action", ["edit_profile", "edit_shown", "edit_plain"])
async def test_a_body_with_no_file_in_it_goes_as_json(send, action):
    sent = await send(action, **(body := {"bio": None, "tags": [], "prefs": {"a": 1}}))
    assert (sent.headers["content-type"], sent.json) == (JSON, body)


async def test_an_optional_file_makes_the_body_multipart_and_a_null_removes_it(send):
    sent = await send("edit_profile", tags=["a", "b"], prefs={"a": 1}, photo=BYTES)
    assert [(part.name, part.content) for part in sent.parts] == [
        ("tags", b"a"),
        ("tags", b"b"),
        ("prefs", b'{"a":1}'),
        ("photo", PNG),
    ]
    assert (await send("edit_profile", photo=None)).json == {"photo": None}


@pytest.mark.parametrize("prefs", [[1, 2], "123"])
async def test_a_field_of_any_type_stays_json_beside_a_file(send, prefs):
    sent = await send("edit_profile", prefs=prefs, photo=BYTES)
    assert [json.loads(part.content) for part in sent.parts if part.name == "prefs"] == [prefs]


@pytest.mark.parametrize("lost", [{"bio": None}, {"tags": []}])
async def test_what_only_json_can_carry_is_refused_beside_a_file(send, lost):
    assert await send("edit_profile", photo=BYTES, **lost) is None


def test_a_required_file_makes_every_body_multipart_and_a_note_says_so():
    body = offering(record(file=BINARY) | {"required": ["file"]}, JSON, MULTIPART)
    result = Result({"/a": {"post": operation("a", requestBody=body)}})
    assert result.actions["a"]["http"]["encoding"] == "multipart"
    assert result.notes == (
        f"a: its body is sent as {MULTIPART} for `file`, so it takes no null or empty list",
    )


async def test_each_way_to_describe_a_part_gives_its_name_and_its_type(send):
    files = {"any": [BYTES, BYTES], "any_filename": ["a.png", "b.gif"], "png": BYTES, "pdf": BYTES}
    files |= {"photo": BYTES, "photo_type": "image/jpeg"}
    sent = await send("files", **files, encoded=BYTES, csv="a,b", rows=[{"n": 1}, {"n": 2}])
    assert sent.parts == [
        ("any", "a.png", "image/png", PNG),
        ("any", "b.gif", "image/gif", PNG),
        ("png", "png", "image/png", PNG),
        ("pdf", "pdf", "application/pdf", PNG),
        ("photo", "photo", "image/jpeg", PNG),
        ("encoded", None, "image/png", BYTES.encode()),
        ("csv", None, "text/csv", b"a,b"),
        ("rows", None, JSON, b'{"n":1}'),
        ("rows", None, JSON, b'{"n":2}'),
    ]


async def test_any_multipart_type_has_a_boundary(send):
    sent = await send("related", a="b")
    assert sent.headers["content-type"].startswith("multipart/related; boundary=")
    assert [part.content for part in sent.parts] == [b"b"]


async def test_a_headers_default_is_sent_and_a_querys_is_not(send):
    sent = await send("dated")
    headers = [sent.headers[name] for name in ("x-version", "x-kind", "accept")]
    assert (headers, sent.query) == (["2024-01", "only", "application/vnd.a+json"], [])
    assert (await send("dated", **{"X-Version": "2025"})).headers["x-version"] == "2025"


async def test_a_parameter_that_is_the_credential_comes_from_the_setting(send):
    assert (await send("history")).query == [("token", "ours")]
    assert (await send("post_form", text="Hi")).form == [("token", "ours"), ("text", "Hi")]
    assert await send("history", token="theirs") is None
    assert (await send("confirm_email", token="mailed")).query == [("token", "mailed")]
    assert (await send("link_crm", api_key="theirs")).json == {"api_key": "theirs"}


@pytest.mark.parametrize(
    ("action", "credentials"),
    [
        ("admin", {"x-admin": "root"}),
        ("either", {"authorization": "Bearer ours"}),
        ("by_password", {"authorization": "Basic " + base64.b64encode(b"key:").decode()}),
        ("status", {}),
    ],
)
async def test_an_operation_gets_its_own_credential_and_no_other(send, action, credentials):
    headers = (await send(action)).headers
    assert {n: headers[n] for n in ("authorization", "x-admin") if n in headers} == credentials


def test_a_scheme_with_a_users_flow_and_a_clients_says_how_to_send_a_users_token():
    flows = {
        "clientCredentials": {"tokenUrl": "/token"},
        "authorizationCode": {"tokenUrl": "/token"},
    }
    parts = (
        {"/a": {"get": operation(security=[{"o": []}])}},
        {},
        {"o": {"type": "oauth2", "flows": flows}},
    )
    assert "--security bearer" in Result(*parts).notes[0]
    (upstream,) = Result(*parts, choices={"security": "bearer"}).contract.upstreams.values()
    assert (upstream.headers, upstream.auth) == ({"Authorization": "Bearer {settings.token}"}, None)


@pytest.mark.parametrize("body", [{"name": "a"}, {"name": "a", "flag": True}])
async def test_each_member_of_a_union_that_overlaps_can_be_sent(send, body):
    assert (await send("overlap", body=body)).json == body


async def test_a_body_that_is_a_base_takes_the_fields_of_its_subtypes(send):
    dog = {"kind": "Dog", "tricks": 2}
    assert (await send("adopt", body=dog)).json == dog


async def test_an_object_that_forbids_one_key_takes_the_others(send):
    assert (await send("labels", labels={"a": 1})).json == {"labels": {"a": 1}}
    assert await send("labels", labels={"reserved": 1}) is None


async def test_only_a_check_that_its_own_example_fails_is_dropped(send, imported):
    for arguments in ({"pause": "15s"}, {"port": 8080}, {"port": "http"}):
        assert (await send("wait", **arguments)).json == arguments
    assert await send("wait", day="soon") is None
    assert (
        "wait: body/pause: dropped `format: duration`, which its own example fails"
        in imported.notes
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"requestBody": {"content": {JSON: {"schema": ref("Job"), "example": {"ids": ["x"]}}}}},
        {
            "requestBody": {
                "content": {
                    JSON: {"schema": ref("Job"), "examples": {"a": {"value": {"ids": ["x"]}}}}
                }
            }
        },
        {"parameters": [given("query", "id", ref("Id"), examples={"a": {"value": "x"}})]},
    ],
)
def test_an_example_counts_wherever_it_stands(keys):
    schemas = {
        "Job": record(ids=listed(ref("Id"))),
        "Id": TEXT | {"format": "uuid", "maxLength": 40},
    }
    result = Result({"/a": {"post": operation("a", **keys)}}, schemas)
    assert result.types["Id"] == {"type": "string", "maxLength": 40}


def test_a_bases_example_takes_no_check_from_a_subtype():
    base = record(kind=TEXT | {"example": "cat"})
    result = posted({"allOf": [base, record(kind={"enum": ["dog"]})]})
    assert (result.actions["a"]["input"], result.notes) == ({"kind?": {"enum": ["dog"]}}, ())


async def test_the_methods_and_query_strings_of_openapi_3_2_are_sent(send, imported):
    found = await send("find", q="a")
    assert (found.method, found.json, imported.actions["find"]["readOnly"]) == (
        "QUERY",
        {"q": "a"},
        True,
    )
    assert ((await send("copy")).method, imported.actions["copy"]["readOnly"]) == ("COPY", False)
    assert (await send("filter", a=1, b="c d")).query == [("a", "1"), ("b", "c d")]
    assert (await send("select", q={"a": 1})).target == "/select?%7B%22a%22%3A1%7D"


async def test_a_flag_that_says_it_failed_is_an_error_unless_it_is_data(read):
    error = (await read("join", {"ok": False, "error": "not_in_room"})).error
    assert (error["_tag"], "not_in_room" in error["message"]) == ("Refusal", True)
    assert (await read("join", {"ok": True})).value == {"ok": True}
    assert (await read("job", {"id": 1, "success": False})).value == {"id": 1, "success": False}


def test_a_flag_that_most_answers_have_goes_on_the_upstream():
    paths = {f"/{name}": {"get": operation(name, answer=record(ok=FLAG))} for name in "ab"}
    result = Result(paths)
    assert result.spec["upstreams"]["api"]["failWhen"]["field"] == "{body.ok}"
    assert result.text.count("failWhen") == 1


async def test_what_breaks_the_description_is_named_and_the_rest_arrives(read):
    value = (await read("thing", {"id": {}, "location": "here", "cursor": "c"})).value
    notes = " ".join(value.pop("_notes"))
    assert (value, "id" in notes, "cursor" in notes) == ({"location": "here"}, True, True)


async def test_a_subtype_keeps_its_fields_at_any_depth(read):
    puppy = {"kind": "Puppy", "tricks": 1, "mother": {"kind": "Dog", "tricks": 2}}
    assert (await read("pet", puppy)).value == puppy
    assert "chip" not in (await read("pet", {"kind": "Dog", "chip": "c"})).value
    assert (await read("shape", {"kind": "Disc", "r": 1})).value == {"kind": "Disc", "r": 1}


async def test_declared_headers_stand_beside_the_bodys_fields(read, imported):
    reply = await read(
        "make", {"id": 1, "location": "Oslo"}, Location="/1", X_Left="9", Set_Cookie="a=b"
    )
    assert reply.value == {"id": 1, "location": "Oslo", "location_header": "/1", "x_left": 9}
    assert any("make" in note and "set-cookie" in note for note in imported.notes)


@pytest.mark.parametrize("action", ["things", "linked"])
async def test_a_list_names_its_next_page_whether_or_not_link_is_declared(read, action):
    url = "https://api.example/things?page=2"
    value = (await read(action, [{"id": 1}], Link=f'<{url}>; rel="next"')).value
    assert (value["items"], value["next"]) == ([{"id": 1}], url)
    assert (await read(action, [])).value == {"items": []}


@pytest.mark.parametrize("action", ["undescribed", "untyped"])
async def test_what_has_no_stated_type_is_passed_through(read, action):
    assert (await read(action, {"user": {"name": "Ada"}})).value == {"user": {"name": "Ada"}}


async def test_json_that_is_said_to_be_a_string_arrives_as_it_is(read):
    assert (await read("raw", {"keys": []})).value == {"value": {"keys": []}}


async def test_an_image_is_an_image_block(read):
    (block,) = (await read("logo", PNG, content_type="image/png")).result["content"]
    assert (block["type"], block["data"]) == ("image", BYTES)
    assert (await read("logo", PNG, content_type="binary/octet-stream")).ok


async def test_each_declared_media_type_is_read(read):
    assert (await read("report", {"id": 1})).value == {"id": 1}
    assert (await read("report", b"id\n1", content_type="text/csv")).value == {"content": "id\n1"}


async def test_a_long_log_keeps_its_end(read):
    reply = await read("log", b"line\n" * 30_000 + b"the end", content_type="text/plain")
    assert "the end" in reply.text and len(json.dumps(reply.text)) < 150_000


@pytest.mark.parametrize("action", ["by_ids", "by_joined", "by_header", "tag_form", "tag_parts"])
async def test_an_empty_list_that_cannot_be_sent_is_refused(send, imported, action):
    assert imported.input(action)["properties"]["ids"]["minItems"] == 1
    assert await send(action, ids=[]) is None
    assert await send(action) is not None


async def test_a_header_whose_default_is_an_empty_list_is_not_sent(send):
    assert "ids" not in (await send("all_by_header")).headers


async def test_a_body_arrives_where_only_204_is_declared(read):
    assert (await read("drop", {"job": 9})).value == {"body": {"job": 9}}
    assert (await read("drop", b"")).value == {}


@pytest.mark.parametrize(
    ("fields", "has_next"),
    [({"rows": listed(TEXT)}, True), ({"rows": listed(TEXT), "has_more": FLAG}, False), ({"a": TEXT}, False)],
)  # fmt: skip
def test_a_page_with_no_way_on_of_its_own_gets_the_link(fields, has_next):
    paged = operation("a", answer=record(**fields), parameters=[given("query", "page", WHOLE)])
    assert ("next?" in Result({"/a": {"get": paged}}).actions["a"]["success"]) == has_next
