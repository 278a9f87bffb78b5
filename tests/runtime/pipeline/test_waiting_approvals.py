import asyncio
import json
import logging
import re
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing

import pytest
from actionspec import ApprovalRequired, Caller
from actionspec.client import InProcess
from actionspec.logs import filter_records
from actionspec.pipeline.approvals import MAX_WAITING
from actionspec.pipeline.calls import Approval, ApprovalAnswer, Call, approve
from actionspec.testing import REVISIONS, Harness
from actionspec.toolkit import Toolkit

from support.approval_page import ADA, HOOKS, WRITE, lines_of
from support.approvals import CAN_RETURN, yes_to
from support.needs import ROOT

pytestmark = pytest.mark.anyio
ORDER = {"order": "a"}


class OpenPage:
    def url(self, id):
        return f"http://127.0.0.1/secret-address/{id}"

    async def open(self, id):
        return True


WAITS = Approval(local_page=OpenPage())


async def waiting_requests(server):
    """The requests that wait for a decision, once there is one."""
    async with asyncio.timeout(30):
        while not (waiting := await server.approvals.waiting()):
            await asyncio.sleep(0.01)
    return waiting


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


@pytest.fixture
def serve(refunds, ledger):
    @asynccontextmanager
    async def serve(**options):
        records = []
        options = {"settings": {"ledger": str(ledger)}, "audit": records.append} | options
        server = refunds.server(**options)

        async def call(action="refund", arguments=ORDER, caller=ADA, **parts):
            return await server.call(Call(action, arguments, caller, **parts))

        async def decide(*decision):
            waiting = await waiting_requests(server)
            assert await server.approvals.decide(waiting[0].id, *decision)

        call.server, call.decide, call.records = server, decide, records
        refunds.module("demo.hooks").requested.clear()
        async with server.running():
            yield call

    return serve


def tag(outcome):
    return getattr(outcome, "tag", "ok")


@pytest.mark.parametrize(
    ("conditions", "runs", "asks"),
    [
        ("{n: {maximum: 50}}", [{"n": 50}, {"n": -1}], [{"n": 51}, {"n": None}, {}]),
        ("{x: {maximum: 50}}", [{"x": 5.5}], [{"x": "5"}, {"x": True}, {"x": [5]}]),
        ("{x: true}", [{"x": True}], [{"x": 1}, {"x": "true"}]),
        ("{x: {maxLength: 1}}", [{"x": ""}], [{"x": 1}, {"x": []}, {"x": "ab"}]),
        ("{dry: true, n: 1}", [{"n": 1}, {"n": 1.0}], [{"n": 1, "dry": False}, {"n": 2}]),
        (
            "{price: {maximum: 50}}",
            [{"price": "9"}, {"price": "50.000"}],
            [{"price": "100"}, {"price": "50.00000000000000000001"}],
        ),
        ("{price: {enum: [1.5, 2]}}", [{"price": "1.50"}, {"price": "2"}], [{"price": "1.7"}]),
    ],
)
async def test_a_call_asks_unless_every_condition_holds(project, conditions, runs, asks):
    spec = f"""
    actions:
      act:
        description: Act.
        caller: anyone
        readOnly: true
        approval: {{unless: {conditions}}}
        input: {{n?: integer | null, x?: any, price?: decimal, dry: {{type: boolean, default: true}}}}
    """
    server = project.build(spec, handlers={"act": "async def act(input, ctx): pass"}).server()
    async with server.running():
        tags = [tag(await server.call(Call("act", arguments))) for arguments in runs + asks]
    assert tags == ["ok"] * len(runs) + ["ApprovalRequired"] * len(asks)


async def test_deciding_runs_nothing_and_the_same_call_then_runs_once(serve, ledger):
    async with serve() as call:
        hint = (await call()).body["remediation"]["hint"]
        assert ("same call again" in hint, "--yes" in hint) == (True, False)
        await call.decide(True)
        assert lines_of(ledger) == []
        for other in (
            call(arguments={"order": "b"}),
            call("limited_refund"),
            call(caller=Caller("bob", [WRITE], {"org": "acme"})),
            call(caller=Caller("ada", [WRITE], {"org": "beta"})),
        ):
            assert tag(await other) == "ApprovalRequired"
        assert [tag(await call()) for _ in range(2)] == ["ok", "ApprovalRequired"]
    assert lines_of(ledger) == ["a"]


async def test_of_joined_calls_one_runs_and_all_get_its_outcome(serve, ledger, refunds, location):
    async with serve(store=location) as call:
        *outcomes, _ = await asyncio.gather(
            *(call(approval=WAITS) for _ in range(5)), call.decide(True)
        )
    assert [outcome.value for outcome in outcomes] == [{"refunded": "a"}] * 5
    assert lines_of(ledger) == ["a"]
    assert len(refunds.module("demo.hooks").requested) == 1


