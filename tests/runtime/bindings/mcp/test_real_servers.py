"""Pinned releases of the official servers, imported with `--forward` and served with no edit."""

import asyncio
import base64
import json
import os
import re
import shlex
import signal
from contextlib import asynccontextmanager

import pytest
from actionspec import Caller
from actionspec.testing import Harness, Spawned

from support.needs import ROOT
from support.node import node, npm_package
from support.serving import until
from support.upstream import calling

pytestmark = pytest.mark.anyio

REVISION = "2025-11-25"


def official(name, *arguments):
    package = npm_package(f"@modelcontextprotocol/server-{name}")
    return [node(), str(package / "dist/index.js"), *map(str, arguments)]


@asynccontextmanager
async def both_ways(project, command):
    """A host of the server itself, and one of ours in front of it."""
    done = project.codegen(
        "import", "--forward", "--command", shlex.join(command), "--out", "specs/demo.yaml"
    )
    assert done.returncode == 0, done.stderr
    checked = project.build().run(*project.command("check"))
    assert checked.returncode == 0, checked.stdout + checked.stderr
    ours = Harness(project.server(), revision=REVISION, caller=Caller("ada"), approve=True)
    async with Spawned(command, revision=REVISION) as direct, ours:
        yield direct, ours


async def results(hosts, tool, arguments=None, **params):
    return [(await host.call(tool, arguments, **params)).result for host in hosts]


def progress(host):
    return [n["params"] for n in host.notifications if n["method"] == "notifications/progress"]


async def test_the_everything_server(project):
    async with both_ways(project, official("everything", "stdio")) as hosts:
        tools = [await host.list_tools() for host in hosts]
        assert tools[0].keys() - tools[1].keys() == {"simulate-research-query"}
        for call in [
            ("echo", {"message": "é\n"}),
            ("get-sum", {"a": 1, "b": 2.5}),
            ("get-tiny-image",),
            ("get-resource-links",),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ]:
            direct, ours = await results(hosts, *call)
            assert ours["content"] == direct["content"]
        direct, ours = await results(hosts, "get-structured-content", {"location": "Chicago"})
        assert ours["structuredContent"] == direct["structuredContent"]
        direct, ours = await results(hosts, "get-resource-reference")
        assert [b["type"] for b in ours["content"]] == [b["type"] for b in direct["content"]]
        direct, ours = await results(hosts, "get-resource-reference", {"resourceId": -1})
        assert direct["isError"] and ours["isError"]
        assert json.loads(ours["content"][0]["text"])["message"] == direct["content"][0]["text"]
        slow = {"duration": 0.3, "steps": 3}
        await results(hosts, "trigger-long-running-operation", slow, _meta={"progressToken": "p"})
        assert progress(hosts[1]) == progress(hosts[0]) and len(progress(hosts[0])) == 3


async def test_the_everything_server_reports_progress_and_is_told_of_a_cancellation(project):
    # It works on regardless, so what it is told is read from a copy of its input.
    copy = project.write("input", "")
    command = ["sh", "-c", 'tee -a "$0" | "$@"', str(copy), *official("everything", "stdio")]
    spec = f"""
upstreams: {{all: {{command: {json.dumps(command)}}}}}
actions:
  slow:
    description: Take a while.
    caller: anyone
    readOnly: true
    input: {{duration: number, steps: integer}}
    success: text
    mcp: {{tool: trigger-long-running-operation}}
"""
    async with Harness(project.build(spec).server(), revision=REVISION) as host:
        call = {"name": "slow", "arguments": {"duration": 600, "steps": 6000}}
        await host.send(
            message := host.message("tools/call", call | {"_meta": {"progressToken": 1}})
        )
        await until(lambda: progress(host))
        cancel = {"method": "notifications/cancelled", "params": {"requestId": message["id"]}}
        await host.send({"jsonrpc": "2.0", **cancel})
        await until(lambda: "notifications/cancelled" in copy.read_text())
        assert (await host.call("slow", {"duration": 0, "steps": 1})).ok
    sent = map(json.loads, copy.read_text().splitlines())
    first, cancelled, _ = (m for m in sent if m["method"] in ("tools/call", cancel["method"]))
    assert cancelled["params"]["requestId"] == first["id"]
    assert progress(host)[0] == {"progressToken": 1, "progress": 1, "total": 6000}


