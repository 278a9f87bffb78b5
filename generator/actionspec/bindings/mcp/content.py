"""A tool's result as an action's success."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import jsonschema_rs
from mcp_types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from ... import jsontext
from ...contract import Action
from ...errors import Refusal
from ...logs import log
from ...models.media import MEDIA_CLASSES, Audio, Blocks, File, Image
from ...redaction import Secrets
from ...schema import decimals, paths
from ...schema.from_text import kinds_of
from ...schema.node import SchemaNode
from ...schema.numbers import Literals
from ...schema.walk import MEDIA, assertions, descendants, is_empty_object
from ..http.exchange import Unreadable
from ..results import MISFIT, DoesNotFit, RawResult, ResultShaper
from .answer import Answer, has_long_number

MAX_REFUSAL = 20_000

_TEXT = "text/plain"


class ContentReader:
    """What one action takes from its tool's results."""

    def __init__(self, action: Action) -> None:
        assert action.mcp is not None
        self._success, self._omit = action.output, frozenset(action.mcp.omit)
        self._shaper = ResultShaper(
            action.output or {}, read_only=action.read_only, omit=action.mcp.omit
        )
        self._kinds = kinds_of(self._shaper.success)
        self._takes_blocks = not assertions(action.output or {})
        self._keys = set(self._shaper.success.declared_keys)
        parts = descendants(action.output or {})
        self._has_decimals = any(decimals.is_decimal(part) for _, part in parts)
        self._tool, self._has_warned = action.mcp.tool, False

    def read(self, result: CallToolResult, answer: Answer, secrets: Secrets) -> Any:
        """Raises Refusal for an error result, and Unreadable for one that does not fit."""
        if result.is_error:
            raise refusal(_text(result), secrets)
        if (success := self._success) is None or is_empty_object(success):
            return success and {}
        try:
            if kind := success.get(MEDIA):
                return _only_text(result) if kind == "text" else _media(kind, result, secrets)
            if self._takes_blocks:
                return self._blocks(result)
            self._warn_of_other_blocks(result)
            return self._shaper.shape(self._json(result, answer), secrets.redact)
        except (DoesNotFit, ValueError, RecursionError) as problem:
            raise Unreadable(MISFIT, str(problem)) from None

    def mismatches(self, output_schema: Any) -> list[str]:
        """The fields of the success that the tool's output schema lacks, as after a rename."""
        if MEDIA in (self._success or {}) or not isinstance(output_schema, dict):
            return []
        try:
            jsonschema_rs.validator_for(output_schema, offline=True)
        except ValueError:
            return []
        theirs = SchemaNode(output_schema)
        if list(theirs.fields) in (["result"], ["content"]) and self._is_wrapper(theirs.fields):
            (theirs,) = theirs.fields.values()
        lacking = _lacking([self._shaper.success], [theirs], set())
        return [f"has no output `{path}`" for path in sorted(lacking)]

    def _warn_of_other_blocks(self, result: CallToolResult) -> None:
        """They are not passed on, since they could hold what the success trims or omits."""
        if not self._has_warned and (blocks := _other_blocks(result)):
            self._has_warned = True
            log.warning(
                "the tool `%s` sends blocks beside its JSON (%s), which are left out; "
                "`success: any` takes all blocks",
                self._tool,
                ", ".join(sorted({block.type for block in blocks})),
            )

    def _json(self, result: CallToolResult, answer: Answer) -> RawResult:
        value = result.structured_content
        if value is not None and not (self._is_wrapper(value) and _wraps_text(result)):
            is_exact = not (self._has_decimals or has_long_number(answer.body))
            raw = RawResult(value) if is_exact else answer.structured_content()
            if self._is_wrapper(value) and "result" in value and self._wants(value["result"]):
                return replace(raw, value=raw.value["result"])
            return raw
        text, literals = _only_text(result), Literals()
        if self._kinds - {"null"} == {"string"}:
            return RawResult(text)
        try:
            return RawResult(literals.loads(text), literals)
        except ValueError:
            raise DoesNotFit("It has no structuredContent, and its text is not JSON.") from None

    def _is_wrapper(self, value: Any) -> bool:
        """Before 2026, a structured result had to be an object, so SDKs wrap any other."""
        if not isinstance(value, dict) or len(value) != 1 or value.keys() <= self._keys:
            return False
        return bool(self._keys) or self._kinds.isdisjoint({"object", "any"})

    def _wants(self, value: Any) -> bool:
        return isinstance(value, dict) or not self._keys

    def _blocks(self, result: CallToolResult) -> Any:
        """The only block's value, or a list of all. JSON that the text repeats stays JSON."""
        structured, blocks = result.structured_content, result.content
        if not blocks or (structured is not None and _is_json_of(blocks, structured)):
            return paths.omitted(structured, self._omit)
        found = Blocks()
        for block in blocks:
            if self._omit and isinstance(block, TextContent):
                block = block.model_copy(update={"text": self._omitted(block.text)})
            match block:
                case TextContent(annotations=None):
                    found.add("text", block.text)
                case ImageContent(annotations=None) | AudioContent(annotations=None):
                    found.add(block.type, _binary(block))
                case _:
                    found.add("block", _as_json(block))
        if structured is not None and not (_wraps_text(result) or _wraps_blocks(result)):
            kind = "structured" if isinstance(structured, dict) else "json"
            found.add(kind, paths.omitted(structured, self._omit))
        return found[0] if len(found) == 1 and found.kinds != ["block"] else found

    def _omitted(self, text: str) -> str:
        with suppress(ValueError):
            if isinstance(data := jsontext.loads(text), dict | list):
                kept = paths.omitted(data, self._omit)
                return text if kept == data else jsontext.dumps(kept)
        return text


