"""Whoever logs a record, and whenever, it holds no secret."""

import asyncio
import gc
import json
import logging

import pytest
from actionspec import Caller
from actionspec.logs import redact_any, watch
from actionspec.redaction import Secrets
from actionspec.testing import Harness

from support.project import Project

pytestmark = pytest.mark.anyio

SPEC = """
settings: {key: {type: string, secret: true}}
actions:
  run:
    description: Runs the code.
    caller: authenticated
    readOnly: true
    input: {code: string, password?: {type: string, secret: true}}
"""
HANDLER = """
import asyncio, logging, threading

log = logging.getLogger("mine")

async def run(input, ctx):
    scope = globals() | {"password": input.password, "ctx": ctx}
    exec("async def body():\\n " + input.code.replace("\\n", "\\n "), scope)
    await scope["body"]()
"""
KEY, PASSWORD = "the-servers-key", "hunter2/&é"
STRAY = """
async def fail():
    await asyncio.sleep(0.01)
    me = asyncio.current_task()  # A cycle, so that only the collector frees it.
    raise ValueError("seen", password)
asyncio.create_task(fail())
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("logs")).build(SPEC, handlers={"run": HANDLER})


@pytest.fixture
async def host(built, caplog):
    caplog.set_level(logging.INFO)
    create = built.module("demo.server").create_server
    async with Harness(create, caller=Caller("ada"), settings={"key": KEY}) as host:
        yield host


@pytest.mark.parametrize(
    "code",
    [
        "log.info('seen %s', {'password': password})",
        "log.info({'seen': password.encode()})",
        "log.info('seen %d', password)",
        "log.info(f'seen {ctx.settings.key}')",
        "try: {}['seen', password]\nexcept KeyError: log.exception('failed')",
        "await asyncio.get_running_loop().run_in_executor(None, log.info, 'seen %s', password)",
    ],
)
async def test_what_a_handler_logs_is_masked(host, caplog, code):
    assert (await host.call("run", {"code": code, "password": PASSWORD})).ok
    [record] = [record for record in caplog.records if record.name == "mine"]
    assert "seen" in caplog.text
    assert "***" in caplog.text
    assert "hunter2" not in caplog.text + repr(vars(record))
    assert KEY not in caplog.text


async def test_a_task_that_fails_after_its_call_and_is_collected_in_another(host, caplog):
    loop = asyncio.get_running_loop()
    tests_own = loop.get_exception_handler()
    loop.set_exception_handler(None)
    gc.disable()
    try:
        await host.call("run", {"code": STRAY, "password": PASSWORD})
        await host.call("run", {"code": "await asyncio.sleep(0.1)\nimport gc; gc.collect()"})
    finally:
        gc.enable()
        loop.set_exception_handler(tests_own)
    assert "ValueError: ('seen', '***')" in caplog.text
    assert "hunter2" not in caplog.text


async def test_a_caller_cannot_hide_its_name_or_anothers_lines_by_making_them_secret(host, caplog):
    await host.call("run", {"code": "pass", "password": "ada"})
    await host.call("run", {"code": "log.info('ada was here')"})
    assert caplog.text.count('caller="ada"') == 2
    assert "ada was here" in caplog.text


def test_a_process_masks_what_its_stray_tasks_and_threads_raise_and_its_warnings(built):
    code = STRAY + "threading.Thread(target=int, args=[password]).start()\n"
    code += "import warnings; warnings.warn(f'odd: {password}')\n"
    code += "await asyncio.sleep(0.2)\nimport gc; gc.collect()"
    command = built.command("call", "run", "--input", "-", "--caller", "ada")
    done = built.run(
        *command, input=json.dumps({"code": code, "password": PASSWORD}), env={"DEMO_KEY": KEY}
    )
    assert "ValueError: ('seen', '***')" in done.stderr
    assert "with base 10: '***'" in done.stderr
    assert "odd: ***" in done.stderr
    assert "hunter2" not in done.stderr


def test_one_calls_secret_does_not_uncover_the_rest_of_anothers():
    part, whole = Secrets(), Secrets()
    for secrets, text in ((part, "zq7_"), (whole, "zq7_x41k9")):
        secrets.add([text])
        watch(secrets)
    assert redact_any("failed for zq7_x41k9") == "failed for ***"
