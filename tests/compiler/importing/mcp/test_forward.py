"""What `import --forward` writes. tests/runtime/bindings/mcp serves such imports of real servers."""

import shlex

import pytest
from actionspec.schema.walk import is_secret

from actionspec_codegen.importing.mcp.convert import draft_from_listing
from actionspec_codegen.importing.mcp.forward import Origin, add_forwarding
from actionspec_codegen.sources.tool_list import Listing

TOOLS = Listing(
    [
        {"name": "look", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
        {"name": "files/drop all", "inputSchema": {}},
    ]
)


def imported(url=None, command="", variables=(), has_token=False):
    draft = draft_from_listing(TOOLS, "demo", "authenticated", is_forwarded=True)
    add_forwarding(draft, TOOLS, Origin(url, shlex.split(command), variables, has_token))
    return draft.finish("demo")


def test_a_tool_keeps_its_own_name_and_asks_unless_it_says_that_it_reads():
    made = imported(command="npx files '{\"a\": 1}' 8080 true null ''")
    actions = made.spec.contract.actions
    assert {name: (each.mcp.tool, each.approval) for name, each in actions.items()} == {
        "look": ("look", "never"),
        "files_drop_all": ("files/drop all", "always"),
    }
    words = ("npx", "files", '{{"a": 1}}', "8080", "true", "null", "")
    assert made.spec.contract.upstreams["server"].command == words
    assert any("`files` has no exact version" in note for note in made.notes)


def test_a_password_in_a_result_stays_a_secret():
    output = {"properties": {"key": {"type": "string", "format": "password"}}, "type": "object"}
    listing = Listing([{"name": "look", "inputSchema": {}, "outputSchema": output}])
    made = draft_from_listing(listing, "demo", "anyone", is_forwarded=True).finish("demo")
    assert is_secret(made.spec.contract.actions["look"].output["properties"]["key"])


@pytest.mark.parametrize(
    "origin",
    [
        {"command": "serve --api-key hunter2"},
        {"command": "serve --token=hunter2"},
        {"command": "docker run -e GITHUB_TOKEN=hunter2 image"},
        {"command": "docker run --env=GITHUB_TOKEN=hunter2 image"},
        {"command": "serve --token==hunter2"},
        {"command": "serve 'host=db password==hunter2'"},
        {"command": "serve --token=api_key=hunter2"},
        {"command": "remote '--header=Authorization: Bearer hunter2'"},
        {"command": "serve 'host=db password=hunter2'"},
        {"command": "serve --connect 'Server=db;Password=hunter2;Encrypt=true'"},
        {"command": """serve --config '{"team": "a", "apiKey": "hunter2"}'"""},
        {"command": "serve postgresql://ada:hunter2@db/shop"},
        {"command": "remote --header 'Authorization: Bearer hunter2'"},
        {"command": "remote https://shop.example/mcp?apiKey=hunter2"},
        {"command": "serve", "variables": ["API_KEY"]},
        {"url": "https://ada:hunter2@shop.example/mcp"},
        {"url": "https://shop.example/mcp?team=a&api_key=hunter2"},
        {"url": "https://shop.example/mcp", "has_token": True},
    ],
)
def test_a_credential_becomes_a_secret_setting(origin):
    made = imported(**origin)
    assert "hunter2" not in made.text and made.text.count("secret: true") == 1


@pytest.mark.parametrize("word", ["mcp-token==1.2.3", "host=db", "http://auth:8080/mcp"])
def test_an_argument_with_no_credential_stays(word):
    made = imported(command=f"uvx {word}")
    assert made.spec.contract.upstreams["server"].command == ("uvx", word)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["tools.json", "--forward"], "needs an MCP server's URL, or --command"),
        (["--command", "serve", "--env", "KEY"], "--env is for --forward"),
        (["--command", "serve", "--forward", "--env", "KEY=hunter2"], "only the variable's name"),
    ],
)
def test_wrong_usage(project, arguments, says):
    done = project.codegen("import", *arguments, "--out", "demo.yaml")
    assert done.returncode == 2 and says in done.stderr
