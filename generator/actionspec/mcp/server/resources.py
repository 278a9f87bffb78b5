"""Actions as MCP resources: their entries in the lists, and the call that a URI maps to."""

from collections.abc import Mapping
from functools import cache
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import parse_qsl, unquote

from mcp import UriTemplate
from mcp.shared.path_security import contains_path_traversal

from ...contract import Action
from ...schema.node import SchemaNode
from ...schema.walk import MEDIA
from ..content import JSON_TYPE, TEXT_TYPE
from .prompts import list_entry, typed_arguments

_template = cache(UriTemplate.parse)


def resource_entries(
    actions: Mapping[str, Action], revision: str, *, templates: bool
) -> list[dict[str, Any]]:
    """The entries of `resources/templates/list`, or else those of `resources/list`."""
    return [
        {"uriTemplate" if templates else "uri": action.resource}
        | list_entry(name, action, revision)
        | _media_type(action)
        for name, action in actions.items()
        if action.resource and UriTemplate.is_template(action.resource) == templates
    ]


def resource_call(actions: Mapping[str, Action], uri: str) -> tuple[str, Any] | None:
    """The action and arguments that a URI maps to.

    Where several templates match, the one that leaves least of the URI to its variables wins, so
    `issues/new` is not read as `issues/{id}`.
    """
    matches = {
        name: variables
        for name, action in actions.items()
        if action.resource and (variables := _variables(action.resource, uri)) is not None
    }
    if not matches:
        return None
    name = min(matches, key=lambda name: sum(len(text) + 1 for text in _texts(matches[name])))
    return name, typed_arguments(SchemaNode(actions[name].input), matches[name])


def _variables(resource: str, uri: str) -> Mapping[str, str | list[str]] | None:
    template = _template(resource)
    variables = template.match(uri)
    if variables is None or any(map(_is_unsafe_path, _texts(variables))):
        return None
    if unquote(uri) != unquote(uri, errors="surrogateescape"):
        # The SDK reads bytes that are not UTF-8 as U+FFFD, which is another name.
        return None
    if known := template.query_variable_names:
        # The SDK skips an unknown or repeated key, so a mistyped filter would give a wrong result.
        query = uri.partition("#")[0].partition("?")[2]
        keys = [key for key, _ in parse_qsl(query, keep_blank_values=True)]
        if len(keys) != len(known.intersection(keys)):
            return None
    return variables


def _texts(variables: Mapping[str, str | list[str]]) -> list[str]:
    return ["/".join(value) if isinstance(value, list) else value for value in variables.values()]


def _is_unsafe_path(text: str) -> bool:
    """Handlers often join a variable to a folder, and MCP has servers guard against that."""
    return contains_path_traversal(text) or bool(PureWindowsPath(text).root) or "\0" in text


def _media_type(action: Action) -> dict[str, str]:
    """Stated only where every read gives the same type."""
    output = action.output or {}
    if output.get("type") == "string":
        return {"mimeType": TEXT_TYPE}
    is_json = output.get("type") in ("object", "array") and MEDIA not in output
    return {"mimeType": JSON_TYPE} if is_json and not action.media_fields else {}
