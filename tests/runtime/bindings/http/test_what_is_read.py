"""`failWhen`, links, exact numbers, encodings, and the reasons that an upstream gives."""

import gzip

import pytest
from actionspec.mcp.content import success_result, success_value
from actionspec.mcp.protocol import NEWEST

pytestmark = pytest.mark.anyio

SPEC = """
upstreams:
  api:
    url: "{settings.base_url}"
    failWhen: {field: "{body.ok}", is: false, reason: "{body.error}"}
actions:
  post: {http: {request: POST /x}}
  anything: {success: any, http: {request: GET /x}}
  errors: {success: any, http: {request: GET /x, failWhen: {field: "{body.errors}"}}}
  by_header: {http: {request: GET /x, failWhen: {field: "{headers.X-Code}", is: 1}}}
  unflagged: {success: any, http: {request: GET /x, failWhen: false}}
  pages:
    success: {"url?": string, "after?": string, "last?": integer}
    http:
      request: GET /x
      result: {url: "{links.next}", after: "{links.next.after}", last: "{links.last.page}"}
  numbers: {success: {"id?": integer, "ratio?": number, "raw?": any}, http: {request: GET /x}}
  price: {success: {"price?": decimal | null, "cents?": {type: decimal, scale: 2}}, http: {request: GET /x}}
  file: {success: file, http: {request: GET /x}}
  text: {success: text, http: {request: GET /x}}
  either:
    success: {"id?": integer, "content?": any}
    http: {request: GET /x, result: {"...": "{body}", content: "{nonJsonBody}"}}
"""
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("action", "body", "headers", "reason"),
    [
        ("post", {"ok": False, "error": "not_in_room"}, {}, ": not_in_room"),
        ("anything", {"ok": False, "error": "s3cr3t/t0ken\nexpired"}, {}, ": *** expired"),
        ("anything", {"ok": False, "code": 7}, {}, ': {"ok":false,"code":7}'),
        ("errors", {"errors": [{"message": "No."}]}, {}, ': [{"message":"No."}]'),
        ("by_header", b"", {"X-Code": "1"}, "."),
    ],
)
async def test_a_flagged_answer_is_a_refusal(calls, api, action, body, headers, reason):
    api.answer(body, headers=headers)
    error = await calls.error("Refusal", action)
    assert error["message"] == f"The upstream `api` refused the call{reason}"


@pytest.mark.parametrize(
    ("action", "body"),
    [
        *(("anything", body) for body in ({"ok": True}, {"ok": 0}, {}, [1])),
        *(("errors", {"errors": empty, "ok": False}) for empty in (None, [], "", 0)),
        ("unflagged", {"ok": False}),
    ],
)
async def test_any_other_answer_is_a_success(calls, api, action, body):
    api.answer(body)
    assert await calls.ok(action) == body


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('</x?after=a%2Bb>; rel="next", </x?page=9>; rel="last"', {"url": "/x?after=a%2Bb", "after": "a+b", "last": 9}),
        ('</x;v=1?after=12,3&page=2>; title="a=b, <c>; rel=prev"; REL="Next last"', {"url": "/x;v=1?after=12,3&page=2", "after": "12,3", "last": 2}),
        ("</x?after=7>;rel=next,</y>;rel=prev", {"url": "/x?after=7", "after": "7"}),
        ('</x?page=1>; rel="prev"', {}),
        ("nonsense", {}),
    ],
)  # fmt: skip
async def test_links_and_their_parameters(calls, api, header, expected):
    api.answer({}, headers={"Link": header})
    assert await calls.ok("pages") == expected


async def test_a_large_integer_is_exact_however_it_is_written(calls, api):
    api.answer(b'{"id": 9007199254740993.0, "ratio": 0.10000000000000001, "raw": [9.007199254740993e15]}')  # fmt: skip
    assert await calls.ok("numbers") == {"id": 2**53 + 1, "ratio": 0.1, "raw": [2**53 + 1]}


