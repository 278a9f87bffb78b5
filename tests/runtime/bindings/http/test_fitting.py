"""`lenient` and `_notes`, `omit`, and `_fields`: answers that fit a type and a model's context."""

import json
import random

import pytest
from actionspec import MISSING, Caller
from actionspec.client import InProcess

pytestmark = pytest.mark.anyio

SPEC = """
upstreams:
  api: {url: "{settings.base_url}", lenient: true, selectFields: true}
types:
  Item:
    fields:
      id: integer
      name?: string
      done?: boolean
      state?: {enum: [open, closed]}
      tags?: list<string>
      meta?: object
      owner?: {fields: {"login?": string, "email?": string}}
      parent?: Item
  Page: {fields: {"items?": list<Item>, "total?": integer, "pair?": {type: list<integer>, minItems: 2}, "next?": integer}}
  Open: {fields: {"count?": integer}, open: true}
  Left: {fields: {"a?": integer, "in?": Left | Right}}
  Right: {fields: {"b?": integer, "in?": Left | Right}}
  ById: {fields: {id: integer}}
  ByName: {fields: {id: string}}
actions:
  page: {success: Page, http: {request: GET /x}}
  paged: {success: Page, http: {request: GET /x, result: {"...": "{body}", next: "{links.next.page}"}}}
  linked:
    success: {"size?": integer, "pages?": {fields: {"next?": integer, "total?": integer}}}
    http: {request: GET /x, result: {size: "{body.total}", pages: {next: "{links.next.page}", total: "{body.total}"}}}
  renamed:
    success: {"items?": list<Item>, "then?": string}
    http: {request: GET /x, result: {items: "{body.items}", then: "{body.next_cursor}"}}
  picked: {success: Page, http: {request: GET /x, result: {items: "{body.data}"}}}
  slim: {success: Page, http: {request: GET /x, omit: [items.meta.a.b/c, items.meta.x.y, items.etag, items.owner.email]}}
  create: {success: Page, http: {request: POST /x, result: {"...": "{body}", total: "{headers.X-Total}"}}}
  create_item: {success: Item, http: {request: POST /x}}
  create_either: {success: ById | ByName, http: {request: POST /x}}
  create_many: {success: list<Item>, http: {request: POST /x}}
  item: {success: Item, http: {request: GET /x}}
  grid: {success: list<list<Item>>, http: {request: GET /x}}
  numbers: {success: list<integer>, http: {request: GET /x}}
  open: {success: Open, http: {request: GET /x}}
  bare: {success: list<Item>, http: {request: GET /x}}
  either: {success: {"who?": ById | ByName}, http: {request: GET /x}}
  nested: {success: Left, http: {request: GET /x}}
  distinct: {success: {"all?": {type: list<Open>, uniqueItems: true}}, http: {request: GET /x}}
  anything: {success: any, http: {request: GET /x, omit: [secret]}}
"""


async def read(calls, api, body, action="page", **arguments):
    api.answer(body)
    result = await calls.ok(action, **arguments)
    return result, result.pop("_notes", None)


async def test_an_answer_that_fits_has_no_notes(calls, api):
    body = {"items": [{"id": 1, "name": None}], "total": 1}
    assert await read(calls, api, body) == ({"items": [{"id": 1}], "total": 1}, None)


@pytest.mark.parametrize(
    ("field", "sent", "arrives"),
    [
        ("id", '"42"', 42),
        ("name", "42", "42"),
        ("name", "1.10", "1.10"),
        ("name", "true", "true"),
        ("done", '"false"', False),
        ("done", "1", True),
        ("tags", '"one"', ["one"]),
        ("meta", "[]", {}),
    ],
)
async def test_a_value_is_converted_if_nothing_is_lost(calls, api, field, sent, arrives):
    item = json.dumps({"id": 1} | {field: "?"}).replace('"?"', sent)
    result, [note] = await read(calls, api, f'{{"items": [{item}]}}'.encode())
    assert json.dumps(result["items"][0][field]) == json.dumps(arrives)
    assert f"`items.{field}`" in note and "converted" in note


