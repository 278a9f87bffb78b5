"""The GitHub Action's shell steps and the pre-commit hooks, run in scratch repositories."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from support import needs
from support.project import BIN, Project

pytestmark = pytest.mark.slow

ACTION = yaml.safe_load((needs.ROOT / "action.yml").read_text())
HOOKS = yaml.safe_load((needs.ROOT / ".pre-commit-hooks.yaml").read_text())


class PullRequest:
    """The branch `work` on its way into `main`, and the Action's steps after installing."""

    def __init__(self, repository, temp):
        self.repository, self.temp = repository, temp
        repository.project.build()
        repository.commit()
        self.base = repository.git("rev-parse", "HEAD")
        repository.git("switch", "--create", "work")
        (temp / "actionspec").symlink_to(BIN.parent)

    def change(self, old, new):
        self.repository.edit(old, new)
        self.repository.project.build()
        self.repository.commit()

    def check_out(self, *, merged=True):
        """As actions/checkout does: one commit, by default GitHub's merge of the two branches."""
        git = self.repository.git
        self.head = git("rev-parse", "work")
        git("switch", "--create", "checked-out", "main" if merged else "work")
        git("merge", "--no-ff", "--no-edit", "work")
        git("clone", "--depth=1", self.repository.root.as_uri(), self.temp / "checkout")
        self.checkout = Project(self.temp / "checkout")

    def run(self, **inputs):
        given = {name: each["default"] for name, each in ACTION["inputs"].items()}
        given |= {"against": self.base} | inputs
        self.values = {f"inputs.{name}": value for name, value in given.items()}
        self.values["steps.packages.outputs.out"] = ""
        self.values["github.event.pull_request.base.sha"] = self.base
        self.values["github.event.pull_request.head.sha"] = self.head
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

    @property
    def summary(self):
        return (self.temp / "summary").read_text()


@pytest.fixture
def pull(repository, tmp_path_factory):
    return PullRequest(repository, tmp_path_factory.mktemp("runner"))


def test_a_break_is_annotated_and_summarised_and_fails_until_it_is_accepted(pull):
    pull.change("maximum: 100", "maximum: 50")
    pull.check_out()
    done = pull.run()
    assert done.returncode == 1
    assert done.stdout.startswith("::error file=specs/demo.yaml,line=15,")
    assert pull.summary.startswith("### Contract changes: 1 breaking")
    assert Path(pull.values["steps.review.outputs.report"]).read_text() == pull.summary
    id = re.search(r"id: (\S+)", done.stdout)[1]
    pull.checkout.write("we agreed.txt", f"{id} Agreed.")
    assert pull.run(against="origin/main", accepted="we agreed.txt", lint="false").returncode == 0
    assert pull.summary.count("### Contract lint") == 1


@pytest.mark.parametrize("merged", [True, False])
def test_a_pull_request_that_is_behind_its_base_is_not_blamed_for_what_others_did(pull, merged):
    pull.change("types:", "# What the actions give.\ntypes:")
    pull.repository.git("switch", "main")
    # The event names the base as it was before this break, or as it is after this widening.
    pull.change("maximum: 100", "maximum: 50" if merged else "maximum: 200")
    pull.base = pull.base if merged else pull.repository.git("rev-parse", "main")
    pull.check_out(merged=merged)
    assert pull.run().returncode == 0
    assert pull.summary.startswith("### Contract changes: no changes\n")
    # The untouched stubs were there before.
    assert "### Contract lint: no new errors or warnings" in pull.summary


@pytest.mark.parametrize("out", ["generated", "src/servers"])
def test_a_pull_request_that_edits_only_the_contract_fails(pull, out):
    root = pull.repository.root
    (root / "src").mkdir()
    contract = (root / "generated").rename(root / out) / "demo/contract.json"
    edited = json.loads(contract.read_text())
    edited["actions"]["rename"]["caller"] = "anyone"
    contract.write_text(json.dumps(edited, indent=2))
    pull.repository.commit()
    pull.check_out()
    done = pull.run(lint="false")
    assert (done.returncode, "contract.json" in done.stdout + done.stderr) == (1, True)
    assert pull.summary.startswith("### Contract changes: no changes")
    assert "### Drift" in pull.summary


def test_the_folder_of_one_server_is_checked_for_drift_too(pull):
    pull.repository.project.write("specs/demo/server.yaml", "server: {name: demo}")
    pull.repository.edit("server:\n  name: demo\n  version: 1.2.3", "")
    pull.repository.git("mv", "specs/demo.yaml", "specs/demo/actions.yaml")
    pull.repository.project.build()
    pull.repository.commit()
    pull.check_out()
    assert pull.run(specs="specs/demo", against="HEAD", lint="false").returncode == 0
    pull.checkout.write("generated/demo/contract.json", "{}")
    assert pull.run(specs="specs/demo", against="HEAD", lint="false").returncode == 1


def test_an_input_is_never_run_and_without_a_base_the_action_asks_for_one(pull):
    pull.check_out(merged=False)
    text = '$(touch ran)"; touch ran; "'
    assert pull.run(against=text).returncode != 0
    assert pull.run(specs=text, accepted=text, out=text, lint="false").returncode != 0
    assert not (pull.checkout.root / "ran").exists()
    done = pull.run(against="")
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


def test_the_hooks_pass_a_first_commit_and_stop_a_break_and_drift(pull, repository, project):
    lines = [f"{BIN}/{hook['entry']} {shlex.join(hook['args'])}" for hook in HOOKS]
    project.write(".git/hooks/pre-commit", "\n".join(["#!/bin/sh -e", *lines])).chmod(0o755)
    for handler in project.root.glob("generated/demo/handlers/[a-z]*.py"):
        handler.write_text(handler.read_text().replace("    raise", "    print()\n    raise"))
    repository.git("checkout", "--orphan", "fresh")
    repository.commit()
    contract = project.root / "generated/demo/contract.json"
    contract.write_text(contract.read_text().replace("100", "900"))
    with pytest.raises(AssertionError, match=r"contract\.json"):
        repository.commit()
    with pytest.raises(AssertionError, match="1 breaking"):
        pull.change("maximum: 100", "maximum: 50")
