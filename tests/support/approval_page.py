"""A server of refunds that need approval, and ways to be the person at its approval page."""

import json
import re
import shlex
from contextlib import asynccontextmanager

import pytest
from actionspec import Caller

from .needs import program
from .project import Project
from .serving import until

SPEC = """
server: {name: refunds, tenant: "{caller.claims.org}"}
settings:
  ledger: {type: string, default: ledger.jsonl}
x-refund: &refund
  description: Pay money back to a customer.
  caller: {scopes: ["refunds:write"]}
  readOnly: false
  input:
    order: string
    amount: {type: decimal, default: "80.00"}
    note?: any
    key?: string
    pin?: {type: string, secret: true}
  success: {refunded: string}
actions:
  refund:
    <<: *refund
    approval: {unless: {amount: {maximum: 50}}}
    idempotencyKey: key
    question: Refund ${amount} for order {order}?
  large_refund:
    <<: *refund
    approval: {unless: {amount: {maximum: 50}}, by: {scopes: ["refunds:approve"]}}
  limited_refund: {<<: *refund, approval: always, rateLimit: 1/hour}
  refund_later: {<<: *refund, approval: always, task: true}
"""
HANDLER = """
import asyncio, json
from actionspec import Unavailable

async def {}(input, ctx):
    if input.order == "unavailable":
        raise Unavailable
    with open(ctx.settings.ledger, "a") as ledger:
        print(json.dumps(input.order), file=ledger)
    await asyncio.sleep(0.05)
    return {{"refunded": input.order}}
"""
HOOKS = """
requested = []

async def approval_requested(request, services):
    requested.append(request)
    if request.arguments["order"] == "unlucky":
        raise OSError(f"cannot post {request.url}")
"""
WRITE, APPROVE = "refunds:write", "refunds:approve"
ADA = Caller("ada", [WRITE, APPROVE], {"org": "acme"})
ADA_FLAGS = ["--caller", "ada", "--scope", WRITE, "--claim", "org=acme"]


def build_refunds(project):
    names = ("refund", "large_refund", "limited_refund", "refund_later")
    return project.build(SPEC, handlers={n: HANDLER.format(n) for n in names}, hooks=HOOKS)


@pytest.fixture(scope="module")
def refunds(tmp_path_factory):
    return build_refunds(Project(tmp_path_factory.mktemp("refunds")))


def lines_of(path):
    """The orders in a ledger, or the records in an audit file."""
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


class Desktop:
    """A `BROWSER` that notes each address that it is given, and prints it as real ones may."""

    def __init__(self, folder):
        self._file, script = folder / "opened.txt", folder / "browser"
        self._file.touch()
        script.write_text(f'#!/bin/sh\necho "$1" >&2\necho "$1" >>{shlex.quote(str(self._file))}\n')
        script.chmod(0o755)
        self.env = {"BROWSER": str(script), "ACTIONSPEC_NO_BROWSER": "false"}

    @property
    def opened(self):
        return self._file.read_text().split()

    async def page(self, number=0):
        await until(lambda: len(self.opened) > number)
        return self.opened[number]


def form_token(page):
    return re.search(r'name="token" value="([^"]+)"', page.text)[1]


async def decide(http, url, decision="approve", reason=""):
    """Open a request's page with this httpx2 client, and press one of its buttons."""
    form = {"token": form_token(await http.get(url)), "decision": decision, "reason": reason}
    return await http.post(url, data=form)


@asynccontextmanager
async def chromium():
    """Debian's Chromium, driven by Playwright."""
    executable = program("chromium")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=executable)
