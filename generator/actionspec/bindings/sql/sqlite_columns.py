"""Which arguments SQLite would convert, to store them or to compare them.

SQLite converts a value to its column's affinity before even a trigger sees it, and does not say
which column takes a parameter. So this reads that from a statement which SQLite has accepted.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import groupby, takewhile
from typing import TypeAlias

from ...contract.queries import may_write_column, without_quotes
from .driver import Conversion

_Terms: TypeAlias = "tuple[str | _Terms, ...]"
"""Tokens in upper case. What parentheses hold is nested, as is a CASE expression."""

_FLOAT_TYPE = re.compile("REAL|FLOA|DOUB|NUM|DEC|MONEY")
_CLAUSES = {"FROM", "WHERE", "GROUP", "ORDER", "LIMIT", "ON", "RETURNING"}
_CLAUSES |= {"UNION", "INTERSECT", "EXCEPT"}
_OPERATORS = {"=", "<", ">", "!", "IS", "NOT", "DISTINCT", "IN", "BETWEEN"}
_BETWEEN_OPERANDS = (
    _OPERATORS | _CLAUSES | {",", "AND", "OR", "AS", "BY", "HAVING", "SELECT", "SET"}
)
_BETWEEN_OPERANDS |= {"CASE", "WHEN", "THEN", "ELSE", "ASC", "DESC", "DO"}
_BETWEEN_OPERANDS |= {"JOIN", "LEFT", "RIGHT", "FULL", "INNER", "CROSS", "NATURAL"}
# The arguments that each of these functions may give back unchanged.
_CHOOSERS = {
    "COALESCE": slice(None),
    "IFNULL": slice(None),
    "NULLIF": slice(1),
    "IIF": slice(1, None),
}


def names_a_float_column(sql: str, columns: Sequence[tuple[str, str]]) -> bool:
    """Whether a write may reach such a column, among these names and declared types."""
    return any(_FLOAT_TYPE.search(kind) and may_write_column(sql, name) for name, kind in columns)


def conversions(sql: str, columns: Sequence[tuple[str, str]]) -> dict[int, Conversion]:
    """By index, the parameters that a write assigns to a column with a numeric affinity."""
    affinities = {name.upper(): _affinity(declared) for name, declared in columns}
    found: dict[int, Conversion] = {}
    for column, expression in _assignments(_parse(sql), list(affinities)):
        if affinity := affinities.get(column):
            stays = ("real",) if affinity != "text" else ("real", "numeric")
            found |= {n: affinity for n in _parameters(expression) if found.get(n) not in stays}
    return found


def comparisons(sql: str, columns: Sequence[tuple[str, str]]) -> dict[int, Conversion]:
    """By index, the parameters that are compared with a column of numbers, of those read."""
    numeric = _numeric(columns)
    return {n: "compared" for n, other, _ in _compared(_parse(sql)) if _column(other) in numeric}


def ordered_as_text(sql: str, columns: Sequence[tuple[str, str]]) -> set[int]:
    """The parameters that `<` or `>` compares with something that does not make numbers of them."""
    terms = _parse(sql)
    numeric = _numeric(columns) - set(_aliases(terms))

    def converts(other: _Terms) -> bool:
        match other:
            case ["CAST", tuple(cast)]:
                return _affinity(str(_split(cast, {"AS"})[-1][0])) in ("numeric", "real")
        return _column(other) in numeric

    return {n for n, other, orders in _compared(terms) if orders and not converts(other)}


def columns_met(sql: str, own_columns: Sequence[tuple[str, str]]) -> set[tuple[int, str]]:
    """Each parameter's index, with the name of a column that stores it or is compared with it."""
    terms = _parse(sql)
    assigned = _assignments(terms, [name.upper() for name, _ in own_columns])
    stored = {(n, column) for column, value in assigned for n in _parameters(value)}
    return stored | {(n, column) for n, other, _ in _compared(terms) if (column := _column(other))}


def _numeric(columns: Sequence[tuple[str, str]]) -> set[str]:
    return {name.upper() for name, kind in columns if _affinity(kind) in ("numeric", "real")}


def _compared(terms: _Terms) -> Iterator[tuple[int, _Terms, bool]]:
    """Each parameter on one side of a comparison, the other side, and whether it is an ordering."""
    for term in terms:
        if isinstance(term, tuple):
            yield from _compared(term)
    runs = [tuple(run) for _, run in groupby(terms, _BETWEEN_OPERANDS.__contains__)]
    for n, operator in enumerate(runs[1:-1], 1):
        if not _OPERATORS.issuperset(operator):
            continue
        left, rights = runs[n - 1], runs[n + 1 : n + (4 if "BETWEEN" in operator else 2) : 2]
        if "IN" in operator:
            rights = _items(rights[0])
        orders = "BETWEEN" in operator or ("<" in operator) != (">" in operator)
        for right in rights:
            for one, other in zip(_items(left), _items(right), strict=False):
                yield from ((index, other, orders) for index in _parameters(one))
                yield from ((index, one, orders) for index in _parameters(other))


