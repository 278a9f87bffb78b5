"""How tools, results and approvals look on each MCP revision. Servers and clients both use it."""

from collections.abc import Mapping
from typing import Any

from ..contract import MEDIA, Action
from ..pipeline.calls import Success
from ..text import jsontext

REVISIONS = ("2026-07-28", "2025-11-25", "2025-06-18")
NEWEST = REVISIONS[0]

APPROVAL_KEY = "approval"
APPROVAL_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve this call"}},
    "required": ["approve"],
}

_MEDIA_FIELD = "actionspec/field"


def is_modern(revision: str) -> bool:
    """Whether it has no handshake, and lets a result be any JSON value."""
    return revision >= "2026-07-28"


def tool(name: str, action: Action, revision: str) -> dict[str, Any]:
    entry = action.as_tool(name)
    if not is_modern(revision) and entry.get("outputSchema", {}).get("type") != "object":
        entry.pop("outputSchema", None)
    if revision < "2025-11-25":
        entry.pop("icons", None)
    return entry


def success_result(action: Action, success: Success, revision: str) -> dict[str, Any]:
    value, text = success.value, success.text
    if action.output and MEDIA in action.output:
        return {"content": [{"type": action.output[MEDIA], **value}], "isError": False}
    blocks = [
        {"type": kind, **value[name], "_meta": {_MEDIA_FIELD: name}}
        for name, kind in action.media_fields.items()
        if name in value
    ]
    if blocks:
        value = {name: part for name, part in value.items() if name not in action.media_fields}
        text = jsontext.dumps(value)
    if is_modern(revision) or isinstance(value, dict):
        return {"content": [_text(text), *blocks], "structuredContent": value, "isError": False}
    return {"content": [_text(value if isinstance(value, str) else text)], "isError": False}


def error_result(text: str) -> dict[str, Any]:
    return {"content": [_text(text)], "isError": True}


def success_value(action: Action, result: Mapping[str, Any]) -> Any:
    """The reverse of `success_result`."""
    first, *blocks = result["content"]
    if first["type"] != "text":
        return _media(first)
    if "structuredContent" in result:
        fields = {block["_meta"][_MEDIA_FIELD]: _media(block) for block in blocks}
        return result["structuredContent"] | fields if fields else result["structuredContent"]
    if (action.output or {}).get("type") != "string":
        try:
            return jsontext.loads(first["text"])
        except ValueError:
            pass
    return first["text"]


def approves(answer: Any) -> bool:
    """Only an explicit true is a yes: hosts accept with empty forms, and decline unasked."""
    match answer:
        case {"action": "accept", "content": {"approve": True}}:
            return True
    return False


def answer(approved: bool) -> dict[str, Any]:
    return {"action": "accept", "content": {"approve": True}} if approved else {"action": "decline"}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _media(block: Mapping[str, Any]) -> dict[str, Any]:
    return {"data": block["data"], "mimeType": block["mimeType"]}
