from itertools import product

import pytest
from actionspec import Caller
from actionspec.testing import REVISIONS, Harness, Spawned

from support.serving import OverHttp

pytestmark = pytest.mark.anyio

# What each credential gets from each kind of action, before any approval.
ACCESS = {
    None: {"open": "ok", "member": "Unauthenticated", "scoped": "Unauthenticated"},
    "forged": dict.fromkeys(["open", "member", "scoped"], "Unauthenticated"),
    "bare": {"open": "ok", "member": "ok", "scoped": "Forbidden"},
    "half": {"open": "ok", "member": "ok", "scoped": "Forbidden"},
    "full": {"open": "ok", "member": "ok", "scoped": "ok"},
}
# The action's `approval`, what its `needs_approval` does, and whether that makes a question.
APPROVALS = [
    ("never", "ask", False),
    ("always", "skip", True),
    ("conditional", "ask", True),
    ("conditional", "skip", False),
    ("conditional", "unclear", True),
    ("conditional", "raises", True),
]
ANSWERS = [
    ({"action": "accept", "content": {"approve": True}}, "ok"),
    ({"action": "accept", "content": {"approve": False}}, "ApprovalDenied"),
    ({"action": "accept", "content": {"approve": "true"}}, "ApprovalDenied"),
    ({"action": "accept", "content": {"approve": 1}}, "ApprovalDenied"),
    ({"action": "accept", "content": {}}, "ApprovalDenied"),
    ({"action": "decline", "content": {"approve": True}}, "ApprovalDenied"),
    ({"action": "cancel"}, "ApprovalRequired"),
]
CANNOT_ASK = [(None, "ApprovalRequired")]
WAYS = [way for way in product(["stdio", "http"], ACCESS) if way != ("stdio", "forged")]


@pytest.mark.parametrize("answers", [ANSWERS, CANNOT_ASK], ids=["asks", "cannot-ask"])
@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize(("transport", "credential"), WAYS)
async def test_the_handler_runs_exactly_when_caller_and_approval_allow(
    vault, vault_server, mark, transport, credential, revision, answers
):
    identity = vault.tokens.get(credential)
    options = {"revision": revision, "approve": answers[0][0]}
    if transport == "http":
        session = OverHttp(vault_server.url, **options)
    elif credential != "full" and (revision != REVISIONS[0] or answers is CANNOT_ASK):
        # A process takes a second to start. These cases need only the server that stdio carries.
        caller = identity and Caller(**identity)
        session = Harness(vault.server, caller=caller, **options)
    else:
        flags = ["--caller", identity["id"]] if identity else []
        flags += [f"--scope={scope}" for scope in (identity or {}).get("scopes", [])]
        session = Spawned(vault.command("stdio", *flags), cwd=vault.root, **options)

    async with session as host:
        host.token = credential
        cases = product(ACCESS[credential].items(), APPROVALS, answers)
        for number, ((kind, access), (approval, mode, asks), (answer, result)) in enumerate(cases):
            host.approve, host.questions = answer, []
            arguments = {"mark": f"{mark} {number}", "mode": mode}
            reply = await host.call(f"{kind}_{approval}", arguments)

            expected = result if access == "ok" and asks else access
            case = (kind, approval, mode, answer)
            assert ("ok" if reply.ok else reply.error["_tag"]) == expected, case
            assert vault.runs(arguments["mark"]) == (expected == "ok"), case
            assert len(host.questions) == (access == "ok" and asks and answer is not None), case
            if reply.ok:
                assert reply.value == {"caller": None if kind == "open" else identity["id"]}, case
            if transport == "http":
                status = {"ok": 200, "Unauthenticated": 401, "Forbidden": 403}[access]
                assert host.response.status_code == status, case
