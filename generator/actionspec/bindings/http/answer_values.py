"""The values that `{body...}`, `{headers...}` and `{links...}` stand for in an answer."""

import base64
import re
from email.message import Message
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from ...contract.upstreams import ENCODINGS, NON_JSON_BODY, encoding_of
from ...models import MISSING, Audio, Image
from ...schema.from_text import from_text, items_of, kinds_of
from ...schema.node import SchemaNode
from ...schema.numbers import Literals
from ...schema.walk import MEDIA
from .exchange import Unreadable, UpstreamResponse

# RFC 8288. httpx2's `links` loses a URL that has a `;`, and a `rel` that names several relations.
_LINK = re.compile(r'<([^<>]*)>((?:[^"<]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*([^\s=;,]+)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^;,]*))')


class NotJson(Unreadable):
    """A placeholder needs the body as JSON, and it is something else."""


def media_of(part: SchemaNode | None) -> str | None:
    """`text`, `file`, `image` or `audio`, if the schema is one of those."""
    leaves = [] if part is None else part.alternatives
    return next((leaf.schema[MEDIA] for leaf in leaves if MEDIA in leaf.schema), None)


class AnswerValues:
    """Reads each part of an answer as the type of the field that it fills."""

    def __init__(self, answer: UpstreamResponse) -> None:
        self._answer = answer
        self.literals = Literals()

    def value(self, name: str, target: SchemaNode | None) -> Any:
        """MISSING if the answer has no such part. Raises Unreadable."""
        if name == "body":
            return self._whole_body(target)
        if name == NON_JSON_BODY:
            return MISSING if self.is_json else self._text_or_file()
        source, _, path = name.partition(".")
        if source == "body":
            return _at(self.json, path)
        if source == "links":
            return self._link(path, target)
        header = self._answer.headers.get(path)
        return MISSING if header is None else _typed(header, target)

    @cached_property
    def text(self) -> str:
        return self._answer.text()

    @cached_property
    def json(self) -> Any:
        """MISSING for an empty body. JSON is UTF-8, whatever charset the answer states."""
        body = self._answer.body
        try:
            text = body.decode("utf-8-sig")
            return self.literals.loads(text) if text and not text.isspace() else MISSING
        except ValueError:
            detail = f"Its media type is {self._answer.media_type or 'not stated'}."
        if self._is_labelled_json and body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b'{["':
            raise Unreadable("sent an answer that is not JSON, or is cut off", detail)
        raise NotJson("sent an answer that is not JSON", detail)

    @cached_property
    def is_json(self) -> bool:
        """Many servers label JSON as plain text, but the text `1.10` is no number."""
        try:
            parsed = self.json
        except NotJson:
            return False
        return self._is_labelled_json or parsed is MISSING or isinstance(parsed, dict | list)

    @property
    def _is_labelled_json(self) -> bool:
        return encoding_of(self._answer.media_type) == "json"

    def as_media(self, result: Any) -> Any:
        """A whole body that fills `any`, as an `Image` or `Audio` if it is one."""
        kind, _, _ = (media_type := self._answer.media_type).partition("/")
        if kind not in ("image", "audio") or not isinstance(result, dict) or self.is_json:
            return result
        return (Image if kind == "image" else Audio)(data=self._answer.body, mime_type=media_type)

    def _link(self, path: str, target: SchemaNode | None) -> Any:
        relation, _, parameter = path.partition(".")
        if (url := _links(self._answer.headers.get("link", "")).get(relation.lower())) is None:
            return MISSING
        if not parameter:
            return url
        query = parse_qsl(url.partition("#")[0].partition("?")[2], keep_blank_values=True)
        texts = [text for name, text in query if name == parameter]
        if texts[1:] and target and (items := items_of(target)):
            return [_typed(text, items) for text in texts]
        return _typed(texts[0], target) if texts else MISSING

    def _whole_body(self, target: SchemaNode | None) -> Any:
        if media := media_of(target):
            return self.text if media == "text" else self._file(named=media == "file")
        kinds = {"any"} if target is None else kinds_of(target)
        if not kinds & {"any", "string"}:
            return self.json
        if "any" in kinds:
            return self.json if self.is_json else self._text_or_file()
        is_wanted = self._is_labelled_json or kinds & {"object", "array"}
        return self.json if is_wanted and self.is_json else self.text

    def _text_or_file(self) -> Any:
        media_type = self._answer.media_type
        is_text = encoding_of(media_type) in ("text", "json")
        if not is_text and media_type.startswith(("image/", "audio/")):
            return self._file(named=True)
        try:
            return self.text
        except Unreadable:
            if is_text:
                raise
            return self._file(named=True)

    def _file(self, *, named: bool) -> dict[str, str]:
        answer = self._answer
        file = {
            "data": base64.b64encode(answer.body).decode(),
            "mimeType": answer.media_type or ENCODINGS["binary"],
        }
        disposition = Message()
        disposition["content-disposition"] = answer.headers.get("content-disposition", "")
        name = disposition.get_filename() if named else None
        return file | {"name": name} if name else file


def _typed(text: str, target: SchemaNode | None) -> Any:
    return text if target is None or not target.schema else from_text(text, target)


def _links(header: str) -> dict[str, str]:
    """The first URL of each relation in a `Link` header."""
    urls: dict[str, str] = {}
    for url, parameters in _LINK.findall(header):
        for name, quoted, bare in _LINK_PARAMETER.findall(parameters):
            for relation in (quoted or bare).lower().split() if name.lower() == "rel" else ():
                urls.setdefault(relation, url.strip())
    return urls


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