@pytest.mark.parametrize("key", [{}, {"key": "1"}], ids=["no key", "keyed"])
@pytest.mark.parametrize(("order", "ended"), [("a", "ok"), ("unavailable", "Unavailable")])
async def test_joined_calls_share_any_outcome_and_use_the_approval_up(
    serve, ledger, key, order, ended
):
    async with serve() as call:
        joined = (call(arguments={"order": order} | key, approval=WAITS) for _ in range(3))
        *outcomes, _ = await asyncio.gather(*joined, call.decide(True))
        assert list(map(tag, outcomes)) == [ended] * 3
        again = "ok" if key and ended == "ok" else "ApprovalRequired"
        assert tag(await call(arguments={"order": order} | key)) == again
    assert lines_of(ledger) == ["a"] * (ended == "ok")


async def test_a_no_reaches_the_caller_with_its_reason_and_the_next_call_asks_again(serve, ledger):
    async with serve() as call:
        await call()
        await call.decide(False, "bob", " Wrong order. ")
        denied = await call()
        assert (denied.tag, denied.body["reason"]) == ("ApprovalDenied", "Wrong order.")
        assert (call.records[-1]["approval"], call.records[-1]["approver"]) == ("denied", "bob")
        assert tag(await call()) == "ApprovalRequired"
    assert lines_of(ledger) == []


async def test_a_request_is_decided_once_and_its_id_does_not_stand_for_a_later_one(serve):
    async with serve() as call:
        await call()
        approvals = call.server.approvals
        [first] = await approvals.waiting()
        won = await asyncio.gather(*(approvals.decide(first.id, True) for _ in range(3)))
        assert sorted(won) == [False, False, True]
        assert [tag(await call()), tag(await call())] == ["ok", "ApprovalRequired"]
        assert not await approvals.decide(first.id, True)
        assert tag(await call()) == "ApprovalRequired"


async def test_a_wait_ends_after_its_seconds_or_when_the_server_stops(serve):
    async with serve(wait_seconds=0) as call:
        failure = await call(approval=WAITS)
        assert (failure.tag, "browser" in failure.text) == ("ApprovalRequired", True)
        assert "secret-address" not in failure.text
    async with serve(wait_seconds=3600) as call:
        waiting = asyncio.create_task(call(approval=WAITS))
        await waiting_requests(call.server)
        await call.server.drain(1)
        assert tag(await asyncio.wait_for(waiting, 30)) == "ApprovalRequired"


@pytest.mark.parametrize("approval", [Approval(), WAITS], ids=["no page", "a page"])
async def test_the_hint_names_the_terminal_command_only_if_it_can_read_the_store(
    serve, tmp_path, approval
):
    for store, is_named in ((tmp_path / "store", True), ("memory", False)):
        async with serve(store=store, wait_seconds=0) as call:
            hint = (await call(approval=approval)).body["remediation"]["hint"]
        assert bool(re.search(r"`python -m \w+\.demo approvals`", hint)) is is_named


async def test_a_call_whose_request_expires_while_it_waits_is_told_so(serve, monkeypatch):
    async with serve(wait_seconds=3600) as call:
        waiting = asyncio.create_task(call(approval=WAITS))
        await waiting_requests(call.server)
        later = time.time() + 700
        monkeypatch.setattr(time, "time", lambda: later)
        failure = await waiting
    assert failure.tag == "ApprovalRequired"
    assert ("has expired" in failure.text, "browser" in failure.text) == (True, False)


async def test_a_request_and_an_unused_approval_expire(serve, ledger, monkeypatch):
    now = time.time()
    async with serve() as call:
        await call()
        await call.decide(True)
        await call(arguments={"order": "b"})
        await call("large_refund")
        monkeypatch.setattr(time, "time", lambda: now + 700)
        [left] = await call.server.approvals.waiting()
        assert (left.approver_scopes, left.time_left) == (("refunds:approve",), "24 hours")
        assert tag(await call()) == "ApprovalRequired"
    assert lines_of(ledger) == []


async def test_each_caller_has_a_bounded_number_of_requests(serve):
    async with serve() as call:
        waiting = call.server.approvals.waiting
        for number in range(MAX_WAITING + 1):
            failure = await call(arguments={"order": str(number)})
        assert (failure.tag, "Too many" in failure.text) == ("ApprovalRequired", True)
        assert tag(await call(approval=WAITS)) == tag(await call("large_refund")) == "RateLimited"
        assert len(await waiting()) == MAX_WAITING
        await call.decide(False)
        await call()
        await call(caller=Caller("bob", [WRITE], {"org": "acme"}))
        assert len(await waiting()) == MAX_WAITING + 1


