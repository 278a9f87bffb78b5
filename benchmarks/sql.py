"""A lookup and a page of 100 rows on PostgreSQL: ours, FastMCP on asyncpg, and MCP Toolbox."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from toolbox_server.main import get_binary_path

from .process import Process, Request, check, free_port, over_stdio, started
from .report import Samples, table
from .serving import per_call
from .workload import CODEGEN

SERVERS = {name: name for name in ("Actionspec", "FastMCP", "Toolbox")}
MEASURES = {"get_order": "CPU per lookup (µs)", "list_orders": "CPU per page of 100 rows (µs)"}

_CALLS = 300
_SCHEMA = """
CREATE TABLE orders (
  id bigint PRIMARY KEY, customer text NOT NULL, total numeric(10, 2) NOT NULL,
  paid boolean NOT NULL, placed timestamptz NOT NULL
);
INSERT INTO orders
SELECT n, 'Customer ' || n % 977, n % 9973 / 100.0, n % 3 = 0,
       timestamptz '2025-01-01Z' + n * interval '1 minute'
FROM generate_series(1, 100000) AS n;
ANALYZE;
"""
_SELECT = "SELECT id, customer, total, paid, placed FROM orders"
_SPEC = """
settings: {url: string}
databases:
  shop: {engine: postgres, url: "{settings.url}"}
types:
  Order:
    fields: {id: integer, customer: string, total: decimal, paid: boolean, placed: datetime}
actions:
  get_order:
    description: Get an order.
    caller: anyone
    readOnly: true
    input: {id: integer}
    success: Order
    sql: {query: "%(select)s WHERE id = {id}"}
  list_orders:
    description: List orders.
    caller: anyone
    readOnly: true
    success: {orders: list<Order>, "next?": string}
    sql:
      query: %(select)s
      page: {by: [id], size: 100}
      result: {orders: "{rows}", next: "{next}"}
"""
_FASTMCP = """\
import sys
from contextlib import asynccontextmanager
from datetime import datetime
from decimal import Decimal

import asyncpg
from fastmcp import FastMCP
from pydantic import BaseModel


class Order(BaseModel):
    id: int
    customer: str
    total: Decimal
    paid: bool
    placed: datetime


class Page(BaseModel):
    orders: list[Order]
    next: int | None


@asynccontextmanager
async def lifespan(server):
    global pool
    async with asyncpg.create_pool(sys.argv[3]) as pool:
        yield


server = FastMCP("shop", lifespan=lifespan)


@server.tool
async def get_order(id: int) -> Order:
    "Get an order."
    return Order(**await pool.fetchrow("%(select)s WHERE id = $1", id))


@server.tool
async def list_orders(cursor: int = 0) -> Page:
    "List orders."
    rows = await pool.fetch("%(select)s WHERE id > $1 ORDER BY id LIMIT 101", cursor)
    orders = [Order(**row) for row in rows[:100]]
    return Page(orders=orders, next=orders[-1].id if rows[100:] else None)


server.run()
"""


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    folder, samples = scratch / "sql", Samples()
    with _postgres() as port:
        _write_servers(folder, port)
        for _ in range(rounds):
            for server in SERVERS:
                with _started(server, folder, port) as process:
                    samples.note(server, _measure(process))
    yield from table(samples, MEASURES, SERVERS, ratio=True)


def _measure(process: Process) -> dict[str, float]:
    """The page is the second, so that each server starts it from a cursor."""
    request = over_stdio(process)
    first = request("tools/call", {"name": "list_orders", "arguments": {}})
    cursor = first.get("structuredContent", {}).get("next", 100)
    calls = {
        "get_order": partial(_call, request, "get_order", {"id": 4321}, [4321]),
        "list_orders": partial(_call, request, "list_orders", {"cursor": cursor}, range(101, 201)),
    }
    return {name: per_call(process, call, _CALLS, 100)[0] for name, call in calls.items()}


def _call(request: Request, name: str, arguments: dict[str, Any], ids: Any) -> None:
    result = request("tools/call", {"name": name, "arguments": arguments})
    if found := result.get("structuredContent"):
        rows = found.get("orders", [found])
    else:
        # Toolbox sends each row as a block of text.
        rows = [json.loads(block["text"]) for block in result["content"]]
    check([row["id"] for row in rows], list(ids))


def _write_servers(folder: Path, port: int) -> None:
    (folder / "specs").mkdir(parents=True)
    (folder / "specs/shop.yaml").write_text(_SPEC % {"select": _SELECT})
    subprocess.run([CODEGEN, "build", "specs"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    (folder / "on_fastmcp.py").write_text(_FASTMCP % {"select": _SELECT})

    def tool(condition: str, **parameter: Any) -> dict[str, Any]:
        about = {"kind": "postgres-sql", "source": "shop", "description": "Read orders."}
        parameters = [{"type": "integer", "description": "An id.", **parameter}]
        return about | {"statement": f"{_SELECT} WHERE {condition}", "parameters": parameters}

    source = {"kind": "postgres", "host": "127.0.0.1", "port": port, "database": "postgres"}
    tools = {
        "get_order": tool("id = $1", name="id"),
        "list_orders": tool("id > $1 ORDER BY id LIMIT 100", name="cursor", default=0),
    }
    sources = {"shop": source | {"user": "postgres", "password": "unused"}}
    (folder / "tools.yaml").write_text(json.dumps({"sources": sources, "tools": tools}))


@contextmanager
def _started(server: str, folder: Path, port: int) -> Iterator[Process]:
    with ExitStack() as stack:
        if server != "Toolbox":
            module = "generated.shop" if server == "Actionspec" else "on_fastmcp"
            yield stack.enter_context(started(module, folder, "stdio", "--url", _url(port)))
            return
        # Its own command would start it as a child, whose CPU time would not be counted.
        command = [
            get_binary_path(),
            "--stdio",
            "--config",
            "tools.yaml",
            "--disable-version-check",
        ]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        log = stack.enter_context((folder / "log").open("ab"))
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log, **pipes))
        stack.callback(process.kill)
        yield process


def _url(port: int) -> str:
    return f"postgresql://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def _postgres() -> Iterator[int]:
    """Debian's PostgreSQL with the orders in it, and its port. It does not run as root."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    with tempfile.TemporaryDirectory() as data:
        if user := "postgres" if os.geteuid() == 0 else None:
            shutil.chown(data, user)
        options: dict[str, Any] = {"cwd": data, "user": user}
        options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        create = [programs / "initdb", "--no-sync", "--auth=trust", "--username=postgres", data]
        subprocess.run(create, check=True, **options)
        serve = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(serve, **options) as process:
            try:
                fill = [programs / "psql", _url(port), "-X", "-c", _SCHEMA]
                while process.poll() is None and subprocess.call(fill, **options) == 2:
                    time.sleep(0.1)
                yield port
            finally:
                process.send_signal(signal.SIGINT)
