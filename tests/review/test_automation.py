"""The GitHub Action's shell steps and the pre-commit hooks, run in scratch repositories."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from support import needs
from support.project import BIN, Project

ACTION = yaml.safe_load((needs.ROOT / "action.yml").read_text())
HOOKS = yaml.safe_load((needs.ROOT / ".pre-commit-hooks.yaml").read_text())


class Runner:
    """A shallow checkout of a branch that breaks a caller, and the steps after installing."""

    def __init__(self, repository, temp):
        self.base = repository.git("rev-parse", "HEAD")
        repository.git("switch", "--create", "work")
        repository.edit("maximum: 100", "maximum: 50")
        repository.commit()
        repository.git("clone", "--depth=1", repository.root.as_uri(), temp / "checkout")
        self.checkout, self.temp = Project(temp / "checkout"), temp
        (temp / "actionspec").symlink_to(BIN.parent)

    def run(self, **inputs):
        given = {name: each["default"] for name, each in ACTION["inputs"].items()}
        self.values = {
            f"inputs.{k}": v for k, v in (given | {"against": self.base} | inputs).items()
        }
        for step in ACTION["runs"]["steps"][2:]:
            outputs = self.temp / "outputs"
            outputs.write_text("")
            env = {name: self.values[text.strip("${ }")] for name, text in step["env"].items()}
            env |= {"RUNNER_TEMP": str(self.temp), "GITHUB_OUTPUT": str(outputs)}
            env |= {"GITHUB_STEP_SUMMARY": str(self.temp / "summary")}
            done = self.checkout.run("bash", "-eo", "pipefail", "-c", step["run"], env=env)
            for name, value in re.findall("(.*?)=(.*)", outputs.read_text()):
                self.values[f"steps.{step['id']}.outputs.{name}"] = value
            if done.returncode:
                break
        return done


@pytest.fixture
def runner(repository, tmp_path_factory):
    return Runner(repository, tmp_path_factory.mktemp("runner"))


def test_the_action_fetches_the_base_annotates_summarises_and_fails(runner):
    done = runner.run()
    assert done.returncode == 1
    assert done.stdout.startswith("::error file=specs/demo.yaml,line=15,")
    summary = (runner.temp / "summary").read_text()
    assert summary.startswith("### Contract changes: 1 breaking")
    assert "### Contract lint" in summary
    assert Path(runner.values["steps.review.outputs.report"]).read_text() == summary


def test_the_action_passes_an_accepted_change(runner):
    id = re.search(r"id: (\S+)", runner.run(against="origin/main", lint="false").stdout)[1]
    runner.checkout.write("we agreed.txt", f"{id} Agreed.")
    assert runner.run(against="main", accepted="we agreed.txt", lint="false").returncode == 0
    assert "Contract lint" not in (runner.temp / "summary").read_text()


@pytest.mark.parametrize("name", ["specs", "against", "accepted"])
def test_an_input_is_never_run(runner, name):
    assert runner.run(**{name: '$(touch ran)"; touch ran; "'}).returncode != 0
    assert not (runner.checkout.root / "ran").exists()


def test_outside_a_pull_request_the_action_asks_what_to_compare_with(runner):
    done = runner.run(against="")
    assert (done.returncode, "'against'" in done.stdout) == (2, True)


def test_no_expression_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_actionlint_accepts_the_workflow_and_the_action_that_it_uses(repository, project):
    shutil.copy(needs.ROOT / "action.yml", project.root)
    shutil.copytree(needs.ROOT / ".github", project.root / ".github")
    # actionlint reads only a composite action's metadata, so its steps go in as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    project.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    done = project.run(needs.program("actionlint"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_hooks_pass_a_first_commit_and_stop_a_break(repository, project):
    lines = [f"{BIN}/{hook['entry']} {shlex.join(hook['args'])}" for hook in HOOKS]
    project.write(".git/hooks/pre-commit", "\n".join(["#!/bin/sh -e", *lines])).chmod(0o755)
    repository.git("checkout", "--orphan", "fresh")
    repository.commit()
    repository.edit("maximum: 100", "maximum: 50")
    with pytest.raises(AssertionError, match="1 breaking"):
        repository.commit()
