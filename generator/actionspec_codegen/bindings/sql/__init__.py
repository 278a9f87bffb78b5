"""The `sql` binding: an action that is a transaction on a database named under `databases`."""

from actionspec.contract import Action
from actionspec.contract.databases import CURSOR

from ... import markdown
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
    assert action.sql is not None
    queries = (statement.query for statement in action.sql.statements)
    # On one line, a comment would seem to take in the rest of its statement.
    texts = (
        " ".join(query.replace("\n", " ⏎ " if "--" in query else " ").split()) for query in queries
    )
    statements = ", then ".join(map(markdown.code, texts))
    return f"{statements} on the database {markdown.code(action.sql.database)}"


def _added_fields(scope: Scope) -> AddedFields:
    sql = scope.values.get("sql")
    return AddedFields(input={CURSOR: _CURSOR} if sql and sql.page else {})


DATABASES = TopLevelKey(
    "databases",
    DATABASES_SCHEMA,
    read_databases,
    describe=lambda database: f"{database.engine}, at {markdown.code(database.url)}",
    changes=review.database_changes,
    errors=["UpstreamFailed"],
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
