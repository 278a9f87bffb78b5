"""The official TypeScript clients at oidc-provider, which holds a client to its first scopes."""

import json
import os
import subprocess
from pathlib import Path

import httpx2
import pytest

from support.node import MODULES, node, npm_package
from support.oidc import oidc_provider
from support.project import Project
from support.serving import free_port, served

pytestmark = pytest.mark.slow

SPEC = """
x-read: &read {description: Says who calls., readOnly: true, success: text}
actions:
  open: {<<: *read, caller: anyone}
  member: {<<: *read, caller: authenticated}
  first: {<<: *read, caller: {scopes: [a]}}
  second: {<<: *read, caller: {scopes: [b]}}
"""
PROTECTED = ["member", "first", "second"]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    handlers = {name: f"def {name}(input, ctx): return ctx.caller.id" for name in PROTECTED}
    project = Project(tmp_path_factory.mktemp("real-issuer")).build(SPEC, handlers=handlers)
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    with oidc_provider(url, accounts={"ada": {"scopes": ["a", "b"]}}) as issuer:
        command = project.command("http", "--port", port, "--issuer", issuer.url, "--resource", url)
        with served(command, cwd=project.root):
            yield url, issuer


@pytest.mark.parametrize(("version", "package"), [(1, "sdk"), (2, "client")])
def test_a_client_signs_in_once_and_can_call_every_action(deployment, version, package):
    (url, issuer), seen = deployment, []
    npm_package(f"@modelcontextprotocol/{package}")
    script = Path(__file__).with_name("sign_in.mjs").read_text(encoding="utf-8")
    plan = json.dumps({"version": version, "url": url, "calls": PROTECTED})
    with (
        httpx2.Client(trust_env=False, timeout=30) as browser,
        subprocess.Popen(
            [node(), "--input-type=module", "--eval", script],
            cwd=MODULES.parent,
            env=os.environ | {"PLAN": plan},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as client,
    ):
        for event in map(json.loads, client.stdout):
            seen.append(event.get("text", "signed in"))
            if "open" in event:
                print(issuer.sign_in(browser, event["open"], "ada"), file=client.stdin, flush=True)
    assert seen == ["signed in", "ada", "ada", "ada"], issuer.log
