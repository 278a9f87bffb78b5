"""A tool's result as an action's success."""

import base64
from contextlib import suppress
from typing import Any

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
from ...models.media import MEDIA_CLASSES, Audio, Blocks, File, Image
from ...redaction import Secrets
from ...schema import paths
from ...schema.from_text import kinds_of
from ...schema.numbers import Literals
from ...schema.walk import MEDIA, assertions, is_empty_object
from ..http.exchange import Unreadable
from ..results import MISFIT, DoesNotFit, RawResult, ResultShaper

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

    def read(self, result: CallToolResult, secrets: Secrets) -> Any:
        """Raises Refusal for an error result, and Unreadable for one that does not fit."""
        if result.is_error:
            raise refusal(_text(result), secrets)
        if (success := self._success) is None or is_empty_object(success):
            return success and {}
        try:
            if kind := success.get(MEDIA):
                return _only_text(result) if kind == "text" else _media(kind, result, secrets)
            if self._takes_blocks:
                return self._blocks(result, secrets)
            return self._shaper.shape(self._json(result), secrets.redact)
        except (DoesNotFit, ValueError, RecursionError) as problem:
            raise Unreadable(MISFIT, str(problem)) from None

    def _json(self, result: CallToolResult) -> RawResult:
        if (value := result.structured_content) is not None:
            # Before 2026, a structured result had to be an object, so SDKs wrap any other.
            is_wrapped = isinstance(value, dict) and value.keys() == {"result"}
            return RawResult(value["result"] if is_wrapped and self._wants_no_object else value)
        text, literals = _only_text(result), Literals()
        if self._kinds - {"null"} == {"string"}:
            return RawResult(text)
        try:
            return RawResult(literals.loads(text), literals)
        except ValueError:
            raise DoesNotFit("It has no structuredContent, and its text is not JSON.") from None

    @property
    def _wants_no_object(self) -> bool:
        return self._kinds.isdisjoint({"object", "any"})

    def _blocks(self, result: CallToolResult, secrets: Secrets) -> Any:
        """The only block's value, or a list of all. JSON that the text repeats stays JSON."""
        structured, values = result.structured_content, [_value(b, secrets) for b in result.content]
        if not values or (structured is not None and _repeats(values, structured)):
            return paths.omitted(structured, self._omit)
        if self._omit:
            values = [self._omitted(value) for value in values]
        return values[0] if len(values) == 1 else Blocks(values)

    def _omitted(self, value: Any) -> Any:
        with suppress(ValueError):
            if isinstance(value, str) and isinstance(data := jsontext.loads(value), dict | list):
                kept = paths.omitted(data, self._omit)
                return value if kept == data else jsontext.dumps(kept)
        return value


def refusal(text: str, secrets: Secrets) -> Refusal:
    return Refusal(jsontext.truncate_text(secrets.redact(text), MAX_REFUSAL))


def _repeats(values: list[Any], structured: Any) -> bool:
    with suppress(ValueError, TypeError):
        return len(values) == 1 and bool(jsontext.loads(values[0]) == structured)
    return False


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
        case ImageContent():
            return Image(data=base64.b64decode(block.data), mime_type=block.mime_type)
        case AudioContent():
            return Audio(data=base64.b64decode(block.data), mime_type=block.mime_type)
        case ResourceLink():
            return _file(uri=block.uri, name=block.name, mime_type=block.mime_type)
        case EmbeddedResource(resource=resource):
            if isinstance(resource, TextResourceContents):
                # The pipeline sees a file as base64, which it leaves whole.
                data = secrets.credentials.redact(resource.text).encode()
                return File(data=data, uri=resource.uri, mime_type=resource.mime_type or _TEXT)
            data = base64.b64decode(resource.blob)
            return _file(data=data, uri=resource.uri, mime_type=resource.mime_type)


def _file(**fields: Any) -> File:
    return File(**{name: value for name, value in fields.items() if value is not None})
