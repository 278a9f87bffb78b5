"""Against a real Gitea: the forge example, and a server imported from Gitea's own document."""

import base64
import json
import sys

import httpx2
import pytest
from actionspec import Caller
from actionspec.testing import Spawned

from generated.forge.server import create_server
from support.gitea import running_gitea
from support.needs import ROOT
from support.project import Project
from support.sweeps import compare_reads, required_arguments
from support.upstream import calling

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SCOPES = ["issues:read", "issues:write", "issues:admin", "code:read", "repos:admin"]


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as running:
        yield running


@pytest.fixture(scope="module")
def direct(gitea):
    """A plain client, to set Gitea up and to see what really happened there."""
    headers = {"Authorization": f"token {gitea.token}"}
    with httpx2.Client(base_url=f"{gitea.url}/api/v1", headers=headers, trust_env=False, timeout=60) as client:  # fmt: skip
        for org, repo in [("acme", "shop"), ("rival", "plans")]:
            client.post("/orgs", json={"username": org}).raise_for_status()
            created = client.post(f"/orgs/{org}/repos", json={"name": repo, "auto_init": True})
            created.raise_for_status()
        yield client


async def test_the_forge_example(gitea, direct):
    settings = {"base_url": f"{gitea.url}/api/v1", "token": gitea.token}
    content = base64.b64encode("# Zoë\n".encode()).decode()
    direct.post(
        "/repos/acme/shop/contents/docs/a b.md", json={"content": content}
    ).raise_for_status()
    async with calling(create_server(settings=settings), Caller("ada", SCOPES, {"org": "acme"})) as calls:  # fmt: skip
        shop = {"name": "shop", "description": "", "private": False, "open_issues_count": 0}
        assert await calls.ok("list_repos") == {"repos": [shop], "total": 1}
        assert await calls.ok("read_file", repo="shop", path="docs/a b.md") == "# Zoë\n"

        for _ in range(2):
            filed = await calls.ok("create_issue", repo="shop", title="Slow", body="Very.", request_id="r1")  # fmt: skip
        issue = {"repo": "shop", "number": filed["number"]}
        assert (await calls.ok("add_comment", **issue, text="Still."))["user"] == {"login": "ada"}
        await calls.ok("edit_issue", **issue, state="closed")
        read = await calls.ok("get_issue", **issue)
        assert (read["state"], read["body"], "assignees" in read) == ("closed", "Very.", False)
        assert await calls.ok("list_issues", repo="shop", state="all") == {
            "issues": [
                {"number": 1, "title": "Slow", "state": "closed", "labels": [], "comments": 1}
            ],
            "total": 1,
        }

        await calls.error("InvalidInput", "edit_issue", **issue, state="clossed")
        await calls.error("NoSuchRepo", "list_issues", repo="plans")
        await calls.error("InvalidInput", "list_issues", repo="../rival/plans")
        await calls.error("InvalidInput", "read_file", repo="shop", path="../../../rival/plans/raw/README.md")  # fmt: skip

        assert calls.questions == []
        await calls.ok("delete_issue", **issue)
        assert calls.questions[0].startswith("Delete issue 1 of acme/shop for good?")
        await calls.error("NoSuchIssue", "get_issue", **issue)
        for private, questions in ((True, 1), (False, 2)):
            await calls.ok("set_visibility", repo="shop", private=private)
            assert direct.get("/repos/acme/shop").json()["private"] is private
            assert len(calls.questions) == questions
    assert direct.get("/repos/acme/shop/issues/1").status_code == 404


async def test_the_forge_example_serves_a_host_over_stdio(gitea, direct):
    command = [
        sys.executable,
        "-m",
        "generated.forge",
        "stdio",
        "--base-url",
        f"{gitea.url}/api/v1",
    ]
    command += ["--caller", "bob", "--scope", "issues:read", "--claim", "org=rival"]
    async with Spawned(command, cwd=ROOT, env={"FORGE_TOKEN": gitea.token}) as host:
        listed = (await host.call("list_repos")).result["structuredContent"]
    assert [repo["name"] for repo in listed["repos"]] == ["plans"]


@pytest.fixture(scope="module")
def document(gitea):
    return httpx2.get(f"{gitea.url}/swagger.v1.json", trust_env=False).json()