@pytest.mark.parametrize("note", ["😀" * 29_000, '"' * 900_000], ids=["escaped", "cut"])
async def test_the_largest_question_still_fits(serve, note):
    async with serve() as call:
        await call(arguments=ORDER | {"note": note})
        assert len(await call.server.approvals.waiting()) == 1


async def test_a_repeat_does_not_count_as_another_question(serve):
    async with serve() as call:
        assert [tag(await call("limited_refund")) for _ in range(3)] == ["ApprovalRequired"] * 3
        assert tag(await call("limited_refund", {"order": "b"})) == "RateLimited"
        await call.decide(True)
        assert tag(await call("limited_refund")) == "ok"


async def test_an_approval_holds_after_a_restart_but_not_under_other_settings(
    serve, ledger, tmp_path
):
    store = tmp_path / "store.sqlite"
    async with serve(store=store) as call:
        await call()
        await call.decide(True)
    async with serve(store=store, settings={"ledger": str(tmp_path / "staging")}) as call:
        assert tag(await call()) == "ApprovalRequired"
    async with serve(store=store) as call:
        assert tag(await call()) == "ok"
    assert b"Refund $" not in b"".join(file.read_bytes() for file in tmp_path.glob("store.*"))


async def test_nothing_of_the_callers_stands_in_for_a_second_person(serve, ledger, refunds):
    async with serve() as call:
        token = (await call(approval=Approval(can_return=True))).request.token
        for approval in (
            Approval(ask=approve),
            Approval(can_return=True),
            Approval(answer=ApprovalAnswer(token, True)),
            Approval(by_host=True),
            WAITS,
        ):
            failure = await call("large_refund", approval=approval)
            assert (failure.tag, "second person" in failure.text) == ("ApprovalRequired", True)
        async with Toolkit(call.server) as tools:
            result = await tools.call("large_refund", ORDER, caller=ADA, approved=True)
            assert (type(result.error), result.approval) == (ApprovalRequired, None)
        client = refunds.module("demo.client").Client
        async with client(InProcess(call.server, caller=ADA), approve=lambda _: True) as typed:
            with pytest.raises(ApprovalRequired):
                await typed.large_refund(order="a")
        assert [r.url for r in refunds.module("demo.hooks").requested] == [None]
        assert tag(await call("large_refund", {"order": "small", "amount": "50"})) == "ok"
        await call.decide(True, "bob")
        assert tag(await call("large_refund")) == "ok"
        assert (call.records[-1]["approval"], call.records[-1]["approver"]) == ("granted", "bob")
    assert lines_of(ledger) == ["small", "a"]


async def test_both_rules_hold_for_an_action_with_no_handler(project, tmp_path):
    spec = """
    server: {tenant: acme}
    settings: {file: string}
    databases: {books: {engine: sqlite, url: "{settings.file}"}}
    actions:
      pay:
        description: Pay.
        caller: authenticated
        readOnly: false
        approval: {unless: {cents: {maximum: 5}}, by: {scopes: [approve]}}
        input: {cents: integer}
        sql: {query: "INSERT INTO paid VALUES ({cents})"}
    """
    with closing(sqlite3.connect(tmp_path / "books")) as books:
        books.execute("CREATE TABLE paid (cents INTEGER)")
        server = project.build(spec).server(settings={"file": str(tmp_path / "books")})
        async with Harness(server, caller=ADA, approve=True) as host:
            assert [(await host.call("pay", {"cents": n})).ok for n in (5, 6)] == [True, False]
            [request] = await server.approvals.waiting()
            await server.approvals.decide(request.id, True, "bob")
            assert [(await host.call("pay", {"cents": 6})).ok for _ in "ab"] == [True, False]
        assert books.execute("SELECT cents FROM paid").fetchall() == [(5,), (6,)]


async def test_both_rules_hold_for_a_forwarded_action(project, tmp_path):
    spec = """
    server: {tenant: acme}
    settings: {command: list<string>}
    upstreams: {child: {command: ["{settings.command}"]}}
    actions:
      write:
        description: Write.
        caller: authenticated
        readOnly: false
        approval: {unless: {size: {maximum: 5}}, by: {scopes: [approve]}}
        input: {size: integer, result: {type: any, default: {content: []}}}
        mcp: {}
    """
    schema = {"type": "object", "properties": {"size": {}, "result": {}}}
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "write", "inputSchema": schema}]))
    (tmp_path / "mode").touch()
    child = [sys.executable, ROOT / "tests/support/scripted_server.py", tmp_path, "2025-06-18"]
    server = project.build(spec).server(settings={"command": list(map(str, child))})
    async with Harness(server, caller=ADA, approve=True) as host:
        assert [(await host.call("write", {"size": n})).ok for n in (5, 6)] == [True, False]
        [request] = await server.approvals.waiting()
        await server.approvals.decide(request.id, True, "bob")
        assert [(await host.call("write", {"size": 6})).ok for _ in "ab"] == [True, False]
    calls = [each for each in lines_of(tmp_path / "log") if each.get("method") == "tools/call"]
    assert [call["params"]["arguments"]["size"] for call in calls] == [5, 6]


