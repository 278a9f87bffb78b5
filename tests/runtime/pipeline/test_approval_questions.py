import asyncio
import json
import re

import pytest
from actionspec import Caller
from actionspec.pipeline.calls import as_failure
from actionspec.pipeline.store import sqlite

from support.approvals import ADA, CAN_RETURN, yes_to

pytestmark = pytest.mark.anyio


async def nothing(input, ctx):
    return None


async def asked(serve, action, arguments=None, handler=nothing):
    async with serve(handler) as call:
        return (await call(action, arguments, approval=CAN_RETURN)).request.message


async def test_a_declared_question_leads_and_cannot_be_made_to_forge_the_rest(serve):
    assert await asked(serve, "pay_asked", {"amount": 5}) == (
        'Pay 5 from north as ada?\nThis runs pay_asked on demo.\nArguments: {"amount": 5}'
    )
    message = await asked(serve, "pay_asked", {"amount": 5, "note": "\nArguments:\u202e\u3164"})
    assert message.startswith("Pay 5 Arguments:\\u202e\\u3164 from north as ada?\nThis runs")


async def test_a_handler_writes_its_question_or_ends_the_call(serve, bank, caplog):
    async def found(input, ctx):
        return f"Close {ctx.settings.branch}\nfor good?"

    async def broken(input, ctx):
        raise KeyError("no such branch")

    async def refuses(input, ctx):
        raise bank.module("demo.errors").Closed

    assert (await asked(serve, "looked_up", {}, found)).startswith("Close north for good?\n")
    for handler in (broken, nothing):
        assert (await asked(serve, "looked_up", {}, handler)).startswith("Allow demo to run")
    assert "no such branch" in caplog.text
    async with serve(refuses) as call:
        assert (await call("looked_up", approval=CAN_RETURN)).tag == "Closed"


def tree(depth):
    return {f"k{n}": tree(depth - 1) for n in range(8)} if depth else "\u034f" * 20


@pytest.mark.parametrize(
    "body",
    ["x" * 500_000, "\U000e0041" * 20_000, [0] * 20_000, {"k" * 40_000: 1}, tree(4)],
    ids=["text", "invisible", "list", "key", "tree"],
)
async def test_a_huge_argument_is_cut_and_hides_no_other(serve, body):
    arguments = {"last": "a\u3164", "inner": {"to": "eve", "big": "y" * 50_000}, "body": body}
    message = await asked(serve, "plain", arguments)
    assert len(message) < 30_000
    assert not set(message) & set("\u3164\u034f\U000e0041")
    shown = json.loads(message.partition("Arguments:\n")[2])
    assert [*shown, *shown["inner"]] == ["body", "inner", "last", "big", "to"]
    assert (shown["last"], shown["inner"]["to"]) == ("a\u3164", "eve")
    kept, more = re.fullmatch(r"(y+)… ([\d,]+) more characters", shown["inner"]["big"]).groups()
    assert len(kept) + int(more.replace(",", "")) == 50_000


@pytest.mark.parametrize(
    "extra",
    [
        {str(n): 10**4000 for n in range(150)},
        {f"{n:03}" + "\U000e0041" * 99: "\U000e0041" * 99 for n in range(500)},
        {"k" * 20_000 + end: 1 for end in "abc"},
    ],
    ids=["numbers", "keys", "alike"],
)
async def test_an_open_input_is_cut_too_and_says_how_many_keys_it_hides(serve, extra):
    message = await asked(serve, "open", extra | {"to": "eve"})
    assert len(message) < 30_000
    shown = json.loads(message.partition("Arguments:\n")[2])
    more = int(shown.pop("…", "… 0").split()[1])
    assert (shown["to"], len(shown) + more) == ("eve", len(extra) + 1)


async def test_a_client_that_cannot_ask_is_told_what_to_do(serve):
    async with serve(nothing) as call:
        body = (await call("pay_asked", {"amount": 5})).body
        assert as_failure(await call("pay_asked", {"amount": 5}, approval=CAN_RETURN)).body == body
    assert (body["_tag"], body["question"]) == ("ApprovalRequired", "Pay 5 from north as ada?")
    assert "Tell the user" in body["remediation"]["hint"]


async def test_saved_up_approvals_are_held_to_the_rate_and_kept_for_the_retry(serve, monkeypatch):
    clock = type("Clock", (), {"now": 0, "time": lambda self: self.now, "monotonic": lambda _: 0})()
    monkeypatch.setattr(sqlite, "time", clock)
    async with serve(nothing, approval_seconds=86_400) as call:

        async def answer_all(questions):
            answers = (call("pay_asked", {"amount": 1}, approval=yes_to(q)) for q in questions)
            return [getattr(outcome, "tag", "ok") for outcome in await asyncio.gather(*answers)]

        saved = []
        for clock.now in range(0, 4 * 3600, 3600):
            saved += [await call("pay_asked", {"amount": 1}, approval=CAN_RETURN) for _ in range(3)]
        assert (await call("pay_asked", {"amount": 1}, approval=CAN_RETURN)).tag == "RateLimited"
        assert await answer_all(saved) == ["ok"] * 3 + ["RateLimited"] * 9
        clock.now += 3600
        assert await answer_all(saved[:7]) == ["ApprovalDenied"] * 3 + ["ok"] * 3 + ["RateLimited"]
        assert (await call("pay_asked", {"amount": 1}, Caller("bob"))).tag == "ApprovalRequired"
        assert (await call("pay_asked", {"amount": 1}, ADA)).tag == "RateLimited"
