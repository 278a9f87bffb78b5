"""What an action makes of its upstream's answer: `result`, `omit`, `failWhen` and `errors`."""

import re
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import SPREAD, ErrorMapping, FailWhen, names_the_answer
from actionspec.schema.node import SchemaNode
from actionspec.schema.paths import first_unknown, is_required
from actionspec.schema.walk import Schema, is_closed

from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar
from ...reading.yaml.read import Section
from .. import checks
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
        path = node.text if names_the_answer(node.text) else f"body.{node.text}"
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
    given = reader.section(node, [*fields, SPREAD] if is_closed(schema) else node.entries, what)
    if SPREAD in given and not _is_part_of_answer(given[SPREAD]):
        reader.expected(given[SPREAD], 'one placeholder for an object, such as "{body}"')
    for name in () if SPREAD in given else filter(given.lacks, schema.get("required", ())):
        message, fix = f"nothing fills `{name}`, which {what} needs", f'add `{name}: "{{body...}}"`'
        reader.report(node.place, "missing-key", message, fix)
    for name, inner in given.items():
        if isinstance(inner, Map) and isinstance(fields.get(name), dict):
            _check_fields(inner, fields[name], f"`{name}`", scope)


def _is_part_of_answer(node: Node) -> bool:
    name = placeholders.sole_placeholder(node.text) if isinstance(node, Scalar) else None
    return names_the_answer(name or "")


def read_omit(keys: Section, scope: Scope) -> dict[str, Any]:
    """The field of `Http` that lists the paths to drop from the result."""
    paths = keys.read("omit", scope.reader.names) or {}
    for path, place in paths.items():
        if problem := _omit_problem(path, keys.get("result"), scope):
            scope.reader.report(place, "wrong-value", *problem)
    return {"omit": tuple(sorted(paths))}


def _omit_problem(path: str, result: Node | None, scope: Scope) -> tuple[str, str] | None:
    """A path that is not declared is no problem, since omitting it also keeps it out of notes."""
    if "output" not in scope.values:
        return "the action has no `success` to omit this from", "add `success`, or remove `omit`"
    success = SchemaNode(scope.values["output"])
    if re.search(r"\[\*?\]|\*|^\$?\.|\.$|\.\.|[{}]", path):
        return f"`{path}` is not a path", "join keys with dots, as in `items.metadata.labels`"
    if is_required(success, path):
        return f"the success requires `{path}`", "make that field optional, or remove it"
    is_picked = isinstance(result, Map) and SPREAD not in result.entries
    unknown = first_unknown(success, path) if is_picked or path.startswith("body.") else None
    if unknown and not unknown[0]:
        fix = "a path starts at the result, with one of " + ", ".join(unknown[1])
        return f"the result has no `{path}`", fix
    return None


def read_fail_when(node: Node, scope: Scope) -> FailWhen | None:
    reader, templates = scope.reader, TemplateReader(scope, answer=True)
    keys = reader.section(node, language.FAIL_WHEN, "`failWhen`", {"equals": "did you mean `is`?"})
    if isinstance(node, Map) and keys.lacks("field"):
        fix = 'add one, as in `field: "{body.error}"`'
        reader.report(node.place, "missing-key", "`failWhen` has no `field`", fix)
    if "field" not in keys or templates.is_unquoted_placeholder(field := keys["field"]):
        return None
    if not _is_part_of_answer(field):
        reader.expected(field, 'one placeholder for a part of the answer, such as "{body.ok}"')
        return None
    given = {"field": templates.text(field), "reason": keys.read("reason", templates.text)}
    return FailWhen.model_validate(
        given | ({"is": reader.json(keys["is"])} if "is" in keys else {})
    )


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
    if name is None or not checks.is_listed_error(name, keys["error"].place, scope):
        return None
    schema = scope.errors[name]
    declared = schema.get("properties", {})
    given = keys.read("fields", lambda map: reader.section(map, declared, f"the error `{name}`"))
    given = Section() if given is None else given
    for field in filter(given.lacks, declared):
        fix = f'write `{{error: ..., fields: {{{field}: "{{body...}}"}}}}`, or change the field'
        checks.check_input_fills(name, field, node.place, scope, fix)
    fields = {field: templates.json(value) for field, value in given.items()}
    return ErrorMapping(error=name, fields=fields)
