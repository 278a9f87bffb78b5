import json

import pytest
from actionspec import Caller
from actionspec.http import HttpApp

from support.project import Project

SPEC = """
server: {name: bank, listTools: permitted}
settings:
  branch: {type: string, default: main, description: Which branch this is.}
  port: {type: integer, default: 1}
  api_key?: {type: string, secret: true}
types:
  Vault: {fields: {combination: string}}
x-code: &code {description: Runs the code., input: {code: string}, success: any}
actions:
  look: {<<: *code, caller: anyone, readOnly: true}
  pay: {<<: *code, caller: anyone, readOnly: false}
  pay_in_thread: {<<: *code, caller: anyone, readOnly: false, timeout: 30}
  pay_in_a_hurry: {<<: *code, caller: anyone, readOnly: false, timeout: 0.1}
  pay_if_asked: {<<: *code, caller: anyone, readOnly: false, approval: always}
  statement: {<<: *code, caller: {scopes: [read]}, readOnly: true}
  open_vault: {description: Opens it., caller: {scopes: [admin]}, readOnly: true, success: Vault}
  receipt: {description: Gives one., caller: anyone, readOnly: true, success: {note: text, scan: file}}
  log_in:
    description: Logs in.
    caller: anyone
    readOnly: true
    input: {password: {type: string, secret: true}}
"""
# As in the lab, these run the code that a test sends. `seen` is for a test in the same process.
RUNS_CODE = """
import asyncio, multiprocessing, sys, textwrap, time
from actionspec import Forbidden
from mcp.server.auth.middleware.auth_context import get_access_token
from ..hooks import seen

{kind} {name}(input, ctx):
    scope = dict(globals())
    exec("{kind} body(ctx):\\n" + textwrap.indent(input.code, "    "), scope)
    return {wait}scope["body"](ctx)
"""
HANDLERS = {
    name: RUNS_CODE.format(name=name, kind="async def", wait="await ")
    for name in ("look", "pay", "pay_if_asked", "statement")
} | {
    name: RUNS_CODE.format(name=name, kind="def", wait="")
    for name in ("pay_in_thread", "pay_in_a_hurry")
}
HANDLERS["receipt"] = """
from actionspec import File

async def receipt(input, ctx):
    return {"note": "paid ✓\\n", "scan": File(data=b"%PDF", mime_type="application/pdf", name="a.pdf")}
"""
HOOKS = """
import sys

seen = []

@asynccontextmanager
async def lifespan():
    try:
        yield Services()
    finally:
        print("services closed", file=sys.stderr, flush=True)
"""
TOKENS = {"ada": Caller("ada", ["read"]), "root": Caller("root", ["read", "admin"])}


class Teller(Project):
    def app(self, *, server=None, **options):
        options = {"rest": True} | ({} if "issuer" in options else {"tokens": TOKENS}) | options
        return HttpApp(self.server(**(server or {})), **options)

    def http(self, *flags):
        return self.command("http", "--port", 0, "--rest", "--tokens", "tokens.json", *flags)


@pytest.fixture(scope="session")
def teller(tmp_path_factory):
    project = Teller(tmp_path_factory.mktemp("bank")).build(SPEC, handlers=HANDLERS, hooks=HOOKS)
    project.write("tokens.json", json.dumps({"ada": {"id": "ada", "scopes": ["read"]}}))
    return project


@pytest.fixture
def seen(teller):
    """What the handlers of a server in this process have noted."""
    notes = teller.module("demo.hooks").seen
    notes.clear()
    return notes
