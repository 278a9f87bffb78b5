"""Real processes that share a store, and are killed."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from support.project import Project
from support.serving import OverHttp, served
from support.stores import DURABLE

pytestmark = [pytest.mark.anyio, pytest.mark.slow, DURABLE]

SPEC = """
actions:
  pay:
    description: Pays.
    caller: authenticated
    readOnly: false
    input: {key: string}
    success: {by: integer}
    idempotencyKey: key
"""
PAY = """
import asyncio, os
from ..hooks import reached

async def pay(input, ctx):
    reached("before the write")
    with open(f"{input.key}.runs", "a") as runs:
        runs.write("x")
    await asyncio.sleep(0.2)
    reached("after the write")
    return {"by": os.getpid()}
"""
HOOKS = """
import os, signal
from actionspec.pipeline import once
from actionspec.pipeline.store import lease

lease.LEASE_SECONDS = float(os.environ.get("LEASE_SECONDS", 10))

def reached(stage):
    if stage == os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)

def authorize(caller, action, input, services):
    reached("before the claim")
    return True

async def keep_outcome(*arguments, keep=once.keep_outcome):
    await keep(*arguments)
    reached("after the outcome is kept")

once.keep_outcome = keep_outcome
"""


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("till")).build(
        SPEC, handlers={"pay": PAY}, hooks=HOOKS
    )
    project.write("tokens.json", json.dumps({"ada": {"id": "ada"}}))
    return project


def process(till, location, **env):
    command = till.command("http", "--port", 0, "--tokens", "tokens.json", "--store", location)
    return served(command, cwd=till.root, env=env)


async def retries(servers, key):
    """The answers to fifty calls at once, less those whose process died."""

    async with AsyncExitStack() as stack:
        hosts = [await stack.enter_async_context(OverHttp(s.url, token="ada")) for s in servers]
        calls = (hosts[number % len(hosts)].call("pay", {"key": key}) for number in range(50))
        replies = await asyncio.gather(*calls, return_exceptions=True)
    return [reply.text for reply in replies if not isinstance(reply, Exception)]


def writes(till, key):
    runs = till.root / f"{key}.runs"
    return len(runs.read_text()) if runs.exists() else 0


async def test_fifty_retries_from_two_processes_write_once(till, location, tmp_path):
    with process(till, location) as one, process(till, location) as other:
        answers = await retries([one, other], tmp_path.name)
    assert (len(answers), len(set(answers)), writes(till, tmp_path.name)) == (50, 1, 1)
    assert json.loads(answers[0])["by"] in (one.process.pid, other.process.pid)


async def test_a_process_that_is_killed_at_any_stage_causes_no_second_write(
    till, location, tmp_path
):
    stages = {
        "before the claim": (1, '"by"'),
        "before the write": (0, "may have taken effect"),
        "after the write": (1, "may have taken effect"),
        "after the outcome is kept": (1, '"by"'),
    }
    with process(till, location, LEASE_SECONDS="3") as survivor:
        for number, (stage, (expected, answer)) in enumerate(stages.items()):
            key = f"{tmp_path.name}-{number}"
            with process(till, location, DIE=stage) as doomed:
                answered = await retries([doomed], key)
                assert doomed.wait() == -9
            answers = await retries([survivor], key)
            assert (len(answers), len(set(answers)), writes(till, key)) == (50, 1, expected), stage
            assert answer in answers[0], stage
            assert set(answered) <= set(answers), stage
