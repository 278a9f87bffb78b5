"""A request holds what the caller gave: no body that nothing fills, and no filter that is lost."""

import base64

import pytest
from actionspec import Caller

pytestmark = pytest.mark.anyio

SPEC = """
upstreams:
  api: {url: "{settings.base_url}"}
  scoped: {url: "{settings.base_url}", query: {org: "{caller.claims.org}"}}
actions:
  delete: {input: &policy {"policy?": string}, http: {request: DELETE /x, body: [policy]}}
  delete_always: {input: *policy, http: {request: DELETE /x, body: [policy], optionalBody: false}}
  delete_whole: {input: {"body?": any}, http: {request: DELETE /x, body: "{body}"}}
  delete_fixed: {input: *policy, http: {request: DELETE /x, body: {kind: Options, policy: "{policy}"}}}
  post: {input: *policy, http: {request: POST /x, body: [policy]}}
  post_optional:
    input: *policy
    http: {request: POST /x, body: [policy], optionalBody: true, headers: {Content-Type: application/json}}
  form: {input: *policy, http: {request: POST /x, body: [policy], encoding: form, optionalBody: true}}
  parts: {input: *policy, http: {request: POST /x, body: [policy], encoding: multipart, optionalBody: true}}
  dry_run:
    input: {"policy?": string, "dryRun?": string}
    http: {request: DELETE /x, query: [dryRun], body: {dryRun: ["{dryRun}"], policy: "{policy}"}, optionalBody: true}

  by_claim: {http: {request: GET /x, query: {org: "{caller.claims.org}"}}}
  by_header: {http: {request: GET /x, headers: {X-Org: "{caller.claims.org}"}}}
  by_nested_claim: {http: {request: GET /x, query: {filter: {value: {org: "{caller.claims.org}", a: b}}}}}
  by_upstream: {http: {upstream: scoped, request: GET /x}}
  purge: {input: {ids: list<integer>}, http: {request: DELETE /x, query: [ids]}}
  purge_joined: {input: {ids: list<integer>}, http: {request: DELETE /x, query: {ids: {value: "{ids}", explode: false}}}}
  purge_some: {input: {"ids?": list<integer>}, http: {request: DELETE /x, query: [ids]}}
  purge_where: {input: {ids: object}, http: {request: DELETE /x, query: [ids]}}
  purge_form: {input: {ids: list<integer>}, http: {request: POST /x, encoding: form, body: {ids: {value: "{ids}", style: form}}}}
  purge_parts: {input: {"ids?": list<integer>}, http: {request: POST /x, encoding: multipart, body: [ids]}}
  parts_by_default:
    input: {ids: {type: list<string>, default: []}, rows: list<object>}
    http: {request: POST /x, encoding: multipart, body: [ids, rows]}
  look_up: {input: {ids: list<integer>}, http: {request: GET /x, query: [ids]}}
  search: {input: {"ids?": list<integer>}, http: {request: GET /x, query: [ids]}}
  search_joined: {input: &ids {"ids?": list<integer>}, http: {request: GET /x, query: {ids: {value: "{ids}", explode: false}}}}
  search_where: {input: {"ids?": object}, http: {request: GET /x, query: [ids]}}
  search_json: {input: *ids, http: {request: GET /x, query: {ids: {value: "{ids}", style: json}}}}
  search_all: {input: {ids: {type: list<integer>, default: []}}, http: {request: GET /x, query: [ids], headers: [ids]}}
  purge_piped: {input: *ids, http: {request: POST /x, encoding: form, bodyStyle: pipeDelimited, body: [ids]}}
  purge_each: {input: *ids, http: {request: POST /x, encoding: multipart, body: {ids: {value: "{ids}", style: json, explode: true}}}}
  tag: {input: {ids: {type: list<integer>, default: []}}, http: {request: POST /x, query: [ids]}}

  upload:
    input: {files: list<string>, "names?": list<string>, "types?": list<string>, "tags?": list<object>}
    http:
      request: POST /x
      encoding: multipart/related
      body:
        files: {value: "{files}", style: file, filename: "{names}", contentType: "{types}"}
        tags: {value: "{tags}", style: json, explode: true}
  replace:
    input: {"file?": string, "name?": string, "type?": string}
    http:
      request: PATCH /x
      encoding: [json, multipart]
      body: {file: &file {value: "{file}", style: file, filename: "{name}", contentType: "{type}"}}
  retitle:
    input: {"file?": string, "name?": string, type: {type: string, default: image/png}}
    http: {request: PATCH /x, encoding: multipart, body: {file: *file, title: "{name}"}}
  set_value: {input: {value: integer | number}, success: integer | number, http: {request: PUT /x, body: [value]}}
  either:
    input: {"file?": string, tags: {type: list<string>, default: []}}
    http:
      request: PATCH /x
      encoding: [application/merge-patch+json, multipart]
      body: {file: {value: "{file}", style: file}, tags: "{tags}"}
  versioned: {input: *policy, http: {request: POST /x, body: [policy], encoding: "application/json; version=2"}}
  copy: {input: {q: any}, http: {request: COPY /x, query: "{q}"}}
""".replace("http: {request", "http: {upstream: api, request").replace(
    "      request", "      upstream: api\n      request"
)


