"""An upstream's answer becomes the action's success, or the error that its status stands for."""

import base64
import gzip
import logging
import time
from email.utils import formatdate

import pytest
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT

pytestmark = pytest.mark.anyio

SPEC = """
types:
  Issue: {fields: {id: integer, "assignee?": User, "meta?": map<any>}}
  User: {fields: {login: string}}
errors:
  NoSuchRepo: {message: "No repository is named {repo}.", status: 404, fields: {repo: string}}
  Conflict: {message: "It said: {reason}", status: 409, fields: {reason: string}}
actions:
  issues:
    input: {repo: string, "body?": string}
    success: {issues: list<Issue>, "total?": integer, "next?": string, repo: string}
    errors: [NoSuchRepo, Conflict]
    http:
      request: GET /{repo}
      query: [body]
      result: {issues: "{body}", total: "{headers.X-Total-Count}", next: "{headers.Link}", repo: "{repo}"}
      errors: {404: NoSuchRepo, 409: {error: Conflict, fields: {reason: "{body.error.message}"}}}
  first: {success: Issue, http: {request: GET /, result: "{body.@odata.value.0}"}}
  loose: {success: {"id?": integer}, http: {request: GET /}}
  empty: {success: {}, http: {request: GET /}}
  nothing: {http: {request: GET /}}
  as_text: {success: text, http: {request: GET /}}
  as_file: {success: file, http: {request: GET /}}
  as_any: {success: any, http: {request: GET /}}
  as_string: {success: {value: string}, http: {request: GET /, result: {value: "{body}"}}}
  download: {success: {url: string}, http: {request: GET /, result: {url: "{headers.Location}"}}}
  create:
    input: {"password?": {type: string, secret: true}}
    success: Issue
    http: {request: POST /, body: [password]}
"""

PLAIN = {"Content-Type": "text/plain"}
JSON = {"Content-Type": "application/json"}
PNG = b"\x89PNG\r\n\xff"
AS_FILE = {"data": base64.b64encode(PNG).decode(), "mimeType": "image/png"}


async def test_the_answer_is_mapped_and_trimmed_at_every_depth(calls, api):
    api.answer(
        [
            {"id": 1, "assignee": {"login": "ada", "email": "a@b.c"}, "meta": {"x": None}, "y": 1},
            {"id": 2, "assignee": None},
        ],
        headers={"X-Total-Count": "41"},
    )
    assert await calls.ok("issues", repo="r", body="an input of that name") == {
        "issues": [{"id": 1, "assignee": {"login": "ada"}, "meta": {"x": None}}, {"id": 2}],
        "total": 41,
        "repo": "r",
    }
    assert api.requests[0].headers["accept"] == "application/json"


@pytest.mark.parametrize(
    ("action", "body", "headers", "expected"),
    [
        ("first", {"@odata.value": [{"id": 7, "x": 1}]}, {}, {"id": 7}),
        ("loose", b"", {}, {}),
        ("loose", None, {}, {}),
        ("loose", b'\xef\xbb\xbf{"id": 1}', PLAIN, {"id": 1}),
        ("loose", gzip.compress(b'{"id": 1}', mtime=0), {"Content-Encoding": "gzip"}, {"id": 1}),
        ("empty", b"OK", PLAIN, {}),
        ("nothing", b"<html>", {}, None),
        ("as_text", b'{"a": 1}', JSON, '{"a": 1}'),
        ("as_text", b"Zo\xeb", {"Content-Type": "text/plain; charset=latin-1"}, "Zoë"),
        ("as_text", b"", {}, ""),
        ("as_file", PNG, {"Content-Type": "image/png"}, AS_FILE),
        ("as_file", PNG, {"Content-Type": "image/png", "Content-Disposition": "attachment; filename*=UTF-8''%C3%A9.png"}, AS_FILE | {"name": "é.png"}),
        ("as_any", {"a": [None]}, {}, {"a": [None]}),
        ("as_any", b"[1]", PLAIN, [1]),
        ("as_any", b"1.10", PLAIN, "1.10"),
        ("as_any", b"# Title", JSON, "# Title"),
        ("as_any", PNG, {"Content-Type": "image/png"}, AS_FILE),
        ("as_any", b"", {}, None),
        ("as_string", "quoted", {}, {"value": "quoted"}),
        ("as_string", b"12", PLAIN, {"value": "12"}),
    ],
)  # fmt: skip
async def test_the_body_is_read_as_the_type_that_it_fills(
    calls, api, action, body, headers, expected
):
    api.answer(body, headers=headers)
    assert await calls.ok(action) == expected


