"""A write's life cycle, and the bounds that keep one action from holding up the rest."""

import asyncio
import gc
import importlib
import itertools
import math
import sqlite3
import threading
import time
import weakref
from typing import Any

import pytest
from actionspec import Caller, Model, Refusal
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT
from actionspec.pipeline import costly_inputs
from actionspec.pipeline.calls import Approval, Call
from actionspec.pipeline.shapes import ActionShapes

from support.approvals import ADA
from support.serving import until

pytestmark = pytest.mark.anyio


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


@pytest.mark.parametrize(
    ("action", "result", "wrote"),
    [
        ("typed", {"id": "one"}, True),
        ("write", object(), True),
        ("write", KeyError(), True),
        ("read", object(), False),
    ],
)
async def test_a_fault_says_whether_the_action_may_have_taken_effect(serve, action, result, wrote):
    async def handler(input, ctx):
        if isinstance(result, Exception):
            raise result
        return result

    async with serve(handler) as call:
        failure = await call(action)
    assert failure.tag == "InternalError"
    assert (MAY_HAVE_TAKEN_EFFECT in failure.text) is wrote


async def test_a_fault_before_the_write_does_not_say_so(serve):
    async with serve(print, authorize=lambda *_: 1 / 0) as call:
        sent = Call("write", {}, ADA)
        failure = await call.server.call(sent)
    assert (failure.tag, sent.effect.possible) == ("InternalError", False)
    assert MAY_HAVE_TAKEN_EFFECT not in failure.text


async def test_a_drain_finishes_started_writes_and_starts_no_more(serve):
    steps, go = [], asyncio.Event()

    async def handler(input, ctx):
        steps.append("debit")
        await go.wait()
        steps.append("credit")

    async def slow_yes(request):
        steps.append("asked")
        return await go.wait()

    async with serve(handler) as call:
        running = asyncio.create_task(call("write"))
        asking = asyncio.create_task(
            call("pay_asked", {"amount": 1}, approval=Approval(ask=slow_yes))
        )
        await until(lambda: len(steps) == 2)
        drain = asyncio.create_task(call.server.drain(20))
        await until(lambda: call.server.draining)
        assert "shutting down" in (await call("read")).text
        go.set()
        assert await drain == 0
        assert steps == ["debit", "asked", "credit"]
        assert (await running).text == "null"
        assert "shutting down" in (await asking).text


async def test_a_drain_cuts_and_logs_a_write_that_outlasts_it(serve, caplog):
    contexts = []

    async def handler(input, ctx):
        contexts.append(ctx)
        await asyncio.Event().wait()

    async with serve(handler) as call:
        running = asyncio.create_task(call("write"))
        await until(lambda: contexts)
        assert await call.server.drain(0.01) == 1
        assert await call.server.drain(20) == 0
    assert MAY_HAVE_TAKEN_EFFECT in running.result().text
    assert contexts[0].cancelled
    assert "the shutdown cut write" in caplog.text


async def test_the_thread_of_a_write_that_timed_out_ends_before_the_services(serve, gate):
    steps = []

    def handler(input, ctx):
        gate.wait(20)
        steps.append("credit")

    async with serve(handler) as call:
        failure = await call("write_sync")
        asyncio.get_running_loop().call_later(0.05, gate.set)
    assert steps == ["credit"]
    assert failure.tag == "Timeout"
    assert MAY_HAVE_TAKEN_EFFECT in failure.text


async def test_a_thread_that_fails_after_its_timeout_is_logged(serve, gate, caplog):
    def handler(input, ctx):
        gate.wait(20)
        raise KeyError(f"no credit with {ctx.settings.token}")

    async with serve(handler, settings={"token": "hunter2"}) as call:
        assert (await call("write_sync")).tag == "Timeout"
        gate.set()
    assert "write_sync failed after its call timed out" in caplog.text
    assert "KeyError: 'no credit with ***'" in caplog.text


async def test_hung_threads_hold_up_only_their_own_action(serve, gate, caplog):
    hung, hang = [], True

    def handler(input, ctx):
        if hang:
            hung.append(1)
            gate.wait(60)
        return "done"

    async with serve(handler, authorize=lambda *_: True) as call:
        while len(hung) < 40:
            outcomes = await asyncio.gather(*(call("read_sync") for _ in range(60)))
            assert {outcome.tag for outcome in outcomes} <= {"Timeout", "RateLimited"}
        hang = False
        assert len(hung) == 40
        assert [(await call("read_sync")).tag for _ in range(3)] == ["RateLimited"] * 3
        assert caplog.text.count("read_sync is refused until a thread returns") == 1
        assert (await call("other_sync")).value == "done"
        gate.set()
        async with asyncio.timeout(20):
            while (await call("read_sync")).text != '"done"':
                await asyncio.sleep(0.01)


async def test_more_healthy_calls_than_threads_wait_their_turn(serve):
    async with serve(lambda input, ctx: time.sleep(0.01)) as call:
        outcomes = await asyncio.gather(*(call("other_sync") for _ in range(100)))
    assert {outcome.text for outcome in outcomes} == {"null"}


class Page(Model):
    rows: Any


@pytest.mark.parametrize(
    "wrap", [lambda rows: rows, lambda rows: {"pages": [(rows,)]}, lambda rows: Page(rows=[rows])]
)
async def test_a_generator_is_read_inside_the_timeout(serve, wrap):
    async def on_loop(input, ctx):
        return wrap(itertools.count())

    def in_thread(input, ctx):
        return wrap(time.sleep(0.01) for _ in itertools.count())

    for action, handler in (("read_fast", on_loop), ("read_sync", in_thread)):
        async with serve(handler) as call:
            assert (await call(action)).tag == "Timeout"


