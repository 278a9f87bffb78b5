"""`python -m <package> check`."""

import pytest

SPEC = """
actions:
  one: {description: One., caller: anyone, readOnly: false}
  two: {description: Two., caller: anyone, readOnly: false, approval: conditional}
"""
RUNS = "def one(input, ctx):\n    open('ran', 'w').close()\n"


def check(project, *flags):
    done = project.run(*project.command("check", *flags))
    return done.returncode, done.stdout.splitlines()


def test_it_names_each_handler_that_cannot_be_imported(project):
    broken = {"one": "from ..models import Gone", "two": "def two(:", "orphan": "1 / 0"}
    status, (one, two) = check(project.build(SPEC, handlers=broken))
    assert status == 1
    assert one.startswith("handlers/one.py cannot be imported: ImportError")
    assert two.startswith("handlers/two.py cannot be imported: SyntaxError")


@pytest.mark.slow
def test_it_passes_a_sound_package_and_runs_no_action(project):
    assert check(project.build(SPEC, handlers={"one": RUNS})) == (
        0,
        ["generated.demo: no problems"],
    )
    assert not (project.root / "ran").exists()


@pytest.mark.slow
def test_it_names_the_problems_of_every_kind_of_binding_at_once(lite):
    actions = {
        "ask": {"approval": "conditional"},
        "get": {"sql": {"query": "SELECT centz FROM orders"}},
        "get_too": {"sql": {"query": "DELETE FROM orders"}},
    }
    handlers = {"ask": "def ask(input, ctx): ..."}
    lite.build(actions, handlers=handlers, settings={"url": "string"})
    assert check(lite.project, "--url", lite.url) == (
        1,
        [
            "the handler's file of ask defines no `needs_approval`",
            "get: no such column: centz",
            "get_too: it writes or locks rows, and the action is `readOnly`",
        ],
    )