async def test_a_large_answer_is_trimmed_too(calls, api):
    api.answer([{"id": n, "padding": "x" * 1000} for n in range(500)])
    assert (await calls.ok("issues", repo="r"))["issues"] == [{"id": n} for n in range(500)]


async def test_a_redirect_is_the_result_where_the_spec_asks_for_its_location(calls, api):
    api.answer(status=302, headers={"Location": "/archive.zip"})
    assert await calls.ok("download") == {"url": "/archive.zip"}
    assert len(api.requests) == 1


async def test_an_answer_that_does_not_fit_fails_and_the_log_names_the_path(calls, api, caplog):
    api.answer([{"id": 1, "assignee": {"login": ["private"]}}])
    error = await calls.error("UpstreamFailed", "issues", repo="r")
    assert '["issues",0,"assignee","login"]' in caplog.text
    assert "private" not in caplog.text + str(error)
    assert "effect" not in error["message"]
    assert MAY_HAVE_TAKEN_EFFECT in (await calls.error("UpstreamFailed", "create"))["message"]


async def test_a_sign_in_page_is_no_success(calls, api):
    api.answer(b"<html>Sign in</html>", headers={"Content-Type": "text/html"})
    assert "not JSON" in (await calls.error("UpstreamFailed", "loose"))["message"]


async def test_a_listed_status_is_its_declared_error(calls, api):
    api.answer(b"<html>", 404)
    assert await calls.error("NoSuchRepo", "issues", repo="r") == {
        "_tag": "NoSuchRepo",
        "message": "No repository is named r.",
        "repo": "r",
    }
    api.answer({"error": {"message": "s3cr3t/t0ken is locked"}}, 409)
    assert (await calls.error("Conflict", "issues", repo="r"))["reason"] == "*** is locked"


async def test_an_answer_that_cannot_fill_its_error_counts_as_unlisted(calls, api, caplog):
    api.answer({"message": "Locked."}, 409)
    assert (await calls.error("Refusal", "issues", repo="r"))["message"].endswith("Locked.")
    assert "Conflict" in caplog.text


@pytest.mark.parametrize(
    ("status", "body", "headers", "tag", "ending"),
    [
        (422, {"message": "No such state.", "url": "x"}, {}, "Refusal", ": No such state."),
        (400, {"message": "Bad.", "errors": ["title"]}, {}, "Refusal", ': {"message":"Bad.","errors":["title"]}'),
        (404, b"<html>Not here</html>", {"Content-Type": "text/html"}, "Refusal", "answered 404 Not Found."),
        (400, b"two\r\nlines\x1b[0m", PLAIN, "Refusal", "two lines\\u001b[0m"),
        (400, b"x" * 100_000, PLAIN, "Refusal", ": " + "x" * 499 + "…"),
        (403, {"message": "Archived."}, {}, "Forbidden", ": Archived."),
        (401, {"message": "internal detail"}, {}, "UpstreamFailed", "The action did not take effect."),
        (500, {"message": "internal detail"}, {}, "UpstreamFailed", MAY_HAVE_TAKEN_EFFECT),
    ],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
async def test_an_unlisted_status_is_a_built_in_error(
    calls, api, status, body, headers, tag, ending
):
    api.answer(body, status, headers)
    message = (await calls.error(tag, "create"))["message"]
    assert message.endswith(ending)
    assert "internal detail" not in message
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("17", [17]), (None, range(3500, 3601)), ("soon", [1]), ("inf", [1]), ("", [1])],
)
async def test_a_429_says_how_long_to_wait(calls, api, header, seconds):
    header = formatdate(time.time() + 3600, usegmt=True) if header is None else header
    api.answer(status=429, headers={"Retry-After": header})
    assert (await calls.error("RateLimited", "loose"))["retryAfter"] in seconds
    assert len(api.requests) == 1


@pytest.mark.parametrize(("status", "tag"), [(400, "Refusal"), (500, "UpstreamFailed")])
async def test_an_upstream_that_quotes_secrets_is_masked(calls, api, caplog, status, tag):
    caplog.set_level(logging.DEBUG)
    # PHP escapes a slash. The token also straddles the place where a reason is cut.
    body = '{"message": "p\\u00e4ss\\"word %s s3cr3t\\/t0ken"}' % ("x" * 485)
    api.answer(body.encode(), status, JSON | {"Set-Cookie": "key=s3cr3t/t0ken"})
    seen = (await calls.error(tag, "create", password='päss"word'))["message"] + caplog.text
    assert "*** xxx" in seen
    assert "s3cr" not in seen
    assert "päss" not in seen
