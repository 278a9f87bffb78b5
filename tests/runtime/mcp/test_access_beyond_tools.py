"""`caller`, `authorize` and `approval` hold through search tools, resources, prompts and tasks."""

import uuid
from itertools import product

import pytest
from actionspec import Caller
from actionspec.testing import REVISIONS, Harness

from support.library import TOKENS, Library
from support.serving import OverHttp, served

pytestmark = pytest.mark.anyio

ACCESS = {
    None: {"open": "ok", "member": "Unauthenticated", "scoped": "Unauthenticated"},
    "bare": {"open": "ok", "member": "ok", "scoped": "Forbidden"},
    "half": {"open": "ok", "member": "ok", "scoped": "Forbidden"},
    "full": {"open": "ok", "member": "ok", "scoped": "ok"},
}
STATUS = {"ok": 200, "Unauthenticated": 401, "Forbidden": 403}
# The action's `approval`, its input's mode, the host's answer, and the outcome for a good caller.
APPROVALS = [
    ("never", "ask", False, "ok"),
    ("never", "deny", True, "Forbidden"),
    ("always", "skip", True, "ok"),
    ("always", "skip", False, "ApprovalDenied"),
    ("always", "skip", {"action": "accept", "content": {}}, "ApprovalDenied"),
    ("conditional", "ask", False, "ApprovalDenied"),
    ("conditional", "skip", False, "ok"),
]


@pytest.fixture(params=product(["memory", "http"], REVISIONS), ids="-".join)
def connect(request, library, library_server):
    way, revision = request.param

    def connect(credential, approve):
        if way == "http":
            url = library_server.url
            return OverHttp(url, revision=revision, token=credential, approve=approve)
        caller = credential and Caller(**TOKENS[credential])
        return Harness(library.server, revision=revision, caller=caller, approve=approve)

    return connect


def outcome(reply):
    return "ok" if reply.ok else reply.error["_tag"]


async def check_challenge(host, access, name):
    """Over HTTP, a refusal has the status and challenge of a call by the action's own name."""
    if isinstance(host, OverHttp) and access != "ok":
        got = host.response
        await host.call(name, {"mark": "by name"})
        assert got.status_code == host.response.status_code == STATUS[access]
        assert got.headers["www-authenticate"] == host.response.headers["www-authenticate"]


async def check_matrix(library, host, credential):
    for (kind, access), tool, case in product(
        ACCESS[credential].items(), ("read", "write"), APPROVALS
    ):
        approval, mode, host.approve, result = case
        name, mark, host.questions = f"{kind}_{tool}_{approval}", uuid.uuid4().hex, []
        call = {"name": name, "arguments": {"mark": mark, "mode": mode}}
        reply = await host.call(f"{tool}_action", call)

        expected = result if access == "ok" else access
        assert (outcome(reply), library.runs(mark)) == (expected, expected == "ok"), case
        asks = access == "ok" and (approval == "always" or case[:2] == ("conditional", "ask"))
        assert [name in question for question in host.questions] == [True] * asks, case
        if reply.ok:
            assert reply.text == ("nobody" if kind == "open" else TOKENS[credential]["id"])
        if case is APPROVALS[0]:
            await check_challenge(host, access, name)


@pytest.mark.parametrize("credential", ACCESS)
async def test_a_search_tool_runs_an_action_exactly_when_it_may_run(library, connect, credential):
    async with connect(credential, True) as host:
        await check_matrix(library, host, credential)


@pytest.fixture(scope="module")
def with_tasks(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("tasks"), tasks=True)
    command = library.command("http", "--port", 0, "--tokens", "tokens.json")
    with served(command, cwd=library.root) as server:
        yield library, server.url


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("credential", ACCESS)
async def test_a_task_runs_exactly_when_it_may_run(with_tasks, revision, credential):
    library, url = with_tasks
    async with OverHttp(url, revision=revision, token=credential, approve=True) as host:
        await check_matrix(library, host, credential)
        for kind, access in ACCESS[credential].items():
            name = f"{kind}_write_never"
            reply = await host.call("wait_for_task", {"id": f"{name}~unknown"})
            assert outcome(reply) == ("Refusal" if access == "ok" else access)
            await check_challenge(host, access, name)


async def test_a_search_tool_runs_nothing_of_the_other_kind_or_without_a_way_to_ask(
    library, connect
):
    async with connect("full", None) as host:
        for tool, name, tag in [
            ("read_action", "open_write_never", "Refusal"),
            ("write_action", "open_read_never", "Refusal"),
            ("write_action", "scoped_write_always", "ApprovalRequired"),
            ("read_action", "scoped_read_always", "ApprovalRequired"),
        ]:
            reply = await host.call(tool, {"name": name, "arguments": {"mark": "never"}})
            assert outcome(reply) == tag
    assert library.runs("never") == 0


@pytest.mark.parametrize("credential", ACCESS)
async def test_a_resource_or_prompt_runs_exactly_when_it_may_run(library, connect, credential):
    async with connect(credential, None) as host:
        for (kind, access), mode, is_prompt in product(
            ACCESS[credential].items(), ("ask", "deny"), (False, True)
        ):
            name, mark = f"{kind}_read_never", uuid.uuid4().hex
            reply = await (
                host.get_prompt(name, {"mark": mark, "mode": mode})
                if is_prompt
                else host.read_resource(f"library://{kind}/{mark}?mode={mode}")
            )
            expected = "Forbidden" if (access, mode) == ("ok", "deny") else access
            assert (outcome(reply), library.runs(mark)) == (expected, expected == "ok")
            if reply.ok:
                assert reply.text == ("nobody" if kind == "open" else TOKENS[credential]["id"])
            await check_challenge(host, access, name)


@pytest.mark.parametrize("answers", [{}, {"inputResponses": {"other": {"action": "decline"}}}])
async def test_a_retry_that_lacks_its_answer_is_asked_again(library, answers):
    mark = uuid.uuid4().hex
    call = {"name": "open_write_always", "arguments": {"mark": mark}}
    async with Harness(library.server, approve=True) as host:
        first = (await host.request("tools/call", call)).result
        retry = call | answers | {"requestState": first["requestState"]}
        second = (await host.request("tools/call", retry)).result
        assert (second["inputRequests"], library.runs(mark)) == (first["inputRequests"], 0)
        yes = {"approval": {"action": "accept", "content": {"approve": True}}}
        retry = call | {"requestState": second["requestState"], "inputResponses": yes}
        assert ((await host.request("tools/call", retry)).ok, library.runs(mark)) == (True, 1)
