"""The official suite's scenarios for the tasks extension."""

import json

import pytest

from support.node import node, npm_package

pytestmark = pytest.mark.slow

# The suite has a tenth, on status notifications, which holds no check yet.
SCENARIOS = [
    "lifecycle",
    "capability-negotiation",
    "wire-fields",
    "request-state-removal",
    "mrtr-input",
    "request-headers",
    "dispatch-and-envelope",
    "required-task-error",
    "mrtr-composition",
]


def test_every_tasks_scenario_passes(jobs, tmp_path):
    suite = [node(), npm_package("@modelcontextprotocol/conformance") / "dist" / "index.js"]
    # The suite signs in as nobody, and a server that verifies tokens opens no feature to nobody.
    public = (
        "greet greet_later slow_compute failing_job protocol_error_job confirm_delete multi_input"
    )
    only = [word for action in public.split() for word in ("--action", action)]
    statuses = {}
    # A task fails only if the server cannot start it. `protocol_error_job` is the one write here,
    # and no write starts without its audit record.
    with jobs.serve(*only, "--audit", tmp_path / "absent" / "audit.jsonl", tokens=False) as server:
        for name in SCENARIOS:
            options = ["--scenario", f"tasks-{name}", "--url", server.url]
            run = jobs.run(*suite, "server", *options, "--output-dir", tmp_path / name)
            [file] = (tmp_path / name).glob("*/checks.json")
            checks = json.loads(file.read_bytes())
            statuses[name] = {(check["status"], check.get("errorMessage")) for check in checks}
            assert run.returncode == 0, run.stdout + run.stderr
    assert statuses == {name: {("SUCCESS", None)} for name in SCENARIOS}
    print(f"\n{len(statuses)} of {len(SCENARIOS)} tasks scenarios passed")
