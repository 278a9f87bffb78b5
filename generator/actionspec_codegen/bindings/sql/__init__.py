"""The `sql` binding: an action that is a transaction on a database named under `databases`."""

from actionspec.contract import Action
from actionspec.contract.databases import CURSOR, DEFAULT_MAX_ROWS, Database

from ...markdown import code, codes
from ...reading.scope import Scope
from ..protocol import ActionKey, AddedFields, Binding, TopLevelKey
from . import review
from .databases import DATABASES_SCHEMA, read_databases
from .statements import SQL_SCHEMA, read_sql

_CURSOR = {
    "type": "string",
    "maxLength": 2**16,
    "description": "To get the next page, the cursor that the last gave, with the same arguments.",
}


def _describe(name: str, action: Action) -> str:
    sql = action.sql
    assert sql is not None
    # A lone statement is `optional` by its result, which the spec's author never wrote.
    statements = ", then ".join(
        _quoted(each.query) + (" (optional)" if each.optional and sql.statements[1:] else "")
        for each in sql.statements
    )
    facts = [f"{statements} on the database {code(sql.database)}"]
    if sql.page:
        facts.append(f"pages of {code(str(sql.page.size))} rows, by {codes(sql.page.by)}")
    if sql.max_rows != DEFAULT_MAX_ROWS:
        facts.append(f"at most {sql.max_rows:,} rows")
    facts += [f"fails with {code(error)} on {code(cause)}" for cause, error in sql.errors.items()]
    return "; ".join(facts)


def _quoted(query: str) -> str:
    # On one line, a comment would seem to take in the rest of its statement.
    return code(query.replace("\n", " ⏎ " if "--" in query else " "))


def _describe_database(database: Database) -> str:
    sets = (f"; sets {code(name)} to {code(value)}" for name, value in database.set.items())
    return f"{database.engine}, at {code(database.url)}{''.join(sets)}"


def _added_fields(scope: Scope) -> AddedFields:
    sql = scope.values.get("sql")
    return AddedFields(input={CURSOR: _CURSOR} if sql and sql.page else {})


DATABASES = TopLevelKey(
    "databases",
    DATABASES_SCHEMA,
    read_databases,
    describe=_describe_database,
    changes=review.database_changes,
    errors=["UpstreamFailed"],
    extras=lambda database: ["postgres"] if database.engine == "postgres" else [],
)
SQL = Binding(
    describe=_describe,
    key=ActionKey(SQL_SCHEMA, read_sql),
    sections=(DATABASES,),
    added_fields=_added_fields,
    errors=lambda action: ["ResultTooLarge"],
    has_default_timeout=True,
    diff_rules=review.DIFF_RULES,
    changes=review.statement_changes,
    destination=review.destination,
    as_written=review.as_written,
    routing_templates=lambda contract: [
        database.model_dump() for database in contract.databases.values()
    ],
    lint_rules=review.LINT_RULES,
    lint=review.lint,
)
