import asyncio

import pytest
from actionspec.testing import REVISIONS, Harness
from actionspec.toolkit import Toolkit

pytestmark = pytest.mark.anyio

SPEC = "actions: {act: {description: Acts., caller: anyone, readOnly: true}}"
FEATURES = """
def features(server):
    @server.tool()
    def NAME(n: int) -> int:
        return 2 * n

    @server.resource("demo://notes")
    def notes() -> str:
        return "Notes."

    @server.prompt()
    def review() -> str:
        return "Review it."
"""


async def test_two_servers_of_one_package_share_nothing(create_server):
    async with (
        Harness(lambda **options: create_server(actions=["text"], **options)) as one,
        Harness(lambda **options: create_server(actions=["run"], **options)) as other,
    ):
        assert (list(await one.list_tools()), list(await other.list_tools())) == (["text"], ["run"])
        assert one.server.services is not other.server.services
        error = (await other.call("run", {"code": "raise errors.Missing(name='x')"})).error
    assert error["remediation"] == {"hint": "Look for x."}, "it suggests no tool that is not served"


def test_a_subset_with_an_unknown_name_is_refused(create_server):
    with pytest.raises(ValueError, match="Did you mean `search`"):
        create_server(actions=["serach"])


async def test_services_are_built_once_and_closed_after_the_last_surface(create_server, capsys):
    server = create_server()
    first = Toolkit(server)
    await asyncio.create_task(first.__aenter__())
    async with Harness(lambda **_: server) as host:
        await first.__aexit__()
        assert (await host.call("nothing")).ok
        assert capsys.readouterr().err == "services open\n"
    assert capsys.readouterr().err == "services closed\n"


@pytest.mark.parametrize("revision", REVISIONS)
async def test_features_are_served_beside_the_actions(project, revision):
    project.build(SPEC, hooks=FEATURES.replace("NAME", "double"))
    async with Harness(project.server, revision=revision) as host:
        assert list(await host.list_tools()) == ["act", "double"]
        assert (await host.call("double", {"n": 2})).value == {"result": 4}
        assert (await host.call("act")).error["_tag"] == "Unimplemented"
        assert "`double`" in (await host.call("doble")).message["error"]["message"]
        notes = await host.request("resources/read", {"uri": "demo://notes"})
        assert notes.result["contents"][0]["text"] == "Notes."
        assert (await host.request("prompts/list")).result["prompts"][0]["name"] == "review"


def test_a_feature_named_like_an_action_stops_the_start(project):
    project.build(SPEC, hooks=FEATURES.replace("NAME", "act"))
    done = project.run(*project.command("stdio"))
    assert done.returncode == 1
    assert (
        done.stderr == "startup failed: `features` adds a tool `act`, which is an action's name\n"
    )


def test_a_start_that_cannot_work_fails_with_one_line(project):
    project.build(SPEC.replace("true", "false"))
    empty = project.run(*project.command("stdio", "--read-only"))
    project.build(hooks="async def features(server): pass")
    unawaited = project.run(*project.command("stdio"))
    for done, words in [
        (empty, "no read-only"),
        (unawaited, "plain `def`"),
    ]:
        [line] = done.stderr.splitlines()
        assert (done.returncode, line.startswith("startup failed"), words in line) == (
            1,
            True,
            True,
        )


async def test_authorize_may_raise_an_error_that_the_action_lists(project):
    spec = """
    errors: {Gone: {message: Gone.}}
    actions:
      listing: {description: D., caller: anyone, readOnly: true, errors: [Gone]}
      silent: {description: D., caller: anyone, readOnly: true}
    """
    project.build(spec, hooks="from .errors import Gone\ndef authorize(*_): raise Gone()")
    async with Harness(project.server) as host:
        tags = [(await host.call(name)).error["_tag"] for name in ("listing", "silent")]
    assert tags == ["Gone", "InternalError"]
