"""A server's settings: their flags and variables, and how they are read and checked."""

import os
import re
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

MAX_FILE_BYTES = 2**20

_FORMS = {
    "boolean": "true or false, in lower case",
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


def file_variable(settings: SchemaNode, package: str, setting: str) -> str | None:
    """The variable that names a file with this setting's value. None if a setting has that name."""
    variable = f"{variable_name(package, setting)}_FILE"
    return None if any(variable == variable_name(package, n) for n in settings.fields) else variable


def read_settings_file(path: str | os.PathLike[str]) -> str:
    """Raises ValueError with the reason why it cannot be read."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError("it is larger than 1 MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it in that encoding") from None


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
    unread: dict[str, str] = {}
    for name, field in () if isinstance(given, Model) else node.fields.items():
        try:
            if name not in values and (text := _from_environment(node, package, name)):
                values[name] = from_text(text, field)
        except ValueError as error:
            unread[name] = f"  {name}: {error}"
    if problems := _problems(node, values, package, unread):
        raise SettingsError("\n".join(["the settings are not valid:", *problems]))
    return decoder(node, Any)(values)


def _from_environment(settings: SchemaNode, package: str, setting: str) -> str | None:
    variable, pointer = variable_name(package, setting), file_variable(settings, package, setting)
    if not (pointer and (path := os.environ.get(pointer))):
        return os.environ.get(variable)
    if os.environ.get(variable):
        raise ValueError(f"{variable} and {pointer} are both set; unset one")
    try:
        return re.sub(r"\r?\n\Z", "", read_settings_file(path), count=1)
    except ValueError as error:
        raise ValueError(f"cannot read {path}, which {pointer} names: {error}") from None


def _problems(
    node: SchemaNode, values: dict[str, Any], package: str, unread: Mapping[str, str]
) -> list[str]:
    known = ", ".join(node.fields)
    lines = [
        f"  {key} is not a setting; they are: {known}" for key in values if key not in node.fields
    ]
    for name, field in node.fields.items():
        variable = variable_name(package, name)
        if name in unread:
            lines.append(unread[name])
        elif name not in values:
            if name in node.required:
                pointer = file_variable(node, package, name)
                path = pointer and os.environ.get(pointer)
                why = f"{path}, which {pointer} names, is empty" if path else f"set {variable}"
                lines.append(f"  {name} is missing; {why}")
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