async def test_a_generator_is_read_in_its_handlers_thread_and_may_refuse(serve):
    def rows(input, ctx):
        return {"rows": sqlite3.connect(":memory:").execute("VALUES (1), (2)")}

    async def refuses(input, ctx):
        def items():
            yield 1
            raise Refusal("No more.")

        return {"items": items()}

    async with serve(rows) as call:
        assert (await call("other_sync")).value == {"rows": [[1], [2]]}
    async with serve(lambda input, ctx: Page(rows=iter("ab"))) as call:
        assert (await call("patient_sync")).value == {"rows": ["a", "b"]}
    async with serve(refuses) as call:
        assert (await call("read")).body["message"] == "No more."


async def test_calls_in_flight_are_bounded_and_no_client_or_action_takes_all(serve):
    entered, go = [], asyncio.Event()

    async def handler(input, ctx):
        entered.append(1)
        await go.wait()

    async with serve(handler, max_calls=20) as call:
        callers = [ADA] * 25 + [Caller(name) for name in ("bob", "bob", "cy", "di")]
        calls = [asyncio.create_task(call("read", caller=caller)) for caller in callers]
        await until(lambda: len(entered) + sum(task.done() for task in calls) == len(calls))
        refused = [number for number, task in enumerate(calls) if task.done()]
        assert refused == [20, 21, 22, 23, 24, 26, 27, 28]
        assert {calls[number].result().tag for number in refused} == {"RateLimited"}
        calls.append(asyncio.create_task(call("write")))
        await until(lambda: len(entered) == 22)
        assert (await call("typed")).tag == "RateLimited"
        go.set()
        await asyncio.gather(*calls)
        assert (await call("read")).text == "null"


async def test_a_small_call_does_not_wait_for_a_large_input(serve, gate, monkeypatch):
    accept, waited = ActionShapes.accept, []

    def slow_for_a_note(self, arguments, **options):
        if "note" in arguments:
            waited.append(gate.wait(20))
        return accept(self, arguments, **options)

    async def count(input, ctx):
        return len(input.note["rows"]) if input.note else 0

    monkeypatch.setattr(ActionShapes, "accept", slow_for_a_note)
    large = {"note": {"rows": [{"id": 1}] * 6000}}
    async with serve(count) as call:
        first = asyncio.create_task(call("write", large))
        await asyncio.sleep(0.01)
        assert (await call("write")).value == 0
        gate.set()
        outcomes = await asyncio.gather(first, *(call("write", large) for _ in range(12)))
        assert (await call("write", large | {"count": []})).tag == "InvalidInput"
    assert {outcome.value for outcome in outcomes} == {6000}
    assert all(waited)


async def test_senders_of_costly_inputs_take_turns_and_none_takes_all_the_room(serve, monkeypatch):
    order = []

    async def handler(input, ctx):
        order.append(ctx.caller.id)

    monkeypatch.setattr(costly_inputs, "MAX_WAITING_VALUES", 126_000)
    large, callers = {"note": {"rows": [0] * 6000}}, [ADA] * 15 + [Caller("bob")]
    async with serve(handler) as call:
        outcomes = await asyncio.gather(*(call("write", large, caller) for caller in callers))
        assert (await call("write", large)).text == "null"
    refused = [n for n, outcome in enumerate(outcomes) if "RateLimited" in outcome.text]
    assert refused == [10, 11, 12, 13, 14]
    assert order.index("bob") == 1


async def test_only_arguments_that_are_kept_must_be_json_however_far_the_count_got(
    serve, monkeypatch
):
    stage = importlib.import_module("actionspec.pipeline.stages.validate")
    monkeypatch.setattr(stage, "MAX_COUNTED_VALUES", 10)
    async with serve(lambda input, ctx: asyncio.sleep(0)) as call:
        assert (await call("write", {"hint": math.nan})).text == "null"
        assert (await call("write", {"note": {"rows": [0] * 20}})).text == "null"
        assert "NaN" in (await call("write", {"note": {"rows": [0] * 20 + [math.nan]}})).text


async def test_a_small_input_that_may_backtrack_is_checked_off_the_loop(serve, monkeypatch):
    accept, threads = ActionShapes.accept, []

    def noting(self, arguments, **options):
        threads.append(threading.current_thread())
        return accept(self, arguments, **options)

    monkeypatch.setattr(ActionShapes, "accept", noting)
    async with serve(print) as call:
        assert (await call("named", {"name": "-a"})).tag == "InvalidInput"
    assert threads[0] is not threading.current_thread()


async def test_an_input_is_freed_as_its_call_ends(serve):
    inputs = []

    async def handler(input, ctx):
        inputs.append(weakref.ref(input))

    async with serve(handler) as call:
        gc.disable()
        try:
            await call("write", progress=print)
            assert inputs[0]() is None
        finally:
            gc.enable()


async def test_progress_only_increases(serve):
    sent = []

    async def report(done, total, message):
        sent.append(done)

    async def handler(input, ctx):
        for done in (0, 1, 1, 0, float("nan"), float("inf"), 1.5):
            await ctx.progress(done)

    async with serve(handler) as call:
        await call("read", progress=report)
    assert sent == [0, 1, 1.5]
