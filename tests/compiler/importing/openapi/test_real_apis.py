"""Real API descriptions import, build, pass ruff and mypy, and serve."""

import json
import re

import pytest
from actionspec.testing import Spawned

from support.needs import shared
from support.node import npm_package
from support.upstream import MockUpstream

pytestmark = pytest.mark.slow


def document(name):
    if name.startswith("@"):
        return npm_package(name) / "generated/api.github.com.json"
    return shared(f"openapi/{name}")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("name", "operations"),
    [
        ("petstore/openapi.yaml", 19),
        ("kratos/api.json", 60),
        ("gitea/swagger.v1.json", 309),
        ("airflow/v2-rest-api-generated.yaml", 134),
        ("discord/openapi.json", 242),
        ("stripe/spec3.yaml", 468),
        ("@octokit/openapi", 1234),
    ],
)
async def test_every_operation_imports_builds_and_is_served(project, name, operations):
    done = project.codegen("import", document(name), "--out", "specs/api/")
    assert re.match(rf"Wrote {operations} actions", done.stdout), done.stderr
    assert project.build().complaints() == ""
    with MockUpstream() as api:
        command = project.command("stdio", "--no-search", "--base-url", api.url, name="api")
        async with Spawned(command, cwd=project.root, timeout=120) as host:
            tools = list((await host.list_tools()).values())
    assert len(tools) == operations
    assert len(json.dumps(tools, separators=(",", ":"))) < 5_000_000
    for tool in tools:
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"])
        for field in tool["inputSchema"].get("properties", ()):
            assert re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", field), tool["name"]
