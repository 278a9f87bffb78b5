"""An action's `sql`: its statements, which must use its whole input, and what they answer."""

import re
from collections.abc import Collection
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.databases import (
    CONSTRAINT_KINDS,
    COUNT,
    CURSOR,
    DEFAULT_MAX_ROWS,
    NEXT,
    NO_ROW,
    RESULT_PARTS,
    ROW,
    ROWS,
    Page,
    Sql,
    Statement,
)
from actionspec.schema.from_text import kinds_of
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import is_closed
from actionspec.spelling import nearest

from ...reading.editor import closed, count, flag, listed, mapping, text
from ...reading.placeholders import check_name, check_placeholders
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from ...reading.yaml.read import Section
from .. import checks

_QUERY = text("One SQL statement. A placeholder, such as {id}, is a bound parameter.")
_STATEMENT = {"query": _QUERY, "optional": flag("Go on if it finds or changes no row.")}
_ONE_STATEMENT = {"anyOf": [_QUERY, closed(_STATEMENT, "query")]}
_PART = {"enum": list(RESULT_PARTS)}
_PAGE = {
    "by": listed("text", "Result columns, such as `placed desc`. Together they must be unique."),
    "size": {"anyOf": [count("The rows of a page.", 1), text('A placeholder: "{limit}".')]},
}
_KEYS: dict[str, Any] = {
    "database": text("Which database to use, if there are several."),
    "query": {
        "anyOf": [_ONE_STATEMENT, {"type": "array", "items": _ONE_STATEMENT, "minItems": 1}],
        "description": "One statement, or a list that runs in one transaction.",
    },
    "result": {
        "anyOf": [_PART, {"type": "object", "additionalProperties": _PART}],
        "description": "What the last statement gives the success, or each of its fields.",
    },
    "errors": mapping(
        text("A name from the action's `errors`."),
        "The error for `none`, `unique`, `foreignKey`, `check` or a constraint.",
    ),
    "maxRows": count("The most rows that a statement may find or change. By default, 1,000.", 1),
    "page": closed(_PAGE, *_PAGE) | {"description": "Keyset pagination. It adds `cursor`."},
}
SQL_SCHEMA = closed(_KEYS, "query") | {
    "description": "The statements that the action runs. Such an action has no handler."
}
_HINTS = dict.fromkeys(("statement", "statements", "queries"), "did you mean `query`?")
_HINTS |= {"timeout": "`timeout` is a key of the action", "limit": "did you mean `maxRows`?"}
_KINDS = {ROWS: {"array"}, COUNT: {"integer", "number"}, NEXT: {"string"}}
_EXAMPLE = '{shop: {engine: postgres, url: "{settings.database_url}"}}'


def read_sql(node: Node, scope: Scope) -> Sql | None:
    """The transaction, or None once its problems are reported."""
    reader = scope.reader
    known = len(reader.problems)
    if isinstance(node, Scalar) and node.text.strip():
        reader.report(node.place, "wrong-value", "`sql` is a mapping", "put this under `query:`")
        return None
    keys = reader.section(node, _KEYS, "`sql`", _HINTS)
    if not isinstance(node, Map):
        return None
    if keys.lacks("query"):
        fix = "add one, as in `query: SELECT id, name FROM customers`"
        reader.report(node.place, "missing-key", "`sql` has no `query`", fix)
    used: set[str | None] = set()
    statements = keys.read("query", lambda query: _statements(query, used, scope)) or []
    max_rows = keys.read("maxRows", lambda rows: _count(rows, scope)) or DEFAULT_MAX_ROWS
    page = keys.read("page", lambda page: _page(page, max_rows, used, scope))
    if len(reader.problems) == known:
        fields = {name for name in used if name}
        checks.check_input_is_used(fields, node.place, scope, "`sql`", "`query`", "JSON")
    result = _result(keys, node, scope)
    errors = keys.read("errors", lambda errors: _errors(errors, scope)) or {}
    name = checks.entry_name(keys, "database", node.place, scope, _EXAMPLE)
    if name and scope.public and scope.sections["databases"][name].needs_caller:
        message = f"the database `{name}` needs the caller, and a public action has none"
        fix = "write `caller: authenticated`, or use another database"
        reader.report(node.place, "public-caller", message, fix)
    if name is None or not statements or len(reader.problems) > known:
        return None
    if isinstance(keys["query"], Scalar) and result and ROW not in _parts(result):
        # A lone statement that answers with a list or a count may well find nothing.
        statements = [Statement(query=statements[0].query, optional=NO_ROW not in errors)]
    return Sql(
        database=name,
        statements=tuple(statements),
        result=result,
        errors=errors,
        max_rows=max_rows,
        page=page,
    )