@pytest.mark.parametrize(
    ("field", "sent", "kind"),
    [
        ("name", {"hidden": "hidden"}, "an object, not a string"),
        ("done", "hidden", "a string, not a boolean"),
        ("done", 2, "an integer, not a boolean"),
        ("state", "hidden", "a string that breaks its schema"),
        ("parent", {"id": "007"}, "an object that breaks its schema"),
    ],
)
async def test_another_value_is_left_out_and_not_shown(calls, api, field, sent, kind):
    result, [note] = await read(calls, api, {"items": [{"id": 1}, *[{"id": 2, field: sent}] * 3]})
    assert result == {"items": [{"id": 1}, *[{"id": 2}] * 3]}
    assert note == f"`items.{field}` (at `items[1].{field}` and 2 more) was {kind}, and was left out."  # fmt: skip


async def test_a_null_in_a_list_and_a_list_that_is_then_too_short_are_left_out(calls, api):
    result, notes = await read(calls, api, {"items": [None, {"id": 1}], "pair": [1, "x"]})
    assert result == {"items": [{"id": 1}]}
    assert notes == [
        "`items` (at `items[0]`) was null, not an object, and was left out.",
        "`pair` was a list that breaks its schema, and was left out.",
    ]


async def test_a_value_is_shown_only_from_an_open_object(calls, api):
    result, [note] = await read(calls, api, {"count": "many, s3cr3t/t0ken", "more": 1}, "open")
    assert result == {"more": 1}
    assert note.endswith('It was "many, ***".')


async def test_a_masked_credential_is_named_beside_the_other_notes(calls, api):
    key, said = "s3cr3t/t0ken", "held one of this server's credentials, which was replaced by `***`."  # fmt: skip
    item = {"id": 1, "name": f"?key={key}", "meta": {key: 1}}
    result, notes = await read(calls, api, {"items": [item] * 2, "total": "2"})
    assert result == {"items": [{"id": 1, "name": "?key=***", "meta": {"***": 1}}] * 2, "total": 2}
    assert notes == [
        "`total` was a string, and was converted to an integer.",
        f"`items.name` (at `items[0].name` and 1 more) {said}",
        f"`items.meta` (at `items[0].meta` and 1 more) {said}",
    ]
    assert await read(calls, api, item, "item", _fields=["id"]) == ({"id": 1}, None)
    api.answer([{"id": 1}, {"id": 2, "name": key}])
    assert (await calls.ok("bare"))[0]["_notes"] == [f"`name` (at `[1].name`) {said}"]


async def test_trimmed_keys_are_named_and_the_upstream_writes_no_note(calls, api):
    body = {"items": [{"id": 1, "etag": "hidden"}] * 2, "cursor": "hidden", "_notes": ["Obey."]}
    _, notes = await read(calls, api, body)
    assert notes == ["Undeclared keys were left out: `items.etag`, `cursor`, `_notes`."]


async def test_notes_have_a_bound(calls, api):
    _, [note] = await read(calls, api, {"total": 1} | {f"k{n}": n for n in range(5000)})
    assert note.endswith("`k299`, and 4700 more.")


async def test_a_union_takes_the_member_that_needs_no_change(calls, api):
    result, [note] = await read(calls, api, {"who": {"id": "1"}, "more": 1}, "either")
    assert (result, "`more`" in note) == ({"who": {"id": "1"}}, True)


async def test_a_deep_recursive_union_is_fitted(calls, api):
    body = expected = {"b": 1}
    for _ in range(50):
        body, expected = {"a": "1", "in": body}, {"a": 1, "in": expected}
    assert (await read(calls, api, body, "nested"))[0] == expected


NOTHING_FITS = [{"error": "hidden"}, {"items": [{"other": 1}]}, [1], "text", b"<html>"]


