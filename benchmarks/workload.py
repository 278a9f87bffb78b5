"""The same tools, written for Actionspec and for each peer."""

import subprocess
import sys
from pathlib import Path

CODEGEN = str(Path(sys.executable).parent / "codegen")

ARGUMENTS = {"text": "disk", "state": "open", "filter": {"owner": "ada", "tags": ["a", "b"]}}
ANSWER = {"items": [{"id": n, "title": "disk", "owner": "ada"} for n in range(3)], "limit": 20}
ROWS = [
    {"id": n, "title": f"Order {n}", "total": n + 0.5, "paid": n % 2 == 0, "tags": ["a", "b"]}
    for n in range(500)
]
NODE_MODULES = Path(".tools/bench-node/node_modules")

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
_ROW_ACTIONS = """\
  give_rows:
    description: Give some rows.
    caller: anyone
    readOnly: true
    input: {count: integer}
    success: {rows: list<Row>}
  take_rows:
    description: Count the rows.
    caller: anyone
    readOnly: true
    input: {rows: list<Row>}
    success: {count: integer}
types:
  Row: {fields: {id: integer, title: string, total: number, paid: boolean, tags: list<string>}}
"""
_GIVE_ROWS = """\
    rows = [
        Row(id=n, title=f"Order {{n}}", total=n + 0.5, paid=n % 2 == 0, tags=["a", "b"])
        for n in range({of}count)
    ]
    return GiveRowsSuccess(rows=rows)
"""
_TAKE_ROWS = "    return TakeRowsSuccess(count=len({of}rows))\n"
_PEER_ROW_TOOLS = f"""
class Row(BaseModel):
    id: int
    title: str
    total: float
    paid: bool
    tags: list[str]

class GiveRowsSuccess(BaseModel):
    rows: list[Row]

class TakeRowsSuccess(BaseModel):
    count: int

@server.tool(description="Give some rows.", annotations=READ_ONLY)
async def give_rows(count: int) -> GiveRowsSuccess:
{_GIVE_ROWS.format(of="")}
@server.tool(description="Count the rows.", annotations=READ_ONLY)
async def take_rows(rows: list[Row]) -> TakeRowsSuccess:
{_TAKE_ROWS.format(of="")}"""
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

MODULES = {
    "Actionspec": "generated.bench",
    "MCPServer": "on_sdk",
    "FastMCP": "on_fastmcp",
    "TypeScript SDK": "on_typescript.mjs",
}


def write_spec(folder: Path, actions: int, more: str = "") -> Path:
    """A spec with that many `find` actions, and then the text `more`."""
    spec = folder / "specs/bench.yaml"
    spec.parent.mkdir(parents=True)
    spec.write_text("actions:\n" + "".join(_ACTION.format(n=n) for n in range(actions)) + more)
    return spec


def write_ours(folder: Path, actions: int, more: str = "") -> Path:
    """Build that spec and write the `find` handlers. Gives their folder."""
    write_spec(folder, actions, more)
    subprocess.run([CODEGEN, "build", "specs"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    handlers = folder / "generated/bench/handlers"
    for n in range(actions):
        body = _BODY.format(item=f"Find{n}SuccessItemsItem", success=f"Find{n}Success", of="input.")
        (handlers / f"find{n}.py").write_text(_HANDLER.format(n=n) + body)
    return handlers


def write_servers(folder: Path, actions: int) -> None:
    """Each server, with that many tools. Two of them give and take rows."""
    finds = actions - 2
    handlers = write_ours(folder, finds, _ROW_ACTIONS)
    for name, models, body in [
        ("give_rows", "GiveRowsSuccess, Row", _GIVE_ROWS),
        ("take_rows", "TakeRowsSuccess", _TAKE_ROWS),
    ]:
        head = f"from ..models import {models}\n\n\nasync def {name}(input, ctx):\n"
        (handlers / f"{name}.py").write_text(head + body.format(of="input."))
    tools = _PEER_ROW_TOOLS
    for n in range(finds):
        tools += _PEER_TOOL.format(n=n) + _BODY.format(item=f"Item{n}", success=f"Found{n}", of="")
    for server, module in [("MCPServer", "mcp.server"), ("FastMCP", "fastmcp")]:
        source = _PEER.format(module=module, server=server, tools=tools)
        (folder / f"{MODULES[server]}.py").write_text(source)
    script = Path(__file__).with_name(MODULES["TypeScript SDK"])
    (folder / script.name).write_text(f"const FINDS = {finds};\n{script.read_text()}")
    (folder / "node_modules").symlink_to(NODE_MODULES.resolve(strict=True))
