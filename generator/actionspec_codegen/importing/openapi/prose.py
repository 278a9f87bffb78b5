"""The descriptions in an API document, as a model should read them."""

import html
import json
import re
from typing import Any

from actionspec.schema.walk import Schema

from ...foreign.document import Document

IN_BASE64 = "The bytes, in base64."

_TAG = re.compile(
    r"</?(p|br|code|a|em|strong|b|i|ul|ol|li|span|div)(?:\s[^<>]*)?/?>", re.IGNORECASE
)
_AS_MARKDOWN = {"p": "\n\n", "div": "\n\n", "br": "\n", "code": "`", "ul": "\n", "ol": "\n"}
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]*\)")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<=\S)[.!?](?=\s+[^a-z\s])|(?=\n\s*\n)")
_MAX_SENTENCE_LENGTH = 200


def plain(text: str) -> str:
    """Returns the text without HTML markup, and without space at the ends of its lines."""

    def replacement(tag: re.Match[str]) -> str:
        return "\n- " if tag[0].lower() == "<li>" else _AS_MARKDOWN.get(tag[1].lower(), "")

    if re.search(r"</\w+>|<br", text) and _TAG.search(text):
        text = html.unescape(_TAG.sub(replacement, text))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()


def first_sentence(text: str) -> str:
    """Returns the first sentence, on one line, without Markdown's headings and links."""
    text = re.sub(r"^(#+ .*\n+)+", "", text)
    end = _SENTENCE_END.search(text)
    sentence = " ".join(_LINK.sub(r"\1", text[: end.end()] if end else text).split())
    if len(sentence) > _MAX_SENTENCE_LENGTH:
        return sentence[:_MAX_SENTENCE_LENGTH].rsplit(" ", 1)[0] + "…"
    return sentence


def sentences(*texts: str) -> str:
    """Joins the texts that are not empty, with a full stop after each that another follows."""
    *others, last = [text for text in texts if text] or [""]
    return " ".join([*(t if t[-1] in ".!?…:" else f"{t}." for t in others), last])


def as_prose(value: Any) -> str:
    """Returns a JSON value as it reads in a sentence."""
    simple = isinstance(value, str) and re.fullmatch(r"[\w./:+-]+", value)
    return value if simple else json.dumps(value, ensure_ascii=False)


def with_sentences(schema: Schema, document: Document, *more: str) -> Schema:
    """The schema with these after its own description, or after that of the type it refers to."""
    if not more:
        return schema
    said = schema.get("description") or document.target(schema).get("description", "")
    return schema | {"description": sentences(said, *more)}


def without_default(schema: Schema) -> tuple[Schema, list[str]]:
    """The rest of a schema, and a sentence for its default if it has one."""
    rest = dict(schema)
    default = rest.pop("default", None)
    return rest, [] if default is None else [f"Default: {as_prose(default)}."]
