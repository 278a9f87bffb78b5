"""Each surface is reduced to one function: (action, arguments, approve) to the JSON text it gives."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from actionspec import ActionError, Caller
from actionspec.client import InProcess, McpHttp, McpStdio, Rest
from actionspec.errors import BUILT_IN, error_body
from actionspec.testing import REVISIONS, Harness, Spawned
from actionspec.text import jsontext
from actionspec.toolkit import Toolkit

from support.serving import OverHttp

pytestmark = pytest.mark.anyio

ADA = Caller("ada", ["ship"])
FLAGS = ["--caller", "ada", "--scope", "ship"]


def error(tag, message=None, **rest):
    return {"_tag": tag, "message": message or BUILT_IN[tag].message, **rest}


def invalid(path, message):
    sentence = "The arguments do not fit the schema. Fix each issue and retry."
    return error("InvalidInput", sentence, issues=[{"path": path, "message": message}])


ORDER = {"id": 1, "placed": "2026-01-02T00:00:00Z", "note": "absent", "tags": ["é"]}
NO_ORDER = error(
    "NoOrder", "No order 2, é.", id=2, since="2026-01-02", remediation={"hint": "List them."}
)
LACKS_SCOPE = "The caller lacks a scope that this action needs."
# Signed in or not, action, arguments, the answer to an approval, and what comes back.
CASES = [
    (False, "get", {"id": 1}, None, ORDER),
    (False, "get", {"id": 1, "note": None}, None, ORDER | {"note": None}),
    (False, "pay", {"by": "cash", "change": 1.5}, None, {"by": "cash", "change": 1.5}),
    (False, "get", {"id": 2}, None, NO_ORDER),
    (False, "get", {"id": "1"}, None, invalid(["id"], "must be an integer, not a string")),
    (False, "pay", {"by": "card"}, None, invalid(["number"], "is required")),
    (
        False,
        "refuse",
        {},
        None,
        error("Refusal", "Not today.", remediation={"suggestedTool": "get"}),
    ),
    (False, "crash", {}, None, error("InternalError", id="ID")),
    (False, "slow", {}, None, error("Timeout")),
    (False, "unwritten", {}, None, error("Unimplemented")),
    (False, "ship", {}, None, error("Unauthenticated", scopes=["ship"])),
    (False, "cancel", {"id": "x"}, True, error("Unauthenticated")),
    (True, "audit", {}, None, error("Forbidden", LACKS_SCOPE, scopes=["audit"])),
    (True, "cancel", {"id": 1}, None, error("ApprovalRequired")),
    (True, "cancel", {"id": 1}, False, error("ApprovalDenied")),
    (True, "cancel", {"id": 1}, True, None),
]


@asynccontextmanager
async def mcp(transport, revision, shop, server, signed_in, approve):
    options = {"revision": revision, "approve": approve}
    session = {
        "memory": lambda: Harness(shop.server, caller=ADA if signed_in else None, **options),
        "stdio": lambda: Spawned(
            shop.command("stdio", *FLAGS * signed_in), cwd=shop.root, **options
        ),
        "http": lambda: OverHttp(server.url, token="ada" if signed_in else None, **options),
    }[transport]()

    async def call(action, arguments):
        return (await session.call(action, arguments)).text

    async with session:
        yield call


@asynccontextmanager
async def rest(shop, server, signed_in, approve):
    async def call(action, arguments):
        post = partial(http.post, f"{server.root}/api/{action}", json=arguments)
        response = await post()
        if approve is not None and response.status_code == 428:
            if not approve:
                return None
            response = await post(headers={"Approval-Token": response.headers["Approval-Token"]})
        return response.text or "null"

    async with httpx2.AsyncClient(
        headers={"Authorization": "Bearer ada"} if signed_in else {}
    ) as http:
        yield call


@asynccontextmanager
async def toolkit(shop, server, signed_in, approve):
    caller = ADA if signed_in else None

    async def call(action, arguments):
        result = await tools.call(action, json.dumps(arguments), caller=caller)
        if result.approval and approve is not None:
            result = await tools.answer(result.approval, approve, caller=caller)
        return result.json

    async with Toolkit(shop.server()) as tools:
        yield call


@asynccontextmanager
async def client(way, shop, server, signed_in, approve):
    token = "ada" if signed_in else None
    connection = {
        "process": lambda: InProcess(shop.server(), caller=ADA if signed_in else None),
        "stdio": lambda: McpStdio(shop.command("stdio", *FLAGS * signed_in), cwd=shop.root),
        "http": lambda: McpHttp(server.url, token=token),
        "rest": lambda: Rest(server.root, token=token),
    }[way]()

    async def call(action, arguments):
        method = getattr(typed, action)
        try:
            return jsontext.dumps(
                await (method(arguments) if action == "pay" else method(**arguments))
            )
        except ActionError as raised:
            public = {k: v for k, v in vars(raised).items() if k[0] != "_"}
            fields = {k: v for k, v in public.items() if k not in ("message", "remediation")}
            return jsontext.dumps(
                error_body(type(raised).__name__, raised.message, fields, raised.remediation)
            )

    answer = None if approve is None else lambda request: approve
    async with shop.module("demo.client").Client(connection, approve=answer) as typed:
        yield call


@asynccontextmanager
async def command_line(remote, shop, server, signed_in, approve):
    async def call(action, arguments):
        if approve is False:
            return None
        flags = ["--url", server.url] if remote else FLAGS * signed_in
        command = shop.command(
            "call", action, "--input", json.dumps(arguments), *flags, *["--yes"] * bool(approve)
        )
        done = await asyncio.to_thread(
            shop.run, *command, env={"ACTIONSPEC_TOKEN": "ada" * signed_in}
        )
        assert (done.returncode, done.stdout == "") in [(0, False), (1, True)]
        return (done.stdout or done.stderr).splitlines()[-1]

    yield call


SURFACES = {
    **{f"mcp-{t}-{r}": partial(mcp, t, r) for t in ("memory", "stdio", "http") for r in REVISIONS},
    **{f"client-{way}": partial(client, way) for way in ("process", "stdio", "http", "rest")},
    "rest": rest,
    "toolkit": toolkit,
    "command": partial(command_line, False),
    "command-url": partial(command_line, True),
}


@pytest.mark.parametrize("surface", SURFACES)
async def test_every_surface_gives_the_same_bytes(shop, shop_server, surface):
    unanswered = []
    for signed_in, approve in dict.fromkeys((case[0], case[3]) for case in CASES):
        async with SURFACES[surface](shop, shop_server, signed_in, approve) as call:
            for _, action, arguments, _, expected in (
                c for c in CASES if (c[0], c[3]) == (signed_in, approve)
            ):
                if (text := await call(action, arguments)) is None:
                    unanswered.append(expected["_tag"])
                    continue
                wanted = json.dumps(expected, separators=(",", ":"), ensure_ascii=False)
                assert re.sub('"[0-9a-f]{16}"', '"ID"', text) == wanted
    # Over bare REST a no is not sent, and a shell can give one only on a terminal.
    assert unanswered == ["ApprovalDenied"] * (surface in ("rest", "command", "command-url"))
