"""A database's tables as a spec: a type for each, and the actions that read and write its rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from actionspec.contract.databases import CURSOR, Engine
from actionspec.spelling import names_a_credential, words

from ... import names
from ...sources.errors import SourceError
from ..draft import Draft, literal
from .catalog import Column, Table, quoted

_COMMENT = "Imported from a database. This file is now yours to edit."
_PAGE_SIZE = {"type": "integer", "minimum": 1, "maximum": 200, "default": 50}
_OFFSET = {"type": "integer", "minimum": 0, "default": 0}
_OWN_INPUTS = (CURSOR, "limit", "offset")
_TENANT = "{caller.tenant}"
_STORED_FORMS = frozenset(
    {"digest", "salt", "hash", "hashed", "encrypted", "enc", "ciphertext", "md5", "sha1", "sha256"}
    | {"seed", "key", "code", "codes"}
)
"""The words that may follow a credential's name in a column's, as in `password_digest`."""
_STORED_CREDENTIAL = re.compile(
    r"pin|.*\b(pass|pw|passcode|salt|secrets|session (key|data)"
    r"|(recovery|backup|reset|verification|activation|remember|mfa) ((code|key)s?|digest))"
)


@dataclass(frozen=True)
class Choices:
    """The options of `codegen import` that apply to a database."""

    caller: str
    only: Sequence[str] = ()
    tenant_column: str | None = None
    writes: bool = False


def draft_from_tables(tables: list[Table], engine: Engine, name: str, choices: Choices) -> Draft:
    """Raises SourceError if the choices leave no table."""
    draft = Draft(_COMMENT, {"name": name}, writes={"readOnly": False, "approval": "always"})
    if tenant := choices.tenant_column:
        draft.server["tenant"] = f"{{caller.claims.{_field_name(tenant)}}}"
        draft.note(f"the tenant is the token's claim `{tenant}`; if not, change `server.tenant`")
    about = "A postgresql:// URL." if engine == "postgres" else "The path of the SQLite file."
    draft.sections["settings"] = {
        "database_url": {"type": "string", "secret": True, "description": about}
    }
    draft.sections["databases"] = {"main": {"engine": engine, "url": "{settings.database_url}"}}
    stems: set[str] = set()
    by_name = {table.name: table for table in tables}
    for table in _chosen(tables, choices.only):
        if reason := _reason_to_skip(table, tenant):
            draft.leave_out(table.name, reason)
            continue
        stem = names.unused(_stem(table.name), stems)
        stems.add(stem)
        _TableActions(table, by_name, stem, draft, choices).add()
    if not draft.actions and not draft.left_out:
        raise SourceError("the database has no tables")
    return draft


def _chosen(tables: list[Table], patterns: Sequence[str]) -> list[Table]:
    def matches(table: Table, pattern: str) -> bool:
        return pattern == table.name or fnmatchcase(table.name.lower(), pattern.lower())

    for pattern in patterns:
        if not any(matches(table, pattern) for table in tables):
            raise SourceError(f"--only {pattern} matches no table")
    return [t for t in tables if not patterns or any(matches(t, p) for p in patterns)]


def _reason_to_skip(table: Table, tenant: str | None) -> str | None:
    if table.unusable:
        return table.unusable
    if tenant and all(column.name != tenant for column in table.columns):
        return f"it has no column `{tenant}`"
    hidden = [column.name for column in table.columns if _is_credential(table, column)]
    if tenant in hidden:
        return "its tenant column is named like a credential"
    if any(name in hidden for name in table.key):
        return "its key is named like a credential"
    if len(hidden) == len(table.columns):
        return "it has no column to show"
    return None


def _is_credential(table: Table, column: Column) -> bool:
    if column.definition.get("type") == "boolean":
        return False
    # In `api_keys.digest`, only the table says what the column is a form of.
    is_bare = column.name.lower() in (*_STORED_FORMS, "value")
    prefix = words(table.name.removesuffix("s")) if is_bare else []
    parts = [word.lower() for word in (*prefix, *words(column.name))]
    while parts:
        if names_a_credential(name := " ".join(parts)) or _STORED_CREDENTIAL.fullmatch(name):
            return True
        if parts.pop() not in _STORED_FORMS:
            break
    return False


class _TableActions:
    """Writes one table's type and actions into a draft."""

    def __init__(
        self, table: Table, tables: Mapping[str, Table], stem: str, draft: Draft, choices: Choices
    ) -> None:
        self._tables = tables
        self._table, self._stem, self._draft, self._choices = table, stem, draft, choices
        self._hidden = [column for column in table.columns if _is_credential(table, column)]
        self._fields: dict[str, Column] = {}
        for column in table.columns:
            if column not in self._hidden:
                self._fields[names.unused(_field_name(column.name), self._fields)] = column
        by_column = {column.name: name for name, column in self._fields.items()}
        self._tenant = by_column.get(choices.tenant_column or "")
        self._key = [by_column[name] for name in table.key]
        self._inputs = [name for name in self._fields if name != self._tenant]
        self._from = literal(table.sql)
        self._or_abort = " OR ABORT" * table.resolves_conflicts
        self._selected = _wrapped(map(self._select, self._fields))
        wanted = "".join(map(str.capitalize, stem.split("_")))
        wanted = wanted if wanted[:1].isalpha() else f"Table{wanted}"
        self._type = names.unused(wanted, draft.types.definitions)

    def add(self) -> None:
        table, draft = self._table, self._draft
        for column in self._hidden:
            draft.note(f"{table.name}.{column.name}: left out: it is named like a credential")
        about = {"description": table.comment} if (table.comment or "").strip() else {}
        fields = {name: _definition(column) for name, column in self._fields.items()}
        draft.types.definitions[self._type] = about | {"fields": fields}
        self._list()
        if not self._key:
            if not table.is_view:
                draft.note(f"{table.name}: it has no primary key, so it can only be listed")
            return
        self._action(
            "get", "Get one row of {}, by its key.", self._key_input, self._type, self._get
        )
        if self._choices.writes and not table.is_view:
            for column in (c for c in self._fields.values() if c.rounds):
                draft.note(f"{table.name}.{column.name}: not written: its type rounds a value")
            self._create()
            self._update()
            delete = f"DELETE FROM {self._from}{self._where_key}"
            limit = {"maxRows": 1} if table.has_children else {}
            self._action("delete", "Delete one row of {}.", self._key_input, None, delete, **limit)

    def _action(
        self, verb: str, about: str, input: dict[str, Any], success: Any, query: Any, **sql: Any
    ) -> None:
        keys: dict[str, Any] = {"description": about.format(self._table.name)}
        keys["caller"] = self._choices.caller
        keys |= {"readOnly": True} if verb in ("get", "list") else self._draft.writes
        keys |= {"destructive": False} if verb == "create" else {}
        keys |= {"input": input} if input else {}
        keys |= {"success": success} if success else {}
        name = f"{verb}_{self._stem}"
        self._draft.actions[name] = keys | {"sql": {"query": query, **sql}}
        self._draft.files[name] = self._stem

    @property
    def _get(self) -> str:
        return f"SELECT {self._selected}\nFROM {self._from}{self._where_key}"

    def _list(self) -> None:
        comparable = [name for name, column in self._fields.items() if _is_comparable(column)]
        filters = [
            name
            for name in comparable
            if name in self._inputs and name not in _OWN_INPUTS and self._is_filter(name)
        ]
        input = {f"{name}?": _definition(self._fields[name], nullable=False) for name in filters}
        tests = [f"({self._equals(name)} OR {{{name}}} IS NULL)" for name in filters]
        query = f"SELECT {self._selected}\nFROM {self._from}{self._where(tests)}"
        input["limit"], rows = _PAGE_SIZE, {"rows": f"list<{self._type}>"}
        if self._key:
            about = "List the rows of {} in the order of their key, a page at a time."
            page = {"by": self._key, "size": "{limit}"}
            result = {"rows": "{rows}", "next": "{next}"}
            success = rows | {"next?": "string"}
            self._action("list", about, input, success, query, page=page, result=result)
            return
        # With no key there is no cursor. Sorting by all that can be sorted keeps offsets stable.
        order = _wrapped(literal(self._fields[name].sql) for name in comparable)
        query += f"\nORDER BY {order}" * bool(order) + "\nLIMIT {limit} OFFSET {offset}"
        about = "List up to `limit` rows of {}. For more, call again with a higher `offset`."
        self._action(
            "list", about, input | {"offset": _OFFSET}, rows, query, result={"rows": "{rows}"}
        )

    def _is_filter(self, name: str) -> bool:
        """Whether an index starts with it, after the tenant. A view has no index to go by."""
        if self._table.is_view and not self._table.indexes:
            return True
        indexes = [index for index in self._table.indexes if index != self._table.key or index[1:]]
        rest = ([n for n in index if n != self._choices.tenant_column] for index in indexes)
        return any(index[:1] == [self._fields[name].name] for index in rest)

    def _create(self) -> None:
        if needed := [c.name for c in self._hidden if not c.nullable and c.default is None]:
            self._draft.leave_out(f"create_{self._stem}", f"it would need `{needed[0]}`")
            return
        input, values = {}, {}
        for name, column in self._fields.items():
            value = self._parameter(name)
            if name == self._tenant:
                values[name] = value
            elif _is_writable(column) and not (name in self._key and column.default):
                optional = column.nullable or column.default is not None
                input[name + "?" * optional] = _definition(column)
                values[name] = value
                if column.default is not None:
                    given, default = f"{{{name}}}{literal(column.cast)}", literal(column.default)
                    values[name] = f"CASE WHEN {{{name}?}} THEN {given} ELSE {default} END"
        columns = _wrapped(literal(self._fields[name].sql) for name in values)
        row = f"({columns})\nVALUES ({_wrapped(values.values())})" if values else "DEFAULT VALUES"
        query = f"INSERT{self._or_abort} INTO {self._from} {row}\nRETURNING {self._selected}"
        checks = [f"SELECT 1 WHERE {test}" for test in self._within_tenant(values)]
        statements = [*checks, query] if checks else query
        self._action("create", "Add a row to {}.", input, self._type, statements)

    def _update(self) -> None:
        changeable = [
            name
            for name in self._inputs
            if name not in self._key and _is_writable(self._fields[name])
        ]
        if not changeable:
            return
        input = self._key_input | {f"{n}?": _definition(self._fields[n]) for n in changeable}
        columns = {name: literal(column.sql) for name, column in self._fields.items()}

        def value(name: str, prefix: str = "") -> str:
            kept = prefix + columns[name]
            given = f"CASE WHEN {{{name}?}} THEN {self._parameter(name)} ELSE {kept} END"
            return given if name in changeable else kept

        assignments = ",\n  ".join(f"{columns[name]} = {value(name)}" for name in changeable)
        after = {name: value(name, f"{self._from}.") for name in columns}
        where = self._where_key + "".join(
            f"\n  AND {test}" for test in self._within_tenant(after, changeable)
        )
        update = f"UPDATE{self._or_abort} {self._from} SET\n  {assignments}"
        query = f"{update}{where}\nRETURNING {self._selected}"
        about = "Change one row of {}. A field that is left out keeps its value."
        self._action("update", about, input, self._type, query)

    def _within_tenant(
        self, values: Mapping[str, str], changeable: Sequence[str] = ()
    ) -> Iterator[str]:
        """Conditions that a row with these values refers to no row of another tenant.

        A foreign key alone accepts any tenant's row, unless it includes the tenant's column.
        An update, which has `changeable` fields, is checked only for the keys that it changes.
        """
        tenant = self._choices.tenant_column
        own = {self._fields[name].name: name for name in values}
        for key in self._table.foreign_keys:
            parent = self._tables[key.table]
            theirs = {c.name: f"_parent.{literal(c.sql)}" for c in parent.columns}
            if tenant is None or tenant not in theirs or not own.keys() >= key.columns.keys():
                continue
            referred = {own[name]: to for name, to in key.columns.items()}
            given = [f"{{{name}?}}" for name in referred if name in changeable]
            if referred.get(own[tenant]) == tenant or (changeable and not given):
                continue
            tests = [f"{theirs[to]} = {values[name]}" for name, to in referred.items()]
            where = "\n      AND ".join([*tests, f"{theirs[tenant]} = {_TENANT}"])
            ways = [f"EXISTS (SELECT 1 FROM {literal(parent.sql)} AS _parent\n    WHERE {where})"]
            ways += [f"{values[name]} IS NULL" for name in referred if self._fields[name].nullable]
            ways += [f"NOT ({' OR '.join(given)})"] if given else []
            yield "(" + "\n    OR ".join(ways) + ")"

    @property
    def _key_input(self) -> dict[str, Any]:
        return {name: _definition(self._fields[name]) for name in self._key if name != self._tenant}

    @property
    def _where_key(self) -> str:
        return self._where(list(map(self._equals, self._key_input)))

    def _where(self, tests: list[str]) -> str:
        tests = [self._equals(self._tenant), *tests] if self._tenant else tests
        return "\nWHERE " + "\n  AND ".join(tests) if tests else ""

    def _equals(self, name: str) -> str:
        return f"{literal(self._fields[name].sql)} = {self._parameter(name)}"

    def _parameter(self, name: str) -> str:
        column = self._fields[name]
        placeholder = _TENANT if name == self._tenant else f"{{{name}}}"
        return placeholder + (literal(column.cast) if column.via else "")

    def _select(self, name: str) -> str:
        column = self._fields[name]
        value = literal(column.sql) + column.via
        # A BLOB column of SQLite's may hold text too. A key is left as it is, for its index.
        if column.definition.get("format") == "byte" and not column.cast and name not in self._key:
            return f"CAST({value} AS BLOB) AS {quoted(name)}"
        return value if name == column.name else f"{value} AS {quoted(name)}"


def _definition(column: Column, *, nullable: bool = True) -> Any:
    definition: dict[str, Any] = column.definition | (
        {"nullable": True} if nullable and column.nullable else {}
    )
    if definition.keys() - {"nullable"} == {"type"}:
        is_any = definition["type"] == "any"
        return f"{definition['type']}{' | null' * ('nullable' in definition and not is_any)}"
    return definition


def _is_writable(column: Column) -> bool:
    return not (column.generated or column.rounds)


def _is_comparable(column: Column) -> bool:
    is_bytes = column.definition.get("format") == "byte"
    return not (column.via or is_bytes or column.definition.get("type") in ("any", "list"))


def _stem(table: str) -> str:
    ascii_words = (re.sub("[^a-z0-9]", "", word.lower()) for word in words(table))
    return "_".join(filter(None, ascii_words))[:50] or "table"


def _field_name(column: str) -> str:
    return re.sub(r"\W", "_", column) or "column"


def _wrapped(items: Iterable[str]) -> str:
    """A list with commas, in lines that suit a spec. A line never breaks inside an item."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 76:
            lines.append("")
        lines[-1] += f", {item}" if lines[-1] else item
    return ",\n  ".join(lines)
