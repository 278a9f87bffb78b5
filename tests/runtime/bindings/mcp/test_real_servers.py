"""Pinned releases of the official servers, imported with `--forward` and served with no edit."""

import base64
import json
import re
import shlex
from contextlib import asynccontextmanager

import pytest
from actionspec import Caller
from actionspec.testing import Harness, Spawned

from support.needs import ROOT
from support.node import node, npm_package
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
        ]:
            direct, ours = await results(hosts, *call)
            assert ours["content"] == direct["content"]
        direct, ours = await results(hosts, "get-structured-content", {"location": "Chicago"})
        assert ours["structuredContent"] == direct["structuredContent"]
        for tool in ("get-resource-links", "get-resource-reference"):
            direct, ours = await results(hosts, tool)
            assert [b["type"] for b in ours["content"]] == [b["type"] for b in direct["content"]]
        direct, ours = await results(hosts, "get-resource-reference", {"resourceId": -1})
        assert direct["isError"] and ours["isError"]
        assert json.loads(ours["content"][0]["text"])["message"] == direct["content"][0]["text"]
        slow = {"duration": 0.3, "steps": 3}
        await results(hosts, "trigger-long-running-operation", slow, _meta={"progressToken": "p"})
        assert progress(hosts[1]) == progress(hosts[0]) and len(progress(hosts[0])) == 3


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
