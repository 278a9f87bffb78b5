"""Each value reaches its own place in the request, in the style that the spec gives it."""

import base64
import json

import pytest
from actionspec import Caller

from support.upstream import FormPart

pytestmark = pytest.mark.anyio

LIST, OBJECT = ["blue", "black", "brown"], {"R": 100, "G": 200}
# The style examples of the OpenAPI specification: a text, a list and an object.
STYLES = {
    ("path", "simple", False): ["blue", "blue,black,brown", "R,100,G,200"],
    ("path", "simple", True): ["blue", "blue,black,brown", "R=100,G=200"],
    ("path", "label", False): [".blue", ".blue,black,brown", ".R,100,G,200"],
    ("path", "label", True): [".blue", ".blue.black.brown", ".R=100.G=200"],
    ("path", "matrix", False): [";color=blue", ";color=blue,black,brown", ";color=R,100,G,200"],
    ("path", "matrix", True): [";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200"],
    ("query", "form", False): ["color=blue", "color=blue,black,brown", "color=R,100,G,200"],
    ("query", "form", True): ["color=blue", "color=blue&color=black&color=brown", "R=100&G=200"],
    ("query", "spaceDelimited", False): ["color=blue", "color=blue%20black%20brown", "color=R%20100%20G%20200"],
    ("query", "pipeDelimited", False): ["color=blue", "color=blue%7Cblack%7Cbrown", "color=R%7C100%7CG%7C200"],
    ("query", "tabDelimited", False): ["color=blue", "color=blue%09black%09brown", "color=R%09100%09G%09200"],
    ("query", "deepObject", True): ["color=blue", "color%5B0%5D=blue&color%5B1%5D=black&color%5B2%5D=brown", "color%5BR%5D=100&color%5BG%5D=200"],
    ("headers", "simple", False): ["blue", "blue,black,brown", "R,100,G,200"],
    ("headers", "simple", True): ["blue", "blue,black,brown", "R=100,G=200"],
    ("headers", "json", False): ['"blue"', '["blue","black","brown"]', '{"R":100,"G":200}'],
    ("cookies", "form", False): ["color=blue", "color=blue,black,brown", "color=R,100,G,200"],
    ("cookies", "form", True): ["color=blue", "color=blue; color=black; color=brown", "R=100; G=200"],
}  # fmt: skip


def styled(place, style, explode):
    parameter = {"color": {"value": "{x}", "style": style, "explode": explode}}
    http = {"request": "GET /{color}" if place == "path" else "GET /", place: parameter}
    return f"  {place}_{style}_{explode}: {json.dumps({'input': {'x': 'any'}, 'http': http})}\n"


SPEC = """
actions:
  path:
    input: {repo: string, sha: string, kind: string, rest: string}
    http: {request: "GET /o/{caller.claims.org}/{repo}/{sha}.{kind}/ü {{x}}/{+rest}"}
  search:
    input: {"q?": string | null, page: {type: integer, default: 1}, "all?": boolean, "extra?": map<string>, "filter?": map<string>}
    http:
      request: GET /search
      query:
        q: "{q}"
        page: "{page}"
        all: "{all}"
        org: "{caller.claims.org}"
        extra: "{extra}"
        filter: {value: "{filter}", style: deepObject}
        filter[owner]: "{caller.id}"
  headed:
    input: {"note?": string, "sid?": string, "key?": {type: string, secret: true}}
    http:
      request: GET /
      headers: {X-Note: "{note}", X-Key: "Key {key}", Accept: text/csv}
      cookies: [sid]
  patch:
    idempotencyKey: request_id
    input: {"title?": string | null, "city?": string, "label?": string, "count?": integer, "request_id?": string}
    http:
      request: PATCH /issue
      encoding: application/merge-patch+json
      headers: {Idempotency-Key: "{request_id}"}
      body: {title: "{title}", address: {city: "{city}"}, labels: ["{label}"], count: "{count}", by: "{caller.id}", draft: false}
  whole:
    input: {"items?": list<integer>}
    http: {request: DELETE /items, body: "{items}"}
  form:
    input: {name: string, "tags?": list<string>, "address?": map<string>, "note?": string | null}
    http: {request: POST /form, encoding: form, body: [name, tags, address, note]}
  nested_form:
    input: {expand: list<string>, items: list<any>}
    http: {request: POST /form, encoding: form, bodyStyle: deepObject, body: [expand, items]}
  whole_form:
    input: {fields: map<any>}
    http: {request: POST /form, encoding: form, body: "{fields}"}
  upload:
    input: {"data?": string, "name?": string, "meta?": map<integer>, "tags?": list<string>}
    http:
      request: POST /files
      encoding: multipart
      body: {file: {value: "{data}", style: file, filename: "{name}"}, meta: "{meta}", tags: "{tags}"}
  note:
    input: {text: string}
    http: {request: PUT /note, encoding: text/markdown, body: "# {text}"}
  image:
    input: {data: string}
    http: {request: PUT /image, encoding: binary, body: "{data}"}
""" + "".join(styled(*key) for key in STYLES)

