"""Forwarding to a child process: what is sent and read, and each way in which it can fail."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from actionspec import Caller
from actionspec.bindings.mcp import connection, over_stdio
from actionspec.mcp.content import success_value
from actionspec.mcp.protocol import REVISIONS
from actionspec.testing import Harness, Spawned
from opentelemetry import baggage, context

from support.needs import ROOT, program
from support.project import Project
from support.serving import until
from support.upstream import calling

pytestmark = pytest.mark.anyio

KEY = "sk-a-long-enough-secret"
ADA = Caller("ada", claims={"org": "acme"})
SPEC = """
settings:
  command: list<string>
  key: {type: string, secret: true}
  flag?: string
upstreams:
  child:
    command: ["{settings.command}", "{settings.flag}", "$HOME; {{x}}"]
    env: {API_KEY: "{settings.key}", ABSENT: "{settings.flag}"}
x-read: &read
  description: Act.
  caller: authenticated
  readOnly: true
  input: {"do?": string, "result?": any}
  success: text
  mcp: {tool: read}
actions:
  read: {<<: *read, mcp: {}}
  hasty: {<<: *read, timeout: 0.3}
  write: {<<: *read, readOnly: false, mcp: {}}
  hasty_write: {<<: *read, readOnly: false, timeout: 0.3, mcp: {tool: write}}
  keyed: {<<: *read, readOnly: false, idempotencyKey: id, input: {id: string}, mcp: {tool: write}}
  blocks: {<<: *read, success: any, mcp: {tool: read, omit: [inner.hidden]}}
  typed: {<<: *read, success: {id: integer, "more?": object}, mcp: {tool: read, omit: [more.hidden]}}
  patient: {<<: *read, timeout: 30}
  exact: {<<: *read, success: {"sum?": decimal, "count?": integer}}
  listed: {<<: *read, success: list<integer>}
  image: {<<: *read, success: image}
  filled:
    <<: *read
    input: {name: string, "size?": {type: integer, maximum: 50}}
    mcp:
      tool: find
      arguments: {path: "../{caller.claims.org}/{name}", size: "{size}", deep: true}