def refusal(text: str, secrets: Secrets) -> Refusal:
    return Refusal(jsontext.truncate_text(secrets.redact(text), MAX_REFUSAL))


def _lacking(ours: list[SchemaNode], theirs: list[SchemaNode], seen: set[object]) -> Iterator[str]:
    ours, theirs = paths.holders(ours), paths.holders(theirs)
    is_open = any(node.rest and not node.rest.refuses_all for node in theirs)
    # A named type is compared once, which also ends a recursion.
    pair = tuple(frozenset(node for node in side if node.fields) for side in (ours, theirs))
    if is_open or not all(pair) or pair in seen:
        return
    seen.add(pair)
    for name in dict.fromkeys(name for node in ours for name in node.fields):
        mine, given = (
            [n.fields[name] for n in side if name in n.fields] for side in (ours, theirs)
        )
        if not given:
            yield name
        yield from (f"{name}.{path}" for path in _lacking(mine, given, seen))


def _other_blocks(result: CallToolResult) -> list[ContentBlock]:
    """Those that do not repeat the result's JSON: whole, unwrapped, or an item to a block."""
    whole, blocks = result.structured_content, result.content
    if whole is None or _wraps_text(result):
        return [block for block in blocks if not isinstance(block, TextContent)]
    inner = next(iter(whole.values())) if isinstance(whole, dict) and len(whole) == 1 else whole
    is_split = isinstance(inner, list) and len(inner) == len(blocks)
    if is_split and (all(map(_repeats, blocks, inner)) or _wraps_blocks(result)):
        return []
    return [block for block in blocks if not _repeats(block, whole, inner)]


def _repeats(block: ContentBlock, *values: Any) -> bool:
    with suppress(ValueError):
        return isinstance(block, TextContent) and (
            block.text in values or jsontext.loads(block.text) in values
        )
    return False


def _is_json_of(blocks: list[ContentBlock], structured: Any) -> bool:
    """Whether the blocks say nothing more than the structured result, not even another digit."""
    match blocks:
        case [TextContent(text=text, annotations=None)]:
            with suppress(ValueError, ArithmeticError):
                if has_long_number(text.encode()):
                    return bool(_unrounded(text) == _unrounded(jsontext.dumps(structured)))
                return bool(jsontext.loads(text) == structured)
    return False


def _unrounded(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def _wraps_text(result: CallToolResult) -> bool:
    match result.structured_content:
        case {"content": str(text), **rest} | {"result": str(text), **rest}:
            return not rest and text == _text(result)
    return False


def _wraps_blocks(result: CallToolResult) -> bool:
    match result.structured_content:
        case {"content": list(blocks), **rest}:
            return not rest and blocks == list(map(_as_json, result.content))
    return False


def _as_json(block: ContentBlock) -> dict[str, Any]:
    """Without `_meta`, by which an upstream could instruct a host or pass for this server."""
    hidden: Any = {"meta": True, "resource": {"meta"}}
    return block.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=hidden)


def _text(result: CallToolResult) -> str:
    """The text blocks, or for lack of any, the structured result."""
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    if not texts and result.structured_content is not None:
        return jsontext.dumps(result.structured_content)
    return "\n".join(texts)


def _only_text(result: CallToolResult) -> str:
    if result.content and not any(isinstance(block, TextContent) for block in result.content):
        raise DoesNotFit("It has no text block; `success: any` takes all blocks.")
    return _text(result)


def _media(kind: str, result: CallToolResult, secrets: Secrets) -> Any:
    values = [_value(block, secrets) for block in result.content]
    if kind == "file":
        values = [
            File(data=v.data, mime_type=v.mime_type) if isinstance(v, Image | Audio) else v
            for v in values
        ]
    found = [value for value in values if isinstance(value, MEDIA_CLASSES[kind])]
    if len(found) != 1:
        raise DoesNotFit(f"It has {len(found)} {kind} blocks; `success: any` takes all blocks.")
    return found[0]


def _value(block: ContentBlock, secrets: Secrets) -> str | Image | Audio | File:
    match block:
        case TextContent():
            return block.text
        case ImageContent() | AudioContent():
            return _binary(block)
        case ResourceLink():
            return _file(uri=block.uri, name=block.name, mime_type=block.mime_type)
        case EmbeddedResource(resource=resource):
            if isinstance(resource, TextResourceContents):
                # The pipeline sees a file as base64, which it leaves whole.
                data = secrets.credentials.redact(resource.text).encode()
                return File(data=data, uri=resource.uri, mime_type=resource.mime_type or _TEXT)
            data = base64.b64decode(resource.blob)
            return _file(data=data, uri=resource.uri, mime_type=resource.mime_type)


def _binary(block: ImageContent | AudioContent) -> Image | Audio:
    kind = Image if isinstance(block, ImageContent) else Audio
    return kind(data=base64.b64decode(block.data), mime_type=block.mime_type)


def _file(**fields: Any) -> File:
    return File(**{name: value for name, value in fields.items() if value is not None})