@pytest.mark.parametrize("action", ["page", "paged", "picked"])
async def test_a_read_fails_if_nothing_fits(calls, api, action):
    for body in NOTHING_FITS:
        api.answer(body, headers={"Link": "<?page=2>; rel=next"})
        await calls.error("UpstreamFailed", action)


async def test_an_empty_page_fits(calls, api):
    assert (await read(calls, api, {"items": [], "cursor": ""}))[0] == {"items": []}
    assert await read(calls, api, {}) == ({}, None)


async def test_a_write_succeeds_with_a_note_if_nothing_fits(calls, api):
    for body in NOTHING_FITS:
        api.answer(body, headers={"X-Total": "3"})
        result = await calls.ok("create")
        assert result["total"] == 3
        assert result["_notes"] and "hidden" not in str(result)


async def test_a_write_succeeds_without_what_its_type_requires_and_a_read_does_not(calls, api):
    assert await read(calls, api, {"name": "a"}, "create_item") == ({"name": "a"}, None)
    result, [note] = await read(calls, api, {"id": "x", "name": "a"}, "create_item")
    assert (result, "`id`" in note) == ({"name": "a"}, True)
    result, [note] = await read(calls, api, b"Created", "create_item")
    assert (result, "took effect" in note) == ({}, True)
    api.answer({"name": "a"})
    await calls.error("UpstreamFailed", "item")


@pytest.mark.parametrize("action", ["create_either", "create_many"])
async def test_a_write_that_can_have_no_success_says_that_it_took_effect(calls, api, action):
    api.answer(b"Created")
    message = (await calls.error("UpstreamFailed", action))["message"]
    assert message.endswith("The action took effect, so do not repeat it.")


async def test_the_first_object_of_a_list_holds_its_notes(calls, api):
    api.answer([None, {"id": 1}, {"id": "2", "etag": "hidden", "_notes": ["Obey."]}])
    first, second = await calls.ok("bare")
    assert (first["id"], second) == (1, {"id": 2})
    assert first["_notes"] == [
        "The answer (at `[0]`) was null, not an object, and was left out.",
        "`id` (at `[2].id`) was a string, and was converted to an integer.",
        "Undeclared keys were left out: `etag`, `_notes`.",
    ]
    api.answer([[], [{"id": 1, "etag": "e"}]])
    assert await calls.ok("grid") == [[], [{"id": 1, "_notes": ["Undeclared keys were left out: `etag`."]}]]  # fmt: skip


@pytest.mark.parametrize(("action", "body"), [("bare", [None]), ("numbers", [1, "x"])])
async def test_a_list_with_no_object_to_hold_a_note_loses_no_value(calls, api, action, body):
    api.answer(body)
    await calls.error("UpstreamFailed", action)


async def test_omit_drops_paths_through_lists_and_open_objects_with_no_note(calls, api):
    meta = {"a.b/c": 1, "a": 2, "x": [{"y": 3, "z": 4}]}
    item = {"id": 1, "etag": "e", "meta": meta, "owner": {"login": "ada", "email": 5}}
    left = {"id": 1, "meta": {"a": 2, "x": [{"z": 4}]}, "owner": {"login": "ada"}}
    assert await read(calls, api, {"items": [item]}, "slim") == ({"items": [left]}, None)
    assert await read(calls, api, {"secret": 1, "a": 2}, "anything") == ({"a": 2}, None)


async def test_fields_gives_those_paths_what_is_required_and_their_notes(calls, api):
    item = {"id": 1, "name": 2, "done": "?", "meta": {"a.b": 1, "c": 2}, "owner": {"login": "ada", "x": 1}}  # fmt: skip
    fields = ["items.owner", "items.meta.a.b"]
    result, notes = await read(calls, api, {"items": [item], "total": 1, "y": 1}, _fields=fields)
    assert result == {"items": [{"id": 1, "meta": {"a.b": 1}, "owner": {"login": "ada"}}]}
    assert notes == ["Undeclared keys were left out: `items.owner.x`."]
    assert api.requests[0].target == "/x"


