"""An action's former names answer on every surface, under the same rules, and are in no list."""

import httpx2
import pytest
from actionspec import Caller
from actionspec.http import HttpApp
from actionspec.pipeline.calls import Call
from actionspec.testing import REVISIONS, Harness
from actionspec.toolkit import Toolkit

from actionspec_codegen.diagnostics import SpecError
from support.project import Project, spec_of
from support.serving import OverHttp, served_here

pytestmark = pytest.mark.anyio

SPEC = """
actions:
  pay:
    description: Pay.
    caller: {scopes: [pay]}
    readOnly: false
    aliases: [old_pay]
    idempotencyKey: key
    input: {key: string}
    success: {n: integer}
  brief:
    description: Brief.
    caller: anyone
    readOnly: true
    prompt: true
    aliases: [old_brief]
    success: text
"""
PAY = "def {}(input, ctx):\n    ctx.services.append(1)\n    return {{'n': len(ctx.services)}}"
HANDLERS = {"pay": PAY.format("pay"), "brief": "def brief(input, ctx): return '12'"}
ADA = Caller("ada", ["pay"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("aliases")).build(SPEC, handlers=HANDLERS)
    return project.build(f"server: {{search: true}}{SPEC}", name="searched", handlers=HANDLERS)


@pytest.mark.parametrize("revision", [REVISIONS[0], REVISIONS[-1]])
async def test_over_http_an_alias_has_its_actions_rules(built, revision):
    records, tokens = [], {"ada": ADA, "bob": Caller("bob")}
    app = HttpApp(built.server(services=[], audit=records.append), tokens=tokens, rest=True)
    async with served_here(app) as url, httpx2.AsyncClient() as http:
        async with OverHttp(url, token="ada", revision=revision) as host:
            assert (await host.call("old_pay", {"key": "k"})).value == {"n": 1}
            assert (await host.call("pay", {"key": "k"})).value == {"n": 1}
            assert (await host.request("prompts/get", {"name": "old_brief"})).text == "12"
            assert "old_" not in str((await host.request("tools/list")).result)
        root = url.removesuffix("/mcp")
        for token, status in (("ada", 200), ("bob", 403)):
            headers = {"Authorization": f"Bearer {token}"}
            answer = await http.post(f"{root}/api/old_pay", json={"key": "r"}, headers=headers)
            assert answer.status_code == status
        assert "old_" not in (await http.get(f"{root}/openapi.json")).text
    assert "old_" not in repr(records)


async def test_the_test_kit_knows_that_an_alias_gives_text(built):
    async with Harness(built.server(services=[]), revision=REVISIONS[-1]) as host:
        assert (await host.call("old_brief")).value == "12"


async def test_the_search_tools_the_toolkit_and_a_selection_take_an_alias(built):
    async with Harness(built.server("searched", services=[]), caller=ADA) as host:
        called = await host.call("write_action", {"name": "old_pay", "arguments": {"key": "k"}})
        assert called.value == {"n": 1}
        assert (await host.call("describe_action", {"name": "old_pay"})).value["name"] == "pay"
    server = built.server(services=[], actions=["old_pay"])
    async with Toolkit(server) as tools:
        assert (await tools.call("old_pay", {"key": "k"}, caller=ADA)).json == '{"n":1}'
        assert (await server.call(Call("old_pay", {"key": "k"}, ADA))).value == {"n": 1}
        assert (await server.call(Call("old_brief", {}))).status == 404


async def test_a_retry_across_the_rename_does_not_run_again(project):
    before = SPEC.replace("    aliases: [old_pay]\n", "").replace("  pay:", "  old_pay:")
    runs, store = [], project.root / "store.sqlite"
    for name, spec, action in (("before", before, "old_pay"), ("after", SPEC, "pay")):
        handlers = {action: PAY.format(action)}
        project.build(f"server: {{name: bank}}{spec}", name=name, handlers=handlers)
        server = project.server(name, services=runs, store=store)
        async with server.running():
            assert (await server.call(Call(action, {"key": "k"}, ADA))).value == {"n": 1}


@pytest.mark.parametrize(
    ("alias", "says"),
    [
        ("pay", "is taken"),
        ("brief", "is taken"),
        ("old_brief", "is taken"),
        ("read_action", "a tool that comes with"),
        ("'a b'", "cannot name an action"),
    ],
)
def test_an_alias_that_is_taken_is_a_build_error_with_its_line(alias, says):
    with pytest.raises(SpecError, match=r"demo\.yaml:7:15") as raised:
        spec_of("server: {search: true}" + SPEC.replace("old_pay", alias))
    assert says in str(raised.value)
