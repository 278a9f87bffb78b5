import json

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import BearerAuth

from support.serving import TRACKER, TRACKER_OPTIONS, served

pytestmark = pytest.mark.anyio

SCOPES = ["issues:write", "issues:admin"]


@pytest.fixture(params=["stdio", "http"])
def target(request, project):
    if request.param == "stdio":
        flags = ["stdio", "--caller=ada", *(f"--scope={scope}" for scope in SCOPES)]
        yield {
            "server": StdioServerParameters(
                command=TRACKER[0], args=TRACKER[1:] + flags, **TRACKER_OPTIONS
            )
        }
        return
    tokens = project.write("tokens.json", json.dumps({"t": {"id": "ada", "scopes": SCOPES}}))
    with served([*TRACKER, "http", "--port", 0, "--tokens", tokens], **TRACKER_OPTIONS) as server:
        yield {"server": server.url, "auth": BearerAuth("t")}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_it_lists_and_calls_the_example_and_sees_errors_as_errors(target, mode):
    async def approve(context, params):
        return types.ElicitResult(action="accept", content={"approve": True})

    async with Client(**target, mode=mode, elicitation_callback=approve) as client:
        assert len((await client.list_tools()).tools) == 10
        created = await client.call_tool("create_issue", {"title": "First", "labels": ["bug"]})
        assert created.structured_content["priority"] == "normal"
        assert (await client.call_tool("count_labels")).structured_content == {"bug": 1}
        assert not (await client.call_tool("delete_issue", {"id": 1})).is_error
        for arguments, tag in [({"id": 1}, "IssueNotFound"), ({"id": "1"}, "InvalidInput")]:
            failed = await client.call_tool("get_issue", arguments)
            assert (failed.is_error, json.loads(failed.content[0].text)["_tag"]) == (True, tag)
