"""The named values of a request: its path, query, headers and cookies, and a form's fields."""

from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import Parameter, Parameters, Upstream, is_credential
from actionspec.schema.redact import has_secrets

from ...diagnostics import Place
from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from . import language
from .templates import TemplateReader, key_places


def read_parameters(
    node: Node, kind: str, templates: TemplateReader, upstream: Upstream | None = None
) -> Parameters:
    """A list of input fields, or a map of values. `kind` is a key of `language.STYLES`."""
    parameters: Parameters
    if isinstance(node, Seq) and kind != "path":
        parameters = dict(templates.own_names(node))
        places = {item.text: item.place for item in node.items if isinstance(item, Scalar)}
    elif isinstance(node, Map):
        places = key_places(node.entries)
        parameters = {
            name: _parameter(name, entry.value, kind, templates)
            for name, entry in node.entries.items()
        }
    else:
        wanted = 'a map, as in {name: "{field}"}'
        listed = f"a list of input fields, or {wanted}"
        templates.reader.expected(node, wanted if kind == "path" else listed)
        return {}
    templates.check_names(kind, places)
    for name, parameter in parameters.items():
        template = parameter if isinstance(parameter, str) else parameter.value
        if upstream is not None and kind != "path":
            _check_override(name, template, places[name], kind, upstream, templates)
    return parameters


def _parameter(name: str, node: Node, kind: str, templates: TemplateReader) -> str | Parameter:
    reader = templates.reader
    if isinstance(node, Scalar):
        return _text(name, node, kind, templates)
    in_body = kind in ("form", "multipart")
    if isinstance(node, Seq) or (in_body and not _is_styled(node)):
        return Parameter(value=templates.json(node))
    if templates.is_unquoted_placeholder(node):
        return ""
    known = list(language.PARAMETER) if kind == "multipart" else ["value", "style", "explode"]
    if "value" not in node.entries:
        message = "a mapping here gives a `value` and its `style`"
        fix = "for nested keys, write `{value: {...}, style: deepObject}`"
        reader.report(node.place, "missing-key", message, fix)
        templates.json(node)
        return ""
    keys = reader.section(node, known, "a parameter")
    value = keys["value"]
    style = keys.read("style", lambda style: reader.choice(style, language.STYLES[kind]))
    if "filename" in keys and style != "file":
        message = "`filename` goes with `style: file`"
        reader.report(keys["filename"].place, "missing-key", message, "add `style: file`")
    given: dict[str, Any] = {
        "value": _text(name, value, kind, templates)
        if isinstance(value, Scalar)
        else templates.json(value),
        "style": style,
        "explode": keys.read("explode", reader.flag),
        "filename": keys.read("filename", templates.text),
        "content_type": keys.read("contentType", templates.text),
    }
    return Parameter(**given)


def _is_styled(node: Map) -> bool:
    """In a form, a mapping may also be an object with a field that happens to be `value`."""
    keys = node.entries.keys()
    return "value" in keys and len(keys) > 1 and keys <= language.PARAMETER.keys()


def _text(name: str, node: Scalar, kind: str, templates: TemplateReader) -> str:
    if kind == "path" and (whole := placeholders.sole_placeholder(node.text)) is not None:
        # A path cannot leave a value out, so it is checked as a part of longer text.
        templates.placeholder(whole, node.place)
        return node.text
    if kind != "headers":
        return templates.text(node)
    templates.check_header_text(node.text, node.place)
    scope = templates.scope
    settings = {f"settings.{k}": v for k, v in scope.settings.get("properties", {}).items()}
    schemas = settings | (templates.fields or {})
    secrets = [key for key in placeholders.names(node.text) if has_secrets(schemas.get(key, {}))]
    # Callers share an upstream's account, so a key that goes there often has the caller's id too.
    has_key = scope.values.get("idempotencyKey") in set(placeholders.names(node.text))
    return templates.text(node, absent_ok=has_key or is_credential(name, node.text, secrets))


def _check_override(
    name: str, template: Any, place: Place, kind: str, upstream: Upstream, templates: TemplateReader
) -> None:
    """Report an input that would replace what the upstream sends, such as a token or a tenant."""
    if not any(key in (templates.fields or ()) for key in placeholders.names(template)):
        return
    taken = set(getattr(upstream, kind))
    if kind == "headers":
        taken = {header.lower() for header in taken}
        taken |= {"authorization"} if upstream.auth else set()
        if name.lower() == "cookie":
            message = "an input in the `Cookie` header could add cookies of its own"
            templates.reader.report(place, "reserved-name", message, "send it under `cookies`")
            return
    if (name.lower() if kind == "headers" else name) in taken:
        message = f"the upstream already sends `{name}`, and an input must not replace it"
        fix = "remove it here or from the upstream"
        templates.reader.report(place, "name-collision", message, fix)
