"""The keys under `server`."""

from typing import Any

from actionspec.contract import ServerInfo, placeholders

from ... import markdown
from ...reading import editor
from ...reading.scope import Scope
from ...reading.yaml.nodes import Node
from . import shared
from .key import Key, Table, flag, prose

_LISTINGS = ("all", "permitted")


def _word(node: Node, scope: Scope) -> str | None:
    return scope.reader.trimmed(node)


def _extensions(node: Node, scope: Scope) -> dict[str, Any]:
    reader = scope.reader
    return {name: reader.json_object(entry.value) for name, entry in reader.entries(node).items()}


def _tenant(node: Node, scope: Scope) -> str | None:
    if (text := scope.reader.trimmed(node)) is None:
        return None
    name = placeholders.sole_placeholder(text) or ""
    source = placeholders.source(name, ())
    if name == "caller.id" or (source and source[0] == "claim") or not set(text) & set("{}"):
        return text
    message = "a tenant is one claim of the caller, the caller's id, or a constant"
    scope.reader.report(node.place, "tenant", message, 'write `tenant: "{caller.claims.org}"`')
    return None


_KEYS = {
    "name": Key(
        editor.text("The name that clients see. By default, the file's or folder's."), _word, None
    ),
    "version": Key(editor.text("Your server's version."), _word, None),
    "title": shared.TITLE,
    "description": prose("What the server is for."),
    "instructions": prose("Guidance for the model."),
    "websiteUrl": prose("The server's website.", lambda url: f"Website: {markdown.text(url)}"),
    "icons": shared.ICONS,
    "extensions": Key(
        {"type": "object", "description": "MCP extension ids, with their settings."},
        _extensions,
        lambda extensions: f"Extensions: {markdown.codes(extensions)}",
    ),
    "ignoreArguments": Key(
        editor.listed("text", "Root keys that a host adds to every call, to be dropped."),
        lambda node, scope: sorted(scope.reader.names(node)),
        lambda names: f"Dropped, where an action has no such field: {markdown.codes(names)}",
    ),
    "listTools": Key(
        {"enum": list(_LISTINGS), "description": "List all actions, or those a caller may call."},
        lambda node, scope: scope.reader.choice(node, _LISTINGS),
        lambda _: "A caller is shown only the actions that it may call",
    ),
    "repairArguments": flag(
        "Read JSON that a host sent as a string, where the value would be refused.",
        "Arguments that a host has mangled are repaired before they are validated",
    ),
    "maxResultBytes": shared.MAX_RESULT_BYTES,
    "search": flag(
        "List tools that search, describe and call the actions, in place of the actions.",
        "Hosts are shown tools that search, describe and call the actions, in place of the actions",
    ),
    "tenant": Key(
        editor.text("Which tenant a caller acts in, such as `{caller.claims.org}`."),
        _tenant,
        lambda tenant: f"Tenant: {markdown.code(tenant)}",
    ),
    "lint": shared.SERVER_LINT,
}
SERVER = Table("server", ServerInfo, _KEYS, hints={"settings": "move `settings` to the top level"})