"""
ANY = {"type": "object", "properties": {"do": {}, "result": {}}}
FIND = {"path": {"type": "string"}, "size": {"type": "integer"}, "deep": {"type": "boolean"}}
PNG = {"type": "image", "data": "iVBORw==", "mimeType": "image/png"}


def text(value):
    return {"type": "text", "text": value}


def fields(**properties):
    return {"type": "object", "properties": properties}


def is_running(pid):
    command = [program("ps"), "-o", "stat=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, check=False).stdout.strip()[:1] not in b"Z"


class Child:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        self.list()

    def list(self, **changes):
        tools = {"read": {}, "write": {}, "flawed": {"inputSchema": 7}}
        tools |= {"find": {"inputSchema": {"type": "object", "properties": FIND}}} | changes
        listed = [{"name": n, "inputSchema": ANY} | t for n, t in tools.items() if t is not None]
        (self.folder / "tools.json").write_text(json.dumps(listed))

    def settings(self, mode="", revision="2025-06-18"):
        (self.folder / "mode").write_text(mode)
        script = ROOT / "tests/support/scripted_server.py"
        command = [sys.executable, "-S", str(script), str(self.folder), revision]
        return {"command": command, "key": KEY}

    def server(self, *arguments, **options):
        return self.project.server(settings=self.settings(*arguments, **options))

    def calls(self, *arguments, **options):
        return calling(self.server(*arguments, **options), ADA, token="the-callers-token")

    def imported(self, project, **tools):
        """The server that `import --forward` makes of these tools, with no edit."""
        self.list(**dict.fromkeys(("read", "write", "flawed", "find")) | tools)
        command = shlex.join(self.settings()["command"])
        done = project.codegen("import", "--forward", "--command", command, "--out=specs/demo.yaml")
        assert done.returncode == 0, done.stderr
        return project.build().server()

    @property
    def log(self):
        file = self.folder / "log"
        return list(map(json.loads, file.read_text().split("\n")[:-1])) if file.exists() else []

    @property
    def pids(self):
        return [entry["pid"] for entry in self.log if "pid" in entry]

    def got(self, method):
        return [entry for entry in self.log if entry.get("method") == method]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("forward")).build(SPEC)


@pytest.fixture
def child(built, tmp_path):
    yield (child := Child(built, tmp_path))
    assert not any(map(is_running, child.pids))


@pytest.mark.parametrize("revision", REVISIONS)
async def test_one_child_serves_all_calls_on_any_revision(child, revision):
    async with child.calls(revision=revision) as calls:
        answers = await asyncio.gather(*(calls.ok("read", do=str(n)) for n in range(5)))
    assert [json.loads(answer) for answer in answers] == [{"do": str(n)} for n in range(5)]
    assert len(child.pids) == 1
    assert len(child.got("initialize")) == (revision < "2026")


async def test_a_server_that_exits_unless_initialize_comes_first(child):
    async with child.calls("strict") as calls:
        assert await calls.ok("read") == "{}"


async def test_the_child_gets_its_own_variables_and_nothing_of_the_caller(
    child, caplog, monkeypatch
):
    monkeypatch.setenv("OTHER_SECRET", "x")
    caplog.set_level("INFO", "actionspec")
    token = context.attach(baggage.set_baggage("role", "admin"))
    async with child.calls() as calls:
        seen = json.loads(await calls.ok("read", do="env"))
        await until(lambda: "my key is ***" in caplog.text)
    context.detach(token)
    assert seen["env"]["API_KEY"] == "***" and "PATH" in seen["env"]
    assert not {"OTHER_SECRET", "ABSENT"} & seen["env"].keys()
    assert seen["argv"] == ["$HOME; {x}"]
    assert child.got("initialize")[0]["params"]["capabilities"] == {}
    assert "callers-token" not in str(child.log) and "admin" not in str(child.log)


async def test_arguments_are_filled_and_a_value_stays_in_its_place_in_a_path(child):
    async with child.calls() as calls:
        sent = json.loads(await calls.ok("filled", name="a/b..c"))
        assert sent == {"path": "../acme/a/b..c", "deep": True}
        for name in ("..", "../other/a", "a/../..", "..\\other", "%2e%2e/x"):
            error = await calls.error("InvalidInput", "filled", name=name)
            assert error["issues"][0]["path"] == ["name"]
        for org in ("", ".."):
            calls.caller = Caller("eve", claims={"org": org})
            await calls.error("Forbidden", "filled", name="a")
    assert len(child.got("tools/call")) == 1


async def test_an_imported_tool_gets_only_what_the_caller_gave(child, project):
    state = {"enum": ["open", "done"], "default": "open", "description": "How far it is"}
    patch = fields(title={"type": ["string", "null"], "default": None}, state={"$ref": "#/$defs/S"})
    tags = {"type": "array", "default": []}
    schema = fields(patch=patch, more={"type": "array", "items": patch}, tags=tags)
    schema |= {"$defs": {"S": state}}
    server = child.imported(project, update={"inputSchema": schema, "outputSchema": schema})
    async with calling(server, ADA) as calls:
        for given in ({}, {"patch": {}, "more": [{"title": None}]}, {"tags": []}):
            assert await calls.ok("update", **given) == given
            assert child.got("tools/call")[-1]["params"]["arguments"] == given
    assert "How far it is. Default: open." in json.dumps(server.actions["update"].input)


async def test_an_imported_tool_may_break_its_formats_as_pydantic_does(child, project):
    def string(format):
        return {"type": "string", "format": format}

    times = {
        "at": {"anyOf": [string("date-time"), {"type": "null"}]},
        "clocks": {"type": "array", "items": string("time")},
        "span": string("duration"),
        "when": {"oneOf": [string("date"), string("date-time")]},
    }
    tool = {"inputSchema": fields(**times, id=string("uuid"), result={})}
    server = child.imported(
        project, plan=tool | {"outputSchema": fields(**times, url=string("uri"))}
    )
    given = {
        "at": "2026-01-02T03:04:05",
        "clocks": ["03:04"],
        "span": "-PT1.5S",
        "when": "2026-01-02",
    }
    link = {"url": "https://a.example/a|b"}
    async with calling(server, ADA) as calls:
        assert await calls.ok("plan", **given) == given
        assert await calls.ok("plan", result={"content": [], "structuredContent": link}) == link
        await calls.error("InvalidInput", "plan", id="7")
    assert server.actions["plan"].output["properties"]["at"]["description"] == "Format: date-time."


async def test_an_idempotency_key_is_not_sent_to_a_tool_that_lacks_it(child):
    async with child.calls() as calls:
        assert [await calls.ok("keyed", id="1") for _ in range(2)] == ["{}", "{}"]
    assert len(child.got("tools/call")) == 1


async def test_each_kind_of_success_takes_its_part_of_the_result(child):
    data = {"id": 1, "extra": 2, "more": {"hidden": 3, "shown": 4}}
    trimmed = {"id": 1, "more": {"shown": 4}}
    inner = {"inner": {"hidden": 1, "shown": 2}}
    cases = [
        ("read", [text("a"), PNG, text("b")], None, "a\nb"),
        ("typed", [text("for people")], data, trimmed),
        ("typed", [text(json.dumps(data))], None, trimmed),
        ("exact", [text('{"sum": 1.10}')], {"content": '{"sum": 1.10}'}, {"sum": "1.10"}),
        ("exact", [text("for people")], {"result": {"count": 2}}, {"count": 2}),
        ("blocks", [text("a")], {"result": "a"}, "a"),
        ("blocks", [text("A row.")], inner, ["A row.", {"inner": {"shown": 2}}]),
        ("listed", [text("1"), text("2")], {"result": [1, 2]}, [1, 2]),
        ("image", [text("Here:"), PNG], None, {"data": PNG["data"], "mimeType": "image/png"}),
        ("blocks", [text(json.dumps(inner))], inner, {"inner": {"shown": 2}}),
        ("blocks", [text(json.dumps(inner)), text("b")], None, ['{"inner":{"shown":2}}', "b"]),
    ]
    async with child.calls() as calls:
        for action, content, structured, expected in cases:
            result = {"content": content} | (
                {"structuredContent": structured} if structured else {}
            )
            assert await calls.ok(action, result=result) == expected
        for action, block in [("typed", text("no")), ("typed", text("{}")), ("read", PNG)]:
            error = await calls.error("UpstreamFailed", action, result={"content": [block]})
            assert "does not fit" in error["message"]


async def test_blocks_that_a_typed_success_leaves_out_are_logged_once(child, caplog):
    row = {"id": 1}
    link = {"type": "resource_link", "uri": "a://b", "name": "b"}

    def result(structured, *blocks):
        return {"content": list(blocks), "structuredContent": structured}

    async with child.calls() as calls:
        await calls.ok("typed", result=result(row, text(json.dumps(row, indent=2))))
        await calls.ok("typed", result=result({"result": row}, text(json.dumps(row))))
        await calls.ok("listed", result=result({"result": [1, 2]}, text("1"), text("2")))
        await calls.ok("exact", result=result({"content": "{}"}, text("{}")))
        assert "left out" not in caplog.text
        for _ in range(2):
            await calls.ok("typed", result=result(row, text('{"id": 1}'), text("Partial."), PNG))
        await calls.ok("exact", result={"content": [text("{}"), link]})
    first, second = (message for message in caplog.messages if "left out" in message)
    assert "(image, text)" in first and "`success: any`" in first and "(resource_link)" in second


async def test_any_keeps_each_block_and_masks_a_secret_in_it(child):
    link = {"type": "resource_link", "uri": "a://b", "name": "b", "mimeType": "image/png"}

    def resource(content):
        return {
            "type": "resource",
            "resource": {"uri": "a://b", "mimeType": "text/plain", "text": content},
        }

    async with Harness(child.server(), caller=ADA) as host:
        for blocks in ([text("a"), text("b")], [link], [PNG], [resource("a"), PNG]):
            reply = await host.call("blocks", {"result": {"content": blocks}})
            assert reply.result["content"] == blocks
        reply = await host.call("blocks", {"result": {"content": [resource(f"a {KEY}")]}})
        assert reply.result["content"] == [resource("a ***")]


async def test_any_keeps_annotations_descriptions_and_a_structured_result(child):
    private = {"annotations": {"audience": ["user"], "priority": 0.5}}
    link = {"type": "resource_link", "uri": "a://b", "name": "b", "description": "B.", "size": 3}
    source = {"type": "resource", "resource": {"uri": "a://b", "mimeType": "a/b", "text": "c"}}
    long = '{"sum": 0.12345678901234567891}'
    async with Harness(child.server(), caller=ADA) as host:
        for sent in (
            {"content": [text("a") | private]},
            {"content": [PNG | private, link, source]},
            {"content": [text("2 rows"), PNG], "structuredContent": {"rows": [1, 2]}},
            {"content": [text(long)], "structuredContent": json.loads(long)},
        ):
            reply = await host.call("blocks", {"result": sent})
            assert {k: v for k, v in reply.result.items() if "ontent" in k} == sent
        assert success_value(reply.result, is_text=False) == [long, json.loads(long)]
        block = link | {"description": KEY, "_meta": {"actionspec/field": "x"}}
        reply = await host.call("blocks", {"result": {"content": [block]}})
        assert reply.result["content"] == reply.value == [link | {"description": "***"}]


async def test_a_structured_number_is_not_rounded(child):
    def sending(structured):
        return {"do": "verbatim", "result": f'{{"content": [], "structuredContent": {structured}}}'}

    async with child.calls() as calls:
        for written in ("12345678901234567.891", "1.10"):
            assert await calls.ok("exact", **sending(f'{{"sum": {written}}}')) == {"sum": written}
        assert await calls.ok("listed", **sending('{"result": [9007199254740993.0]}')) == [
            2**53 + 1
        ]
        await calls.error("UpstreamFailed", "listed", **sending("[9007199254740993.5]"))


async def test_an_error_result_is_a_refusal_with_its_text(child, caplog):
    async with child.calls() as calls:
        result = {"content": [text(f"No file.\nKey: {KEY}")], "isError": True}
        assert (await calls.error("Refusal", "read", result=result))[
            "message"
        ] == "No file.\nKey: ***"
        invalid = {"code": -32602, "message": "Bad path."}
        assert (await calls.error("Refusal", "read", do="error", result=invalid))[
            "message"
        ] == "Bad path."
        internal = {"code": -32603, "message": "a traceback"}
        error = await calls.error("UpstreamFailed", "write", do="error", result=internal)
    assert "may have taken effect" in error["message"] and "traceback" not in error["message"]
    assert "a traceback" in caplog.text


async def test_all_progress_arrives_before_the_result(child):
    async with Harness(child.server(), caller=ADA) as host:
        assert (await host.call("read", {"do": "count"}, _meta={"progressToken": "p"})).ok
        assert [each["params"]["progress"] for each in host.notifications] == [1, 2, 3]


async def test_cancelling_a_call_cancels_it_upstream(child):
    async with child.calls() as calls:
        call = asyncio.create_task(calls.ok("read", do="wait"))
        await until(lambda: child.got("tools/call"))
        call.cancel()
        await until(lambda: child.got("notifications/cancelled"))
    assert (
        child.got("notifications/cancelled")[0]["params"]["requestId"]
        == child.got("tools/call")[0]["id"]
    )


async def test_a_tool_that_is_gone_or_now_writes_fails_alone(child):
    child.list(find=None)
    async with child.calls() as calls:
        assert (
            "has no tool `find`"
            in (await calls.error("UpstreamFailed", "filled", name="a"))["message"]
        )
        child.list(read={"annotations": {"readOnlyHint": False}}, write=None)
        await calls.ok("read", do="changed")
        async with asyncio.timeout(30):
            while getattr(await calls.outcome("read", {}), "tag", None) is None:
                await asyncio.sleep(0.01)
        assert "`read` writes" in (await calls.error("UpstreamFailed", "read"))["message"]
        assert "did not take effect" in (await calls.error("UpstreamFailed", "write"))["message"]
        await calls.ok("filled", name="a")


async def test_a_tool_imported_as_a_read_is_not_called_once_it_loses_its_hint(child, project):
    assert await child.imported(project, read={"annotations": {"readOnlyHint": True}}).check() == []
    child.list()
    says = "no longer says that its tool `read` only reads"
    assert await project.server().check() == [f"read: the upstream `server` {says}"]
    async with calling(project.server(), ADA) as calls:
        assert says in (await calls.error("UpstreamFailed", "read"))["message"]
    assert child.got("tools/call") == []


@pytest.mark.parametrize("action", ["read", "write"])
async def test_killing_the_child_fails_the_call_repeats_nothing_and_leaves_no_process(
    child, action, caplog
):
    async with child.calls("stubborn") as calls:
        failing = asyncio.create_task(calls.error("UpstreamFailed", action, do="wait"))
        await until(lambda: child.got("tools/call"))
        child.settings()
        os.kill(child.pids[0], signal.SIGKILL)
        assert ("may have taken effect" in (await failing)["message"]) == (action == "write")
        assert await calls.ok(action) == "{}"
        assert list(map(is_running, child.pids)) == [False, False, True]
    assert [call["params"]["arguments"] for call in child.got("tools/call")] == [{"do": "wait"}, {}]
    assert "exit status is -9" in caplog.text


async def test_an_answer_just_before_an_exit_arrives(child):
    async with child.calls() as calls:
        assert await calls.ok("write", do="last answer") == "bye"


async def test_no_process_outlives_a_server_that_is_killed(child, built):
    settings = child.settings("stubborn")
    env = {"DEMO_COMMAND": json.dumps(settings["command"]), "DEMO_KEY": KEY}
    command = built.command("stdio", "--caller", "ada")
    async with Spawned(command, cwd=built.root, env=env, status=-signal.SIGKILL) as host:
        assert (await host.call("read")).ok
        assert list(map(is_running, child.pids)) == [True, True]
        host.process.kill()
        await until(lambda: not any(map(is_running, child.pids)))


async def test_a_child_that_crashes_in_a_loop_is_started_ever_less_often(
    child, caplog, monkeypatch
):
    monkeypatch.setattr(connection, "SECONDS_BEFORE_RESTARTS", (0, 600))
    async with child.calls("crash") as calls:
        errors = [await calls.error("UpstreamFailed", "write") for _ in range(10)]
    assert all("did not take effect" in error["message"] for error in errors)
    assert "keeps failing" in errors[-1]["message"]
    assert len(child.pids) == 4, "two attempts, each with both kinds of handshake"
    assert "exit status is 1. Its output ends: no such database" in caplog.text


async def test_a_program_that_does_not_exist(built, caplog):
    async with calling(built.server(settings={"command": ["no-such-x"], "key": KEY}), ADA) as calls:
        assert "could not be started" in (await calls.error("UpstreamFailed", "read"))["message"]
    assert "no-such-x" in caplog.text


async def test_a_write_that_waits_for_a_slow_start_did_not_take_effect(child, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_WAIT_FOR_START", 0.1)
    async with child.calls("slow") as calls:
        assert "is still starting" in (await calls.error("UpstreamFailed", "read"))["message"]
        error = await calls.error("UpstreamFailed", "hasty_write")
    assert error["message"].endswith(
        "not ready within 0.3 seconds. The action did not take effect."
    )


async def test_a_child_that_hangs_is_replaced(child, caplog, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_LIST", 0.1)
    async with child.calls() as calls:
        await calls.ok("read")
        assert (
            "gave no answer" in (await calls.error("UpstreamFailed", "hasty", do="hang"))["message"]
        )
        await until(lambda: "hangs" in caplog.text)
        assert await calls.ok("read") == "{}"
    assert len(child.pids) == 2


async def test_a_call_that_follows_a_hang_goes_to_the_next_child(child, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_LIST", 0.1)
    async with child.calls() as calls:
        await calls.ok("read")
        await calls.error("UpstreamFailed", "hasty", do="hang")
        assert await asyncio.gather(calls.ok("write"), calls.ok("read")) == ["{}", "{}"]
    assert len(child.pids) == 2


async def test_a_child_that_is_busy_with_a_write_that_timed_out_is_left_alone(child, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_LIST", 0.01)
    async with child.calls() as calls:
        await calls.ok("read")
        os.kill(child.pids[0], signal.SIGSTOP)
        error = await calls.error("UpstreamFailed", "hasty_write")
        await asyncio.sleep(0.2)
        os.kill(child.pids[0], signal.SIGCONT)
        assert "may have taken effect" in error["message"]
        await calls.ok("read")
    assert len(child.pids) == 1


@pytest.mark.parametrize(
    ("do", "says"), [("huge", "16 MiB"), ("huge, id last", "16 MiB"), ("cut", "not MCP")]
)
async def test_an_answer_that_cannot_be_read_fails_only_its_call(child, do, says):
    async with child.calls() as calls:
        assert says in (await calls.error("UpstreamFailed", "read", do=do))["message"]
        assert await calls.ok("read") == "{}"
    assert len(child.pids) == 1


async def test_junk_and_a_flood_of_stderr_are_logged_within_bounds(child, caplog):
    caplog.set_level("INFO", "actionspec")
    async with child.calls() as calls:
        await calls.ok("read", do="junk")
        await calls.ok("read", do="flood")
        error = await calls.error("UpstreamFailed", "read", do="endless junk")
    assert "keeps printing what is not MCP" in error["message"]
    assert "printed: {not json" in caplog.text and "prints too much" in caplog.text
    assert len(caplog.records) < 500


@pytest.mark.parametrize("junk", ["Traceback: oops\n", "Continue? [y/N] "])
async def test_junk_and_then_silence_fails_the_call_before_its_timeout(child, monkeypatch, junk):
    monkeypatch.setattr(over_stdio, "SECONDS_AFTER_JUNK", 0.05)
    async with child.calls() as calls:
        assert await calls.ok("patient", do="junk, then late")
        error = await calls.error("UpstreamFailed", "write", do="only junk", result=junk)
    assert "not MCP, and no answer. The action may have taken effect" in error["message"]
    assert len(child.got("tools/call")) == 2 and not child.got("notifications/cancelled")


async def test_check_compares_each_action_with_its_live_tool(child):
    assert await child.server().check() == []
    size = {"type": "integer", "maximum": 20}
    schema = fields(path={}, size=size, mode={}) | {"required": ["mode"]}
    child.list(write=None, find={"inputSchema": schema, "annotations": {"readOnlyHint": False}})
    problems = await child.server().check()
    assert [problem.removeprefix("filled: ") for problem in problems[:4]] == [
        "the upstream `child` says that its tool `find` writes, and this action is read-only",
        "the tool `find` has no input `deep`",
        "the tool `find` refuses a valid call at `size`: 50 is greater than the maximum of 20",
        'the tool `find` refuses a valid call: "mode" is a required property',
    ]
    assert problems[-1] == "write: the upstream `child` has no tool `write`"
    assert child.got("tools/call") == []
    (problem,) = await child.server("crash").check()
    assert problem.endswith("no such database")


async def test_check_names_a_nested_input_that_the_tool_would_now_ignore(child, project):
    def taking(name):
        patch = {"Patch": fields(done={"type": "boolean"}, **{name: {"type": "string"}})}
        patches = {"type": "array", "items": {"$ref": "#/$defs/Patch"}}
        return {"inputSchema": fields(patches=patches) | {"$defs": patch}}

    assert await child.imported(project, read=taking("note")).check() == []
    child.list(read=taking("memo"))
    assert await project.server().check() == ["read: the tool `read` has no input `patches.note`"]


async def test_check_names_a_field_that_the_tools_output_lost(child, project):
    def output(name):
        row = fields(id={"type": "integer"}, **{name: {"type": "string"}})
        row["properties"]["parent"] = {"anyOf": [{"$ref": "#/$defs/Row"}, {"type": "null"}]}
        rows = {"type": "array", "items": {"$ref": "#/$defs/Row"}}
        return {"outputSchema": fields(rows=rows, **{name: {}}) | {"$defs": {"Row": row}}}

    assert await child.imported(project, read=output("title")).check() == []
    child.list(read=output("name"))
    assert await project.server().check() == [
        "read: the tool `read` has no output `rows.title`",
        "read: the tool `read` has no output `title`",
    ]


@pytest.mark.parametrize(
    ("output", "lacks"),
    [
        (fields(result=fields(id={}, sum={})), ["count", "more"]),
        (fields(result={"type": "string"}), []),
        (fields(id={}) | {"additionalProperties": True}, []),
        ({"anyOf": [fields(id={}, more={}), fields(sum={})]}, ["count"]),
        ({"type": "object"}, []),
        ({"properties": 7}, []),
        ({"$ref": "#"}, []),
    ],
)
async def test_check_misses_only_the_outputs_that_a_tool_rules_out(child, output, lacks):
    child.list(read={"outputSchema": output})
    assert sorted(problem.split("`")[-2] for problem in await child.server().check()) == lacks


def test_the_generated_code_is_clean_and_has_no_handlers(built):
    assert built.complaints(mypy=False) == ""
    assert not list(built.root.glob("generated/demo/handlers/[a-z]*.py"))
