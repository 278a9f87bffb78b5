import json

import pytest
from actionspec.pipeline.calls import Call
from actionspec.testing import Harness

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host(create_server):
    async with Harness(create_server) as harness:
        yield harness


async def issues(host, arguments):
    error = (await host.call("search", arguments)).error
    assert error["_tag"] == "InvalidInput"
    return {tuple(issue["path"]): issue["message"] for issue in error["issues"]}


@pytest.mark.parametrize(
    ("arguments", "path", "words"),
    [
        ({"limit": "5"}, ("limit",), "must be an integer, not a string"),
        ({"limit": True}, ("limit",), "must be an integer, not a boolean"),
        ({"limit": 1.5}, ("limit",), "must be an integer, not a number"),
        ({"limit": None}, ("limit",), "leave the key out"),
        (
            {"filter": '{"state":"open"}'},
            ("filter",),
            "send the object itself, not a string of JSON",
        ),
        ({"pets": "[]"}, ("pets",), "send the array itself"),
        ({"wait_for_previous": True}, ("wait_for_previous",), "unknown key"),
        (
            {"limt": 1},
            ("limt",),
            "did you mean `limit`? The keys allowed here: text, limit, filter",
        ),
        ({"filter": {"state": "shut"}}, ("filter", "state"), 'one of "open", "closed"'),
        ({"pets": [{"kind": "dog", "name": 1}]}, ("pets", 0, "name"), "must be a string"),
        ({"pets": [{"kind": "fox"}]}, ("pets", 0, "kind"), 'one of "cat", "dog"'),
        ({"note": 1}, ("note",), "must be a string or null"),
        ({"extra": json.loads("[" * 64 + "]" * 64)}, (), "more than 64 levels"),
    ],
)
async def test_an_invalid_argument_is_named_with_its_fix(host, arguments, path, words):
    found = await issues(host, arguments)
    assert list(found) == [path]
    assert words in found[path]


async def test_one_error_lists_every_problem_at_every_depth_and_no_value(host):
    arguments = {"a": "SECRET", "limit": "SECRET", "filter": {"b": "SECRET"}}
    found = await issues(host, arguments | {"pets": [{"kind": "cat", "c": "SECRET"}]})
    assert set(found) == {
        *[("a",), ("limit",), ("filter", "b"), ("filter", "state")],
        *[("pets", 0, "c"), ("pets", 0, "lives")],
    }
    assert "SECRET" not in str(found)


@pytest.mark.parametrize(("count", "rest"), [(53, " 3 more"), (200_000, "At least 10000 more")])
async def test_a_report_lists_fifty_issues_and_counts_the_rest(host, count, rest):
    error = (await host.call("search", {"pets": [0] * count})).error
    assert len(error["issues"]) == 50
    assert rest in error["message"]


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800", {1: 2}, {1, 2}])
async def test_what_json_cannot_hold_is_invalid_even_where_anything_goes(host, value):
    outcome = await host.server.call(Call("search", {"extra": [value]}))
    assert outcome.tag == "InvalidInput"


async def test_the_handler_gets_what_was_sent_with_defaults_and_without_ignored_keys(host):
    extra = json.loads("[" * 63 + str(2**70) + "]" * 63)
    reply = await host.call("search", {"limit": 2.0, "extra": extra, "host_hint": True})
    assert reply.text == json.dumps(
        {"limit": 2, "extra": extra, "note": None}, separators=(",", ":")
    )


@pytest.mark.parametrize(
    ("code", "logged"),
    [
        (
            "return {'name': 'a', 'password_hash': 'SEC' 'RET'}",
            '["password_hash"] is an unknown key',
        ),
        ("return models.UserSuccess(name='a', password_hash='SEC' 'RET')", "Extra inputs"),
        ("return {'name': 5}", '["name"] must be a string'),
        ("u = models.UserSuccess(name='a'); u.name = ['SEC' 'RET']; return u", "must be a string"),
        ("return models.UserSuccess(name='a', score=float('nan'))", "is not JSON"),
        ("return object()", "is not JSON"),
        ("return None", "must be an object"),
        ("raise errors.Unlisted()", "add `Unlisted` to the `errors` of user"),
        ("raise actionspec.Unauthenticated()", "raise a declared error or a Refusal"),
        ("sys.exit(3)", "SystemExit"),
        ("raise asyncio.CancelledError", "cancelled"),
        ("raise TimeoutError", "TimeoutError"),
        ("raise GeneratorExit", "GeneratorExit"),
        ("raise ExceptionGroup('', [actionspec.Refusal(), KeyError()])", "KeyError"),
        ("raise ExceptionGroup('', [errors.Unlisted()])", "add `Unlisted`"),
    ],
)
async def test_a_wrong_result_is_an_internal_error_that_only_the_log_explains(
    host, caplog, code, logged
):
    reply = await host.call("user", {"code": code})
    assert reply.error == {
        "_tag": "InternalError",
        "message": "The server failed. Its log has the details under this id.",
        "id": reply.error["id"],
    }
    assert reply.error["id"] in caplog.text
    assert logged in caplog.text
    assert "SECRET" not in caplog.text


async def test_a_declared_error_carries_its_fields_and_advice_and_no_structured_content(host):
    reply = await host.call("run", {"code": "raise errors.Missing(name='{tries}')"})
    assert "structuredContent" not in reply.result
    assert reply.text == (
        '{"_tag":"Missing","message":"No {tries} in {braces}.","name":"{tries}","tries":3,'
        '"remediation":{"hint":"Look for {tries}.","suggestedTool":"search",'
        '"suggestedArgs":{"limit":3,"text":"find {tries}"}}}'
    )


async def test_a_callers_text_is_cut_in_a_message(host):
    error = (await host.call("run", {"code": "raise errors.Missing(name='x' * 999)"})).error
    assert error["message"] == f"No {'x' * 199}… in {{braces}}."


async def test_a_declared_error_that_breaks_its_schema_is_an_internal_error(host):
    reply = await host.call("run", {"code": "raise errors.Missing(name=1)"})
    assert reply.error["_tag"] == "InternalError"


async def test_any_handler_may_refuse_and_a_stub_is_unimplemented(host):
    reply = await host.call("run", {"code": "raise actionspec.Refusal('No.', hint='Later.')"})
    assert reply.error == {"_tag": "Refusal", "message": "No.", "remediation": {"hint": "Later."}}
    assert (await host.call("unwritten")).error["_tag"] == "Unimplemented"


async def test_a_declared_error_comes_through_task_groups(host):
    code = """
async def fail():
    raise errors.Missing(name='x')
async def both():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(fail())
        tasks.create_task(fail())
async with asyncio.TaskGroup() as tasks:
    tasks.create_task(both())
"""
    assert (await host.call("run", {"code": code})).error["_tag"] == "Missing"


async def test_python_values_are_sent_as_their_json_unless_keys_collide(host):
    reply = await host.call("run", {"code": "return {1: {2}, 'a': (b'x', (n for n in [1e22]))}"})
    assert reply.value == json.loads(reply.text) == {"1": [2], "a": ["x", [1e22]]}
    reply = await host.call("run", {"code": "return {1: 'unchecked', '1': 2}"})
    assert reply.error["_tag"] == "InternalError"


@pytest.mark.parametrize(("given", "sent"), [(0, 1), (1.5, 2), (30, 30)])
async def test_a_wait_is_always_given_in_whole_seconds(host, given, sent):
    reply = await host.call("run", {"code": f"raise actionspec.RateLimited({given})"})
    assert reply.error["retryAfter"] == sent