def _statements(node: Node, used: set[str | None], scope: Scope) -> list[Statement]:
    reader, found = scope.reader, []
    items = node.items if isinstance(node, Seq) else [node]
    if not items:
        reader.report(node.place, "empty-value", "the list is empty", "add a statement")
    for item in items:
        keys = Section()
        if isinstance(item, Map):
            keys = reader.section(item, _STATEMENT, "a statement")
            if keys.lacks("query"):
                reader.report(item.place, "missing-key", "this has no `query`", "add `query`")
        else:
            keys["query"] = item
        if query := keys.read("query", lambda query: _query(query, used, scope)):
            found.append(Statement(query=query, optional=bool(keys.read("optional", reader.flag))))
    return found


def _query(node: Node, used: set[str | None], scope: Scope) -> str | None:
    if (query := scope.reader.trimmed(node)) is None or not isinstance(node, Scalar):
        return None
    for match in placeholders.PLACEHOLDER.finditer(node.text):
        if match[1] is not None:
            name, place = match[1].removesuffix("?"), node.part(match.start(), len(match[0]))
            use = check_name(name, place, scope, whole=True)
            used.add(name if use else nearest(name, scope.fields or ()))
            if use and name != match[1] and not use.optional:
                message = f"`{match[0]}` is always true, since `{name}` always has a value"
                fix = f"make `{use.key}` optional, with no default"
                scope.reader.report(place, "wrong-value", message, fix)
    return query


def _count(node: Node, scope: Scope, most: int = 10**9) -> int | None:
    wanted = f"a whole number from 1 to {most:,}"
    number = scope.reader.number(node, wanted, lambda n: 1 <= n <= most and n == int(n))
    return None if number is None else int(number)


def _page(node: Node, max_rows: int, used: set[str | None], scope: Scope) -> Page | None:
    reader = scope.reader
    keys = reader.section(node, _PAGE, "`page`")
    for key in filter(keys.lacks, _PAGE) if isinstance(node, Map) else ():
        fix = "write it as in `page: {by: [placed desc, id], size: 50}`"
        reader.report(node.place, "missing-key", f"`page` has no `{key}`", fix)
    if scope.values.get("readOnly") is False:
        message = "each page would repeat this action's writes"
        reader.report(node.place, "wrong-value", message, "write `readOnly: true`, or drop `page`")
    if CURSOR in (scope.fields or ()):
        message = f"`page` adds the input `{CURSOR}`, which the action declares too"
        reader.report(node.place, "duplicate-name", message, "remove or rename that field")
    by = [_sort_key(key) for key in keys.read("by", reader.names) or ()]
    if isinstance(keys.get("by"), Seq) and not by:
        reader.report(keys["by"].place, "empty-value", "the list is empty", "name a unique column")
    size = keys.read("size", lambda size: _size(size, max_rows, used, scope))
    return Page(by=tuple(by), size=size) if by and size else None


def _sort_key(written: str) -> str:
    match = re.fullmatch(r"(.*?)(?:\s+(?:asc|(desc)))?", written.strip(), re.IGNORECASE | re.DOTALL)
    assert match is not None
    return match[1] + (" desc" if match[2] else "")