@pytest.mark.parametrize(
    ("field", "sent", "exact"),
    [
        ("price", "1234567890.123456789012", "1234567890.123456789012"),
        ("price", "12.50", "12.50"),
        ("price", "1e2", "100"),
        ("price", "7", "7"),
        ("price", '"0.1"', "0.1"),
        ("cents", "12.500", "12.50"),
    ],
)
async def test_a_decimal_gets_the_digits_that_were_sent(calls, api, field, sent, exact):
    api.answer(f'{{"{field}": {sent}}}'.encode())
    assert await calls.ok("price") == {field: exact}


@pytest.mark.parametrize(
    ("action", "body", "headers"),
    [
        ("price", b'{"cents": 12.505}', JSON),
        ("price", b'{"price": 1e-999999999}', JSON),
        ("numbers", b'{"id": 9007199254740993.5}', JSON),
        ("numbers", b'{"ratio": 1e400}', JSON),
        ("numbers", b'{"ratio": NaN}', JSON),
        ("anything", b'{"a": "\\ud800"}', JSON),
        ("anything", b'{"items": [1, 2', JSON),
        ("anything", b"[" * 300 + b"]" * 300, JSON),
        ("anything", b"[" * 100_000, JSON),
        ("post", b'{"ok": fal', JSON),
        ("anything", b'{"a": "caf\xe9"}', {"Content-Type": "application/json; charset=latin-1"}),
        ("anything", b"caf\xe9", {"Content-Type": "text/plain"}),
        ("text", b"caf\xe9", {"Content-Type": "text/plain; charset=utf-8"}),
        ("text", b"plain", {"Content-Type": "text/plain; charset=unheard-of"}),
        ("text", b"plain", {"Content-Encoding": "compress"}),
        ("anything", b"plain", {"Content-Encoding": "compress"}),
        ("text", gzip.compress(b"text" * 100, mtime=0)[:-9], {"Content-Encoding": "gzip"}),
    ],
    ids=lambda value: repr(value)[:30],
)
async def test_an_answer_that_cannot_be_read_exactly_is_an_error(calls, api, action, body, headers):
    api.answer(body, headers=headers)
    await calls.error("UpstreamFailed", action)


async def test_json_is_utf_8_and_text_is_in_its_charset(calls, api):
    api.answer('["é"]'.encode(), headers={"Content-Type": "application/json; charset=latin-1"})
    assert await calls.ok("anything") == ["é"]
    api.answer(b"caf\xe9", headers={"Content-Type": 'text/plain; charset="ISO-8859-1"'})
    assert await calls.ok("text") == "café"


@pytest.mark.parametrize("action", ["anything", "file"])
async def test_an_image_in_place_of_a_file_or_any_value_is_an_image_block(calls, api, action):
    api.answer(b"\x89PNG", headers={"Content-Type": "image/png", "Content-Disposition": "inline; filename=a.png"})  # fmt: skip
    outcome = await calls.outcome(action, {})
    result = success_result(calls.server.actions[action], outcome, NEWEST)
    assert [(block["type"], block["data"]) for block in result["content"]] == [
        ("image", "iVBORw==")
    ]
    assert success_value(result, is_text=False) == outcome.value


async def test_a_second_media_type_has_a_field_of_its_own(calls, api):
    api.answer({"id": 1})
    assert await calls.ok("either") == {"id": 1}
    api.answer(b"id\n1", headers={"Content-Type": "text/csv"})
    assert await calls.ok("either") == {"content": "id\n1"}


@pytest.mark.parametrize(
    ("status", "tag"), [(429, "RateLimited"), (503, "UpstreamFailed"), (403, "Forbidden")]
)
async def test_a_reason_and_a_time_to_wait_reach_the_caller(calls, api, status, tag):
    api.answer({"message": "Slow down, s3cr3t/t0ken"}, status, {"Retry-After": "42"})
    error = await calls.error(tag, "anything")
    assert "Slow down, ***" in error["message"]
    assert error.get("retryAfter") == 42 or "42 seconds" in error["message"]
