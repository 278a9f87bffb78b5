"""A result as MCP's content blocks or a resource's contents, and back again."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .. import jsontext
from ..contract import Action
from ..pipeline.calls import Success
from ..schema.walk import MEDIA
from .protocol import is_modern

JSON_TYPE = "application/json"
TEXT_TYPE = "text/plain"

_FIELD = "actionspec/field"
"""In a block's `_meta`: the field of the success that the block carries."""
_ITEMS = "actionspec/items"
"""In a result's `_meta`: the kind of each block, where the blocks are the items of a list."""
_NAME = "actionspec/name"
"""In a block's `_meta`: the name of a file that is an image, or has a URI of its own."""

_ATTACHMENT = "attachment:///"
"""MCP wants a URI for every embedded resource. A file without one gets this and its name."""
_IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
"""Those that model APIs take."""
_TEXT_SUBTYPES = {"json", "xml", "yaml", "x-yaml", "toml", "javascript", "sql", "x-ndjson"}


class ResultPart(NamedTuple):
    """A part of a result that becomes one content block."""

    kind: str
    """`json`, `text`, `file`, `image` or `audio`; from an upstream, `block` or `structured`."""
    value: Any
    field: str | None = None


def split_result(action: Action, success: Success) -> list[ResultPart]:
    """Split a result into its plain JSON, which comes first, and each of its media values."""
    value, output = success.value, action.output or {}
    if isinstance(success.media, list):
        return [
            ResultPart(kind or _kind(item), item)
            for kind, item in zip(success.media, value, strict=True)
        ]
    if kind := success.media or output.get(MEDIA):
        # A handler chooses the block by its class. An upstream has only the media type to say it.
        is_bare_file = kind == "file" and action.binding != "handler" and "uri" not in value
        if is_bare_file and value.get("mimeType") in _IMAGE_TYPES:
            kind = "image"
        return [ResultPart(kind, value)]
    if not (fields := action.media_fields):
        return [ResultPart(_kind(value), value)]
    media = [ResultPart(kind, value[name], name) for name, kind in fields.items() if name in value]
    rest = {name: part for name, part in value.items() if name not in fields}
    leads = rest or not media or action.structured_output is not None
    return [ResultPart("json", rest), *media] if leads else media


def success_result(action: Action, success: Success, revision: str) -> dict[str, Any]:
    """The `tools/call` result of an action that succeeded."""
    value, output = success.value, action.output
    if success.media or action.media_fields or (output and MEDIA in output):
        return _media_result(action, success)
    if isinstance(value, str):
        bare = not is_modern(revision) or not gives_text(action)
        content = [text_block(value if bare else success.text)]
    else:
        content = [text_block(_unwrapped_text(action, success))]
    if is_modern(revision) or isinstance(value, dict):
        return {"content": content, "structuredContent": value, "isError": False}
    return {"content": content, "isError": False}


def _unwrapped_text(action: Action, success: Success) -> str:
    """Servers wrap a tool's text in one of these keys for `structuredContent`, and send it bare."""
    match success.value:
        case {"content": str(text)} | {"result": str(text)}:
            if len(success.value) == 1 and action.binding_spec.wraps_text:
                return text
    return success.text


def _media_result(action: Action, success: Success) -> dict[str, Any]:
    split = split_result(action, success)
    blocks = [_block(part) for part in split if part.kind != "structured"]
    result: dict[str, Any] = {"content": blocks, "isError": False}
    if isinstance(success.media, list):
        result["_meta"] = {_ITEMS: [part.kind for part in split]}
        if split[-1].kind == "structured":
            result["structuredContent"] = split[-1].value
    elif action.media_fields and action.structured_output is not None:
        result["structuredContent"] = split[0].value
    return result


def error_result(text: str) -> dict[str, Any]:
    return {"content": [text_block(text)], "isError": True}


def gives_text(action: Action) -> bool:
    """Whether the action's success is always a string."""
    return (action.output or {}).get("type") == "string"


def success_value(result: Mapping[str, Any], *, is_text: bool) -> Any:
    """The plain JSON that `success_result` made this result from.

    Text that stands alone is read as JSON if it can be, unless it is known to be a string.
    """
    blocks = result["content"]
    if kinds := (result.get("_meta") or {}).get(_ITEMS):
        items = [*blocks, result["structuredContent"]] if kinds[-1] == "structured" else blocks
        return [
            item if kind in ("block", "structured") else _value(item, kind == "json")
            for kind, item in zip(kinds, items, strict=True)
        ]
    fields = {name: _value(block) for block in blocks if (name := _field_of(block)) is not None}
    if "structuredContent" in result:
        return result["structuredContent"] | fields if fields else result["structuredContent"]
    if fields:
        return ({} if _field_of(blocks[0]) is not None else _value(blocks[0], True)) | fields
    with suppress(ValueError):
        return _value(blocks[0], not is_text)
    return blocks[0]["text"]


