"""A server that searches, with a read and a write for each kind of caller and approval."""

import json

from .project import Project

CALLERS = {"open": "anyone", "member": "authenticated", "scoped": {"scopes": ["a", "b"]}}
TOKENS = {
    "bare": {"id": "bea"},
    "half": {"id": "hal", "scopes": ["a"]},
    "full": {"id": "flo", "scopes": ["a", "b", "c"]},
}
OTHERS = """
server: {search: true, listTools: permitted, ignoreArguments: [wait], instructions: Be brief.}
errors:
  NoBook: {message: "No book {id}.", status: 404, fields: {id: integer}}
x-read: &read {caller: anyone, readOnly: true}
actions:
  get_book:
    <<: *read
    title: Book
    description: Get a book from the catalogue.
    resource: "library://books/{id}{?form,signed}"
    input: {id: integer, form?: {enum: [hardback, paperback, pamphlet]}, signed?: boolean}
    success: object
    errors: [NoBook]
  newest: {<<: *read, description: The newest title., resource: "library://books/new", success: text}
  page:
    <<: *read
    description: A page of the archive.
    resource: "library://archive/{+path}"
    tool: false
    input: {path: string}
    success: file
  broken: {<<: *read, description: Fails., resource: "library://broken", tool: false, success: text}
  review:
    <<: *read
    description: Write a review.
    deprecated: Ask a person.
    prompt: true
    tool: false
    input:
      id: {type: integer, description: The book.}
      tone?: {enum: [kind, keen, blunt]}
      note?: string
    success: text
  lend:
    description: Lend a volume to a reader.
    caller: {scopes: [a]}
    readOnly: false
    rateLimit: 1/day
    input: {pin: {type: string, secret: true}}
"""
BODIES = {
    "get_book": "if input.id == 0: raise errors.NoBook(id=0)\n    return input",
    "newest": "return '1984'",
    "page": "kind = 'text/markdown' if input.path.endswith('.md') else 'image/png'\n"
    "    return actionspec.File(data=input.path.encode(), mime_type=kind)",
    "broken": "raise KeyError('hidden')",
    "review": "return input.model_dump_json()",
    "lend": "return None",
}
HANDLER = "import actionspec\nfrom .. import errors\n\nasync def {}(input, ctx):\n    {}\n"
# Each run is noted in a file, which a test reads whatever the reply says.
NOTED = """
import pathlib

async def {}(input, ctx):
    with pathlib.Path(__file__).with_name("runs").open("a") as runs:
        runs.write(input.mark + "\\n")
    return ctx.caller.id if hasattr(ctx, "caller") else "nobody"

def needs_approval(input, ctx):
    return input.mode == "ask"
"""
HOOKS = """
from mcp import types
from mcp.server import CacheHint

def authorize(caller, action, input, services):
    return getattr(input, "mode", None) != "deny"

def features(server):
    server.tool(name="ping")(lambda: "pong")
    server.resource("library://rules", name="rules")(lambda: "Hush.")
    server.prompt(name="greet")(lambda: "Hello.")
    server.session_manager.app.cache_hints["tools/list"] = CacheHint(60_000, "public")

    @server.completion()
    async def complete(reference, argument, context):
        return types.Completion(values=["from features"])
"""


class Library(Project):
    def __init__(self, root, *, tasks=False):
        super().__init__(root)
        shape = {
            "description": "Does a thing.",
            "input": {"mark": "string", "mode": {"type": "string", "default": "ask"}},
            "success": "text",
            "task": tasks,
        }
        noted = {
            f"{kind}_{tool}_{approval}": shape
            | {"caller": caller, "readOnly": tool == "read", "approval": approval}
            for kind, caller in CALLERS.items()
            for tool in ("read", "write")
            for approval in ("never", "always", "conditional")
        }
        for kind in () if tasks else CALLERS:
            uri = f"library://{kind}/{{mark}}{{?mode}}"
            noted[f"{kind}_read_never"] |= {"resource": uri, "prompt": True}
        handlers = {name: NOTED.format(name) for name in noted}
        handlers |= {name: HANDLER.format(name, body) for name, body in BODIES.items()}
        lines = [f"  {name}: {json.dumps(keys)}\n" for name, keys in noted.items()]
        self.build(OTHERS + "".join(lines), handlers=handlers, hooks=HOOKS)
        self.write("tokens.json", json.dumps(TOKENS))

    def runs(self, mark):
        runs = self.root / "generated/demo/handlers/runs"
        return runs.read_text().splitlines().count(mark) if runs.exists() else 0
