"""A request's `body`, with the `encoding` that says how it is written."""

import re
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import ENCODINGS, Encoding, encoding_of
from actionspec.schema.node import SchemaNode

from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from ...reading.yaml.read import Section
from . import language
from .parameters import read_parameters
from .templates import TemplateReader


def read_body(keys: Section, templates: TemplateReader) -> dict[str, Any]:
    """The fields of `Http` that describe the body."""
    reader = templates.reader
    if "body" not in keys:
        for key in ("encoding", "bodyStyle", "optionalBody"):
            if key in keys and keys.lacks("body"):
                message = f"`{key}` is about a body, and the request has none"
                reader.report(keys[key].place, "missing-key", message, "add `body`, or remove this")
        return {}
    node = keys["body"]
    media_type = keys.read("encoding", lambda encoding: _media_type(encoding, templates)) or "json"
    # The contract tells `[json, multipart]` by the fields of a form under a JSON media type.
    is_either = "encoding" in keys and isinstance(keys["encoding"], Seq)
    encoding = "multipart" if is_either else encoding_of(media_type)
    style = keys.read("bodyStyle", lambda style: reader.choice(style, language.STYLES["form"]))
    values: dict[str, Any] = {"encoding": media_type, "body_style": style}
    values["optional_body"] = keys.read("optionalBody", reader.flag)
    is_form = encoding in ("form", "multipart")
    if style and not is_form:
        message = "`bodyStyle` is about the fields of a form"
        fix = "add `encoding: form` or `multipart`, or remove this"
        reader.report(keys["bodyStyle"].place, "wrong-value", message, fix)

    if templates.is_unquoted_placeholder(node):
        return values
    if isinstance(node, Scalar) and is_either:
        message = "with two encodings, a body must say which of its fields are files"
        fix = 'write a map, as in `{photo: {value: "{photo}", style: file}}`'
        reader.report(node.place, "wrong-value", message, fix)
    if isinstance(node, Scalar):
        return values | {"body": _whole_body(node, encoding, templates)}
    if is_form:
        return values | {"form": read_parameters(node, encoding, templates)}
    if encoding != "json":
        message, fix = f"a {encoding} body is one value", 'write `body: "{field}"`'
        reader.report(node.place, "wrong-value", message, fix)
    return values | {"body": _json_body(node, templates)}


def _media_type(node: Node, templates: TemplateReader) -> str | None:
    match node:
        case Seq(items=[Scalar() as first, Scalar(text="multipart")]):
            if encoding_of(first.text) == "json":
                return _media_type(first, templates)
    media_type = rf"{language.TOKEN}/{language.TOKEN}( *;[ -~]*)?"
    if isinstance(node, Scalar) and re.fullmatch(media_type, node.text):
        return node.text
    wanted = f"one of {', '.join(ENCODINGS)}, a media type, or [json, multipart]"
    return templates.reader.choice(node, ENCODINGS, wanted)


def _whole_body(node: Scalar, encoding: Encoding, templates: TemplateReader) -> str:
    reader, text = templates.reader, templates.text(node)
    name, fields = placeholders.sole_placeholder(text), templates.fields or {}
    if name is None and text and encoding != "text":
        message = "a body is a list of input fields, a map, or one placeholder"
        fix = "for longer text, add `encoding: text`"
        if text in fields:
            fix = f'write `[{text}]` for an object with that key, or "{{{text}}}" for its value'
            templates.used[text] += 1
        reader.report(node.place, "wrong-value", message, fix)
    needed = {"form": "object", "multipart": "object", "binary": "string"}.get(encoding)
    stated = fields.get(name or "", {})
    if needed and "type" in stated and needed not in SchemaNode(stated).types:
        wanted = "a string of base64" if needed == "string" else "an object"
        message = f"a {encoding} body is {wanted}, and `{name}` is not"
        reader.report(node.place, "wrong-value", message, "change its type, or the `encoding`")
    return text


def _json_body(root: Seq | Map, templates: TemplateReader) -> Any:
    nested_lists: list[tuple[Seq, dict[str, str]]] = []

    def read(node: Node) -> Any:
        if isinstance(node, Seq) and _lists_fields(node, templates, is_root=node is root):
            sent = templates.own_names(node)
            if node is not root:
                nested_lists.append((node, sent))
            return sent
        if isinstance(node, Seq):
            return [read(item) for item in node.items]
        if isinstance(node, Map) and not templates.is_unquoted_placeholder(node):
            return {name: read(entry.value) for name, entry in node.entries.items()}
        return templates.json(node) if isinstance(node, Scalar) else ""

    body = read(root)
    for node, sent in nested_lists:
        # `fields: [title, state]` may as well ask the upstream for the fields of those names.
        if all(templates.used[name] > 1 for name in sent):
            message = "this could be a list of input fields or a list of words"
            fix = 'quote the words, or write a map, as in `{name: "{field}"}`'
            templates.reader.report(node.place, "ambiguous-value", message, fix)
    return body


def _lists_fields(node: Seq, templates: TemplateReader, *, is_root: bool) -> bool:
    """Whether a list names input fields to send as an object, as opposed to being a JSON list."""
    if is_root:
        return all(isinstance(item, Scalar) and "{" not in item.text for item in node.items)
    fields = templates.fields or ()
    return bool(node.items) and all(
        isinstance(item, Scalar) and item.plain and item.text in fields for item in node.items
    )
