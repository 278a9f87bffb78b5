"""Against a real Gitea: the forge example, and a server imported from Gitea's own document."""

import base64
import json
import sys

import httpx2
import pytest
from actionspec import Caller
from actionspec.pipeline.calls import Success
from actionspec.testing import Spawned
from jsonschema import Draft4Validator

from generated.forge.server import create_server
from support.gitea import running_gitea
from support.needs import ROOT
from support.project import Project
from support.upstream import calling

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SCOPES = ["issues:read", "issues:write", "issues:admin", "code:read"]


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


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def has_a_wrong_type(document, path, answer):
    """Whether Gitea's answer has a value of another type than its document says."""
    response = document["paths"][path]["get"]["responses"]["200"]
    response = document["responses"].get(response.get("$ref", "").rpartition("/")[2], response)
    schema = {"definitions": document["definitions"], "allOf": [response["schema"]]}
    errors = Draft4Validator(schema).iter_errors(without_nulls(answer.json()))
    return any(error.validator == "type" for error in errors)


async def test_each_read_that_gitea_answers_succeeds(imported, direct, document):
    known, succeeded, failed = furnish(direct), [], []
    async with calling(imported, Caller("ada")) as calls:
        for name, action in imported.actions.items():
            if not action.read_only:
                continue
            arguments = {}
            for field in action.input.get("required", ()):
                schema = action.input["properties"][field]
                usual = schema.get("enum", [1 if schema.get("type") == "integer" else "1"])[0]
                arguments[field] = known.get(field, usual)
            outcome = await calls.outcome(name, arguments)
            if isinstance(outcome, Success):
                succeeded.append(name)
                continue
            assert outcome.tag != "InvalidInput", (name, outcome)
            path = action.http.path_template.replace("{+", "{")
            answer = direct.get(path.format(**arguments), params=arguments, follow_redirects=True)
            if answer.is_success and not has_a_wrong_type(document, path, answer):
                failed.append((name, outcome.body))
    assert failed == []
    assert len(succeeded) > 150
