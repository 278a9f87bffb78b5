"""SQLite, through the standard library. Each connection works in a thread of its own."""

import asyncio
import math
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import anyio

from ... import jsontext
from ...contract.queries import identifier, without_quotes
from .driver import (
    BadArgument,
    ConstraintViolation,
    Conversion,
    DatabaseError,
    Description,
    Driver,
    Interrupted,
    Result,
    RolledBack,
    Transaction,
)
from .sqlite_columns import (
    columns_met,
    comparisons,
    conversions,
    names_a_float_column,
    ordered_as_text,
)

T = TypeVar("T")

# SQLite cannot be interrupted while it waits for a lock, so it waits briefly and is asked again.
_BUSY_SECONDS = 0.05
_STEPS_BETWEEN_CHECKS = 10_000
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_CONSTRAINTS = {"UNIQUE": "unique", "FOREIGN KEY": "foreignKey", "CHECK": "check"}
_CONSTRAINTS |= {"NOT NULL": "notNull"}
_CHECK_NAME = re.compile(
    r"""\bCONSTRAINT\s*(?:"([^"]+)"|'([^']+)'|`([^`]+)`|\[([^\]]+)\]|\b([\w$]+)\b)\s*CHECK\b""",
    re.IGNORECASE,
)
_OTHER_TIME = re.compile("CURRENT_|datetime|unixepoch|julianday", re.IGNORECASE)
_COLUMN_DEFAULTS = """
SELECT m.name, c.name, c.dflt_value FROM sqlite_master m, pragma_table_info(m.name) c
WHERE m.type = 'table' AND m.rootpage
"""
_UNIQUE_INDEXES = """
SELECT group_concat(m.tbl_name || '.' || i.name, ', '), m.name
FROM sqlite_master m, pragma_index_info(m.name) i
WHERE m.type = 'index' AND m.sql LIKE 'CREATE UNIQUE%' GROUP BY m.name
"""


class SqliteDriver(Driver):
    """Connections to a file, which must exist."""

    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser().absolute()
        self._idle: dict[bool, list[_Connection]] = {True: [], False: []}

    async def begin(
        self, *, read_only: bool, seconds: float, settings: Mapping[str, str], shared: bool = False
    ) -> Transaction:
        # A handler can change a connection in many ways, so it gets one that is not used again.
        idle = None if shared else self._idle[read_only]
        connection = idle.pop() if idle else _Connection(self._path, read_only, idle)
        connection.guard.deadline = time.monotonic() + seconds
        if shared:
            try:
                await connection.in_thread(lambda: connection.hand_over(seconds))
            except BaseException:
                await connection.close()
                raise
        return connection

    def translate(self, error: Exception) -> DatabaseError | None:
        return _translate(error) if isinstance(error, sqlite3.Error) else None

    async def close(self) -> None:
        idle, self._idle = self._idle, {True: [], False: []}
        for connection in (*idle[True], *idle[False]):
            connection.disconnect()


