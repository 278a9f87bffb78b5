import datetime as dt
import sys

import pytest
from actionspec import MISSING, Image, InvalidInput, Unauthenticated
from actionspec.client import InProcess, McpHttp, McpStdio, Rest, UnknownError

from support.needs import ROOT
from support.project import BIN
from support.serving import free_port

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["process", "http", "rest"])
def connect(request, shop, shop_server):
    ways = {
        "process": lambda **_: InProcess(shop.server()),
        "http": lambda **options: McpHttp(shop_server.url, **options),
        "rest": lambda **options: Rest(shop_server.root, **options),
    }
    return lambda **options: shop.module("demo.client").Client(ways[request.param](**options))


async def test_results_and_errors_come_back_as_their_types(shop, connect):
    models, errors = shop.module("demo.models"), shop.module("demo.errors")
    with pytest.raises(errors.NoOrder, match="No order 2") as raised:
        async with connect() as client:
            order = await client.get(id=1, note=MISSING)
            assert (type(order), order.placed.year, order.note) == (models.Order, 2026, "absent")
            assert await client.pay(models.Card(by="card", number="4")) == models.Card(
                by="card", number="4"
            )
            assert await client.word() == "42"
            assert (await client.label()).picture == Image(data=b"png", mime_type="image/png")
            with pytest.raises(InvalidInput, match=r'\["id"\] must be an integer'):
                await client.get(id="1")
            with pytest.raises(InvalidInput, match="do not fit"):
                await client.pay(models.Cash(by="cash", change=float("nan")))
            await client.get(id=2)
    assert (raised.value.id, raised.value.since) == (2, dt.date(2026, 1, 2))


async def test_a_bad_token_is_unauthenticated(shop, shop_server):
    for connection in (McpHttp(shop_server.url, token="no"), Rest(shop_server.root, token="no")):
        async with shop.module("demo.client").Client(connection) as client:
            with pytest.raises(Unauthenticated, match="not valid"):
                await client.word()


async def test_a_token_may_end_in_a_line_break_and_a_broken_one_is_not_shown(shop, shop_server):
    client = shop.module("demo.client").Client
    for way, url in ((McpHttp, shop_server.url), (Rest, shop_server.root)):
        async with client(way(url, token="ada\r\n")) as signed_in:
            assert await signed_in.ship() == "ada"
        with pytest.raises(ValueError, match="the token alone") as raised:
            await client(way(url, token="hidden\nhidden")).__aenter__()
        assert "hidden" not in str(raised.value)


async def test_a_wrong_path_is_a_connection_error(shop, shop_server):
    async with shop.module("demo.client").Client(McpHttp(shop_server.root)) as client:
        with pytest.raises(ConnectionError):
            await client.word()


async def test_a_server_that_is_not_there_is_a_connection_error(shop):
    nowhere = f"http://127.0.0.1:{free_port()}"
    for connection in (McpHttp(nowhere), Rest(nowhere), McpStdio([sys.executable, "-c", "pass"])):
        with pytest.raises(ConnectionError):
            async with shop.module("demo.client").Client(connection) as client:
                await client.word()


async def test_an_older_client_tolerates_what_a_newer_server_added(project):
    old = """
    types:
      A: {fields: {kind: {enum: [a]}, on: date}}
      B: {fields: {kind: {enum: [b]}, on: date}}
    actions:
      get: {description: G., caller: anyone, readOnly: true, input: {fail: boolean}, success: {it: A | B}}
    """
    new = old.replace("on: date}", "on: date, more: integer}").replace(
        "| B}", "| B, total: integer}, errors: [New]"
    )
    handler = """
    from ..errors import New
    def get(input, ctx):
        if input.fail:
            raise New(why="because")
        return {"it": {"kind": "b", "on": "2026-01-02", "more": 1}, "total": 1}
    """
    project.write("specs/old.yaml", old)
    project.build(
        new + "errors: {New: {message: New., fields: {why: string}}}", handlers={"get": handler}
    )
    connection = McpStdio(project.command("stdio"), cwd=project.root)
    async with project.module("old.client").Client(connection) as client:
        expected = project.module("old.models").B(kind="b", on=dt.date(2026, 1, 2))
        assert (await client.get(fail=False)).it == expected
        with pytest.raises(UnknownError) as raised:
            await client.get(fail=True)
    assert (raised.value.tag, raised.value.fields) == ("New", {"why": "because"})


def test_a_remote_client_imports_no_handlers_or_hooks(shop):
    code = (
        "import sys, generated.demo.client; print(*sorted(m for m in sys.modules if 'demo.' in m))"
    )
    modules = shop.run(sys.executable, "-c", code).stdout.split()
    assert modules == [f"generated.demo.{name}" for name in ("client", "errors", "models")]


CALLS = """
from generated.tracker.client import Client

async def use(client: Client) -> None:
    title: str = (await client.update_issue(id=3, assignee=None)).title
    await client.update_issue(id=3, title=None)  # wrong
    await client.update_issue(id=3, titel="x")  # wrong
    await client.create_issue(title="x", priority="urgent")  # wrong
    number: int = await client.create_issue(title="x")  # wrong
"""
DEFINITIONS = """
import anthropic, openai
from actionspec.toolkit import Toolkit

def use(tools: Toolkit) -> None:
    anthropic.Anthropic().messages.create(model="m", max_tokens=1, messages=[], tools=tools.anthropic_tools())
    openai.OpenAI().responses.create(model="m", input="", tools=tools.openai_tools())
    openai.OpenAI().chat.completions.create(model="m", messages=[], tools=tools.openai_chat_tools())
    openai.OpenAI().responses.create(model="m", input="", tools=tools.anthropic_tools())  # wrong
"""


@pytest.mark.parametrize("code", [CALLS, DEFINITIONS], ids=["calls", "definitions"])
@pytest.mark.slow
def test_mypy_checks_calls_and_tool_definitions(project, code):
    lines = project.write("use.py", code).read_text().splitlines()
    flags = [
        "--strict",
        "--explicit-package-bases",
        f"--cache-dir={project.root.parent / 'mypy-cache'}",
    ]
    done = project.run(BIN / "mypy", *flags, "use.py", env={"MYPYPATH": str(ROOT)})
    refused = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error" in line}
    assert refused == {n for n, line in enumerate(lines, 1) if line.endswith("# wrong")}, (
        done.stdout
    )


@pytest.mark.parametrize("way", [McpHttp, Rest])
async def test_a_token_is_not_sent_in_clear_to_another_machine(shop, way):
    client = shop.module("demo.client").Client(way("http://shop.invalid", token="ada"))
    with pytest.raises(ValueError, match="only over https"):
        await client.__aenter__()


async def test_a_token_is_not_sent_in_clear_through_a_proxy(shop, shop_server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    typed = shop.module("demo.client").Client
    for way, url in [(McpHttp, shop_server.url), (Rest, shop_server.root)]:
        async with typed(way(url, token="ada")) as client:
            assert await client.ship() == "ada"
    # This name counts as another machine's, so the request goes to the proxy, which is not there.
    async with typed(Rest(shop_server.root.replace("127.0.0.1", "lan.localhost"))) as client:
        with pytest.raises(ConnectionError):
            await client.word()
