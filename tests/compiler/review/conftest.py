import contextlib
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from actionspec_codegen.commands import main
from support.needs import program

SPEC = """
server:
  name: demo
  version: 1.2.3
types:
  Item:
    fields:
      id: integer
      name: string
actions:
  search:
    description: Find items.
    caller: anyone
    readOnly: true
    input:
      limit: {type: integer, maximum: 100}
    success:
      items: list<Item>
  rename:
    description: Rename an item.
    caller: {scopes: [write]}
    readOnly: false
    destructive: false
    success: Item
"""


def in_process(root, command, *arguments):
    """Run `codegen` without the half second that starting a process costs."""
    limit = sys.getrecursionlimit()
    with contextlib.chdir(root):
        done = CliRunner().invoke(
            main.commands[command], list(map(str, arguments)), catch_exceptions=False
        )
    sys.setrecursionlimit(limit)
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


@pytest.fixture
def codegen(project):
    return lambda *arguments: in_process(project.root, *arguments)


class Repository:
    """A project whose `specs/demo.yaml` is committed on `main`."""

    def __init__(self, project):
        self.project, self.root = project, project.root
        project.write("specs/demo.yaml", SPEC)
        self.git("init", "--initial-branch=main")
        self.commit()

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = self.project.run(program("git"), *identity, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=Change")

    def edit(self, old, new):
        text = (self.root / "specs/demo.yaml").read_text()
        assert old in text
        self.project.write("specs/demo.yaml", text.replace(old, new))

    def diff(self, *arguments, against="main"):
        return in_process(self.root, "diff", "specs", "--against", against, *arguments)

    def changes(self, **options):
        return json.loads(self.diff("--format=json", **options).stdout)["changes"]


@pytest.fixture
def repository(project):
    return Repository(project)
