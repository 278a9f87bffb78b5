"""Which arguments SQLite would convert, to store them or to compare them.

SQLite converts a value to its column's affinity before even a trigger sees it, and does not say
which column takes a parameter. So this reads that from a statement which SQLite has accepted.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile
from typing import TypeAlias

from ...contract.queries import may_write_column, without_quotes
from .driver import Conversion

_Terms: TypeAlias = "tuple[str | _Terms, ...]"
"""Tokens in upper case. What parentheses hold is nested, as is a CASE expression."""

_FLOAT_TYPE = re.compile("REAL|FLOA|DOUB|NUM|DEC|MONEY")
_CLAUSES = {"FROM", "WHERE", "GROUP", "ORDER", "LIMIT", "ON", "RETURNING"}
_CLAUSES |= {"UNION", "INTERSECT", "EXCEPT"}
_OPERATORS = {"=", "<", ">", "!", "IS", "NOT", "DISTINCT", "IN", "BETWEEN"}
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
    numeric = {name.upper() for name, kind in columns if _affinity(kind) in ("numeric", "real")}
    return {
        index: "compared"
        for one, other in _compared(_parse(sql))
        if numeric.intersection(_names((one,)))
        for index in _parameters((other,))
    }


def _compared(terms: _Terms) -> Iterator[tuple["str | _Terms", "str | _Terms"]]:
    """The two sides of each comparison, in both orders, and without a column's table."""
    operands: list[str | _Terms] = []
    for n, term in enumerate(terms):
        if isinstance(term, tuple):
            yield from _compared(term)
        if isinstance(term, tuple) and n and terms[n - 1] in _CHOOSERS:
            operands[-1] = terms[n - 1 : n + 1]
        elif "." not in terms[n : n + 2]:
            operands.append(term)
    for n, term in enumerate(operands):
        operators = list(takewhile(_OPERATORS.__contains__, operands[n + 1 : n + 4]))
        if term in _OPERATORS or not operators:
            continue
        start = n + 1 + len(operators)
        others = operands[start : start + (3 if "BETWEEN" in operators else 1) : 2]
        if "IN" in operators and others:
            others = list(others[0])
        for other in others:
            yield from ((term, other), (other, term))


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
