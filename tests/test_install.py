"""The project as users get it: installed outside the checkout, with no development tools."""

import json
import re
import shutil
import sys

import pytest
from mcp import Client

from support.needs import ROOT, program
from support.serving import served

pytestmark = pytest.mark.slow

HANDLER = "def greet(input, ctx):\n    return {'greeting': f'Hello, {input.name}'}\n"
PAGE = "from actionspec.surfaces.approval_page import not_found; print(not_found('').body)"


@pytest.mark.anyio
@pytest.mark.parametrize("origin", ["wheel", "git"])
async def test_a_server_is_built_in_an_empty_folder_and_then_runs_from_its_wheel(
    project, tmp_path_factory, origin
):
    def run(*command):
        done = project.run(*command, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    scratch = tmp_path_factory.mktemp(origin)
    source, python = scratch / "source", scratch / "venv/bin/python"
    for folder in ("generator", "templates"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, source)
    run(sys.executable, "-m", "venv", scratch / "venv")
    if origin == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, source)
        [requirement] = scratch.glob("actionspec-*.whl")
    else:
        git = [program("git"), "-C", source, "-c", "user.name=tests", "-c", "user.email=tests"]
        for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run(*git, *step)
        requirement = f"git+{source.as_uri()}"
    run(python, "-m", "pip", "install", "--no-compile", requirement)
    shutil.rmtree(source)

    run(python.with_name("codegen"), "init")
    run(python.with_name("codegen"), "build", "specs/")
    project.write("generated/hello/handlers/greet.py", HANDLER)
    answer = run(python, "-m", "generated.hello", "call", "greet", "--name", "Ada")
    assert json.loads(answer) == {"greeting": "Hello, Ada"}
    run(
        python,
        "-c",
        "import actionspec.http, actionspec.testing, actionspec.toolkit, actionspec.http.auth.issuer",
    )
    run(python, "-c", "import actionspec.http.approvals")
    assert "<h1>This request is not known</h1>" in run(python, "-c", PAGE)
    run(python.with_name("codegen"), "diff", "specs", "generated/hello/contract.json")

    manual = (ROOT / "docs/deployment.md").read_text("utf-8")
    project.write("pyproject.toml", re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, ".")
    run(python, "-m", "pip", "install", "--no-index", *scratch.glob("hello_server-*.whl"))
    for folder in ("specs", "generated"):
        shutil.rmtree(project.root / folder)
    with served([python, "-m", "hello", "http", "--port", 0], cwd=scratch) as server:
        async with Client(server.url) as client:
            result = await client.call_tool("greet", {"name": "Bob"})
    assert result.structured_content == {"greeting": "Hello, Bob"}
