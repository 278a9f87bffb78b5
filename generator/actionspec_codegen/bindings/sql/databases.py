"""The `databases` of a spec: which engine each has, and where it is."""

import re
from typing import Any, get_args

from actionspec.contract import placeholders
from actionspec.contract.databases import Database, Engine

from ...reading.editor import closed, mapping, text
from ...reading.placeholders import check_placeholders
from ...reading.scope import Scope
from ...reading.yaml.nodes import Entry, Map, Node

_KEYS: dict[str, Any] = {
    "engine": {"enum": list(get_args(Engine)), "description": "Which database it is."},
    "url": text('A postgresql:// URL, or the path of a SQLite file: "{settings.database_url}".'),
    "set": mapping(
        text('A value, such as "{caller.tenant}".'),
        "PostgreSQL parameters for each transaction, as for row-level security.",
    ),
}
DATABASES_SCHEMA = mapping(
    closed(_KEYS, "engine", "url"), "The databases that actions and handlers use."
)
_HINTS = dict.fromkeys(("path", "file", "dsn", "host"), "did you mean `url`?")
_HINTS |= dict.fromkeys(("driver", "kind", "type"), "did you mean `engine`?")
_IN_A_SETTING = 'write "{settings.database_url}", and give that setting `secret: true`'


def read_databases(node: Node, scope: Scope) -> dict[str, Database]:
    """Each database by name. One with a problem is kept, so that its actions do not miss it."""
    entries = scope.reader.entries(node)
    return {name: _database(entry, scope) for name, entry in sorted(entries.items())}


def _database(entry: Entry, scope: Scope) -> Database:
    reader = scope.reader
    keys = reader.section(entry.value, _KEYS, "a database", _HINTS)
    reader.require(entry.value, keys, ["engine", "url"], f"the database `{entry.key.text}`")
    engine: Any = keys.read("engine", lambda node: reader.choice(node, get_args(Engine)))
    parameters = keys.read("set", reader.entries) or {}
    if parameters and engine == "sqlite":
        fix = "use the placeholder in each statement instead"
        reader.report(keys["set"].place, "wrong-value", "SQLite has no parameters to set", fix)
    return Database(
        engine=engine or "postgres",
        url=keys.read("url", lambda node: _url(node, engine, scope)) or "",
        set={name: _template(value, scope) for name, (_, value) in parameters.items()},
    )


def _template(node: Node, scope: Scope) -> str:
    if isinstance(node, Map) and not node.entries:
        # The YAML loader has reported a placeholder without quotes.
        return ""
    if (template := scope.reader.trimmed(node)) is not None:
        check_placeholders(node, scope)
    return template or ""


def _url(node: Node, engine: str | None, scope: Scope) -> str:
    url, problem = _template(node, scope), None
    if placeholders.uses_caller(url):
        problem = "all callers share a database's connections", "put the caller in `set`"
    elif re.search(r"://[^/@]*:[^/@{][^/@]*@|[?&]password=[^{]", url):
        problem = "this URL holds a password", _IN_A_SETTING
    elif engine == "postgres" and url and not url.startswith(("{", "postgres://", "postgresql://")):
        problem = "this is not a postgresql:// URL", _IN_A_SETTING
    elif engine == "sqlite" and re.match(r"(sqlite|file):|:memory:$", url):
        problem = "for SQLite, `url` is the path of a file", "write it as in `data/shop.sqlite`"
    if problem:
        scope.reader.report(node.place, "bad-url", *problem)
    return url
