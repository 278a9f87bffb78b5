"""The kinds of binding. A new kind is a folder here and a row in `BINDINGS`."""

from .handler import HANDLER
from .http import HTTP
from .mcp import MCP
from .protocol import AddedFields, Binding, ReadPackageFile, TopLevelKey
from .sql import SQL

__all__ = ["BINDINGS", "KEYED", "SECTIONS", "AddedFields", "Binding", "ReadPackageFile"]

BINDINGS: dict[str, Binding] = {
    "handler": HANDLER,
    "http": HTTP,
    "sql": SQL,
    "mcp": MCP,
}
"""Each kind by its name, which is `Action.binding`, its key in an action and its contract field."""

KEYED = {name: kind.key for name, kind in BINDINGS.items() if kind.key}
"""The keys of an action that choose a kind. An action has at most one."""

SECTIONS: dict[str, TopLevelKey] = {s.name: s for kind in BINDINGS.values() for s in kind.sections}
