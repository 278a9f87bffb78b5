import json

import pytest

from support.project import Project
from support.serving import served

CALLERS = {"open": "anyone", "member": "authenticated", "scoped": {"scopes": ["a", "b"]}}
APPROVALS = ("never", "always", "conditional")
TOKENS = {
    "bare": {"id": "bea"},
    "half": {"id": "hal", "scopes": ["a"]},
    "full": {"id": "flo", "scopes": ["a", "b", "c"]},
    "other": {"id": "oz", "scopes": ["a", "b"]},
}

# Each handler notes its run in a file, which a test reads whatever the reply says.
HANDLER = """
import asyncio, os

async def {}(input, ctx):
    with open(os.path.join(os.path.dirname(__file__), "runs"), "a") as runs:
        runs.write(input.mark + "\\n")
    await asyncio.sleep({{"slow": 0.3, "hang": 600}}.get(input.mode, 0))
    return {{"caller": ctx.caller.id if hasattr(ctx, "caller") else None}}

def needs_approval(input, ctx):
    return {{"ask": True, "skip": False, "slow": False, "hang": False, "unclear": None}}[input.mode]
"""
HOOKS = """
import os
import actionspec
from mcp.server.auth.middleware.auth_context import get_access_token

def authorize(caller, action, input, services):
    if input.mode == "echo":
        raise actionspec.Forbidden(f"{caller and caller.id} {action} {input.mark}")
    return {"deny": False, "forget": None}.get(input.mode, True)

def features(server):
    @server.tool()
    def whoami() -> str:
        return get_access_token().subject

    server.resource("vault://notes", name="notes")(lambda: "notes")

if os.environ.get("VAULT_HOOK"):
    async def verify_token(token, services):
        return {"good": actionspec.Caller("hooked"), "bad": None, "odd": True}[token]
"""


class Vault(Project):
    def runs(self, mark):
        runs = self.root / "generated/demo/handlers/runs"
        return runs.read_text().splitlines().count(mark) if runs.exists() else 0

    def http(self, *flags):
        return self.command("http", "--port", 0, "--rest", *flags)


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    shape = {
        "description": "Does a thing.",
        "readOnly": False,
        "input": {"mark": "string", "mode": {"type": "string", "default": "ask"}},
        "success": {"caller": "string | null"},
    }
    actions = {
        f"{kind}_{approval}": shape | {"caller": caller, "approval": approval}
        for kind, caller in CALLERS.items()
        for approval in APPROVALS
    }
    actions["limited"] = shape | {"caller": "anyone", "rateLimit": "3/hour"}
    actions["rare"] = shape | {
        "caller": "authenticated",
        "rateLimit": "1/day",
        "approval": "always",
    }
    actions["keyed"] = actions["scoped_conditional"] | {"idempotencyKey": "mark"}
    actions["forgetful"] = shape | {"caller": "anyone", "approval": "conditional"}
    handlers = {name: HANDLER.format(name) for name in actions}
    handlers["forgetful"] = handlers["forgetful"].partition("def needs_approval")[0]
    project = Vault(tmp_path_factory.mktemp("vault"))
    project.build(json.dumps({"actions": actions}), handlers=handlers, hooks=HOOKS)
    project.write("tokens.json", json.dumps(TOKENS).encode("utf-8-sig"))
    project.tokens = TOKENS
    return project


@pytest.fixture(scope="session")
def vault_server(vault):
    with served(vault.http("--tokens", "tokens.json"), cwd=vault.root) as server:
        yield server


@pytest.fixture
def mark(request):
    return request.node.nodeid
