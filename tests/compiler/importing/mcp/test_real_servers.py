"""Pinned releases of two real MCP servers, imported while they run, then built and served."""

import pytest
from actionspec import Caller
from actionspec.testing import Harness

from actionspec_codegen.importing.mcp.convert import draft_from_listing
from actionspec_codegen.importing.save import save
from support import pinned_servers
from support.catalogues import closed, judge
from support.values import Values

pytestmark = pytest.mark.slow


@pytest.mark.anyio
@pytest.mark.parametrize(("name", "at_least"), [("atlassian", 60), ("chrome", 25)])
async def test_a_real_server_is_imported_built_and_served(project, name, at_least):
    listing = pinned_servers.listing(name)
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