def resource_contents(action: Action, success: Success, uri: str) -> list[dict[str, Any]]:
    """The `contents` of a `resources/read` result."""
    return [{"uri": uri, **_contents(part)} for part in split_result(action, success)]


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def text_of(block: Mapping[str, Any]) -> str:
    """A block for a reader that takes only text. A binary value is named, and not spelled out."""
    inner = block.get("resource", block)
    if "text" in inner:
        return str(inner["text"])
    about = ", ".join(inner[key] for key in ("mimeType", "uri") if key in inner)
    return f"[{block['type']}: {about}]"


def _kind(value: Any) -> str:
    return "text" if isinstance(value, str) else "json"


def _block(part: ResultPart) -> dict[str, Any]:
    match part.kind:
        case "json":
            block = text_block(jsontext.dumps(part.value))
        case "text":
            block = text_block(part.value)
        case "block":
            block = part.value
        case "file":
            block = _file_block(part.value)
        case _:
            block = {"type": part.kind, **part.value}
            if name := block.pop("name", None):
                block["_meta"] = {_NAME: name}
    return block if part.field is None else block | {"_meta": {_FIELD: part.field}}


def _file_block(file: Mapping[str, str]) -> dict[str, Any]:
    if "data" not in file:
        return {"type": "resource_link", "name": file["uri"], **file}
    resource = {"uri": file.get("uri", _ATTACHMENT + quote(file.get("name", ""), safe=""))}
    named = {"_meta": {_NAME: file["name"]}} if "uri" in file and "name" in file else {}
    return {"type": "resource", "resource": resource | _contents(ResultPart("file", file)) | named}


def _contents(part: ResultPart) -> dict[str, Any]:
    kind, value, _ = part
    if kind == "block":
        kind, value = ("text" if value["type"] == "text" else "file"), _value(value)
    if kind in ("json", "structured"):
        return {"mimeType": JSON_TYPE, "text": jsontext.dumps(value)}
    if kind == "text":
        return {"mimeType": TEXT_TYPE, "text": value}
    if "data" not in value:
        return {"mimeType": "text/uri-list", "text": value["uri"]}
    typed = {"mimeType": value["mimeType"]} if "mimeType" in value else {}
    if kind == "file" and _is_text(value.get("mimeType", "")):
        # A model can read text, and not base64. Text in another encoding stays a blob.
        with suppress(ValueError):
            return typed | {"text": base64.b64decode(value["data"], validate=True).decode()}
    return typed | {"blob": value["data"]}


def _is_text(media_type: str) -> bool:
    kind, _, subtype = media_type.partition(";")[0].strip().lower().partition("/")
    return kind == "text" or subtype.rpartition("+")[2] in _TEXT_SUBTYPES


def _field_of(block: Mapping[str, Any]) -> str | None:
    field: str | None = (block.get("_meta") or {}).get(_FIELD)
    return field


def _value(block: Mapping[str, Any], is_json: bool = False) -> Any:
    match block["type"]:
        case "text":
            return jsontext.loads(block["text"]) if is_json else block["text"]
        case "resource":
            return _embedded_file(block["resource"])
        case "resource_link":
            file = {key: block[key] for key in ("mimeType", "name", "uri") if key in block}
            return {k: v for k, v in file.items() if (k, v) != ("name", block["uri"])}
    name = (block.get("_meta") or {}).get(_NAME)
    return {"data": block["data"], "mimeType": block["mimeType"]} | ({"name": name} if name else {})


def _embedded_file(resource: Mapping[str, Any]) -> dict[str, str]:
    uri, name = resource["uri"], (resource.get("_meta") or {}).get(_NAME)
    if uri.startswith(_ATTACHMENT):
        name, uri = unquote(uri.removeprefix(_ATTACHMENT)) or None, None
    data = resource.get("blob")
    if data is None:
        data = base64.b64encode(resource["text"].encode()).decode()
    file = {"data": data, "mimeType": resource.get("mimeType"), "name": name, "uri": uri}
    return {key: value for key, value in file.items() if value is not None}
