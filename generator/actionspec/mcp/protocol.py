"""MCP's revisions, and the form that an approval has on it."""

from typing import Any

REVISIONS = ("2026-07-28", "2025-11-25", "2025-06-18")
NEWEST = REVISIONS[0]
NEWEST_WITH_HANDSHAKE = REVISIONS[1]

APPROVAL_KEY = "approval"
APPROVAL_PAGE_KEY = "approval_page"
"""Of a URL elicitation. Accepting that only opens the page, so it must not pass for a form."""
APPROVAL_FORM = {
    "type": "object",
    # Without a default, Codex preselects yes.
    "properties": {"approve": {"type": "boolean", "title": "Approve this call", "default": False}},
    "required": ["approve"],
}


def is_modern(revision: str) -> bool:
    """Whether a revision has no handshake, and lets a result be any JSON value."""
    return revision >= "2026-07-28"


def resource_not_found(revision: str) -> int:
    """The JSON-RPC error code for a resource that does not exist."""
    return -32602 if is_modern(revision) else -32002


def has_icons(revision: str) -> bool:
    return revision >= "2025-11-25"


def approves(answer: Any) -> bool:
    """Only an explicit true is a yes: hosts accept with empty forms, and decline unasked."""
    match answer:
        case {"action": "accept", "content": {"approve": True}}:
            return True
    return False


def answer(approved: bool) -> dict[str, Any]:
    """The elicitation result that says yes or no to an approval question."""
    return {"action": "accept", "content": {"approve": True}} if approved else {"action": "decline"}
