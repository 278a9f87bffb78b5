"""What a tool says besides its name and schemas, and what a server says, as keys of a spec."""

import json
from typing import Any

from ...foreign.data import without_surrogates
from ...foreign.document import Note
from ...sources.tool_list import Listing, Tool

_HINTS = {f"{key}Hint": key for key in ("readOnly", "destructive", "idempotent", "openWorld")}
_KNOWN = {"name", "title", "description", "inputSchema", "outputSchema"}
_KNOWN |= {"annotations", "icons", "_meta"}
_ABOUT = ("name", "version", "title", "description", "instructions", "websiteUrl")
_NOT_IMPORTED = ("resources", "prompts", "completions", "tasks", "extensions")
_NO_PLACE = "dropped: a spec has no place for it"
_NO_TASKS = {"taskSupport": "forbidden"}
"""The default of `execution`, which the TypeScript SDK spells out for every tool."""
_DEPRECATED = "actionspec/deprecated"


def hints(tool: Tool, caller: str, note: Note) -> dict[str, Any]:
    annotations = _of_kind(tool, "annotations", dict, note) or {}
    older = _text(annotations.get("title"))
    title = _text(tool.get("title")) or older
    if older and older != title:
        note(("annotations", "title"), "dropped, since `title` takes its place")
    if not (description := _text(tool.get("description"))):
        note(("description",), f"is missing, so the {'title' if title else 'name'} stands in")
    action: dict[str, Any] = {"title": title} if title else {}
    action["description"] = description or title or _text(tool["name"]) or "A tool."
    action |= {"caller": caller, "readOnly": False}
    for key, value in sorted(annotations.items(), key=lambda item: item[0]):
        if key in _HINTS and isinstance(value, bool):
            action[_HINTS[key]] = value
        elif key != "title" and value is not None:
            note(("annotations", key), "dropped: not a boolean" if key in _HINTS else _NO_PLACE)
    for key, value in tool.items():
        if key not in _KNOWN and value not in (None, _NO_TASKS):
            note((key,), _NO_PLACE)
    meta = dict(_of_kind(tool, "_meta", dict, note) or {})
    if meta.get(_DEPRECATED) is True:
        action["deprecated"] = meta.pop(_DEPRECATED)
    try:
        json.dumps(meta, allow_nan=False)
    except ValueError:
        note(("_meta",), "dropped: it holds a number that JSON cannot")
        meta = {}
    return action | _icons(tool, note) | ({"meta": meta} if meta else {})


def server_keys(listing: Listing, note: Note) -> dict[str, Any]:
    """Returns what a running server said about itself, and notes what a spec does not take over."""
    said = without_surrogates(listing.server)
    keys: dict[str, Any] = {key: text for key in _ABOUT if (text := _text(said.get(key)))}
    for offer in listing.capabilities:
        if offer in _NOT_IMPORTED:
            note(("capabilities", offer), "left behind, since only tools are imported")
    return keys | _icons(said, note)


def _icons(holder: dict[str, Any], note: Note) -> dict[str, Any]:
    listed = enumerate(_of_kind(holder, "icons", list, note) or ())
    icons = [icon for number, each in listed if (icon := _icon(each, number, note))]
    return {"icons": icons} if icons else {}


def _icon(icon: Any, number: int, note: Note) -> dict[str, Any] | None:
    if not isinstance(icon, dict) or not _text(icon.get("src")):
        note(("icons", number), "dropped: it has no `src`")
        return None
    kept: dict[str, Any] = {}
    for key, value in icon.items():
        sizes = value.split() if isinstance(value, str) else value
        if key in ("src", "mimeType") and _text(value):
            kept[key] = _text(value)
        elif key == "theme" and value in ("light", "dark"):
            kept[key] = value
        elif key == "sizes" and isinstance(sizes, list) and all(map(_text, sizes)):
            kept[key] = list(dict.fromkeys(sizes))
        elif value is not None:
            note(("icons", number, key), _NO_PLACE)
    return kept


def _of_kind(tool: Tool, key: str, kind: type, note: Note) -> Any:
    if isinstance(value := tool.get(key), kind):
        return value
    if value is not None:
        note((key,), f"dropped: not {'a list' if kind is list else 'an object'}")
    return None


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""
