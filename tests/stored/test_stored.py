"""Each folder here is what a user kept under one format. None is ever edited or rebuilt."""

import json
import shutil
from pathlib import Path

import pytest
from actionspec.contract import FORMAT


@pytest.fixture(params=range(1, FORMAT))
def stored(request, project):
    shutil.copytree(
        Path(__file__).with_name(f"format-{request.param}"), project.root, dirs_exist_ok=True
    )
    return project


def changes(stored):
    done = stored.codegen("diff", "generated/store/contract.json", "specs", "--format", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["changes"]


def test_its_spec_still_means_its_contract_and_its_accepted_change_still_matches(stored):
    assert changes(stored) == []
    spec = stored.root / "specs/store.yaml"
    spec.write_text(spec.read_text().replace("maximum: 9", "maximum: 5"))
    assert [change["accepted"] for change in changes(stored)] == ["Nobody buys more than five."]


def test_its_handlers_and_hooks_still_type_check_and_run(stored):
    assert stored.codegen("build", "specs").returncode == 0
    assert stored.complaints() == ""
    buy = stored.command("call", "buy", "--name=hat", "--caller=ada", "--scope=buy", name="store")
    assert stored.run(*buy, "--from=2026-01-01").stdout == '{"name":"hat for ada","state":"used"}\n'
    assert json.loads(stored.run(*buy, "--count=2").stderr)["message"] == "No hat is left."
