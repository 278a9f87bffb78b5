"""The same tools, written for Actionspec and for each peer."""

import subprocess
import sys
from pathlib import Path

CODEGEN = str(Path(sys.executable).parent / "codegen")

ARGUMENTS = {"text": "disk", "state": "open", "filter": {"owner": "ada", "tags": ["a", "b"]}}
ANSWER = {"items": [{"id": n, "title": "disk", "owner": "ada"} for n in range(3)], "limit": 20}

_ACTION = """\
  find{n}:
    description: Find the records of kind {n} whose title contains the text.
    caller: anyone
    readOnly: true
    input:
      text: {{type: string, minLength: 1, maxLength: 200}}
      filter: {{fields: {{owner: string, tags: list<string>}}}}
      limit: {{type: integer, minimum: 1, maximum: 100, default: 20}}
      state: {{enum: [open, closed], default: open}}
    success:
      items: {{type: list, items: {{fields: {{id: integer, title: string, owner: string}}}}}}
      limit: integer
"""
_BODY = """\
    items = [{item}(id=n, title={of}text, owner={of}filter.owner) for n in range(3)]
    return {success}(items=items, limit={of}limit)
"""
_HANDLER = """\
from ..context import Context
from ..models import Find{n}Input, Find{n}Success, Find{n}SuccessItemsItem


async def find{n}(input: Find{n}Input, ctx: Context) -> Find{n}Success:
"""
_PEER_TOOL = '''
class Filter{n}(BaseModel):
    owner: str
    tags: list[str]

class Item{n}(BaseModel):
    id: int
    title: str
    owner: str

class Found{n}(BaseModel):
    items: list[Item{n}]
    limit: int

@server.tool(annotations=READ_ONLY)
async def find{n}(
    text: Annotated[str, Field(min_length=1, max_length=200)],
    filter: Filter{n},
    limit: Annotated[int, Field(ge=1, le=100)] = 20,
    state: Literal["open", "closed"] = "open",
) -> Found{n}:
    """Find the records of kind {n} whose title contains the text."""
'''
_PEER = """\
import sys
from typing import Annotated, Literal
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field
from {module} import {server}

server = {server}("bench")
READ_ONLY = ToolAnnotations(read_only_hint=True)
{tools}
if sys.argv[1] == "stdio":
    server.run()
else:
    server.run("streamable-http", port=int(sys.argv[3]))
"""

MODULES = {"Actionspec": "generated.bench", "MCPServer": "on_sdk", "FastMCP": "on_fastmcp"}


def write_spec(folder: Path, actions: int) -> Path:
    spec = folder / "specs/bench.yaml"
    spec.parent.mkdir(parents=True)
    spec.write_text("actions:\n" + "".join(_ACTION.format(n=n) for n in range(actions)))
    return spec


def write_servers(folder: Path, actions: int) -> None:
    write_spec(folder, actions)
    subprocess.run([CODEGEN, "build", "specs"], cwd=folder, check=True, capture_output=True)
    tools = ""
    for n in range(actions):
        ours = _BODY.format(item=f"Find{n}SuccessItemsItem", success=f"Find{n}Success", of="input.")
        (folder / f"generated/bench/handlers/find{n}.py").write_text(_HANDLER.format(n=n) + ours)
        tools += _PEER_TOOL.format(n=n) + _BODY.format(item=f"Item{n}", success=f"Found{n}", of="")
    for server, module in [("MCPServer", "mcp.server"), ("FastMCP", "fastmcp")]:
        source = _PEER.format(module=module, server=server, tools=tools)
        (folder / f"{MODULES[server]}.py").write_text(source)
