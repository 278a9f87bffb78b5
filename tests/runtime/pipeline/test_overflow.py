"""A result past `maxResultBytes`: `overflow`, and the advice to use `_fields`."""

import re

import pytest

from support.project import Project
from support.upstream import MockUpstream, calling

pytestmark = pytest.mark.anyio

READ = "description: Reads., caller: anyone, readOnly: true"
SPEC = f"""
server: {{maxResultBytes: 200}}
settings: {{url: string}}
upstreams:
  api: {{url: "{{settings.url}}", selectFields: true}}
actions:
  echo: {{{READ}, input: {{text: string}}, success: text, overflow: head}}
  log: {{{READ}, success: text, overflow: tail, http: {{request: GET /x}}}}
  tiny: {{{READ}, success: text, overflow: tail, maxResultBytes: 5, http: {{request: GET /x}}}}
  pods: {{{READ}, success: any, http: {{request: GET /x}}}}
"""
TEXT = "".join(f"{n} é€😀\n" for n in range(100))


@pytest.fixture(scope="module")
def api():
    with MockUpstream() as mock:
        yield mock


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    handlers = {"echo": "async def echo(input, ctx):\n    return input.text\n"}
    return Project(tmp_path_factory.mktemp("project")).build(SPEC, handlers=handlers)


@pytest.fixture
async def calls(built, api):
    async with calling(built.server(settings={"url": api.url})) as calls:
        yield calls


@pytest.mark.parametrize("shift", ["", "a", "ab", "abc"])
async def test_an_end_is_kept_within_the_limit_with_a_count_of_what_was_cut(calls, api, shift):
    text = shift + TEXT + shift
    api.answer(text.encode())
    head, tail = await calls.ok("echo", text=text), await calls.ok("log")
    start = re.fullmatch(r"(?s)(?P<kept>.*)\n\[(?P<cut>\d+) more bytes were cut\]", head)
    end = re.fullmatch(r"(?s)\[(?P<cut>\d+) earlier bytes were cut\]\n(?P<kept>.*)", tail)
    assert text.startswith(start["kept"]) and text.endswith(end["kept"])
    for found in (start, end):
        assert 195 < len(found[0].encode()) <= 200
        assert len(found["kept"].encode()) + int(found["cut"]) == len(text.encode())


async def test_a_text_at_the_limit_is_whole(calls):
    assert await calls.ok("echo", text="x" * 200) == "x" * 200


async def test_a_limit_with_no_room_for_the_count_refuses(calls, api):
    api.answer(TEXT.encode())
    await calls.error("ResultTooLarge", "tiny")


async def test_too_large_a_result_names_its_largest_paths(calls, api):
    api.answer({"kind": "List", "items": [{"name": "a", "meta": {"history": "x" * 100}}] * 5})
    message = (await calls.error("ResultTooLarge", "pods"))["message"]
    paths = re.findall(r"`([\w.]+)`", message)
    assert paths == ["items", "items.meta", "items.meta.history", "items.name", "kind", "_fields"]
    assert await calls.ok("pods", _fields=["items.name"]) == {"items": [{"name": "a"}] * 5}
