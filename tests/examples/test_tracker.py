"""The example's own tests, written as a user would write them."""

import asyncio
import json
import sys

import pytest
from actionspec import Caller
from actionspec.schema.walk import descendants
from actionspec.testing import Harness, Spawned, check_read_only

from generated.tracker.database import connect
from generated.tracker.hooks import Services
from generated.tracker.server import create_server

pytestmark = pytest.mark.anyio

ADA = Caller("ada", ["issues:write", "issues:admin"])


@pytest.fixture
def services():
    db = connect(":memory:")
    yield Services(db)
    db.close()


@pytest.fixture
async def host(services):
    async with Harness(create_server, caller=ADA, approve=True, services=services) as harness:
        await harness.call("create_issue", {"title": "Crash on 100% zoom", "labels": ["bug"]})
        await harness.call(
            "create_issue", {"title": "Data loss", "priority": "high", "labels": ["bug", "db"]}
        )
        yield harness


def test_every_read_only_action_survives_valid_input(services):
    check_read_only(create_server, services=services)


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [({"text": "CRASH"}, [1]), ({"text": "%"}, [1]), ({"text": "", "limit": 1}, [2])],
)
async def test_search_matches_text_and_puts_the_newest_first(host, arguments, ids):
    assert [
        issue["id"] for issue in (await host.call("search_issues", arguments)).value["issues"]
    ] == ids


async def test_an_update_tells_absent_from_null(host):
    for change, assignee in [
        ({"assignee": "bob"}, "bob"),
        ({"title": "New"}, "bob"),
        ({"assignee": None}, None),
    ]:
        issue = (await host.call("update_issue", {"id": 1, **change})).value
        assert (issue["assignee"], issue["labels"]) == (assignee, ["bug"])
    assert issue["title"] == "New"


async def test_a_comment_carries_its_callers_name(host):
    await host.call("add_comment", {"id": 1, "text": "Me too."})
    [comment] = (await host.call("get_issue", {"id": 1})).value["comments"]
    assert (comment["author"], comment["text"]) == ("ada", "Me too.")


async def test_only_closing_an_urgent_issue_asks(host):
    duplicate = await host.call("close_issue", {"reason": "duplicate", "id": 1, "of": 2})
    assert (duplicate.value["resolution"], host.questions) == ("Duplicate of issue 2.", [])
    assert (await host.call("count_labels")).value == {"bug": 1, "db": 1}
    fixed = {"reason": "fixed", "id": 2, "version": "1.1"}
    assert (await host.call("close_issue", fixed)).value["state"] == "closed"
    assert (await host.call("close_issue", fixed)).error["_tag"] == "AlreadyClosed"
    assert len(host.questions) == 1


async def test_an_issue_is_deleted_only_with_approval(host):
    host.approve = False
    assert (await host.call("delete_issue", {"id": 1})).error["_tag"] == "ApprovalDenied"
    host.approve = True
    assert (await host.call("delete_issue", {"id": 1})).value is None
    for action in ("get_issue", "update_issue", "delete_issue"):
        assert (await host.call(action, {"id": 1})).error["_tag"] == "IssueNotFound"
    assert host.questions[0].startswith('Delete issue 1, "Crash on 100% zoom", and its comments?')


async def test_an_assignee_has_a_bounded_length(host):
    reply = await host.call("update_issue", {"id": 1, "assignee": "a" * 101})
    assert reply.error["_tag"] == "InvalidInput"


async def test_a_retry_files_one_issue(host):
    filed = [await host.call("create_issue", {"title": "Slow", "request_id": "r"}) for _ in "12"]
    assert [reply.value["id"] for reply in filed] == [3, 3]


async def test_an_issue_is_a_resource(host):
    read = await host.request("resources/read", {"uri": "tracker://issues/2"})
    assert json.loads(read.result["contents"][0]["text"])["issue"]["title"] == "Data loss"


async def test_the_triage_prompt_names_the_issues_that_nobody_has(host):
    async def prompt():
        got = await host.request("prompts/get", {"name": "triage"})
        return got.result["messages"][0]["content"]["text"]

    assert (await prompt()).startswith("Read issues 2 ")
    await host.call("update_issue", {"id": 2, "assignee": "bob"})
    assert "no open issue of high priority" in await prompt()


async def test_an_export_has_every_issue(host, services):
    copy = "INSERT INTO issue (title, priority, labels, created) SELECT title, priority, labels, created FROM issue"
    for _ in range(8):
        services.db.execute(copy)
    lines = (await host.call("export_issues")).text.splitlines()
    assert [json.loads(line)["id"] for line in lines] == list(range(1, 513))


@pytest.mark.slow
async def test_of_two_processes_that_close_one_issue_only_one_wins(tmp_path):
    flags = ["--db", tmp_path / "db", "--caller", "ada", "--scope", "issues:write"]
    command = [sys.executable, "-m", "generated.tracker", "stdio", *map(str, flags)]
    async with Spawned(command) as one, Spawned(command) as other:
        for id in range(1, 31):
            await one.call("create_issue", {"title": "Crash"})
            closing = {"reason": "fixed", "id": id, "version": "1"}
            replies = await asyncio.gather(*(h.call("close_issue", closing) for h in (one, other)))
            assert sorted(reply.ok for reply in replies) == [False, True]


def test_every_text_that_a_write_stores_has_a_bound():
    for name, action in create_server().actions.items():
        texts = (s for _, s in descendants(action.input) if s.get("type") == "string")
        assert action.read_only or all(s.keys() & {"maxLength", "enum"} for s in texts), name
