"""Servers made from an OpenAPI document, by `codegen import` and by `FastMCP.from_openapi`.

Every request goes to a mock on loopback, whatever host a document names.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from .mock import serving_json
from .process import check, cpu_seconds, list_tools, megabytes, over_stdio, run, started
from .report import Samples, table
from .serving import per_call
from .workload import CODEGEN

SERVERS = {"Actionspec": "generated.api", "FastMCP": "on_fastmcp"}
GITHUB = Path(".tools/node_modules/@octokit/openapi/generated/api.github.com.json")
MEASURES = {
    "upstream_cpu": "CPU per upstream call (µs)",
    "github_launch": "GitHub's API with search, launch to `tools/list` (s)",
    "stripe_cpu": "Stripe: CPU to import and build, or to list (s)",
    "stripe_memory": "Stripe: peak memory for the same (MB)",
    "stripe_list": "Stripe: the full tool list (MB)",
}

_ISSUES = {"items": [{"id": n, "title": "disk", "labels": ["a", "b"]} for n in range(10)]}
_TEXT, _INTEGER = {"type": "string"}, {"type": "integer"}
_FIELDS = {"id": _INTEGER, "title": _TEXT, "labels": {"type": "array", "items": _TEXT}}
_PAGE = {"items": {"type": "array", "items": {"type": "object", "properties": _FIELDS}}}
_OPERATION = {
    "operationId": "list_issues",
    "summary": "List a repository's issues.",
    "parameters": [
        {"name": "repo", "in": "path", "required": True, "schema": _TEXT},
        {"name": "state", "in": "query", "schema": _TEXT | {"enum": ["open", "closed"]}},
        {"name": "page", "in": "query", "schema": _INTEGER},
    ],
    "responses": {
        "200": {
            "description": "One page.",
            "content": {"application/json": {"schema": {"type": "object", "properties": _PAGE}}},
        }
    },
}
SMALL_DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Issues", "version": "1"},
    "paths": {"/repos/{repo}/issues": {"get": _OPERATION}},
}
_PEER = """\
import json, sys
import httpx2, yaml
from fastmcp import FastMCP

path = {path!r}
with open(path, "rb") as file:
    document = json.load(file) if path.endswith(".json") else yaml.load(file, yaml.CSafeLoader)
server = FastMCP.from_openapi(document, httpx2.AsyncClient(base_url=sys.argv[3]))
if {search}:
    from fastmcp.server.transforms.search import BM25SearchTransform

    server.add_transform(BM25SearchTransform())
server.run()
"""


def tables(scratch: Path, rounds: int, stripe: Path | None = None) -> Iterator[str]:
    samples = Samples()
    small, github, large = (scratch / name for name in ("small", "github", "stripe"))
    (document := scratch / "small.json").write_text(json.dumps(SMALL_DOCUMENT))
    write_servers(small, document)
    write_servers(github, GITHUB.resolve(), search=True)
    with serving_json(_issues) as url:
        listing("Actionspec", github, url)
        for _ in range(rounds):
            for server in SERVERS:
                cpu, listed = upstream_cpu(server, small, url, 500), listing(server, github, url)
                samples.note(server, {"upstream_cpu": cpu, "github_launch": listed["seconds"]})
        if stripe:
            cpu, memory = write_servers(large, stripe.resolve())
            ours = listing("Actionspec", large, url, "--no-search") | {"cpu": cpu, "memory": memory}
            for server, figures in zip(
                SERVERS, (ours, listing("FastMCP", large, url)), strict=True
            ):
                samples.note(server, {f"stripe_{name}": figures[name] for name in figures})
    return table(samples, MEASURES, {server: server for server in SERVERS}, ratio=True)


def _issues(path: str) -> object:
    check(path, "/repos/core/issues?state=open&page=2")
    return _ISSUES


def write_servers(folder: Path, document: Path, *, search: bool = False) -> tuple[float, float]:
    """Gives the CPU seconds and peak megabytes that importing and building took."""
    folder.mkdir(exist_ok=True)
    (folder / "on_fastmcp.py").write_text(_PEER.format(path=str(document), search=search))
    importing = [CODEGEN, "import", str(document), "--out", "specs/api/", "--caller", "anyone"]
    steps = [run(folder, *importing), run(folder, CODEGEN, "build", "specs")]
    return sum(cpu for _, cpu, _ in steps), max(peak for _, _, peak in steps)


def upstream_cpu(server: str, folder: Path, url: str, calls: int) -> float:
    with started(SERVERS[server], folder, "stdio", "--base-url", url) as process:
        request = over_stdio(process)

        def call() -> None:
            arguments = {"repo": "core", "state": "open", "page": 2}
            result = request("tools/call", {"name": "list_issues", "arguments": arguments})
            check(result.get("structuredContent", result), _ISSUES)

        return per_call(process, call, calls)[0]


def listing(server: str, folder: Path, url: str, *flags: str) -> dict[str, float]:
    """What it takes to start and answer `tools/list`, and the size of that answer."""
    start = time.perf_counter()
    with started(SERVERS[server], folder, "stdio", "--base-url", url, *flags) as process:
        tools = list_tools(over_stdio(process))
        seconds = time.perf_counter() - start
        costs = {"cpu": cpu_seconds(process), "memory": megabytes(process, "VmHWM")}
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    return costs | {"seconds": seconds, "list": size / 1e6}
