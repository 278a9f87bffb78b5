"""The official MCP conformance suite, against a server built from `specs/` and `package/`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.node import node, npm_package
from support.project import BIN
from support.serving import served

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent

# The suite runs these without scoring them. Ours has to pass them all the same.
ALSO = {
    "2026-07-28": [
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
    ],
    "2025-11-25": ["json-schema-2020-12", "server-session-lifecycle"],
}


@pytest.fixture
def built(project):
    shutil.copytree(HERE / "specs", project.root / "specs")
    shutil.copytree(HERE / "package", project.root / "generated" / "conformance")
    return project.build()


def checks_by_scenario(folder):
    found = {}
    for file in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", file.parent.name)[1]
        found[scenario] = json.loads(file.read_bytes())
    return found


def faults(checks):
    """A warning is one, and so is a scenario that ran no check."""
    found = [
        f"{check['id']}: {check.get('errorMessage')}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    return found or ([] if any(c["status"] == "SUCCESS" for c in checks) else ["nothing passed"])


@pytest.mark.parametrize(("revision", "count"), [("2026-07-28", 37), ("2025-11-25", 30)])
def test_every_required_server_scenario_passes(built, revision, count):
    suite = npm_package("@modelcontextprotocol/conformance")
    command = [node(), suite / "dist" / "index.js", "server", "--requirements", revision]
    with served(built.command("http", "--port", 0, name="conformance"), cwd=built.root) as server:
        run = built.run(*command, "--url", server.url, "--output-dir", "results")

    required = yaml.safe_load((suite / "requirements" / f"{revision}.yaml").read_bytes())["server"]
    checks = checks_by_scenario(built.root / "results")
    assert checks, run.stdout + run.stderr
    verdicts = {name: faults(checks.get(name, [])) for name in required + ALSO[revision]}
    assert {name: found for name, found in verdicts.items() if found} == {}
    passed = [name for name in required if not verdicts[name]]
    assert len(passed) == count
    assert run.returncode == 0, run.stdout + run.stderr
    print(f"\n{revision}: {len(passed)} of {len(required)} required server scenarios passed")


def test_handlers_and_features_pass_strict_mypy(built):
    checked = built.run(BIN / "mypy", "--strict", "--explicit-package-bases", "generated")
    assert checked.returncode == 0, checked.stdout + checked.stderr
