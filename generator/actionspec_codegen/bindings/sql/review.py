"""The diff and lint rules of `sql` and `databases`. Whose rows are reached is `security`."""

from collections.abc import Iterator
from typing import Any

from actionspec.contract import Action, Contract, placeholders
from actionspec.contract.databases import Database, Engine, Statement
from actionspec.contract.queries import Query, compact, without_quotes
from actionspec.schema.node import SchemaNode

from ...findings import Finding, Rule, Where
from ...quoting import code, series
from ...word_diff import rewording
from ..changes import (
    ANSWER_MAPPING_CHANGED,
    CALLER_PLACEHOLDER_CHANGED,
    DESTINATION_CHANGED,
    changed,
    differences,
    entry_changes,
)
from ..protocol import ReadPackageFile

STATEMENT_CHANGED = Rule("statement-changed", "caution")
DATABASE_ADDED = Rule("database-added", "security")
DATABASE_REMOVED = Rule("database-removed", "safe")
DIFF_RULES = {STATEMENT_CHANGED, DATABASE_ADDED, DATABASE_REMOVED}

FAULTY_STATEMENT = Rule("faulty-statement", "error")
TENANT_UNUSED = Rule("tenant-unused", "warning")
DATABASE_URL_NOT_SECRET = Rule("database-url-not-secret", "warning")
LINT_RULES = [FAULTY_STATEMENT, TENANT_UNUSED, DATABASE_URL_NOT_SECRET]

_QUERY = ("sql", "query")
_KEY_RULES = {"database": DESTINATION_CHANGED, "maxRows": STATEMENT_CHANGED}
_KEY_RULES |= {"page": STATEMENT_CHANGED}


def statement_changes(was: Action, now: Action, old: Contract, new: Contract) -> Iterator[Finding]:
    assert was.sql is not None and now.sql is not None
    old_keys, new_keys = (as_written(action) | {"statements": None} for action in (was, now))
    for keys, before, after in differences(old_keys, new_keys):
        rule = _KEY_RULES.get(keys[0], ANSWER_MAPPING_CHANGED)
        yield changed(rule, ("sql", *keys), before, after)
    engines = old.databases[was.sql.database].engine, new.databases[now.sql.database].engine
    olds = [_as_reviewed(statement, engines[0]) for statement in was.sql.statements]
    news = [_as_reviewed(statement, engines[1]) for statement in now.sql.statements]
    if olds == news:
        return
    message = f"`sql.query` {rewording(' ; '.join(olds), ' ; '.join(news)).wording}"
    callers = [
        {name for text in texts for name in _callers(text, engine)}
        for texts, engine in zip((olds, news), engines, strict=True)
    ]
    if gone := sorted(callers[0] - callers[1]):
        message += f". It no longer uses {series([code(f'{{{name}}}') for name in gone])}"
    guarded = [[text for text in texts if "{caller." in text] for texts in (olds, news)]
    rule = STATEMENT_CHANGED if guarded[0] == guarded[1] else CALLER_PLACEHOLDER_CHANGED
    where: Where = "action" if rule is STATEMENT_CHANGED else "access"
    yield Finding(rule, where, message, facts=[olds, news], keys=_QUERY)


def _as_reviewed(statement: Statement, engine: Engine) -> str:
    """Its text without layout. Making a statement optional can lift a guard, so that counts too."""
    return ("(optional) " if statement.optional else "") + compact(statement.query, engine)


def _callers(query: str, engine: Engine) -> set[str]:
    names = placeholders.names(without_quotes(query, engine))
    return {name for name in names if name.startswith("caller.")}


def database_changes(old: Contract, new: Contract) -> Iterator[Finding]:
    rules = dict.fromkeys(("url", "engine"), DESTINATION_CHANGED), DATABASE_ADDED, DATABASE_REMOVED
    return entry_changes("database", old.databases, new.databases, *rules)


def destination(action: Action) -> str:
    assert action.sql is not None
    statements = " ; ".join(statement.query for statement in action.sql.statements)
    return f"{code(' '.join(statements.split()), None)} on {code(action.sql.database)}"


def as_written(action: Action) -> dict[str, Any]:
    assert action.sql is not None
    return action.sql.model_dump(by_alias=True, exclude_none=True, mode="json")


def lint(contract: Contract, read: ReadPackageFile) -> Iterator[Finding]:
    settings = SchemaNode(contract.settings or {}).fields
    for database in contract.databases.values():
        setting = (placeholders.sole_placeholder(database.url) or "").removeprefix("settings.")
        if database.engine == "postgres" and setting and not settings[setting].reaches_secret:
            message = f"the URL in {code(setting)} may hold a password. Add `secret: true`"
            yield Finding(DATABASE_URL_NOT_SECRET, "settings", message, keys=("settings", setting))
    for name, action in contract.actions.items():
        if action.sql is None:
            continue
        database = contract.databases[action.sql.database]
        for number, statement in enumerate(action.sql.statements, 1):
            which = f"statement {number}" if action.sql.statements[1:] else "the statement"
            query = Query(statement.query, database.engine)
            for problem in query.problems(SchemaNode(action.input)):
                message = f"in {which}, {problem}"
                yield Finding(FAULTY_STATEMENT, "action", message, action=name, keys=_QUERY)
            if _ignores_tenant(statement, database, contract.server.tenant):
                message = f"{which} reaches the rows of every tenant. Filter by `{{caller.tenant}}`"
                yield Finding(TENANT_UNUSED, "access", message, action=name, keys=_QUERY)


def _ignores_tenant(statement: Statement, database: Database, tenant: str | None) -> bool:
    sources = set(placeholders.names(tenant))
    used = _callers(statement.query, database.engine) | set(placeholders.names(database.set))
    return placeholders.uses_caller(tenant) and "caller.tenant" not in used and not sources <= used