async def test_the_audit_record_of_a_task_names_its_approver(serve):
    async with serve() as call, Harness(call.server, caller=ADA) as host:
        assert (await host.call("refund_later", ORDER)).error["_tag"] == "ApprovalRequired"
        await call.decide(True, "ada")
        assert (await host.call("refund_later", ORDER)).value == {"refunded": "a"}
    assert [r["approver"] for r in call.records if r["event"] == "started"] == ["ada"]


async def test_the_hook_is_told_of_a_request_and_its_failure_loses_nothing(serve, refunds, caplog):
    async with serve(wait_seconds=0) as call:
        await call(arguments=ORDER | {"pin": "hunter2"}, approval=WAITS)
        [told] = refunds.module("demo.hooks").requested
        assert (told.action, told.question) == ("refund", "Refund $80.00 for order a?")
        assert (told.caller.id, told.caller.tenant) == ("ada", "acme")
        assert ("secret-address" in told.url, "hunter2" in repr(vars(told))) == (True, False)
        assert tag(await call(arguments={"order": "unlucky"}, approval=WAITS)) == "ApprovalRequired"
        assert len(await call.server.approvals.waiting()) == 2
    assert ("cannot post" in caplog.text, "secret-address" in caplog.text) == (True, False)


async def test_the_pages_address_is_masked_on_a_server_with_no_other_secret(project, caplog):
    pay = "{description: Pays., caller: anyone, readOnly: false, approval: always, input: {order: string}}"
    server = project.build(f"actions: {{pay: {pay}}}", hooks=HOOKS).server(wait_seconds=0)
    # As in a new process, where no other server has put the filter in place.
    logging.setLogRecordFactory(logging.LogRecord)
    filter_records.cache_clear()
    try:
        async with server.running():
            await server.call(Call("pay", {"order": "unlucky"}, approval=WAITS))
    finally:
        filter_records()
    assert ("cannot post" in caplog.text, "secret-address" in caplog.text) == (True, False)


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_host_that_cancels_has_asked_nobody(serve, ledger, revision):
    options = {"caller": ADA, "revision": revision, "approve": {"action": "cancel"}}
    async with serve() as call, Harness(call.server, **options) as host:
        error = (await host.call("refund", ORDER)).error
        assert (error["_tag"], "nobody was asked" in error["message"]) == ("ApprovalRequired", True)
        await call.decide(True)
        assert (await host.call("refund", ORDER)).ok
        assert len(host.questions) == 1
    assert lines_of(ledger) == ["a"]


@pytest.mark.parametrize("revision", REVISIONS)
async def test_an_answer_in_a_form_withdraws_the_waiting_request(serve, revision):
    async with serve() as call:
        await call()
        async with Harness(call.server, caller=ADA, revision=revision, approve=False) as host:
            assert (await host.call("refund", ORDER)).error["_tag"] == "ApprovalDenied"
        assert await call.server.approvals.waiting() == []


@pytest.mark.parametrize("calls_between", [0, 1, 2])
async def test_a_no_on_the_page_voids_the_tokens_that_came_before_it(serve, ledger, calls_between):
    async with serve() as call:
        earlier = yes_to(await call(approval=CAN_RETURN))
        await call()
        await call.decide(False)
        for _ in range(calls_between):
            await call()
        assert [tag(await call(approval=earlier)) for _ in "ab"] == ["ApprovalDenied"] * 2
        assert lines_of(ledger) == []
        assert tag(await call(approval=yes_to(await call(approval=CAN_RETURN)))) == "ok"


async def test_a_no_on_the_page_outweighs_a_form_that_was_open(serve, ledger):
    async with serve() as call:

        async def says_yes_too_late(request):
            await call()
            await call.decide(False)
            return True

        assert tag(await call(approval=Approval(ask=says_yes_too_late))) == "ApprovalDenied"
        assert lines_of(ledger) == []
        assert tag(await call(approval=Approval(ask=approve))) == "ok"


@pytest.mark.parametrize("approved", [True, False])
async def test_a_repeat_of_an_approved_call_is_not_told_that_nothing_ran(serve, approved):
    async with serve() as call:
        assert "may have taken effect" not in (await call("large_refund")).text
        await call.decide(approved, "bob")
        await call("large_refund")
        assert ("may have taken effect" in (await call("large_refund")).text) is approved
        assert [each.is_repeat for each in await call.server.approvals.waiting()] == [approved]
