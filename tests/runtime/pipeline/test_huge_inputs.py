"""What stops every call is a full garbage collection, so these count those, not seconds."""

import asyncio
import gc

import pytest
from actionspec.pipeline import costly_inputs
from actionspec.pipeline.calls import Call

from support.project import Project
from support.serving import until

pytestmark = pytest.mark.anyio

SPEC = """
types: {Item: {fields: {name?: string}}}
actions:
  take: {description: Takes them., caller: anyone, readOnly: true, input: {items: list<Item>}}
"""
HANDLER = "async def take(input, ctx):\n    await ctx.services()"
HUGE = {"items": [{}] * 60_000}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("huge")).build(SPEC, handlers={"take": HANDLER})


def full_collections():
    return gc.get_stats()[2]["collections"]


async def test_no_full_collection_runs_while_huge_inputs_are_in_use(built):
    usual, everyone, counts = gc.get_threshold(), asyncio.Barrier(4), []

    async def handler():
        counts.append(full_collections())
        await everyone.wait()

    server = built.server(services=handler)
    # With the test run's own objects out of the way, these inputs would start several.
    gc.freeze()
    try:
        gc.collect()
        async with server.running():
            await server.call(Call("take", {}))
            before = full_collections()
            await asyncio.gather(*(server.call(Call("take", HUGE)) for _ in range(4)))
    finally:
        gc.unfreeze()
    assert counts == [before] * 4
    assert gc.get_threshold() == usual


@pytest.mark.slow
async def test_a_call_that_never_ends_postpones_them_only_for_a_while(built, monkeypatch):
    monkeypatch.setattr(costly_inputs, "_MAX_CPU_SECONDS_POSTPONED", 0)
    usual = gc.get_threshold()

    async def handler():
        await until(lambda: gc.get_threshold() == usual)

    server = built.server(services=handler)
    async with server.running():
        assert (await server.call(Call("take", HUGE))).text == "null"
