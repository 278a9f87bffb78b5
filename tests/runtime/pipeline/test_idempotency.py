import asyncio
from functools import partial

import pytest
from actionspec import Caller, Forbidden, Image, RateLimited, Refusal
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT
from actionspec.pipeline import once
from actionspec.pipeline.store import Pool, lease, outcomes

from support.approvals import CAN_RETURN, yes_to
from support.serving import until

pytestmark = pytest.mark.anyio

PAY = {"amount": 5, "key": "a"}


@pytest.fixture
def serve(serve, location):
    """Every test here runs on each kind of store."""
    return partial(serve, store=location)


class Ledger:
    """A handler that counts its runs, and gives that count or the next of its results."""

    def __init__(self, *results, seconds=0):
        self.runs, self.results, self.seconds = 0, list(results), seconds

    async def __call__(self, input, ctx):
        self.runs += 1
        await asyncio.sleep(self.seconds)
        result = self.results.pop(0) if self.results else self.runs
        if isinstance(result, Exception):
            raise result
        return result


async def test_a_key_belongs_to_its_caller_action_and_arguments(serve):
    async with serve(Ledger()) as call:
        assert [(await call("pay", PAY)).value for _ in range(2)] == [1, 1]
        assert (await call("pay", {"key": "a", "amount": 5})).value == 1
        other = await call("pay", PAY | {"amount": 6})
        assert (other.tag, other.body["message"][:10]) == ("Refusal", "This `key`")
        assert (await call("pay", PAY, Caller("bob"))).value == 2
        assert (await call("pay", PAY | {"key": "b"})).value == 3
        assert [(await call("pay", {"amount": 5})).value for _ in range(2)] == [4, 5]


async def test_an_empty_key_is_refused_since_unrelated_calls_would_share_it(serve):
    ran = []
    async with serve(lambda input, ctx: ran.append(input)) as call:
        failure = await call("pay", {"amount": 1, "key": ""})
    assert (failure.body["message"], ran) == ("`key` is empty. This call did not run.", [])


async def test_one_user_in_two_tenants_shares_no_approval_and_no_key(serve):
    here, renewed, there = (Caller("ada", claims={"org": o, "iat": n}) for n, o in enumerate("aab"))
    async with serve(Ledger()) as call:
        yes = yes_to(await call("pay_tenant", PAY, here, approval=CAN_RETURN))
        assert (await call("pay_tenant", PAY, there, approval=yes)).tag == "ApprovalDenied"
        assert (await call("pay_tenant", PAY, renewed, approval=yes)).value == 1
        assert (await call("pay_tenant", PAY, here)).value == 1
        assert (await call("pay_tenant", PAY, there)).tag == "Refusal"


async def test_a_replay_passes_authorize_but_is_neither_asked_nor_counted(serve):
    allowed = True
    async with serve(ledger := Ledger(seconds=0.02), authorize=lambda *_: allowed) as call:
        yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
        outcomes = await asyncio.gather(*(call("pay_asked", PAY, approval=yes) for _ in range(50)))
        outcomes.append(await call("pay_asked", PAY))
        assert ({outcome.text for outcome in outcomes}, ledger.runs) == ({"1"}, 1)
        allowed = False
        assert (await call("pay_asked", PAY)).tag == "Forbidden"


@pytest.mark.parametrize(
    "result", [Refusal("No."), KeyError(), Image(data=b"x", mime_type="image/png"), "x" * 3000]
)
async def test_any_outcome_is_replayed_as_it_was(serve, result):
    async with serve(ledger := Ledger(result)) as call:
        assert await call("pay", PAY) == await call("pay", PAY)
    assert ledger.runs == 1


@pytest.mark.parametrize("error", [RateLimited(1), Forbidden(scopes=["more"])])
async def test_an_error_that_invites_a_retry_frees_the_key(serve, error):
    async def raises_afterwards(call, proceed):
        await proceed()
        raise error

    async with serve(Ledger(error, seconds=0.01)) as call:
        first, waiting = await asyncio.gather(call("pay", PAY), call("pay", PAY))
        assert (first.tag, waiting.value) == (error._tag, 2)
    async with serve(ledger := Ledger(), around=raises_afterwards) as call:
        assert await call("pay", PAY | {"key": "b"}) == await call("pay", PAY | {"key": "b"})
    assert ledger.runs == 1


async def test_a_run_that_timed_out_or_was_cancelled_never_runs_again(serve):
    async with serve(ledger := Ledger(seconds=60)) as call:
        first = await call("pay_fast", PAY)
        assert first == await call("pay_fast", PAY)
        running = asyncio.create_task(call("pay", PAY))
        await until(lambda: ledger.runs == 2)
        running.cancel()
        for outcome in (first, await call("pay", PAY)):
            assert MAY_HAVE_TAKEN_EFFECT in outcome.text
    assert ledger.runs == 2


async def test_a_full_store_refuses_keys_and_drops_only_the_heavy_callers_outcomes(
    serve, monkeypatch
):
    monkeypatch.setattr(outcomes, "OUTCOMES", Pool("outcomes", 6000, evicts=True))
    monkeypatch.setattr(once, "KEYS", Pool("keys", 21 * 560))
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
    async with serve(ledger := Ledger(1, *["x" * 300] * 10)) as call:
        assert (await call("pay", PAY, Caller("bob"))).value == 1
        ends = [await call("pay", PAY | {"key": str(number)}) for number in range(11)]
        assert ends[-1].tag == "RateLimited"
        assert "outcome is lost" in (await call("pay", PAY | {"key": "0"})).text
        assert await call("pay", PAY | {"key": "9"}) == ends[9]
        assert (await call("pay", PAY, Caller("bob"))).value == 1
        assert ledger.runs == 11


async def test_a_result_too_large_to_keep_is_given_once_and_costs_nobody_else(serve, monkeypatch):
    monkeypatch.setattr(outcomes, "OUTCOMES", Pool("outcomes", 6000, evicts=True))
    async with serve(ledger := Ledger(1, "x" * 1900)) as call:
        await call("pay", PAY, Caller("bob"))
        assert len((await call("pay", PAY)).value) == 1900
        assert "The action ran, so do not repeat it" in (await call("pay", PAY)).text
        assert ((await call("pay", PAY, Caller("bob"))).value, ledger.runs) == (1, 2)


async def test_a_retry_may_spell_a_number_otherwise_and_a_mismatch_never_says_nothing_ran(serve):
    async with serve(Ledger()) as call:
        await call("pay", PAY | {"note": [10]})
        assert (await call("pay", {"key": "a", "amount": 5.0, "note": [10.0]})).value == 1
        mismatch = (await call("pay", PAY)).text
    assert (MAY_HAVE_TAKEN_EFFECT in mismatch, "did not run" in mismatch) == (True, False)