class _Guard:
    """A connection's callbacks."""

    def __init__(self) -> None:
        self.deadline = 0.0
        self.is_ours = False
        """Whether the statement is the driver's own, and so may do anything."""
        self.written: list[str] | None = None
        """While a statement is described, the tables that it writes to."""
        self.read: set[str] = set()
        """And the tables and views that it reads."""
        self.lent: sqlite3.Connection | None = None
        """The connection, if a handler has it."""

    def is_late(self) -> bool:
        return not self.is_ours and time.monotonic() > self.deadline

    def authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        if self.written is not None and action in _WRITES:
            self.written.append(first or "")
        elif self.written is not None and action == sqlite3.SQLITE_READ:
            self.read.add(first or "")
        sets = action == sqlite3.SQLITE_PRAGMA and second is not None
        escapes = action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_ATTACH) or (
            sets and not (first or "").lower().endswith(("info", "list"))
        )
        # After a failure such as `RAISE(ROLLBACK)`, each later statement would commit by itself.
        has_ended = self.lent is not None and not self.lent.in_transaction
        refused = not self.is_ours and (escapes or has_ended or self.is_late())
        return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class _Connection(Transaction):
    """A connection, and the transaction that it is in. The first statement begins that."""

    connection: sqlite3.Connection

    def __init__(self, path: Path, read_only: bool, idle: "list[_Connection] | None") -> None:
        self.guard = _Guard()
        self._path, self._read_only, self._idle = path, read_only, idle
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")
        self._work: Future[Any] | None = None
        self._is_connected = self._has_begun = False

    async def in_thread(self, work: Callable[[], T]) -> T:
        self._work = self._thread.submit(self._patiently, work)
        result: T = await asyncio.wrap_future(self._work)
        return result

    def _patiently(self, work: Callable[[], T]) -> T:
        while True:
            try:
                self._begin()
                return work()
            except sqlite3.Error as error:
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if self.guard.is_late():
                    raise Interrupted(str(error)) from None
                if not is_busy:
                    raise self._named(_translate(error)) from None

    def _begin(self) -> None:
        if not self._is_connected:
            self._connect()
        if not self._has_begun:
            # A write takes its lock first. One that read first could fail, and not wait.
            self._own("BEGIN" if self._read_only else "BEGIN IMMEDIATE")
            self._has_begun = True

    def _connect(self) -> None:
        if not self._path.is_file():
            raise DatabaseError(f"there is no file {self._path}", "could not be opened")
        self.connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            # A cached statement is not authorized again, and a handler may repeat one of ours.
            cached_statements=0 if self._idle is None else 128,
        )
        self.connection.execute("PRAGMA foreign_keys = ON")
        # The authorizer cannot do this, since reading a virtual table looks like a write to it.
        self.connection.execute(f"PRAGMA query_only = {self._read_only}")
        self.connection.set_authorizer(self.guard.authorize)
        self.connection.set_progress_handler(self.guard.is_late, _STEPS_BETWEEN_CHECKS)
        self._is_connected = True

    def _own(self, sql: str) -> list[Any]:
        self.guard.is_ours = True
        try:
            return self.connection.execute(sql).fetchall()
        finally:
            self.guard.is_ours = False

    def _named(self, error: DatabaseError) -> DatabaseError:
        """SQLite names a unique index by its columns."""
        if isinstance(error, ConstraintViolation) and error.kind == "unique":
            error.name = dict(self._own(_UNIQUE_INDEXES)).get(error.name, error.name)
        return error

    def hand_over(self, seconds: float) -> None:
        self._own(f"PRAGMA busy_timeout = {min(math.ceil(seconds * 1000), 2**31 - 1)}")
        self.guard.lent = self.connection

    async def run(self, sql: str, arguments: Sequence[Any], limit: int | None) -> Result:
        values = [_argument(index, value) for index, value in enumerate(arguments)]
        return await self.in_thread(lambda: self._run(sql, values, limit))

    def _run(self, sql: str, values: list[Any], limit: int | None) -> Result:
        before = self.connection.total_changes
        with closing(self.connection.execute(sql, values)) as cursor:
            if cursor.description is not None:
                rows, names = list(islice(cursor, limit)), _column_names(cursor)
                columns: list[Sequence[Any]] = list(zip(*rows, strict=True)) or [()] * len(names)
                return Result(names, columns, len(rows), has_blobs=True)
        if changed := self.connection.total_changes - before:
            # `changes` leaves out the rows of triggers, which for a view are all that there are.
            return Result((), [], self._own("SELECT changes()")[0][0] or changed)
        is_dml = (
            cursor.rowcount == 0 or without_quotes(sql, "sqlite").lstrip()[:4].upper() == "WITH"
        )
        return Result((), [], 0 if is_dml else None)

    async def describe(self, sql: str, parameters: int, *, row_security: bool) -> Description:
        return await self.in_thread(lambda: self._describe(sql, parameters))

    def _tables(self, sql: str, parameters: int) -> tuple[list[str], set[str]]:
        """Those that a statement writes to, with its own first, and those that it reads."""
        nulls, written = [None] * parameters, list[str]()
        # The first use of a virtual table such as `json_each` looks like a write; the second not.
        self.connection.execute(f"EXPLAIN {sql}", nulls).close()
        self.guard.written, self.guard.read = written, set()
        try:
            self.connection.set_authorizer(self.guard.authorize)
            self.connection.execute(f"EXPLAIN  {sql}", nulls).close()
        finally:
            self.guard.written = None
        return written, self.guard.read

    def _describe(self, sql: str, parameters: int) -> Description:
        written, tables_read = self._tables(sql, parameters)
        code, nulls = without_quotes(sql, "sqlite"), [None] * parameters
        read = [column for table in tables_read for column in self._columns(table)]
        converted = self._conversions(sql, parameters, written, read)
        described = Description(nulls, [], bool(written), (), converted, ordered_as_text(sql, read))
        if written and (returning := re.search(r"\bRETURNING\b", code, re.IGNORECASE)):
            # Only running a write would name its columns, so its table is asked for the same ones.
            sql = f"SELECT {sql[returning.end() :]} FROM {identifier('sqlite', written[0])}"
        elif written or not re.match(r"\s*(SELECT|WITH|VALUES)\b", code, re.IGNORECASE):
            return described
        probe = f"SELECT * FROM ({sql}\n) WHERE ?{parameters + 1} LIMIT 0"
        names = _column_names(self.connection.execute(probe, [*nulls, 0]))
        return described._replace(columns=[(name, None) for name in names])

    async def other_times(self, sql: str, parameters: int, index: int) -> list[str]:
        def find() -> list[str]:
            written, read = self._tables(sql, parameters)
            met = columns_met(sql, self._columns(written[0]) if written else [])
            return [
                f"{table}.{name}"
                for table, name, default in self._own(_COLUMN_DEFAULTS)
                if (table in read or table in written[:1]) and (index, name.upper()) in met
                if self._keeps_other_times(table, name, default)
            ]

        return await self.in_thread(find)

    def _keeps_other_times(self, table: str, name: str, default: str | None) -> bool:
        """A column's type says nothing of the form, so this goes by its default and first rows."""
        table, name = identifier("sqlite", table), identifier("sqlite", name)
        rows = f"SELECT {name} AS v FROM {table} LIMIT 100"
        [(is_ours,)] = self._own(f"SELECT max(v LIKE '____-__-__T%Z') FROM ({rows})")
        return is_ours == 0 or bool(_OTHER_TIME.match(default or ""))

    def _conversions(
        self, sql: str, parameters: int, tables: list[str], read: list[tuple[str, str]]
    ) -> dict[int, Conversion]:
        """The first of `tables` is the statement's own. Triggers and cascades write the others."""
        found: dict[int, Conversion] = {}
        if any(names_a_float_column(sql, self._columns(table)) for table in set(tables)):
            found = dict.fromkeys(range(parameters), "possible")
        found |= comparisons(sql, read)
        stored = conversions(sql, self._columns(tables[0])) if tables else {}
        return stored | {n: kind for n, kind in found.items() if stored.get(n, "text") == "text"}

    def _columns(self, table: str) -> list[tuple[str, str]]:
        """Names and declared types. In a STRICT table, ANY converts nothing, like no type."""
        quoted = identifier("sqlite", table)
        is_strict = any(row[5] for row in self._own(f"PRAGMA table_list({quoted})"))
        return [
            (name, "" if is_strict and declared.upper() == "ANY" else declared.upper())
            for _, name, declared, *_ in self._own(f"PRAGMA table_info({quoted})")
        ]

    async def constraint_names(self) -> set[str]:
        def read() -> set[str]:
            tables = " ".join(str(sql) for (sql,) in self._own("SELECT sql FROM sqlite_master"))
            checks = ("".join(spellings) for spellings in _CHECK_NAME.findall(tables))
            return {*checks, *(name for _, name in self._own(_UNIQUE_INDEXES))}

        return await self.in_thread(read)

    async def commit(self) -> None:
        try:
            await self.in_thread(lambda: self._own("COMMIT"))
        except DatabaseError as error:
            if self.connection.in_transaction:
                raise RolledBack(error) from None
            raise

    async def close(self, handler: "threading.Lock | None" = None) -> None:
        # From now on each statement is stopped or refused.
        self.guard.deadline = 0
        if handler is not None and handler.locked():
            self._thread.submit(self._disconnect_after, handler)
            return
        is_running = self._work is not None and not self._work.done()
        if is_running or (not self._read_only and self._has_begun):
            with anyio.CancelScope(shield=True):
                is_clean = await asyncio.wrap_future(self._thread.submit(self._end))
        else:
            # Ending a read only drops a lock, which is quicker than changing threads.
            is_clean = self._end()
        if is_clean and self._idle is not None:
            self._idle.append(self)
        else:
            self.disconnect()

    def _end(self) -> bool:
        self._has_begun = False
        with suppress(sqlite3.Error):
            if self._is_connected and self.connection.in_transaction:
                self._own("ROLLBACK")
            return self._is_connected
        return False

    def _disconnect_after(self, handler: "threading.Lock") -> None:
        with handler:
            self.disconnect()

    def disconnect(self) -> None:
        if self._is_connected:
            self.connection.close()
        self._thread.shutdown(wait=False)


