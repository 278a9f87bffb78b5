"""Pinned releases of two real MCP servers, imported while they run, then built and served.

They only list their tools. Their telemetry and update checks are off, and each URL that they are
given is a mock on loopback.
"""

import json
import shlex

import pytest
from actionspec import Caller
from actionspec.testing import Harness
from anyio.to_thread import run_sync

from actionspec_codegen.importing.mcp.convert import draft_from_listing
from actionspec_codegen.importing.save import save
from actionspec_codegen.sources.live import fetch_listing
from support.catalogues import closed, judge
from support.needs import program
from support.node import node, npm_package
from support.upstream import MockUpstream
from support.values import Values


def atlassian(url):
    settings = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}
    settings |= {"PYTHON_DOTENV_DISABLED": "1", "TRANSPORT": "stdio", "TOOLSETS": "all"}
    for product in ("JIRA", "CONFLUENCE"):
        settings |= {f"{product}_URL": url, f"{product}_PERSONAL_TOKEN": "none"}
    return [program("mcp-atlassian")], settings


def chrome(url):
    package = npm_package("chrome-devtools-mcp")
    script = json.loads((package / "package.json").read_bytes())["bin"]["chrome-devtools-mcp"]
    flags = ["--no-usage-statistics", "--no-performance-crux", f"--browser-url={url}"]
    switches = ("CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS")
    return [node(), str(package / script), *flags], dict.fromkeys(switches, "1")


@pytest.mark.anyio
@pytest.mark.parametrize(("start", "at_least"), [(atlassian, 60), (chrome, 25)])
async def test_a_real_server_is_imported_built_and_served(project, monkeypatch, start, at_least):
    with MockUpstream() as api:
        command, settings = start(api.url)
        monkeypatch.chdir(project.root)
        for key, value in (settings | {"HOME": str(project.root)}).items():
            monkeypatch.setenv(key, value)
        listing = await run_sync(lambda: fetch_listing(command=shlex.join(command), timeout=120))
    assert api.requests == []
    assert len(listing.tools) >= at_least

    imported = draft_from_listing(listing, "real", "authenticated").finish("real", split=True)
    assert (imported.left_out, len(imported.files) > 2) == (0, True)
    save(project.root / "specs/real", imported.files, as_folder=True, force=False)
    assert project.build().complaints(mypy=False) == ""

    verdicts = set()
    async with Harness(project.module("real.server").create_server, caller=Caller("ada")) as host:
        assert host.server.contract.server.name == listing.server["name"]
        for tool in listing.tools:
            accepts = judge(closed(tool["inputSchema"]))
            for value in Values(tool["inputSchema"], tool["name"]).mixed(2):
                tag = (await host.call(tool["name"], value)).error["_tag"]
                assert tag == ("Unimplemented" if accepts(value) else "InvalidInput"), (tool, value)
                verdicts.add(tag)
    assert len(verdicts) == 2