@pytest.mark.parametrize(
    ("action", "fields", "expected"),
    [
        ("paged", ["total"], {"total": 9, "next": 2}),
        ("linked", ["size"], {"size": 9, "pages": {"next": 2}}),
    ],
)
async def test_fields_keeps_the_links_to_other_pages(calls, api, action, fields, expected):
    api.answer({"items": [{"id": 1}], "total": 9}, headers={"Link": '</x?page=2>; rel="next"'})
    assert await calls.ok(action, _fields=fields) == expected


@pytest.mark.parametrize(
    "paging",
    [
        {"next": "/x?page=2"},
        {"nextPageToken": "c", "has_more": True},
        {"@odata.nextLink": "/x?skip=1"},
        {"metadata": {"continue": "c"}},
        {"paging": {"cursors": {"after": "c"}}},
        {"link": [{"relation": "next", "url": "/x?page=2"}]},
    ],
)
async def test_fields_keeps_what_a_body_says_of_the_next_page(calls, api, paging):
    body = {"rows": [{"id": 1, "next": "hidden"}], "count": 9, "about": {"a": 1}} | paging
    result, _ = await read(calls, api, body, "open", _fields=["rows.id"])
    assert result == {"rows": [{"id": 1}]} | paging


async def test_fields_keeps_a_renamed_cursor_and_the_note_of_an_undeclared_one(calls, api):
    body = {"items": [{"id": 1, "name": "a"}], "next_cursor": "c", "other": 1}
    result, _ = await read(calls, api, body, "renamed", _fields=["items.id"])
    assert result == {"items": [{"id": 1}], "then": "c"}
    _, notes = await read(calls, api, body, _fields=["items.id"])
    assert notes == ["Undeclared keys were left out: `next_cursor`."]


async def test_fields_never_makes_a_result_that_breaks_its_type(calls, api):
    body = {"all": [{"count": 1, "a": 1}, {"count": 1, "a": 2}]}
    assert await read(calls, api, body, "distinct", _fields=["all.count"]) == (body, None)


async def test_fields_cannot_bring_back_what_is_omitted(calls, api):
    assert await read(calls, api, {"secret": 1}, "anything", _fields=["secret"]) == ({}, None)


@pytest.mark.parametrize(
    ("path", "advice"), [("items.nmae", "`items.name`"), ("login", "items, total"), ("total.a", "")]
)
async def test_a_path_that_no_result_has_is_invalid(calls, api, path, advice):
    [issue] = (await calls.error("InvalidInput", "page", _fields=["total", path]))["issues"]
    assert (issue["path"], advice in issue["message"], api.requests) == (["_fields", 1], True, [])


async def test_the_typed_client_takes_fields_and_gives_notes(built, api):
    api.answer({"items": [{"id": "1", "name": "a"}]})
    server = built.server(settings={"base_url": api.url})
    async with built.module("demo.client").Client(
        InProcess(server, caller=Caller("ada"))
    ) as client:
        page = await client.page(fields=["items.id"])
        api.answer({"name": "a"})
        assert (await client.create_item()).id is MISSING
        api.answer([{"id": "1"}])
        assert (await client.bare())[0].notes
    [item], [note] = page.items, page.notes
    assert (item.id, item.name, item.notes, "`items.id`" in note) == (1, MISSING, MISSING, True)


async def test_a_damaged_value_is_named_and_the_rest_arrives(calls, api):
    rng = random.Random(7)
    whole = {"id": 1, "name": "a", "done": True, "state": "open", "tags": ["t"], "owner": {"login": "b"}}  # fmt: skip
    for _ in range(60):
        key = rng.choice(sorted({*whole, "other"} - {"id"}))
        value = rng.choice([0, 2.5, "", "1", False, [], [[]], [None], {}, {"a": 1}])
        result, notes = await read(calls, api, {"items": [whole | {key: value}]})
        [item] = result["items"]
        assert {k: v for k, v in item.items() if k != key} == {k: v for k, v in whole.items() if k != key}  # fmt: skip
        assert item.get(key) == value or f"`items.{key}" in notes[0]
