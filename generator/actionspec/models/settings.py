"""A server's settings: their flags and variables, and how they are read and checked."""

import os
from collections.abc import Mapping
from typing import Any

from .. import jsontext
from ..schema.explain import Reporter
from ..schema.from_text import from_text, kinds_of
from ..schema.node import SchemaNode
from ..schema.walk import Schema
from ..spelling import words
from . import Model
from .decode import decoder
from .encode import plain_json

_FORMS = {
    "boolean": "true or false",
    "array": 'a JSON list, such as ["a", "b"]',
    "object": 'a JSON object, such as {"a": 1}',
}
"""How to write a setting of each type as text, which every variable is."""


class SettingsError(ValueError):
    """Names each setting that is missing or wrong. It never quotes a value."""


def variable_name(package: str, setting: str) -> str:
    """`base_url` of the package `generated.forge` is `FORGE_BASE_URL`."""
    return "_".join([package.rpartition(".")[2].rstrip("_"), *words(setting)]).upper()


def flag_name(setting: str) -> str:
    """`base_url` and `baseUrl` are both `--base-url`."""
    return "--" + "-".join(words(setting)).lower()


def load_settings(schema: Schema, given: Model | Mapping[str, Any] | None, package: str) -> Any:
    """The settings as plain JSON, with their defaults.

    A model in `given` is complete. What a mapping lacks is read from the environment, where an
    empty variable counts as not set. Raises SettingsError.
    """
    node = SchemaNode(schema)
    try:
        values: dict[str, Any] = plain_json(
            node, given if isinstance(given, Model) else dict(given or {})
        )
    except ValueError:
        raise SettingsError("the settings hold a value that is not JSON") from None
    if not isinstance(given, Model):
        for name, field in node.fields.items():
            if name not in values and (text := os.environ.get(variable_name(package, name))):
                values[name] = from_text(text, field)
    if problems := _problems(node, values, package):
        raise SettingsError("\n".join(["the settings are not valid:", *problems]))
    return decoder(node, Any)(values)


def _problems(node: SchemaNode, values: dict[str, Any], package: str) -> list[str]:
    known = ", ".join(node.fields)
    lines = [
        f"  {key} is not a setting; they are: {known}" for key in values if key not in node.fields
    ]
    for name, field in node.fields.items():
        variable = variable_name(package, name)
        if name not in values:
            if name in node.required:
                lines.append(f"  {name} is missing; set {variable}")
        elif problem := jsontext.why_not_json(values[name]):
            lines.append(f"  {name} ({variable}) {problem}")
        elif isinstance(values[name], str) and (form := _FORMS.get(" ".join(kinds_of(field)))):
            lines.append(f"  {name} ({variable}) must be {form}")
        elif not field.accepts(values[name]):
            alone = {name: values[name]}
            for issue in Reporter(node).issues(alone)[0]:
                if issue["path"][:1] == [name]:
                    place = ".".join(map(str, issue["path"]))
                    lines.append(f"  {place} ({variable}) {issue['message']}")
    return lines