@pytest.fixture(scope="module")
def imported(gitea, document, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("imported"))
    project.write("gitea.json", json.dumps(document))
    done = project.codegen("import", "gitea.json", "--out", "specs/demo.yaml", "--security", "AuthorizationHeaderToken")  # fmt: skip
    assert done.returncode == 0, done.stderr
    settings = {"base_url": f"{gitea.url}/api/v1", "token": f"token {gitea.token}"}
    return project.build().server(settings=settings)


async def test_an_imported_server_creates_edits_lists_and_deletes(imported, direct):
    async with calling(imported, Caller("ada")) as calls:
        await calls.ok("createCurrentUserRepo", name="scratch")
        repo = {"owner": "ada", "repo": "scratch"}
        filed = await calls.ok("issueCreateIssue", **repo, title="Slow", body="Very.")
        issue = repo | {"index": filed["number"]}
        await calls.ok("issueEditIssue", **issue, state="closed")
        [listed] = (await calls.ok("issueListIssues", **repo, state="closed"))["items"]
        assert (listed["title"], listed["body"]) == ("Slow", "Very.")

        data = b"\x89PNG\r\n\x1a\n\xff"
        file = {"attachment": base64.b64encode(data).decode(), "attachment_filename": "a.png"}
        attached = await calls.ok("issueCreateIssueAttachment", **issue, **file)
        assert direct.get(attached["browser_download_url"]).content == data

        await calls.ok("issueDelete", **issue)
        await calls.error("Refusal", "issueGetIssue", **issue)
        await calls.ok("repoDelete", **repo)
        assert len(calls.questions) == 6
    assert direct.get("/repos/ada/scratch").status_code == 404


def furnish(direct):
    """Give a repository one of most things, and return the values that name them."""
    text, repo = base64.b64encode(b"text").decode(), "/repos/acme/full"
    for path, body in [
        ("/orgs/acme/repos", {"name": "full", "auto_init": True}),
        ("/orgs/acme/labels", {"name": "bug", "color": "#ff0000"}),
        (f"{repo}/milestones", {"title": "1.0"}),
        (f"{repo}/contents/new.txt", {"content": text, "new_branch": "topic"}),
        (f"{repo}/pulls", {"title": "Add a file", "head": "topic", "base": "main", "milestone": 1}),
        (f"{repo}/pulls/1/reviews", {"event": "COMMENT", "body": "Fine."}),
        (f"{repo}/issues/1/comments", {"body": "Thanks."}),
        (f"{repo}/issues/1/times", {"time": 60}),
        (f"{repo}/issues/1/reactions", {"content": "heart"}),
        (f"{repo}/releases", {"tag_name": "v1"}),
        (f"{repo}/statuses/main", {"state": "success"}),
        (f"{repo}/branch_protections", {"rule_name": "main"}),
        (f"{repo}/wiki/new", {"title": "Home", "content_base64": text}),
    ]:
        direct.post(path, json=body).raise_for_status()
    sha = direct.get(f"{repo}/branches/main").json()["commit"]["id"]
    return (
        dict.fromkeys(["owner", "org"], "acme")
        | dict.fromkeys(["username", "user", "collaborator", "target"], "ada")
        | dict.fromkeys(["branch", "base", "ref", "name"], "main")
        | {"repo": "full", "sha": sha, "filepath": "README.md", "tag": "v1", "pageName": "Home"}
        | {"head": "topic", "basehead": "main...topic", "archive": "main.zip", "team": "Owners"}
    )


async def test_no_read_loses_a_value_without_a_note(imported, direct):
    known = furnish(direct)
    async with calling(imported, Caller("ada")) as calls:
        compared, losses = await compare_reads(calls, direct, lambda _, action: required_arguments(action, known))  # fmt: skip
    # It declares a list and sends `{"topics": []}`, of which nothing fits.
    assert losses.pop("topicSearch")["_tag"] == "UpstreamFailed"
    assert losses == {}
    assert len(compared) > 150


async def test_issues_are_paged_by_link(imported, direct):
    direct.post("/orgs/acme/repos", json={"name": "busy"}).raise_for_status()
    for number in range(7):
        direct.post("/repos/acme/busy/issues", json={"title": f"No. {number}"}).raise_for_status()
    pages, position = [], {}
    async with calling(imported, Caller("ada")) as calls:
        while not pages or position:
            page = await calls.ok("issueListIssues", owner="acme", repo="busy", limit=3, **position)
            pages.append(page)
            position = (
                {"page": int(httpx2.URL(page["next"]).params["page"])} if "next" in page else {}
            )
    assert sorted(issue["number"] for page in pages for issue in page["items"]) == [*range(1, 8)]
    assert len(pages) == 3
