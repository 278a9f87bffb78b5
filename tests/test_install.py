"""The project as users get it: installed outside the checkout, with no development tools."""

import json
import shutil
import sys

import pytest

from support.needs import ROOT, program

HANDLER = "def greet(input, ctx):\n    return {'greeting': f'Hello, {input.name}'}\n"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_build_and_a_call_work_in_an_empty_folder(project, tmp_path_factory, origin):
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
    run(python.with_name("codegen"), "diff", "specs", "generated/hello/contract.json")
