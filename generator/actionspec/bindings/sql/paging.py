"""Keyset pagination: the query for one page of another, and the key at which the next starts."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import Any

from ...contract.databases import Page
from ...contract.queries import Query, identifier, marker
from ...schema.node import SchemaNode
from .driver import Result
from .rows import FieldType, Inexact, ResultMisfit

_ANY = FieldType(SchemaNode({}))


class Pager:
    """`first` and `later` take the query's parameters and then a limit. `later` then takes a key.

    The limit is one more than the page's size, and that row shows whether another page follows.
    """

    def __init__(self, query: Query, page: Page) -> None:
        engine, taken = query.engine, len(query.parameters)
        self._names = [name for name, _ in page.keys]
        keys = [
            (identifier(engine, name), descends, marker(engine, taken + 2 + index))
            for index, (name, descends) in enumerate(page.keys)
        ]
        order = "ORDER BY " + ", ".join(name + " DESC" * descends for name, descends, _ in keys)
        rows = f"SELECT * FROM (\n{query.text}\n) AS page"
        limited = f"{order} LIMIT {marker(engine, taken + 1)}"
        # The rank shows ties as the database sees them, which a collation may change.
        ranked = f"SELECT *, rank() OVER ({order}) AS _rank FROM"
        self.first = f"{ranked} ({rows} {limited}) AS page {order}"
        # With OR in place of UNION, SQLite would scan the table for the NULLs.
        hidden = "".join(f" UNION ALL {rows} WHERE {test}" for test in _hidden_by_null(keys))
        following = f"SELECT * FROM ({rows} WHERE {_after(keys)} {limited}) AS page"
        self.later = f"{ranked} ({following}{hidden}) AS page {limited}"

    def split(self, result: Result, size: int) -> tuple[Result, list[Any] | None]:
        """The page, and the key of its last row if more follow. Raises ResultMisfit."""
        *columns, ranks = result.columns
        names = result.names[:-1]
        keys = [columns[names.index(name)] for name in self._names]
        for name, values in zip(self._names, keys, strict=True):
            if None in values:
                raise ResultMisfit(f"pages go by the column `{name}`, which holds a NULL")
        if len(ranks) <= size:
            return replace(result, names=names, columns=columns), None
        if ranks[size - 1] == ranks[size]:
            listed = ", ".join(f"`{name}`" for name in self._names)
            raise ResultMisfit(f"pages go by {listed}, which two rows have in common")
        last = [_to_json(n, values[size - 1]) for n, values in zip(self._names, keys, strict=True)]
        columns = [values[:size] for values in columns]
        return replace(result, names=names, columns=columns, count=size), last


def key_arguments(key: list[Any]) -> list[Any]:
    return [base64.b64decode(part["bytes"]) if isinstance(part, dict) else part for part in key]


def _to_json(name: str, value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    try:
        if isinstance(value, dict):
            raise Inexact("is a JSON object")
        return format(value, "f") if isinstance(value, Decimal) else _ANY.convert(value)
    except Inexact as inexact:
        raise ResultMisfit(f"pages go by the column `{name}`, whose value {inexact}") from None


def _after(keys: Sequence[tuple[str, bool, str]]) -> str:
    """The condition for rows past a key, in a form that lets an index find the first of them."""
    condition = ""
    for descends, run in groupby(reversed(keys), key=lambda key: key[1]):
        names, _, markers = zip(*reversed(list(run)), strict=True)
        left, sign, right = f"({', '.join(names)})", "<" if descends else ">", ", ".join(markers)
        past = f"{left} {sign} ({right})"
        condition = f"{left} {sign}= ({right}) AND ({past} OR {condition})" if condition else past
    return condition


def _hidden_by_null(keys: Sequence[tuple[str, bool, str]]) -> list[str]:
    """Conditions for the rows that no comparison with a key selects, and so no page would show."""
    equal = [f"{name} = {value} AND " for name, _, value in keys]
    return [f"{''.join(equal[:n])}{key[0]} IS NULL" for n, key in enumerate(keys)]
