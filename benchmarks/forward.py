"""A call that is forwarded to another MCP server, by `import --forward` and by FastMCP's proxy.

The upstream is the same server of the official SDK. Only the CPU of the one in between counts.
"""

import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from .process import Request, check, listening, over_stdio, run, started
from .report import Samples, table
from .serving import per_call
from .workload import CODEGEN

SERVERS = {"Actionspec": "generated.{}", "FastMCP": "proxy_{}"}
MEASURES = {
    "stdio_1": "CPU per call, to a child process (µs)",
    "stdio_500": "The same, for a result of 500 rows (µs)",
    "http_1": "CPU per call, to a URL (µs)",
    "http_500": "The same, for a result of 500 rows (µs)",
}
_CALLS = {1: 40, 500: 8}

_UPSTREAM = """\
import sys
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

class Issue(BaseModel):
    id: int
    title: str

class Page(BaseModel):
    items: list[Issue]

server = MCPServer("issues", log_level="ERROR")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def list_issues(count: int) -> Page:
    return Page(items=[Issue(id=n, title="disk") for n in range(count)])

if sys.argv[1] == "stdio":
    server.run()
else:
    server.run("streamable-http", port=int(sys.argv[3]))
"""
_PEER = """\
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

create_proxy({target}).run()
"""


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    samples = Samples()
    (scratch / "upstream.py").write_text(_UPSTREAM)
    with listening("upstream", scratch) as (_, port):
        _write_servers(scratch, f"http://127.0.0.1:{port}/mcp")
        for transport in ("stdio", "http"):
            with ExitStack() as stack:
                servers = {}
                for server, module in SERVERS.items():
                    name = module.format(f"to_{transport}")
                    process = stack.enter_context(started(name, scratch, "stdio"))
                    servers[server] = process, over_stdio(process)
                # They take turns, so that a busy moment falls on both.
                for _round, (rows, calls), server in product(
                    range(rounds), _CALLS.items(), servers
                ):
                    process, request = servers[server]
                    call = partial(_call, request, _page(rows))
                    cpu, _ = per_call(process, call, calls, warm_calls=calls // 4)
                    samples.note(server, {f"{transport}_{rows}": cpu})
    return table(samples, MEASURES, {server: server for server in SERVERS}, ratio=True)


def _write_servers(folder: Path, url: str) -> None:
    program, *arguments = command = [sys.executable, str(folder / "upstream.py"), "stdio"]
    for name, source, target in (
        (
            "to_stdio",
            ["--command", shlex.join(command)],
            f"StdioTransport({program!r}, {arguments})",
        ),
        ("to_http", [url], repr(url)),
    ):
        options = ["--forward", "--caller", "anyone", "--out", f"specs/{name}.yaml"]
        run(folder, CODEGEN, "import", *source, *options)
        (folder / f"proxy_{name}.py").write_text(_PEER.format(target=target))
    run(folder, CODEGEN, "build", "specs")


def _page(rows: int) -> dict[str, Any]:
    return {"items": [{"id": n, "title": "disk"} for n in range(rows)]}


def _call(request: Request, page: dict[str, Any]) -> None:
    result = request(
        "tools/call", {"name": "list_issues", "arguments": {"count": len(page["items"])}}
    )
    check(result.get("structuredContent", result), page)
