"""The official TypeScript clients against the tracker example."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.needs import ROOT
from support.node import MODULES, node, npm_package
from support.serving import TRACKER, TRACKER_OPTIONS, served

pytestmark = pytest.mark.slow

PACKAGES = {1: "@modelcontextprotocol/sdk", 2: "@modelcontextprotocol/client"}
SCOPES = ["issues:write", "issues:admin"]
CONNECTIONS = [
    (version, revision, transport)
    for version, revision in [(1, "2025-11-25"), (2, "2025-11-25"), (2, "2026-07-28")]
    for transport in ("stdio", "http")
]

# In order, on one connection: the action, its arguments, and the answer to an approval.
CALLS = {
    "object": ("create_issue", {"title": "Crash", "labels": ["bug", "ui"]}),
    "map": ("count_labels", {}),
    "task": ("export_issues", {}),
    "declared error": ("get_issue", {"id": 99}),
    "invalid": ("create_issue", {"titel": "Crash", "priority": "urgent"}),
    "mixed union": ("close_issue", {"reason": "duplicate", "id": 1, "version": "1.2"}),
    "union": ("close_issue", {"reason": "fixed", "id": 1, "version": "1.2"}),
    "declined": ("delete_issue", {"id": 1}, False),
    "after declined": ("get_issue", {"id": 1}),
    "approved": ("delete_issue", {"id": 1}, True),
    "after approved": ("get_issue", {"id": 1}),
    "unknown": ("get_isue", {"id": 1}),
}


@pytest.fixture(scope="module", params=CONNECTIONS, ids=lambda p: "v{}-{}-{}".format(*p))
def seen(request, tmp_path_factory):
    version, revision, transport = request.param
    npm_package(PACKAGES[version])
    folder = tmp_path_factory.mktemp("client")
    # Node looks for a module's imports beside it, and nowhere else.
    (folder / "node_modules").symlink_to(MODULES)
    command = [node(), shutil.copy(Path(__file__).with_name("drive.mjs"), folder)]

    def drive(**where):
        plan = json.dumps({"version": version, "revision": revision, "calls": CALLS, **where})
        run = subprocess.run(
            command, input=plan, capture_output=True, encoding="utf-8", timeout=120, check=False
        )
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout) | {"wanted": revision}

    if transport == "stdio":
        flags = ["--caller", "alice", *(f"--scope={scope}" for scope in SCOPES)]
        python, *args = [*TRACKER, "stdio", *flags]
        env = os.environ | TRACKER_OPTIONS["env"]
        return drive(stdio={"command": python, "args": args, "cwd": str(ROOT), "env": env})
    tokens = folder / "tokens.json"
    tokens.write_text(json.dumps({"alices-token": {"id": "alice", "scopes": SCOPES}}))
    with served([*TRACKER, "http", "--port", 0, "--tokens", tokens], **TRACKER_OPTIONS) as server:
        return drive(url=server.url, token="alices-token")


def value(call):
    assert call.get("isError") is False, call
    [block] = call["content"]
    return json.loads(block["text"])


def error(call):
    assert call.get("isError") is True, call
    assert "structuredContent" not in call
    [block] = call["content"]
    return json.loads(block["text"])


def test_the_client_connects_on_its_revision_and_reports_no_fault(seen):
    assert seen["revision"] == seen["wanted"]
    assert seen["server"]["name"] == "tracker"
    assert seen["errors"] == []


def test_every_action_is_listed_with_its_reviewed_input_schema(seen):
    files = (ROOT / "generated" / "tracker" / "schemas").glob("*.input.json")
    reviewed = {file.name.partition(".")[0]: json.loads(file.read_bytes()) for file in files}
    listed = {tool["name"]: tool["inputSchema"] for tool in seen["tools"]}
    # The prompt is no tool, and the tool for tasks is no action.
    del reviewed["triage"], listed["wait_for_task"]
    assert listed == reviewed


def test_an_object_arrives_as_structured_content_and_as_text(seen):
    call = seen["calls"]["object"]
    assert call["structuredContent"] == value(call)
    assert value(call).items() >= {"title": "Crash", "priority": "normal", "assignee": None}.items()


def test_a_map_arrives_as_structured_content_and_as_text(seen):
    call = seen["calls"]["map"]
    assert call["structuredContent"] == value(call) == {"bug": 1, "ui": 1}


def test_no_success_arrives_as_null(seen):
    call = seen["calls"]["approved"]
    assert value(call) is None
    expected = None if seen["revision"] == "2026-07-28" else "absent"
    assert call.get("structuredContent", "absent") == expected


def test_a_declared_error_is_an_error_result_and_not_a_schema_failure(seen):
    assert error(seen["calls"]["declared error"]) == {
        "_tag": "IssueNotFound",
        "message": "There is no issue 99.",
        "id": 99,
        "remediation": {"hint": "Search for it first.", "suggestedTool": "search_issues"},
    }


def test_invalid_input_lists_every_problem(seen):
    body = error(seen["calls"]["invalid"])
    assert body["_tag"] == "InvalidInput"
    assert sorted(issue["path"] for issue in body["issues"]) == [["priority"], ["titel"], ["title"]]


def test_a_union_input_takes_one_member_and_refuses_a_mixture(seen):
    assert value(seen["calls"]["union"])["resolution"] == "Fixed in 1.2."
    issues = error(seen["calls"]["mixed union"])["issues"]
    assert sorted(issue["path"] for issue in issues) == [["of"], ["version"]]


def test_a_declined_approval_stops_the_call(seen):
    calls = seen["calls"]
    assert len(calls["declined"]["questions"]) == 1
    assert error(calls["declined"])["_tag"] == "ApprovalDenied"
    assert value(calls["after declined"])["issue"]["id"] == 1


def test_a_granted_approval_runs_the_call(seen):
    calls = seen["calls"]
    [question] = calls["approved"]["questions"]
    assert "delete_issue" in question
    assert error(calls["after approved"])["_tag"] == "IssueNotFound"


def test_a_task_is_waited_for_and_its_text_arrives_bare(seen):
    call = seen["calls"]["task"]
    assert (call["isError"], "structuredContent" in call) == (False, False)
    assert json.loads(call["content"][0]["text"])["title"] == "Crash"


def test_an_unknown_tool_is_a_protocol_error_with_the_nearest_name(seen):
    thrown = seen["calls"]["unknown"]["thrown"]
    assert thrown["code"] == -32602
    assert "get_issue" in thrown["message"]
