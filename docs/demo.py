"""`make demo`: three ways to a server, each called offline with the official MCP client."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
TOKEN = "demo-token"


async def from_a_spec() -> None:
    print("\n# From a spec and its handlers: specs/tracker")
    await call(
        "generated.tracker stdio --db :memory: --caller ada --scope issues:write",
        ("create_issue", {"title": "Crash on save", "labels": ["bug"]}),
        ("update_issue", {"id": "1", "asignee": "ada"}),
        ("get_issue", {"id": 7}),
        ("delete_issue", {"id": 1}),
        cwd=ROOT,
    )


async def from_sql(folder: Path) -> None:
    print("\n# From SQL statements on SQLite, with no code: specs/shop")
    with closing(sqlite3.connect(folder / "shop.sqlite")) as database:
        database.executescript((ROOT / "specs/shop/schema.sql").read_text())
    refund = {"id": 3, "cents": 500, "reason": "Late"}
    await call(
        "generated.shop stdio --store memory --caller ada --claim org=acme --scope orders:write",
        ("find_orders", {"state": "open"}),
        ("get_order", {"id": 4}),
        ("update_order", {"id": 3, "note": "Arrived late"}),
        ("refund_order", refund | {"key": "first"}),
        ("refund_order", refund | {"key": "second"}),
        cwd=ROOT,
        env={"SHOP_DB": str(folder / "shop.sqlite")},
    )


async def from_an_api_description(folder: Path) -> None:
    print("\n# From an API description, with no code. The API is the tracker's own REST surface.")
    shutil.copy(ROOT / "generated/tracker/openapi.json", folder)
    for command in ("import openapi.json --out specs/issues.yaml", "build specs/"):
        print(f"\n$ codegen {command}", flush=True)
        process = await asyncio.create_subprocess_exec(
            BIN / "codegen", *command.split(), cwd=folder
        )
        if await process.wait():
            sys.exit(1)
    with tracker_api(folder) as url:
        await call(
            f"generated.issues stdio --base-url {url} --caller ada",
            ("create_issue", {"title": "Slow search"}),
            ("update_issue", {"id": 1, "priority": "hihg"}),
            cwd=folder,
        )


@contextmanager
def tracker_api(folder: Path) -> Iterator[str]:
    """Serve the tracker on loopback, and give its URL."""
    tokens = folder / "tokens.json"
    tokens.write_text(json.dumps({TOKEN: {"id": "demo", "scopes": ["issues:write"]}}))
    flags = ["--rest", "--port", "0", "--db", ":memory:", "--tokens", str(tokens)]
    command = [sys.executable, "-m", "generated.tracker", "http", *flags]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as api:
        try:
            ready = next(line for line in api.stderr or () if line.startswith("ready: "))
            yield ready.split()[1].removesuffix("/mcp")
        finally:
            api.terminate()


async def call(
    command: str, *calls: tuple[str, dict[str, Any]], cwd: Path, env: dict[str, str] | None = None
) -> None:
    print(f"\n$ python -m {command}", flush=True)
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", *command.split(), "--log-level", "warning"],
        env={"ISSUES_TOKEN": TOKEN} | (env or {}),
        cwd=cwd,
    )
    async with Client(server, elicitation_callback=approve) as client:
        print("tools:", ", ".join(tool.name for tool in (await client.list_tools()).tools))
        for name, arguments in calls:
            print(f"\n> {name} {json.dumps(arguments)}")
            print(f"< {(await client.call_tool(name, arguments)).content[0].text}")


async def approve(_: object, question: Any) -> ElicitResult:
    """A host shows the question to its user. Here, the answer is always yes."""
    print("?", " ".join(question.message.split()), "-> yes")
    return ElicitResult(action="accept", content={"approve": True})


asyncio.run(from_a_spec())
with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(from_sql(Path(scratch)))
    asyncio.run(from_an_api_description(Path(scratch)))
