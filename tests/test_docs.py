"""Each page's examples, run in order in a scratch project.

A `yaml` or `python` block whose first line is `# <path>` is that file. Any other `python` block is
a script. In a `console` block, what follows a command is its output, with `...` for anything.
A command must exit with status 0, or 1 if it is a `call` that prints an error. For any other
status, end the command with a comment such as `# exits 2`.
"""

import os
import re
import shutil
import sys
from contextlib import ExitStack

import pytest

from support.needs import ROOT, program
from support.project import BIN
from support.serving import free_port, served

FROM_NOTHING = [f"docs/{name}.md" for name in ("tutorial", "spec", "build", "diff", "lint")]
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if re.search(r"^```(python|console)$", page.read_text("utf-8"), re.MULTILINE)
]
ENVIRONMENT = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"} | {
    f"GIT_{role}_{part}": "tests" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, marks=() if p in ("README.md", "docs/tutorial.md") else pytest.mark.slow)
        for p in PAGES
    ],
)
def test_the_examples_do_what_the_page_says(project, page):
    if page not in FROM_NOTHING:
        for folder in ("specs", "generated"):
            # Whoever has followed docs/openapi.md in this clone has imported `issues` already.
            imported = shutil.ignore_patterns("issues", "issues.yaml")
            shutil.copytree(ROOT / folder, project.root / folder, ignore=imported)
    text = (ROOT / page).read_text("utf-8").replace("8000", str(free_port()))
    ran = 0
    with ExitStack() as servers:
        for kind, block in re.findall(
            r"^```(yaml|python|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE
        ):
            if kind == "console":
                for command, expected in re.findall(
                    r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE
                ):
                    pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))
                    status, output = shell(project, command, servers)
                    report = f"$ {command}\n{output}"
                    assert re.fullmatch(pattern, output.strip(), re.DOTALL), report
                    assert status == expected_status(command, expected), report
                    ran += 1
            elif path := re.match(r"# (\S+\.(py|yaml))\n", block):
                project.write(path[1], block)
            elif kind == "python":
                done = project.run(sys.executable, project.write("example.py", block))
                assert done.returncode == 0, done.stderr
                ran += 1
    assert ran


def expected_status(command, output):
    if stated := re.search(r"# exits (\d+)$", command):
        return int(stated[1])
    return int("call" in command.split() and output.startswith('{"_tag":'))


def shell(project, command, servers):
    """A command's exit status and output. A server in the background counts as 0 once it is ready."""
    for name in {"cat", "curl", "git", "grep", "sed"}.intersection(command.split()):
        program(name)
    if command.endswith("&"):
        started = served(["sh", "-c", f"exec {command[:-1]}"], cwd=project.root, env=ENVIRONMENT)
        return 0, servers.enter_context(started).log
    done = project.run("sh", "-c", f"exec 2>&1\n{command}", env=ENVIRONMENT)
    return done.returncode, done.stdout


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for page in pages:
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_readmes_report_is_what_diff_prints(project):
    shutil.copytree(ROOT / "specs", project.root / "specs")
    actions = project.root / "specs/tracker/actions.yaml"
    edited = actions.read_text().replace("maximum: 100", "maximum: 50")
    actions.write_text(edited.replace("    idempotencyKey: request_id\n", ""))
    printed = project.codegen("diff", ROOT / "specs", "specs", "--format", "markdown").stdout
    quoted = re.findall(r"^> (.+)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert len(quoted) > 5
    assert [line for line in quoted if line not in printed] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [p.name for p in (ROOT / "docs").glob("*.md") if f"(docs/{p.name})" not in readme] == []
