"""What `contract.json` holds, a reviewer reads and a server enforces."""

from .model import (
    FORMAT,
    SEARCH_TOOLS,
    WAIT_TOOL,
    Action,
    ApprovalRules,
    Contract,
    DeclaredError,
    FromHandler,
    Scopes,
    ServerInfo,
    current_name,
    digest,
    no_such_action,
    selector,
)

__all__ = [
    "FORMAT",
    "SEARCH_TOOLS",
    "WAIT_TOOL",
    "Action",
    "ApprovalRules",
    "Contract",
    "DeclaredError",
    "FromHandler",
    "Scopes",
    "ServerInfo",
    "current_name",
    "digest",
    "no_such_action",
    "selector",
]