PATH = {"repo": "r", "sha": "s", "kind": "diff", "rest": "a"}
BYTES = bytes(range(256))


@pytest.mark.parametrize(("place", "style", "explode"), STYLES)
async def test_a_style_is_written_as_openapi_shows_it(calls, api, place, style, explode):
    for value in ("blue", LIST, OBJECT):
        await calls.ok(f"{place}_{style}_{explode}", x=value)
    written = {
        "path": lambda request: request.target[1:],
        "query": lambda request: request.target[2:],
        "headers": lambda request: request.headers["color"],
        "cookies": lambda request: request.headers["cookie"],
    }[place]
    assert list(map(written, api.requests)) == STYLES[place, style, explode]


async def test_a_path_value_stays_in_its_place(connect, api):
    async with connect(base_url=f"{api.url}/v1/") as calls:
        await calls.ok("path", repo="a/b?c#d", sha="%2e%2e", kind="x;y", rest="docs/é f?.md")
    expected = "/v1/o/acme/a%2Fb%3Fc%23d/%252e%252e.x%3By/%C3%BC%20%7Bx%7D/docs/%C3%A9%20f%3F.md"
    assert api.requests[0].target == expected


@pytest.mark.parametrize(
    "wrong",
    [
        {"repo": text}
        for text in ("", "/", "//", "\\", ".", "..", "../admin", "a/../..", "..\\admin")
    ]
    + [{"rest": text} for text in ("", "/a", "a/", "a//b", "a/./b", "../a")]
    + [{"sha": "", "kind": ""}, {"sha": ".", "kind": ""}],
)
async def test_an_empty_or_dot_segment_is_invalid_input(calls, api, wrong):
    error = await calls.error("InvalidInput", "path", **PATH | wrong)
    assert [issue["path"] for issue in error["issues"]] == [[name] for name in wrong]
    assert api.requests == []


async def test_a_key_or_a_url_keeps_its_slashes_within_one_segment(calls, api):
    for repo in ("e/", "/e", "s3://e"):
        await calls.ok("path", **PATH | {"repo": repo})
    assert [r.path.split("/")[3] for r in api.requests] == ["e%2F", "%2Fe", "s3%3A%2F%2Fe"]


@pytest.mark.parametrize("claims", [{}, {"org": ".."}, {"org": ""}])
async def test_a_claim_that_is_missing_or_no_segment_is_forbidden(connect, api, claims):
    async with connect(Caller("ada", claims=claims)) as calls:
        error = await calls.error("Forbidden", "path", **PATH)
    assert "org" in error["message"]
    assert api.requests == []


async def test_a_query_has_what_was_given_and_the_defaults(calls, api):
    await calls.ok("search", q="a&org=x +é", all=False, page=2.0)
    await calls.ok("search", q=None)
    fixed = [("org", "acme"), ("filter[owner]", "ada")]
    assert api.requests[0].query == [("q", "a&org=x +é"), ("page", "2"), ("all", "false"), *fixed]
    assert api.requests[1].query == [("page", "1"), *fixed]


@pytest.mark.parametrize(
    "wrong",
    [
        {"extra": {"org": "other"}},
        {"extra": {"ORG[]": "other"}},
        {"filter": {"owner": "bob"}},
        {"filter": {"owner][0": "bob"}},
    ],
)
async def test_an_objects_keys_cannot_replace_another_parameter(calls, api, wrong):
    error = await calls.error("InvalidInput", "search", **wrong)
    assert error["issues"][0]["path"] == list(wrong)
    assert api.requests == []


async def test_a_url_past_the_limit_is_invalid_input(calls):
    error = await calls.error("InvalidInput", "search", q="x" * 70_000)
    assert "65,536" in error["issues"][0]["message"]