def _size(node: Node, max_rows: int, used: set[str | None], scope: Scope) -> int | str | None:
    if not isinstance(node, Scalar) or placeholders.sole_placeholder(node.text) is None:
        return _count(node, scope, max_rows)
    for use in check_placeholders(node, scope):
        used.add(use.key if use.source == "field" else None)
        if use.optional or SchemaNode(use.schema).types - {"integer"}:
            fix = f"make `{use.key}` an `integer` that is required or has a default"
            scope.reader.report(use.place, "wrong-value", "a page always needs a size", fix)
    return node.text


def _result(keys: Section, sql: Node, scope: Scope) -> str | dict[str, str] | None:
    reader, node = scope.reader, keys.get("result")
    result: str | dict[str, str] | None = None
    known = len(reader.problems)
    if (output := scope.values.get("output")) is None:
        if node is not None:
            fix = "add `success`, or remove `result`"
            reader.report(node.place, "missing-key", "the action has no `success` to fill", fix)
    elif node is None:
        result = ROWS if kinds_of(SchemaNode(output)) - {"null"} == {"array"} else ROW
    elif isinstance(node, Map):
        result = _result_fields(node, SchemaNode(output), scope)
    else:
        result = _part(node, SchemaNode(output), "the success", scope)
    if len(reader.problems) == known and ("page" in keys) != (NEXT in _parts(result)):
        message = f"`page` and `{NEXT}` need each other"
        fix = 'give both, as in `result: {orders: "{rows}", next: "{next}"}`'
        reader.report((node or keys.get("page", sql)).place, "missing-key", message, fix)
    return result


def _result_fields(node: Map, success: SchemaNode, scope: Scope) -> dict[str, str]:
    reader = scope.reader
    if not kinds_of(success) & {"object", "any"}:
        fix = 'give one placeholder, such as "{rows}"'
        reader.report(node.place, "wrong-value", "the success is not an object", fix)
        return {}
    known = success.fields if is_closed(success.schema) else node.entries
    given, result = reader.section(node, known, "the success"), {}
    for name in filter(given.lacks, success.schema.get("required", ())) if node.entries else ():
        message, fix = f"nothing fills `{name}`, which the success needs", "add it here"
        reader.report(node.place, "missing-key", message, fix)
    for name, part in given.items():
        result[name] = _part(part, success.fields.get(name, SchemaNode({})), f"`{name}`", scope)
        if result[name] == NEXT and name in success.required:
            message = f"`{name}` is required, and the last page has no `{NEXT}`"
            reader.report(part.place, "wrong-value", message, f'declare it as "{name}?"')
    return result


def _part(node: Node, target: SchemaNode, what: str, scope: Scope) -> str:
    if isinstance(node, Map) and not node.entries:
        # The YAML loader has reported a placeholder without quotes.
        return ""
    part = scope.reader.choice(node, RESULT_PARTS) or ""
    if part in _KINDS and not kinds_of(target) & (_KINDS[part] | {"any"}):
        wanted = {ROWS: "a list", COUNT: "an integer", NEXT: "a string"}[part]
        message = f"`{part}` is {wanted}, and {what} is not"
        scope.reader.report(node.place, "wrong-value", message, "change one of them")
    return part


def _parts(result: str | dict[str, str] | None) -> Collection[str | None]:
    return result.values() if isinstance(result, dict) else [result]


def _errors(node: Node, scope: Scope) -> dict[str, str]:
    errors = {}
    for cause, (key, value) in scope.reader.entries(node).items():
        spelling = cause.lower().replace("_", "")
        for meant in (NO_ROW, *CONSTRAINT_KINDS):
            if cause != meant and spelling == meant.lower():
                message = f"`{cause}` would be the name of a constraint"
                scope.reader.report(key.place, "wrong-value", message, f"did you mean `{meant}`?")
        name = scope.reader.text(value)
        if name is not None and checks.is_listed_error(name, value.place, scope):
            errors[cause] = name
            for field in scope.errors[name].get("properties", ()):
                fix = "name the field like an input, or make it optional"
                checks.check_input_fills(name, field, value.place, scope, fix)
    return dict(sorted(errors.items()))
