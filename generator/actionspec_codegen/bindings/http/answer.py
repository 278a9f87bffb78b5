"""What an action makes of its upstream's answer: the `result` and `errors` of `http`."""

import re
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import ErrorMapping
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema, is_closed

from ...diagnostics import Place
from ...reading.placeholders import check_name
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar
from ...reading.yaml.read import Section
from . import language
from .templates import TemplateReader


def read_result(keys: Section, scope: Scope) -> dict[str, Any]:
    """The field of `Http` that says where the success is in the answer, if the spec gives it."""
    if "result" not in keys:
        return {}
    reader, node = scope.reader, keys["result"]
    known = len(reader.problems)
    result = TemplateReader(scope, answer=True).json(node)
    if len(reader.problems) > known:
        return {}
    if (success := scope.values.get("output")) is None:
        fix = "add `success`, or remove `result`"
        reader.report(node.place, "missing-key", "the action has no `success` to fill", fix)
    elif isinstance(node, Scalar) and not any(placeholders.names(result)):
        path = node.text if node.text.startswith(("body", "headers.")) else f"body.{node.text}"
        message = "this takes nothing from the answer"
        reader.report(node.place, "wrong-value", message, f'write "{{{path}}}"')
    elif isinstance(node, Map):
        _check_fields(node, success, "the success", scope)
    return {"result": result}


def _check_fields(node: Map, schema: Schema, what: str, scope: Scope) -> None:
    """Report a map that could never fit the object that it fills, at any depth."""
    reader, fields = scope.reader, schema.get("properties", {})
    if (types := SchemaNode(schema).types) and "object" not in types:
        fix = 'give one placeholder, such as "{body.items}"'
        reader.report(node.place, "wrong-value", f"{what} is not an object", fix)
        return
    given = reader.section(node, fields if is_closed(schema) else node.entries, what)
    for name in filter(given.lacks, schema.get("required", ())):
        message, fix = f"nothing fills `{name}`, which {what} needs", f'add `{name}: "{{body...}}"`'
        reader.report(node.place, "missing-key", message, fix)
    for name, inner in given.items():
        if isinstance(inner, Map) and isinstance(fields.get(name), dict):
            _check_fields(inner, fields[name], f"`{name}`", scope)


def read_errors(keys: Section, scope: Scope) -> dict[str, Any]:
    """The field of `Http` that maps statuses to declared errors."""
    mappings = {}
    for status, (key, node) in (keys.read("errors", scope.reader.entries) or {}).items():
        if not re.fullmatch("[345][0-9][0-9]", status):
            message = f"`{status}` is not a status from 300 to 599"
            scope.reader.report(key.place, "wrong-value", message, "write it as in `404: NotFound`")
        elif mapping := _error_mapping(node, scope):
            mappings[status] = mapping
    return {"errors": dict(sorted(mappings.items()))}


def _error_mapping(node: Node, scope: Scope) -> ErrorMapping | None:
    reader, templates = scope.reader, TemplateReader(scope, answer=True)
    keys = Section()
    if isinstance(node, Map):
        keys = reader.section(node, language.ERROR_MAPPING, "an error's mapping")
        if keys.lacks("error"):
            reader.report(node.place, "missing-key", "this names no `error`", "add `error`")
    else:
        keys["error"] = node
    name = keys.read("error", reader.text)
    if name is None or not _is_listed(name, keys["error"].place, scope):
        return None
    schema = scope.errors[name]
    declared = schema.get("properties", {})
    given = keys.read("fields", lambda map: reader.section(map, declared, f"the error `{name}`"))
    given = Section() if given is None else given
    for field in filter(given.lacks, declared):
        required = field in schema.get("required", ())
        _check_input_fills(field, declared[field], required, node.place, scope)
    fields = {field: templates.json(value) for field, value in given.items()}
    return ErrorMapping(error=name, fields=fields)


def _is_listed(name: str, place: Place, scope: Scope) -> bool:
    if name not in scope.values.get("errors", ()):
        fix = f"add `{name}` to the action's own `errors`"
        if name not in scope.errors:
            fix = scope.reader.suggest(name, scope.errors, "define it under `errors`, and list it")
        scope.reader.report(place, "unknown-error", f"the action does not list `{name}`", fix)
        return False
    return name in scope.errors


def _check_input_fills(
    field: str, schema: Schema, required: bool, place: Place, scope: Scope
) -> None:
    """Report an error's field that the input of the same name cannot fill."""
    if scope.fields is None:
        return
    problem = None
    if field not in scope.fields:
        problem = "no input has its name" if required else None
    elif use := check_name(field, place, scope, whole=True, readable=True):
        ours, theirs = SchemaNode(schema).types, SchemaNode(use.schema).types
        ours |= {"integer"} if "number" in ours else set()
        if use.optional and required:
            problem = "the input of its name is optional"
        elif ours and theirs and not ours & theirs:
            problem = "the input of its name has another type"
    if problem:
        fix = f'write `{{error: ..., fields: {{{field}: "{{body...}}"}}}}`, or change the field'
        message = f"nothing fills the error's field `{field}`: {problem}"
        scope.reader.report(place, "missing-key", message, fix)
