"""Compares an action's statements, as the database prepares them, with its contract."""

from collections.abc import Iterable, Iterator, Sequence

from ...contract import placeholders
from ...contract.databases import CONSTRAINT_KINDS, NO_ROW
from ...contract.queries import Query
from ...spelling import nearest
from .database import Database
from .driver import DatabaseError, Description, Interrupted, SqlType, Unreachable
from .plan import Plan
from .rows import FieldType

_BY_KIND = "; `unique`, `foreignKey` and `check` also match one that it does not name"


async def problems_of(plan: Plan, database: Database) -> list[str]:
    """A sentence for each mistake. Raises Unreachable or Interrupted if it cannot tell."""
    problems = []
    for number, query in enumerate(plan.queries, 1):
        found = list(query.problems(plan.input.node))
        found = found or await _of_statement(plan, query, database)
        problems += [f"in statement {number}, {p}" if plan.queries[1:] else p for p in found]
    if named := [name for name in plan.sql.errors if name not in (NO_ROW, *CONSTRAINT_KINDS)]:
        async with database.inspecting() as transaction:
            known = await transaction.constraint_names()
        problems += [
            f"`errors` has `{name}`, and the database reports no constraint by that name"
            + (_guess(name, known) or _BY_KIND)
            for name in named
            if name not in known
        ]
    return problems


async def _of_statement(plan: Plan, query: Query, database: Database) -> list[str]:
    async def describe(sql: str, parameters: int) -> Description:
        async with database.inspecting() as transaction:
            return await transaction.describe(sql, parameters, row_security=database.needs_caller)

    try:
        described = await describe(query.text, len(query.parameters))
        if described.conversions:
            plan.conversions[query.text] = described.conversions
        problems = [*described.problems, *_of_parameters(plan, query, described.parameters)]
        if database.engine == "sqlite":
            problems += await _of_text(plan, query, described, database)
        if plan.action.read_only and (described.writes or not described.columns):
            problems.append("it writes or locks rows, and the action is `readOnly`")
        if query is not plan.queries[-1]:
            return problems
        for row in plan.row_types:
            problems += _of_columns(row, described.columns)
        if (page := plan.sql.page) and plan.pager:
            problems += _of_keys([name for name, _ in page.keys], described.columns)
            if not problems:
                await describe(plan.pager.later, len(query.parameters) + 1 + len(page.by))
        return problems
    except (Unreachable, Interrupted):
        raise
    except DatabaseError as error:
        return [str(error)]


def _of_parameters(plan: Plan, query: Query, types: Sequence[SqlType | None]) -> Iterator[str]:
    for (name, use), kind in zip(query.parameters, types, strict=True):
        if kind is None or use != "value":
            continue
        is_field = placeholders.source(name, plan.input.node.fields) == ("field", name)
        field = plan.input.field(name) if is_field else None
        if not kind.takes or (field and not _fits(field, kind, "takes")):
            yield f"`{{{name}}}` cannot be sent as the type {kind.name}; {kind.advice}"


async def _of_text(
    plan: Plan, query: Query, described: Description, database: Database
) -> list[str]:
    """SQLite compares text by its characters, so "9" is over "10", and a time has many forms."""
    problems = []
    for index, (name, use) in enumerate(query.parameters):
        if use != "value" or name not in plan.input.node.fields:
            continue
        kinds, placeholder = (plan.input.field(name) or plan.input).kinds, f"{{{name}}}"
        if "decimal" in kinds and index in described.ordered_as_text:
            problems.append(
                f"SQLite would compare `{placeholder}` as text; keep amounts in integer cents, or "
                "CAST what it is compared with AS REAL"
            )
        if "date-time" in kinds:
            async with database.inspecting() as transaction:
                columns = await transaction.other_times(query.text, len(query.parameters), index)
            problems += [
                f"`{placeholder}` is text such as 2025-01-31T09:30:00Z, and `{column}` keeps times "
                f"in another form; write `datetime({placeholder})` for that of CURRENT_TIMESTAMP, "
                f"or `unixepoch({placeholder})` for seconds"
                for column in columns
            ]
    return problems


def _of_columns(row: FieldType, columns: Sequence[tuple[str, SqlType | None]]) -> Iterator[str]:
    names = [name for name, _ in columns]
    if not columns:
        yield "it gives no rows, and the success needs them; add RETURNING"
        return
    if not row.objects and len(columns) > 1:
        yield f"it gives {len(columns)} columns, and the success has room for one"
        return
    for index, (name, kind) in enumerate(columns):
        field = row.field(name) if row.objects else row
        if field and name in names[:index]:
            yield f"two columns are named `{name}`; rename one with AS"
        elif field and kind and not _fits(field, kind, "fills"):
            yield f"the column `{name}`, of type {kind.name}, cannot fill its field; {kind.advice}"
    unused = [name for name in names if row.field(name) is None]
    for name in dict.fromkeys(name for leaf in row.objects for name in leaf.fields):
        # A query may leave an optional field out, but not beside a column of nearly its name.
        if name not in names and (row.requires(name) or nearest(name, unused)):
            yield f"no column fills the field `{name}`{_guess(name, unused)}"


def _of_keys(keys: list[str], columns: Sequence[tuple[str, SqlType | None]]) -> Iterator[str]:
    types = dict(columns)
    for name in keys:
        if name not in types:
            yield f"`page.by` has `{name}`, and no column has that name{_guess(name, types)}"
        elif (kind := types[name]) and not kind.takes - {"object", "array"}:
            yield f"pages cannot go by `{name}`, of type {kind.name}"


def _fits(field: FieldType, kind: SqlType, direction: str) -> bool:
    suited: frozenset[str] = getattr(kind, direction)
    if "any" in field.kinds:
        return bool(suited)
    if kind.items is not None and "array" in field.kinds:
        # An array's type does not say how many dimensions it has.
        return _fits(field.items, kind.items, direction) or _fits(field.items, kind, direction)
    return bool(field.kinds & suited)


def _guess(name: str, known: Iterable[str]) -> str:
    return f"; did you mean `{guess}`?" if (guess := nearest(name, known)) else ""