def _argument(index: int, value: Any) -> Any:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise BadArgument(index, "must be a whole number of at most 64 bits")
    return jsontext.dumps(value) if isinstance(value, list | dict) else value


def _column_names(cursor: sqlite3.Cursor) -> list[str]:
    """In a subquery, SQLite calls the second `id` of a result `id:1`. This undoes that."""
    names = [column[0] for column in cursor.description]
    stems = [name.rpartition(":")[0] if name[-1:].isdigit() else "" for name in names]
    return [stem if stem in names else name for name, stem in zip(names, stems, strict=True)]


def _translate(error: sqlite3.Error) -> DatabaseError:
    detail = str(error)
    if isinstance(error, sqlite3.IntegrityError) and "datatype mismatch" not in detail:
        kind, _, name = detail.partition(" constraint failed")
        name = re.sub(r"^index '(.*)'$", r"\1", name.removeprefix(": "))
        return ConstraintViolation(detail, _CONSTRAINTS.get(kind, "other"), name)
    if column := re.match(r"Could not decode to UTF-8 column '(.*?)' with", detail):
        reason = f"has text that is not UTF-8 in the column `{column[1]}`"
        return DatabaseError(reason, reason)
    if detail == "interrupted":
        return Interrupted(detail)
    if detail == "attempt to write a readonly database":
        return DatabaseError(detail, "refused a write, since this action or its file is read-only")
    if detail == "not authorized":
        detail = "a statement may not end or outlast the transaction, attach a file or set a pragma"
    return DatabaseError(detail)
