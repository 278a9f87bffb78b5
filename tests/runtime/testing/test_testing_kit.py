import asyncio
import sys

import pytest
from actionspec import Caller
from actionspec.testing import Harness, Spawned, check_read_only

ANSWERS = """print('{"jsonrpc": "2.0", "id": 1, "result": {}}', flush=True); sys.stdin.read()"""


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("print('hello', flush=True); sys.stdin.read()", "stray output on stdout: b'hello"),
        (f"input(); {ANSWERS}; print('bye', end='')", "stray output on stdout: b'bye"),
        ("sys.exit('no database')", r"exited with 1\n.*stderr.*\nno database"),
        (f"input(); {ANSWERS}; sys.exit(3)", "exited with 3"),
    ],
)
async def test_a_spawned_server_that_misbehaves_fails_the_test(code, complaint):
    with pytest.raises(AssertionError, match=complaint):
        async with Spawned([sys.executable, "-c", f"import sys; {code}"]):
            pass


@pytest.mark.anyio
async def test_a_spawned_server_that_hangs_times_out_and_is_killed():
    host = Spawned([sys.executable, "-c", "import time; time.sleep(600)"], timeout=0.2)
    with pytest.raises(AssertionError, match="no answer to server/discover"):
        await host.__aenter__()
    assert host.process.returncode is not None


@pytest.mark.anyio
async def test_the_harness_shows_why_a_lifespan_failed(project):
    spec = "actions: {a: {description: A., caller: anyone, readOnly: true}}"
    project.build(spec, hooks="def lifespan():\n    raise KeyError('no database')")
    with pytest.raises(KeyError, match="no database"):
        await Harness(project.server).__aenter__()


def test_the_read_only_check_names_each_action_that_fails_and_its_input(project):
    spec = """
    actions:
      divide: {description: D., caller: {scopes: [a]}, readOnly: true, input: {by?: integer}}
      fine: {description: F., caller: anyone, readOnly: true}
      stub: {description: S., caller: anyone, readOnly: true}
      write: {description: W., caller: anyone, readOnly: false}
    """
    divide = "def divide(input, ctx):\n    if isinstance(input.by, int): 1 / input.by"
    project.build(spec, handlers={"divide": divide, "fine": "def fine(input, ctx): pass"})
    with pytest.raises(AssertionError) as raised:
        check_read_only(project.server)
    first, second = str(raised.value).splitlines()
    assert first.startswith('divide {"by":0} gave {"_tag":"InternalError"')
    assert second.startswith('stub {} gave {"_tag":"Unimplemented"')


def test_the_read_only_check_fails_when_it_has_nothing_to_check(project):
    project.build("actions: {write: {description: W., caller: anyone, readOnly: false}}")
    with pytest.raises(AssertionError, match="no read-only action"):
        check_read_only(project.server)


def test_settings_reach_the_server_through_the_harness_and_the_read_only_check(project):
    spec = """
    settings: {size: integer}
    actions: {share: {description: S., caller: anyone, readOnly: true, success: number}}
    """
    project.build(spec, handlers={"share": "def share(input, ctx): return 1 / ctx.settings.size"})

    async def share():
        async with Harness(project.server, settings={"size": 4}) as host:
            return (await host.call("share")).value

    assert asyncio.run(share()) == 0.25
    check_read_only(project.server, settings={"size": 4})
    with pytest.raises(AssertionError, match="InternalError"):
        check_read_only(project.server, settings={"size": 0})


def test_a_server_that_is_made_already_is_taken_as_it_is(tracker):
    async def labels():
        async with Harness(tracker) as host:
            return (await host.call("count_labels")).value

    assert asyncio.run(labels()) == {}
    check_read_only(tracker, calls=1)
    with pytest.raises(TypeError, match="give `read_only` to `create_server`"):
        Harness(tracker, read_only=True)


def test_check_read_only_fails_if_no_call_gets_past_the_access_rules(project):
    spec = """
    server: {tenant: "{caller.claims.org}"}
    actions: {mine: {description: M., caller: authenticated, readOnly: true}}
    """
    project.build(spec, handlers={"mine": "def mine(input, ctx): pass"})
    with pytest.raises(AssertionError, match=r"Forbidden.*give a `caller`"):
        check_read_only(project.server)
    check_read_only(project.server, caller=Caller("ada", claims={"org": "acme"}))
