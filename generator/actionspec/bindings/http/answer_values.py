"""The values that `{body...}` and `{headers...}` stand for in an upstream's answer."""

import base64
import codecs
from email.message import Message
from functools import cached_property
from typing import Any

from ... import jsontext
from ...contract.upstreams import ENCODINGS
from ...models import MISSING
from ...schema.from_text import from_text, kinds_of
from ...schema.node import SchemaNode
from ...schema.redact import MASK
from ...schema.walk import MEDIA
from .exchange import Pairs, UpstreamResponse


class NotJson(Exception):
    """A placeholder needs the body as JSON, and it is something else."""


def media_of(part: SchemaNode | None) -> str | None:
    """`text`, `file`, `image` or `audio`, if the schema is one of those."""
    leaves = [] if part is None else part.alternatives
    return next((leaf.schema[MEDIA] for leaf in leaves if MEDIA in leaf.schema), None)


class AnswerValues:
    """Reads each part of an answer as the type of the field that it fills.

    Links to further pages often repeat a request's query, so `credentials` are masked there.
    """

    def __init__(self, answer: UpstreamResponse, credentials: Pairs) -> None:
        self._answer = answer
        self._credentials = credentials

    def value(self, name: str, target: SchemaNode | None) -> Any:
        """MISSING if the answer has no such part. Raises NotJson."""
        if name == "body":
            return self._whole_body(target)
        source, _, path = name.partition(".")
        if source == "body":
            return _at(self.json, path)
        if (header := self._answer.headers.get(path)) is None:
            return MISSING
        header = self._redact(header)
        return header if target is None or not target.schema else from_text(header, target)

    @cached_property
    def text(self) -> str:
        return self._redact(self._answer.text)

    @cached_property
    def json(self) -> Any:
        """MISSING for an empty body."""
        content = self._answer.content.removeprefix(codecs.BOM_UTF8)
        if not content or content.isspace():
            return MISSING
        try:
            return jsontext.loads(
                content if content.isascii() and not self._credentials else self.text
            )
        except ValueError:
            raise NotJson from None

    def _redact(self, text: str) -> str:
        for name, value in self._credentials:
            text = text.replace(f"{name}={value}", f"{name}={MASK}")
        return text

    def _whole_body(self, target: SchemaNode | None) -> Any:
        if media := media_of(target):
            return self.text if media == "text" else self._file(named=media == "file")
        kinds = {"any"} if target is None else kinds_of(target)
        if not kinds & {"any", "string"}:
            return self.json
        try:
            parsed = self.json
        except NotJson:
            is_binary = "any" in kinds and "\ufffd" in self.text
            return self._file(named=True) if is_binary else self.text
        # Many servers label JSON as plain text, but the text `1.10` is no number.
        is_structure = isinstance(parsed, dict | list) and kinds & {"any", "object", "array"}
        if is_structure or self._answer.media_type.endswith("json"):
            return parsed
        return MISSING if parsed is MISSING and "any" in kinds else self.text

    def _file(self, *, named: bool) -> dict[str, str]:
        answer = self._answer
        file = {
            "data": base64.b64encode(answer.content).decode(),
            "mimeType": answer.media_type or ENCODINGS["binary"],
        }
        disposition = Message()
        disposition["content-disposition"] = answer.headers.get("content-disposition", "")
        name = disposition.get_filename() if named else None
        return file | {"name": name} if name else file


def _at(value: Any, path: str) -> Any:
    """What a dotted path leads to. A key that has dots in it, such as `@odata.count`, counts."""
    if isinstance(value, list):
        step, _, rest = path.partition(".")
        if not (step.isascii() and step.isdigit() and int(step) < len(value)):
            return MISSING
        return _at(value[int(step)], rest) if rest else value[int(step)]
    if not isinstance(value, dict):
        return MISSING
    if path in value:
        return value[path]
    key = path
    while "." in key:
        key = key.rpartition(".")[0]
        if key in value:
            return _at(value[key], path[len(key) + 1 :])
    return MISSING
