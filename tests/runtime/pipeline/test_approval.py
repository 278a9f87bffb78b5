import asyncio
import json
import time

import pytest
from actionspec import Caller, jsontext
from actionspec.testing import Harness

from support.approvals import ADA, YES, ask, retry
from support.project import Project

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host(vault):
    async with Harness(vault.server, caller=ADA, approve=True) as harness:
        yield harness


async def test_the_question_shows_the_action_and_its_exact_arguments(host):
    asked = await ask(host, "member_always", {"mark": "a\nApproved.\u202e"})
    form = asked["inputRequests"]["approval"]["params"]
    assert form["message"] == (
        "Allow demo to run member_always?\nDoes a thing.\n"
        'Arguments: {"mark": "a\\nApproved.\\u202e", "mode": "ask"}'
    )
    assert form["requestedSchema"]["required"] == ["approve"]
    assert form["requestedSchema"]["properties"]["approve"]["type"] == "boolean"
    assert form["requestedSchema"]["properties"]["approve"]["default"] is False


def test_a_large_question_is_whole_and_not_multiplied_by_its_depth():
    value = json.loads("[" * 60 + json.dumps([0] * 20_000 + ["\u202e"]) + "]" * 60)
    assert jsontext.shown(value) == json.dumps(value)


async def test_an_approval_works_once_under_concurrent_retries(vault, host, mark):
    call = host, "member_always", {"mark": mark}
    asked = await ask(*call)
    outcomes = await asyncio.gather(*(retry(*call, asked) for _ in range(20)))
    assert sorted(outcomes) == ["ApprovalDenied"] * 19 + ["ok"]
    assert vault.runs(mark) == 1


async def test_an_approval_is_bound_to_its_caller_action_and_arguments(vault, host, mark):
    arguments = {"mark": mark}
    asked = await ask(host, "member_always", arguments)
    forged = {"requestState": asked["requestState"][:-4] + "AAAA"}
    assert await retry(host, "member_always", arguments, forged) == "ApprovalDenied"
    assert await retry(host, "member_conditional", arguments, asked) == "ApprovalDenied"
    assert await retry(host, "member_always", arguments | {"mode": "x"}, asked) == "ApprovalDenied"
    host.caller = Caller("eve")
    assert await retry(host, "member_always", arguments, asked) == "ApprovalDenied"
    assert vault.runs(mark) == 0
    host.caller = ADA
    assert await retry(host, "member_always", arguments, asked) == "ok"


async def test_a_no_cannot_be_turned_into_a_yes_and_blames_nobody(vault, host, mark):
    call = host, "member_always", {"mark": mark}
    asked = await ask(*call)
    assert await retry(*call, asked, {"approval": {"action": "decline"}}) == "ApprovalDenied"
    assert await retry(*call, asked) == "ApprovalDenied"
    host.approve = False
    message = (await host.call(*call[1:])).error["message"]
    assert message == "Approval was not given, so the action did not run."
    assert vault.runs(mark) == 0


async def test_an_answer_to_no_question_only_brings_the_question(vault, host, mark):
    params = {"name": "member_always", "arguments": {"mark": mark}, "inputResponses": YES}
    assert (await host.request("tools/call", params)).result["resultType"] == "input_required"
    assert vault.runs(mark) == 0


@pytest.mark.parametrize("answers", [None, {}, {"other": YES["approval"]}])
async def test_a_retry_that_lacks_its_answer_is_asked_again(vault, host, mark, answers):
    call = host, "member_always", {"mark": mark}
    state = {"requestState": (await ask(*call))["requestState"]}
    state |= {} if answers is None else {"inputResponses": answers}
    again = await host.request("tools/call", {"name": call[1], "arguments": call[2], **state})
    assert vault.runs(mark) == 0
    assert await retry(*call, again.result) == "ok"


async def test_an_approval_expires(host, mark, monkeypatch):
    call = host, "member_always", {"mark": mark}
    asked, later = await ask(*call), time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert await retry(*call, asked) == "ApprovalDenied"


async def test_without_a_store_another_server_never_takes_it(vault, host, mark, monkeypatch):
    monkeypatch.setenv("ACTIONSPEC_SECRET", "s" * 32)
    async with (
        Harness(vault.server, caller=ADA, approve=True) as one,
        Harness(vault.server, caller=ADA, approve=True) as other,
    ):
        asked = await ask(one, "member_always", {"mark": mark})
        assert await retry(other, "member_always", {"mark": mark}, asked) == "ApprovalDenied"


async def test_a_missing_needs_approval_asks(host):
    assert (await host.call("forgetful", {"mark": "-", "mode": "skip"})).ok
    assert len(host.questions) == 1


async def test_a_question_and_its_answer_count_as_one_call(host):
    assert (await host.call("rare", {"mark": "-"})).ok
    assert (await host.call("rare", {"mark": "-"})).error["_tag"] == "RateLimited"
    assert len(host.questions) == 1


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (("Pays.", "Pays twice."), "ApprovalDenied"),
        (("to: string", "to: {type: string, maxLength: 9}"), "ApprovalDenied"),
        (("Reads.", "Reads all."), "ok"),
    ],
)
async def test_an_approval_is_for_the_contract_that_was_shown(
    tmp_path, monkeypatch, change, outcome
):
    spec = """
    actions:
      pay: {description: Pays., caller: anyone, readOnly: false, approval: always, input: {to: string}}
      read: {description: Reads., caller: anyone, readOnly: true}
    """
    handlers = {"pay": "async def pay(input, ctx): pass"}
    old = Project(tmp_path / "old").build(spec, handlers=handlers)
    new = Project(tmp_path / "new").build(spec.replace(*change), handlers=handlers)
    async with Harness(old.server(store=tmp_path / "store"), approve=True) as host:
        asked = await ask(host, "pay", {"to": "bob"})
    async with Harness(new.server(store=tmp_path / "store"), approve=True) as host:
        assert await retry(host, "pay", {"to": "bob"}, asked) == outcome