@pytest.mark.parametrize("is_write", [False, True])
async def test_cancelling_a_call_to_the_filesystem_server_and_killing_it(project, is_write):
    root = project.write("root/a.txt", "one").parent
    os.mkfifo(pipe := root / "pipe")
    pids = project.root / "pids"
    command = ["sh", "-c", 'echo $$ >> "$0"; exec "$@"', str(pids), *official("filesystem", root)]
    spec = f"""
upstreams: {{files: {{command: {json.dumps(command)}}}}}
x-any: &any {{description: Act., caller: anyone, input: {{path: string}}, success: text}}
actions:
  read: {{<<: *any, readOnly: true, mcp: {{tool: read_text_file}}}}
  edit:
    <<: *any
    readOnly: false
    mcp: {{tool: edit_file, arguments: {{path: "{{path}}", edits: [{{oldText: a, newText: b}}]}}}}
"""

    @asynccontextmanager
    async def blocked(call):
        """Opening a pipe waits for its reader, who then waits for the first byte."""
        task = asyncio.create_task(call)
        with await asyncio.to_thread(pipe.open, "wb"):
            yield task

    async with calling(project.build(spec).server()) as calls:
        async with blocked(calls.ok("read", path=str(pipe))) as reading:
            reading.cancel()
            assert await calls.ok("read", path=str(root / "a.txt")) == "one"
        pipe.unlink()
        os.mkfifo(pipe)
        action = "edit" if is_write else "read"
        async with blocked(calls.error("UpstreamFailed", action, path=str(pipe))) as failing:
            os.kill(int(pids.read_text()), signal.SIGKILL)
            assert ("may have taken effect" in (await failing)["message"]) == is_write
        assert await calls.ok("read", path=str(root / "a.txt")) == "one"
        with pytest.raises(OSError, match=r"No such device|not configured"):
            os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)  # The new child does not read it again.
    for pid in pids.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


async def test_the_filesystem_server(project):
    project.write("root/a.txt", "one\ntwo")
    project.write("root/a.png", base64.b64decode("iVBORw0KGgo="))
    root = project.root / "root"
    async with both_ways(project, official("filesystem", root)) as hosts:
        for tool, path in [("read_text_file", root / "a.txt"), ("list_directory", root)]:
            direct, ours = await results(hosts, tool, {"path": str(path)})
            assert ours["content"] == direct["content"]
            assert ours["structuredContent"] == direct["structuredContent"]
        direct, ours = await results(hosts, "read_media_file", {"path": str(root / "a.png")})
        assert ours["content"] == direct["content"] and ours["content"][0]["type"] == "image"
        direct, ours = await results(hosts, "read_text_file", {"path": str(root / "b.txt")})
        assert json.loads(ours["content"][0]["text"])["message"] == direct["content"][0]["text"]
        assert hosts[1].questions == []
        assert (await hosts[1].call("write_file", {"path": str(root / "b.txt"), "content": "b"})).ok
        assert len(hosts[1].questions) == 1 and (root / "b.txt").read_text() == "b"


async def test_the_manual_narrows_the_filesystem_server_in_under_30_lines(project):
    page = (ROOT / "docs/import.md").read_text("utf-8")
    spec = re.search(r"# specs/reports.yaml\n(.*?)```", page, re.DOTALL)[1]
    assert len(spec.splitlines()) < 30
    root = project.write("root/may.md", "Sales rose.").parent
    project.write("outside.md", "private")
    spec = re.sub(r'npx, -y, "[^"]+"', json.dumps(official("filesystem"))[1:-1], spec)
    server = project.build(spec).server(settings={"root": str(root)})
    assert list(server.actions) == ["read_report", "save_report"]
    async with calling(server, Caller("bob", ["reports:read"])) as calls:
        assert await calls.ok("read_report", name="may") == "Sales rose."
        await calls.error("InvalidInput", "read_report", name="../outside")
        await calls.error("InvalidInput", "read_report", name="may", path="outside.md")
        await calls.error("Forbidden", "save_report", name="may", text="")
        calls.caller, calls.approves = Caller("ada", ["reports:write"]), False
        await calls.error("ApprovalDenied", "save_report", name="june", text="Sales fell.")
        assert not (root / "june.md").exists()
        calls.approves = True
        await calls.ok("save_report", name="june", text="Sales fell.")
    assert (root / "june.md").read_text() == "Sales fell."