def _items(expression: _Terms) -> list[_Terms]:
    """The parts of `(a, b)`, or else the expression, without any parentheses around it."""
    match expression:
        case [tuple(inner)] if inner[:1] not in (("CASE",), ("SELECT",)):
            return _split(inner, {","})
    return [expression]


def _column(expression: _Terms) -> str | None:
    """Its name without its table, if an expression is nothing but a column."""
    path = _until(expression, {"COLLATE"})
    is_name = len(path) % 2 and set(path[1::2]) <= {"."}
    return next(iter(_names(path[-1:])), None) if is_name else None


def _aliases(terms: _Terms) -> Iterator[str]:
    """The names that subqueries give to other values, which hide the columns of those names."""
    for inner in (term for term in terms if isinstance(term, tuple)):
        yield from _aliases(inner)
        for value, word, name in zip(inner, inner[1:], inner[2:], strict=False):
            if word == "AS" and value != name:
                yield from _names((name,))


def _affinity(declared: str) -> Conversion | None:
    """SQLite's rules, in its order. INTEGER stores values just as NUMERIC does."""
    if "INT" in declared:
        return "numeric"
    if re.search("CHAR|CLOB|TEXT", declared):
        return "text"
    if not declared or "BLOB" in declared:
        return None
    return "real" if re.search("REAL|FLOA|DOUB", declared) else "numeric"


def _parse(sql: str) -> _Terms:
    groups: list[list[str | _Terms]] = [[]]
    previous = ""
    for match in re.finditer(r"'+|\??[\w$]+|\S", without_quotes(sql, "sqlite")):
        token = sql[match.start() : match.end()].upper()
        # A column may be named `end`, and then stands where an operand must.
        is_operand = re.fullmatch(r"CASE|WHEN|THEN|ELSE|AND|OR|NOT|IS|[-+*/|.<=>]", previous)
        ends_case = token == "END" and groups[-1][:1] == ["CASE"] and not is_operand
        if token in ("(", "CASE"):
            groups.append([] if token == "(" else [token])
        elif (token == ")" or ends_case) and groups[1:]:
            closed = tuple(groups.pop())
            groups[-1].append(closed)
        elif (previous, token) != ("DISTINCT", "FROM"):
            groups[-1].append(token)
        previous = token
    return tuple(groups[0])


def _assignments(terms: _Terms, all_columns: list[str]) -> Iterator[tuple[str, _Terms]]:
    """Each column that an INSERT or a SET names, with an expression that it is given."""
    targets: list[tuple[list[str], _Terms]] = []
    if "INTO" in terms:
        rest = terms[terms.index("INTO") :]
        listed = [t for t in _until(rest, {"VALUES", "SELECT", "WITH"}) if isinstance(t, tuple)]
        targets.append((_names(listed[0]) if listed else all_columns, rest))
    for clause in _split(terms, {"SET"})[1:]:
        for assignment in filter(None, _split(_until(clause, _CLAUSES), {","})):
            target, value = assignment[0], assignment[2:]
            if isinstance(target, str):
                targets.append((_names((target,)), ("SELECT", *value)))
            elif value and isinstance(row := value[0], tuple):
                targets.append((_names(target), row if "SELECT" in row else ("VALUES", row)))
    for names, source in targets:
        for expressions in _rows(source):
            if len(expressions) == len(names):
                yield from zip(names, expressions, strict=True)


def _rows(terms: _Terms) -> Iterator[list[_Terms]]:
    """The expressions of each row of VALUES, and of each SELECT."""
    for clause in _split(terms, {"VALUES"})[1:]:
        rows = _until(clause, _CLAUSES)
        yield from (_split(row, {","}) for row in rows if isinstance(row, tuple))
    for clause in _split(terms, {"SELECT"})[1:]:
        selected = clause[1:] if clause[:1] in (("DISTINCT",), ("ALL",)) else clause
        yield _split(_until(selected, _CLAUSES), {","})


def _parameters(expression: _Terms) -> Iterator[int]:
    """The parameters that may be an expression's value, with nothing computed from them."""
    choices: list[_Terms] = []
    match _until(expression, {"AS", "COLLATE"}):
        case [str(marker)] | [str(marker), str()] if re.fullmatch(r"\?\d+", marker):
            yield int(marker[1:]) - 1
        case [str(function), tuple(arguments)] if function in _CHOOSERS:
            choices = _split(arguments, {","})[_CHOOSERS[function]]
        case [tuple(inner)] if inner[:1] == ("CASE",):
            choices = [_until(part, {"WHEN"}) for part in _split(inner, {"THEN", "ELSE"})[1:]]
        case [tuple(inner)]:
            choices = [row[0] for row in _rows(inner)] or [inner]
    for choice in choices:
        yield from _parameters(choice)


def _names(terms: _Terms) -> list[str]:
    names = [term for term in terms if isinstance(term, str) and term != ","]
    return [n[1:-1].replace(n[0] * 2, n[0]) if n[0] in "`[\"'" else n for n in names]


def _until(terms: _Terms, ends: Container[str]) -> _Terms:
    return tuple(takewhile(lambda term: term not in ends, terms))


def _split(terms: _Terms, separators: Container[str]) -> list[_Terms]:
    cuts = [index for index, term in enumerate(terms) if term in separators]
    return [terms[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(terms)], strict=True)]