async def test_no_value_adds_a_header_or_a_cookie(calls, api):
    error = await calls.error("InvalidInput", "headed", note="a\r\nX-Admin: 1")
    assert error["issues"][0]["path"] == ["note"]
    await calls.ok("headed", note="Zoë", sid="a=b; admin=1\n", key="k3y")
    await calls.ok("headed")
    full, bare = api.requests
    assert full.cookies == {"sid": "a=b%3B%20admin=1%0A"}
    assert [full.headers[name] for name in ("x-note", "x-key", "accept")] == [
        "Zoë",
        "Key k3y",
        "text/csv",
    ]
    assert set(bare.headers) == {"host", "user-agent", "accept", "accept-encoding", "authorization"}


async def test_a_json_body_leaves_out_what_was_left_out(calls, api):
    await calls.ok("patch", title=None)
    await calls.ok("patch", city="Oslo", label="{city}", count=3.0, request_id="r1")
    sparse, full = api.requests
    assert sparse.json == {"title": None, "by": "ada", "draft": False}
    assert (
        full.body
        == b'{"address":{"city":"Oslo"},"labels":["{city}"],"count":3,"by":"ada","draft":false}'
    )
    assert full.headers["content-type"] == "application/merge-patch+json"
    assert (sparse.headers.get("idempotency-key"), full.headers["idempotency-key"]) == (None, "r1")


async def test_one_placeholder_is_the_whole_body(calls, api):
    await calls.ok("whole", items=[1, 2])
    await calls.ok("whole")
    assert [(r.body, r.headers.get("content-type")) for r in api.requests] == [
        (b"[1,2]", "application/json"),
        (b"", None),
    ]


async def test_a_form_repeats_a_list_and_brackets_an_object(calls, api):
    await calls.ok("form", name="a&b=c", tags=["x", "y"], address={"city": "Oslo"})
    await calls.ok("form", name="", tags=[], note=None)
    await calls.ok("nested_form", expand=["a"], items=[{"price": {"id": "p"}, "tax": [1, True]}])
    await calls.ok("whole_form", fields={"a": 1, "b": {"c": "{d}"}})
    assert [request.form for request in api.requests] == [
        [("name", "a&b=c"), ("tags", "x"), ("tags", "y"), ("address[city]", "Oslo")],
        [("name", ""), ("tags", ""), ("note", "")],
        [("expand[0]", "a"), ("items[0][price][id]", "p"), ("items[0][tax][0]", "1"), ("items[0][tax][1]", "true")],
        [("a", "1"), ("b[c]", "{d}")],
    ]  # fmt: skip
    assert api.requests[0].headers["content-type"] == "application/x-www-form-urlencoded"


async def test_a_multipart_body_has_files_json_and_text(calls, api):
    data = base64.b64encode(BYTES).decode()
    await calls.ok("upload", data=data, name='a"\r\n.png', meta={"n": 1}, tags=["x", "é"])
    await calls.ok("upload", data=data)
    await calls.ok("upload")
    full, unnamed, empty = api.requests
    assert full.parts == [
        FormPart("file", "a%22%0D%0A.png", "image/png", BYTES),
        FormPart("meta", None, "application/json", b'{"n":1}'),
        FormPart("tags", None, None, b"x"),
        FormPart("tags", None, None, "é".encode()),
    ]
    assert unnamed.parts == [FormPart("file", "file", "application/octet-stream", BYTES)]
    assert empty.headers["content-type"].startswith("multipart/form-data; boundary=")


async def test_text_and_bytes_are_sent_as_they_are(calls, api):
    await calls.ok("note", text="é\n")
    await calls.ok("image", data=base64.encodebytes(BYTES).decode())
    assert [(r.headers["content-type"], r.body) for r in api.requests] == [
        ("text/markdown", "# é\n".encode()),
        ("application/octet-stream", BYTES),
    ]
    error = await calls.error("InvalidInput", "image", data="not base64!")
    assert error["issues"] == [{"path": ["data"], "message": "must be bytes in base64"}]


async def test_callers_share_a_connection_and_no_cookie(calls, api):
    api.answer({}, headers={"Set-Cookie": "session=ada; Path=/"})
    await calls.ok("headed")
    calls.caller = Caller("bob")
    await calls.ok("headed")
    first, second = api.requests
    assert (second.connection, second.cookies) == (first.connection, {})


async def test_the_trace_goes_upstream_and_the_callers_baggage_and_token_do_not(calls, api):
    from actionspec.pipeline.calls import Call

    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "baggage": "admin=1"}
    await calls.server.call(Call("headed", {}, calls.caller, trace=trace, token="callers-token"))
    headers = api.requests[0].headers
    assert headers["traceparent"].startswith(f"00-{'a' * 32}-")
    assert "baggage" not in headers
    assert not any("callers-token" in value for value in headers.values())