@pytest.mark.parametrize(
    ("action", "arguments", "body"),
    [
        ("delete", {}, None),
        ("delete", {"policy": "a"}, b'{"policy":"a"}'),
        ("delete_always", {}, b"{}"),
        ("delete_whole", {"body": {}}, None),
        ("delete_whole", {"body": []}, b"[]"),
        ("delete_fixed", {}, b'{"kind":"Options"}'),
        ("post", {}, b"{}"),
        ("post_optional", {}, None),
        ("form", {}, None),
        ("form", {"policy": "a"}, b"policy=a"),
        ("parts", {}, None),
        ("dry_run", {"dryRun": "All"}, None),
        ("dry_run", {"dryRun": "All", "policy": "a"}, b'{"dryRun":["All"],"policy":"a"}'),
    ],
)
async def test_an_optional_body_that_nothing_fills_is_not_sent(calls, api, action, arguments, body):
    await calls.ok(action, **arguments)
    [request] = api.requests
    assert (request.body, "content-type" in request.headers) == (body or b"", body is not None)


@pytest.mark.parametrize("action", ["by_claim", "by_header", "by_nested_claim", "by_upstream"])
async def test_an_empty_claim_is_forbidden(connect, api, action):
    async with connect() as calls:
        for org in ([], {}, "", [""]):
            calls.caller = Caller("ada", claims={"org": org})
            await calls.error("Forbidden", action)
        assert api.requests == []
        calls.caller = Caller("ada", claims={"org": ["acme"]})
        await calls.ok(action)


@pytest.mark.parametrize(
    ("action", "ids"),
    [
        *((action, []) for action in ("purge", "purge_joined", "purge_some", "purge_form", "look_up")),
        *((f"purge_{how}", []) for how in ("parts", "piped", "each")),
        ("purge_where", {}),
        ("purge_where", {"state": "old", "id": []}),
    ],
)  # fmt: skip
async def test_an_empty_filter_is_refused(calls, api, action, ids):
    [issue] = (await calls.error("InvalidInput", action, ids=ids))["issues"]
    assert (issue["path"], api.requests) == (["ids"], [])


async def test_a_list_that_is_empty_by_default_is_left_out(calls, api):
    await calls.ok("search_all", ids=[])
    await calls.ok("tag")
    assert [(r.target, "ids" in r.headers) for r in api.requests] == [("/x", False)] * 2


async def test_a_read_takes_an_optional_filter_that_is_empty(calls, api):
    for action in ("search", "search_joined", "search_json"):
        await calls.ok(action, ids=[])
    await calls.ok("search_where", ids={})
    assert [request.query for request in api.requests] == [[], [("ids", "")], [("ids", "[]")], []]


async def test_an_empty_list_is_a_part_only_where_a_full_one_is_json(calls, api):
    await calls.ok("parts_by_default", rows=[])
    assert api.requests[0].parts == [("rows", None, "application/json", b"[]")]


async def test_each_file_and_each_object_of_a_list_is_a_part(calls, api):
    files = [base64.b64encode(data).decode() for data in (b"\x89PNG", b"two")]
    tags = [{"a": 1}, {"b": 2}]
    await calls.ok("upload", files=files, names=["a", "b.txt"], types=["image/png"], tags=tags)
    assert api.requests[0].headers["content-type"].startswith("multipart/related; boundary=")
    assert api.requests[0].parts == [
        ("files", "a", "image/png", b"\x89PNG"),
        ("files", "b.txt", "text/plain", b"two"),
        ("tags", None, "application/json", b'{"a":1}'),
        ("tags", None, "application/json", b'{"b":2}'),
    ]


@pytest.mark.parametrize(
    ("action", "arguments", "field"),
    [
        ("replace", {"name": "a.png"}, "name"),
        ("replace", {"type": "image/png"}, "type"),
        ("upload", {"files": [], "names": ["a.png"]}, "names"),
    ],
)
async def test_a_name_or_type_without_its_file_is_refused(calls, api, action, arguments, field):
    [issue] = (await calls.error("InvalidInput", action, **arguments))["issues"]
    assert (issue["path"], api.requests) == ([field], [])


async def test_a_file_name_that_another_part_carries_needs_no_file(calls, api):
    await calls.ok("retitle", name="a.png")
    assert api.requests[0].parts == [("title", None, None, b"a.png")]


@pytest.mark.parametrize("value", [2, 2.0])
async def test_a_union_of_integer_and_number_keeps_the_point_both_ways(calls, api, value):
    api.answer(value)
    assert repr(await calls.ok("set_value", value=value)) == repr(value)
    assert api.requests[0].body.decode() == f'{{"value":{value}}}'


async def test_two_encodings_are_chosen_by_whether_a_call_gives_a_file(calls, api):
    await calls.ok("either")
    await calls.ok("either", file="")
    bare, full = api.requests
    assert (bare.headers["content-type"], bare.json) == ("application/merge-patch+json", {"tags": []})  # fmt: skip
    assert full.parts == [("file", "file", "application/octet-stream", b"")]


async def test_a_media_type_keeps_its_parameters(calls, api):
    await calls.ok("versioned", policy="a")
    assert api.requests[0].headers["content-type"] == "application/json; version=2"


async def test_one_value_can_be_the_whole_query_of_any_method(calls, api):
    await calls.ok("copy", q={"a": "b&c"})
    assert (api.requests[0].method, api.requests[0].target) == ("COPY", "/x?%7B%22a%22%3A%22b%26c%22%7D")  # fmt: skip
