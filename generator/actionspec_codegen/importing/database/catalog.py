"""The tables and views of a database, as its catalog describes them."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actionspec.contract.databases import Engine
from actionspec.contract.queries import without_quotes

from ...sources.errors import SourceError

_SQLITE_HEADER = b"SQLite format 3\0"
_BYTES = {"type": "string", "format": "byte"}


@dataclass
class Column:
    """`sql` is its name as a statement spells it, and `definition` its type in a spec."""

    name: str
    sql: str
    definition: dict[str, Any]
    nullable: bool
    default: str | None = None
    generated: bool = False
    """Whether the database alone gives it a value."""
    cast: str = ""
    """What makes a parameter its type, where the statement does not show that."""
    via: str = ""
    """If no field holds its type, the cast to the one that it travels as."""
    rounds: bool = False
    """Whether it would round what it is given, in a way that no field's type can prevent."""


@dataclass
class ForeignKey:
    """`columns` maps a table's own columns to those of the table that they refer to."""

    table: str
    columns: dict[str, str]


@dataclass
class Table:
    """A table or a view. `key` is its primary key, or else columns that are as good."""

    name: str
    sql: str
    is_view: bool
    columns: list[Column] = field(default_factory=list)
    key: list[str] = field(default_factory=list)
    indexes: list[list[str | None]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    comment: str | None = None
    unusable: str | None = None
    """Why it cannot be read."""
    resolves_conflicts: bool = False
    """Whether SQLite would replace another row, or skip the write, where a constraint is broken."""
    has_children: bool = False
    """Whether tables inherit from it, across which its key is not unique."""


def engine_of(source: str) -> Engine | None:
    """Which kind of database an argument names, if it names one."""
    if source.startswith(("postgres://", "postgresql://")):
        return "postgres"
    try:
        # Reading from a pipe would take bytes from whoever reads it next.
        if Path(source).is_file():
            with open(source, "rb") as file:
                return "sqlite" if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER else None
    except OSError:
        pass
    return None


def read_tables(source: str, engine: Engine, timeout: float) -> list[Table]:
    """Raises SourceError. It reads no row of any table."""
    if engine == "postgres":
        return asyncio.run(_of_postgres(source, timeout))
    try:
        uri = f"{Path(source).absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            listed = connection.execute(_SQLITE_TABLES).fetchall()
            tables = {row[0]: _sqlite_table(connection, *row) for row in listed}
            for child, parent, columns, referred in connection.execute(_SQLITE_FOREIGN_KEYS):
                pairs = zip(json.loads(columns), json.loads(referred), strict=True)
                tables[child].foreign_keys.append(ForeignKey(parent, dict(pairs)))
            return list(tables.values())
    except sqlite3.Error as error:
        raise SourceError(f"cannot read {source}: {error}") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


_SQLITE_TABLES = """
SELECT name, t.type = 'view', wr, sql FROM pragma_table_list t JOIN sqlite_master USING (name)
WHERE schema = 'main' AND t.type <> 'shadow' AND sqlite_master.type <> 'trigger'
AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name
"""
# A foreign key may spell a name in another case, or leave the primary key's columns unsaid.
_SQLITE_FOREIGN_KEYS = """
SELECT child.name, parent.name, json_group_array(k."from"), json_group_array(referred.name)
FROM sqlite_master child, pragma_foreign_key_list(child.name) k
JOIN sqlite_master parent ON parent.type = 'table' AND parent.name = k."table" COLLATE NOCASE
JOIN pragma_table_xinfo(parent.name) referred
ON coalesce(referred.name = k."to" COLLATE NOCASE, referred.pk = k.seq + 1)
WHERE child.type = 'table' AND child.rootpage GROUP BY child.name, k.id
"""
# These follow SQLite's rules for affinity, in its order. A date may be text or a number there.
_SQLITE_TYPES: dict[str, dict[str, Any]] = {
    "INT": {"type": "integer"},
    "CHAR|CLOB|TEXT|UUID": {"type": "string"},
    "BLOB": _BYTES,
    "REAL|FLOA|DOUB|NUM|DEC": {"type": "number"},
    "BOOL": {"type": "boolean"},
    "DATE|TIME": {
        "type": "string | number",
        "description": "A date or a time, in the same form as the other rows have.",
    },
    "": {"type": "string | number"},
}
_RESOLUTION = re.compile(r"\bON\s+CONFLICT\s+(REPLACE|IGNORE)\b", re.IGNORECASE)
_KEYWORD = re.compile("NULL|TRUE|FALSE|CURRENT_(DATE|TIME|TIMESTAMP)", re.IGNORECASE)


def _sqlite_default(default: str | None) -> str | None:
    """As an expression. After DEFAULT, but nowhere else, a name such as `"new"` is a string."""
    name = re.fullmatch(r'"((?:[^"]|"")*)"|`([^`]*)`|\[([^\]]*)\]|([^\W\d]\w*)', default or "")
    if name is None or _KEYWORD.fullmatch(name[0]):
        return default
    return "'" + "".join(name.groups("")).replace('""', '"').replace("'", "''") + "'"


def _sqlite_table(
    connection: sqlite3.Connection, name: str, is_view: int, without_rowid: int, sql: str
) -> Table:
    def pragma(columns: str, of: str, subject: str = name) -> list[Any]:
        return connection.execute(f"SELECT {columns} FROM pragma_{of}(?)", [subject]).fetchall()

    table = Table(name, quoted(name), bool(is_view))
    table.resolves_conflicts = bool(_RESOLUTION.search(without_quotes(sql, "sqlite")))
    try:
        columns = pragma('name, upper(type), "notnull", dflt_value, pk, hidden', "table_xinfo")
    except sqlite3.OperationalError as error:
        table.unusable = str(error)
        return table
    table.key = [column[0] for column in sorted(columns, key=lambda c: c[4]) if column[4]]
    for column, declared, not_null, default, in_key, hidden in columns:
        definition = next(d for words, d in _SQLITE_TYPES.items() if re.search(words, declared))
        is_rowid = table.key == [column] and declared == "INTEGER" and not without_rowid
        nullable, generated = not (not_null or in_key), is_rowid or hidden > 1
        if hidden != 1:
            table.columns.append(
                Column(
                    column,
                    quoted(column),
                    definition,
                    nullable,
                    _sqlite_default(default),
                    generated,
                )
            )
    required = {column.name for column in table.columns if not column.nullable}
    for index, is_unique, is_partial in pragma('name, "unique", partial', "index_list"):
        names = [column for (column,) in pragma("name", "index_info", index)]
        table.indexes.append(names)
        if not table.key and is_unique and not is_partial and required.issuperset(names):
            table.key = names
    return table


_POSTGRES_TABLES = """
SELECT c.oid, CASE WHEN pg_table_is_visible(c.oid) THEN relname::text
                   ELSE nspname || '.' || relname END,
       format('%I.%I', nspname, relname), relkind IN ('v', 'm'), obj_description(c.oid, 'pg_class'),
       CASE WHEN NOT (has_schema_privilege(n.oid, 'USAGE')
                      AND has_any_column_privilege(c.oid, 'SELECT'))
            THEN 'this role may not read it'
            WHEN NOT relispopulated THEN 'it has never been refreshed' END,
       relkind = 'r' AND relhassubclass
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
AND nspname !~ '^(pg_|information_schema$)'
AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
ORDER BY 2
"""
_POSTGRES_COLUMNS = """
SELECT attrelid, attname, quote_ident(attname) AS sql, atttypid, atttypmod, attnotnull,
       pg_get_expr(adbin, adrelid) AS default, attidentity <> '' OR attgenerated <> '' AS generated,
       format_type(atttypid, -1) AS type, col_description(attrelid, attnum) AS comment,
       scale(0::money::numeric) AS money_scale
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = ANY($1::oid[]) AND attnum > 0 AND NOT attisdropped
AND has_column_privilege(attrelid, attnum, 'SELECT')
ORDER BY attrelid, attnum
"""
_POSTGRES_INDEXES = """
SELECT indrelid, indisunique AND indisvalid AND indpred IS NULL, array(
    SELECT attname FROM unnest(indkey) WITH ORDINALITY AS k(number, place)
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, number)
    WHERE place <= indnkeyatts ORDER BY place)
FROM pg_index WHERE indrelid = ANY($1::oid[]) ORDER BY indisprimary DESC, indexrelid
"""
_POSTGRES_FOREIGN_KEYS = """
SELECT conrelid, confrelid, array_agg(own.attname), array_agg(referred.attname)
FROM pg_constraint c, unnest(conkey, confkey) AS k(own_number, referred_number),
     pg_attribute own, pg_attribute referred
WHERE contype = 'f' AND conrelid = ANY($1::oid[]) AND confrelid = ANY($1::oid[])
AND (own.attrelid, own.attnum) = (conrelid, own_number)
AND (referred.attrelid, referred.attnum) = (confrelid, referred_number)
GROUP BY c.oid, conrelid, confrelid ORDER BY c.oid
"""
_POSTGRES_TYPES = """
SELECT oid, typname, typcategory::text, typbasetype, typtypmod, typelem,
       array(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
FROM pg_type t
"""
_DEFINITIONS: dict[str, dict[str, Any]] = {
    **{name: {"type": "integer"} for name in ("int2", "int4", "int8")},
    **{name: {"type": "number"} for name in ("float4", "float8")},
    **{name: {"type": "any"} for name in ("json", "jsonb")},
    **{name: {"type": name} for name in ("date", "uuid")},
    "numeric": {"type": "decimal"},
    "bool": {"type": "boolean"},
    "timestamptz": {"type": "datetime"},
    "timestamp": {"type": "string", "examples": ["2025-01-31T09:30:00"]},
    "time": {"type": "string", "examples": ["09:30:00"]},
    "bytea": _BYTES,
}


async def _of_postgres(url: str, timeout: float) -> list[Table]:
    try:
        import asyncpg
    except ModuleNotFoundError:
        raise SourceError("PostgreSQL needs asyncpg; install `actionspec[postgres]`") from None
    try:
        connection = await asyncpg.connect(
            url, timeout=timeout, command_timeout=timeout, statement_cache_size=0
        )
        try:
            async with connection.transaction(readonly=True):
                listed = await connection.fetch(_POSTGRES_TABLES)
                tables = {
                    oid: Table(
                        name,
                        sql,
                        is_view,
                        comment=comment,
                        unusable=unusable,
                        has_children=is_parent,
                    )
                    for oid, name, sql, is_view, comment, unusable, is_parent in listed
                }
                columns = await connection.fetch(_POSTGRES_COLUMNS, list(tables))
                indexes = await connection.fetch(_POSTGRES_INDEXES, list(tables))
                foreign_keys = await connection.fetch(_POSTGRES_FOREIGN_KEYS, list(tables))
                types = {row[0]: row[1:] for row in await connection.fetch(_POSTGRES_TYPES)}
        finally:
            await connection.close()
    except ValueError:
        # Its text may quote a part of the password.
        raise SourceError("this is not a valid PostgreSQL URL") from None
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise SourceError(
            f"cannot read the database: {str(error) or 'it did not answer'}"
        ) from None
    for row in columns:
        tables[row["attrelid"]].columns.append(_postgres_column(row, types))
    for oid, is_unique, names in indexes:
        table = tables[oid]
        table.indexes.append(names)
        required = {column.name for column in table.columns if not column.nullable}
        if not table.key and is_unique and required.issuperset(names):
            table.key = names
    for oid, parent, names, referred in foreign_keys:
        pairs = zip(names, referred, strict=True)
        tables[oid].foreign_keys.append(ForeignKey(tables[parent].name, dict(pairs)))
    return list(tables.values())


def _postgres_column(row: Any, types: dict[int, Any]) -> Column:
    definition = _definition(row["atttypid"], row["atttypmod"], types)
    via = "" if definition else "::text"
    money = {"type": "decimal", "scale": row["money_scale"]}
    match row["type"]:
        case "money":
            definition, via = money, "::numeric"
        case "money[]":
            definition, via = {"type": "list", "items": money | {"nullable": True}}, "::numeric[]"
        case '"char"':
            definition, via = {"type": "string", "pattern": "^[ -~]?$"}, "::text"
    cast, default = f"{via}::{row['type']}", row["default"]
    is_serial = (default or "").startswith("nextval(")
    # The catalog leaves out the cast of a default, which a CASE needs in order to keep its type.
    if default and not default.endswith(f"::{row['type']}"):
        default = f"({default}){cast}"
    about = {"description": row["comment"]} if (row["comment"] or "").strip() else {}
    return Column(
        row["attname"],
        row["sql"],
        (definition or {"type": "string"}) | about,
        nullable=not row["attnotnull"],
        default=default,
        generated=row["generated"] or is_serial,
        cast=cast,
        via=via,
        rounds=row["type"].startswith("interval") and row["atttypmod"] != -1,
    )


def _definition(oid: int, modifier: int, types: dict[int, Any]) -> dict[str, Any] | None:
    """A type as a spec defines it. A modifier holds a length or a scale, after a header of 4."""
    name, category, base, base_modifier, item, labels = types[oid]
    if base:
        return _definition(base, base_modifier, types)
    if category == "A":
        items = _definition(item, modifier, types)
        return items and {"type": "list", "items": items | {"nullable": True}}
    if labels:
        return {"enum": labels}
    if category == "S":
        return {"type": "string"} | ({"maxLength": modifier - 4} if modifier > 4 else {})
    if name == "numeric" and modifier > 4:
        scale = (modifier - 4) & 0x7FF
        return {"type": "decimal", "scale": scale if scale <= 1000 else 0}
    return _DEFINITIONS.get(name)
