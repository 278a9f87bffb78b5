"""How many digits after the point a write keeps of each argument.

A parameter is plain `numeric` even if it is stored in a `numeric(10, 2)`, which rounds it silently.
Where an argument goes straight into a column, the plan shows a sample of it as it would be stored.
Where it does not, as through `unnest` or several rows of VALUES, the coarsest column that it may
reach sets the limit.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import asyncpg

from ...contract.queries import may_write_column, without_quotes
from .postgres_types import PostgresType
from .rows import Inexact

NO_PLAN = asyncpg.SyntaxOrAccessError, asyncpg.DataError, asyncpg.IntegrityConstraintViolationError
"""Not every statement has a plan, and made-up arguments may not suit one."""

_TIME = "04:44:44.444444"
_SAMPLES = {"numeric": "0." + "4" * 40, "time": _TIME, "timestamp": f"2004-04-14T{_TIME}"}
_SAMPLES["timestamptz"] = f"{_SAMPLES['timestamp']}Z"
_STORED_SAMPLE = re.compile(r"""['{"]*(?:0|[-\d :]+:44)(?:\.(4+))?[-+:\d]*["}']*(?:::.*)?""")
# A modifier holds a numeric's scale in its low 11 bits, with a sign, after a header of 4.
_COLUMNS = """
SELECT attname, coalesce(item.typname, base.typname),
       CASE WHEN modifier >= 0 AND coalesce(item.typname, base.typname) = 'numeric'
            THEN (((modifier - 4) & 2047) # 1024) - 1024 ELSE nullif(modifier, -1) END
FROM pg_catalog.pg_attribute
JOIN pg_catalog.pg_type own ON own.oid = atttypid
JOIN pg_catalog.pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
LEFT JOIN pg_catalog.pg_type item ON item.oid = base.typelem,
greatest(atttypmod, own.typtypmod) AS modifier
WHERE attrelid = ANY($1::oid[]) AND attnum > 0 AND attgenerated = ''
"""
_CAST = r"(?i:\s*::\s*(?:(?:numeric|decimal)\s*\(\d+\s*,|time\w*\s*\()\s*(-?\d+)\s*\))"
# A factor, a bound of a comparison and what the statement itself rounds are not stored as they are.
_BEFORE_A_VALUE = (
    r"(?:(?<!round)(?<!trunc)\(|(?<![<>!])=|[,+\[-]|\b(?:SELECT|DISTINCT|THEN|ELSE))\s*"
)
_AFTER_A_VALUE = r"(?!(?:::\w+)?\s*[*/<>])"


def blanks(types: Sequence[PostgresType]) -> list[Any]:
    """Arguments to plan with. True is for `{field?}`, so that the plan stores the field."""
    return [True if kind.name == "boolean" else None for kind in types]


async def scales_of(
    connection: Any, sql: str, types: Sequence[PostgresType], tables: list[int]
) -> dict[int, int]:
    """The limits, by the argument's index. `tables` are those that the statement writes to."""
    code, scales = without_quotes(sql, "postgres"), {}
    columns = [c for c in await connection.fetch(_COLUMNS, tables) if may_write_column(sql, c[0])]
    for index, kind in enumerate(types):
        base, marker = (kind.items or kind).name, rf"\${index + 1}\b"
        is_value = re.search(_BEFORE_A_VALUE + marker + _AFTER_A_VALUE, code, re.IGNORECASE)
        if base not in _SAMPLES or not is_value:
            continue
        reachable = [scale for _, of, scale in columns if of == base and scale is not None]
        found = (
            [int(scale) for scale in re.findall(marker + _CAST, code)]
            or await _in_plan(connection, sql, types, index, _SAMPLES[base])
            or reachable
        )
        # A negative scale rounds to tens or more, which only a whole number shows.
        if 0 in found and min(reachable, default=0) < 0:
            found += reachable if await _in_plan(connection, sql, types, index, "4") else []
        if found and min(found) < _digits(_SAMPLES[base].rstrip("Z")):
            scales[index] = min(found)
    return scales


async def _in_plan(
    connection: Any, sql: str, types: Sequence[PostgresType], index: int, sample: str
) -> list[int]:
    """The digits that each column keeps, of those that the argument goes straight into."""
    kind, blank, sampled = types[index], blanks(types), blanks(types)
    sampled[index] = kind.argument([sample] if kind.items else sample)
    await connection.execute("SAVEPOINT sample")
    try:
        explain = await connection.prepare(f"EXPLAIN (VERBOSE, FORMAT JSON) {sql}", name="")
        stored, usual = [
            Counter(_stored(json.loads(await explain.fetchval(*arguments))[0]["Plan"]))
            for arguments in (sampled, blank)
        ]
    except NO_PLAN:
        await connection.execute("ROLLBACK TO sample")
        return []
    return [len(m[1] or "") for m in map(_STORED_SAMPLE.fullmatch, stored - usual) if m]


def _stored(node: dict[str, Any], is_written: bool = False) -> Iterator[str]:
    """The expressions whose values a plan writes."""
    if is_written:
        yield from node.get("Output", ())
    passes_on = node["Node Type"] == "ModifyTable" or (is_written and "Output" not in node)
    for child in node.get("Plans", ()):
        yield from _stored(child, passes_on and child["Parent Relationship"] in ("Outer", "Member"))


def _digits(number: str) -> int:
    return len(number.partition(".")[2].rstrip("0"))


def check_scale(argument: Any, scale: int) -> None:
    if isinstance(argument, list):
        for item in argument:
            check_scale(item, scale)
        return
    is_number = isinstance(argument, Decimal)
    text = f"{argument:f}" if is_number else f".{getattr(argument, 'microsecond', 0):06}"
    if scale < 0 and Fraction(argument) % 10**-scale:
        raise Inexact(f"is no multiple of {10**-scale}, to which the database would round it")
    if _digits(text) > max(scale, 0):
        raise Inexact(f"has more digits after the point than the {scale} that the database keeps")
