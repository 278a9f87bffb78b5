"""PostgreSQL, through asyncpg and its pool.

No setting or lock outlives a transaction, which keeps one caller's state from the next. Behind a
pooler such as pgbouncer no prepared statement does either.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, TypeAlias

import anyio
import asyncpg

from ...contract.queries import transaction_problem, without_quotes
from .driver import (
    POOL_SIZE,
    BadArgument,
    ConstraintViolation,
    DatabaseError,
    Description,
    Driver,
    Interrupted,
    Result,
    RolledBack,
    SchemaChanged,
    Transaction,
    Unreachable,
)
from .postgres_scales import NO_PLAN, blanks, check_scale, scales_of
from .postgres_types import BY_NAME, CODECS, TEXT, PostgresType, array_of, unsupported
from .rows import Inexact

_CONNECT_SECONDS = 5
_CLEANUP_SECONDS = 2
_CACHED_STATEMENTS = 1000
_BAD_URL = asyncpg.ClientConfigurationError
_LIBRARY_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

# These go by SQLSTATE, or by its first two characters, which are its class.
_CONSTRAINTS = {"23505": "unique", "23514": "check", "23502": "notNull"}
_CONSTRAINTS |= {"23503": "foreignKey", "23001": "foreignKey"}
_DOWN = ("08", "57P", "53300")
_NOT_COMMITTED = ("23", "25", "40001", "40P01", "P0")
_REASONS = {
    "22": "could not use a value, such as one that is too long or not of its type",
    "40": "stopped the transaction in favour of another, so a retry may work",
    "25006": "refused a write, since this action is read-only",
}

_SET = "SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS s(name, value)"
_TYPE = """
SELECT typname, typcategory::text, typbasetype, typelem FROM pg_catalog.pg_type WHERE oid = $1
"""
_CONSTRAINT_NAMES = """
SELECT conname FROM pg_catalog.pg_constraint
UNION SELECT relname FROM pg_catalog.pg_class WHERE relkind IN ('i', 'I')
"""
_BYPASSES = "SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE rolname = current_user"
# Preparing a statement locks each table and view that it uses, in the mode that running it needs.
_LOCKED = """
SELECT relation, mode FROM pg_catalog.pg_locks
WHERE pid = pg_backend_pid() AND locktype = 'relation'
"""
_CHANGED = """
SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)::bigint
FROM pg_catalog.pg_stat_xact_user_tables
"""
_UNPROTECTED = """
SELECT format('this role owns the table %s, and so bypasses its row-level security; '
              'use another role, or FORCE ROW LEVEL SECURITY', oid::regclass)
FROM pg_catalog.pg_class
WHERE oid = ANY($1::oid[]) AND relrowsecurity AND NOT row_security_active(oid)
UNION
SELECT format('the view %s bypasses the row-level security of %s; '
              'make it a plain view with security_invoker', v.oid::regclass, t.oid::regclass)
FROM pg_catalog.pg_class v
JOIN pg_catalog.pg_roles owner ON owner.oid = v.relowner
JOIN pg_catalog.pg_rewrite rule ON rule.ev_class = v.oid
JOIN pg_catalog.pg_depend d ON d.objid = rule.oid AND d.classid = 'pg_rewrite'::regclass
JOIN pg_catalog.pg_class t ON t.oid = d.refobjid AND t.oid <> v.oid AND t.relrowsecurity
WHERE v.oid = ANY($1::oid[])
AND NOT EXISTS (
    SELECT FROM pg_options_to_table(v.reloptions)
    WHERE option_name = 'security_invoker' AND option_value ~* '^(t|y|on|1)')
AND (v.relkind = 'm' OR owner.rolsuper OR owner.rolbypassrls
     OR pg_has_role(v.relowner, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity)
"""


_Signature: TypeAlias = tuple[list[PostgresType], list[tuple[str, PostgresType]]]
"""The types of a statement's parameters, and its columns."""


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(connection: "_Connection", query: str, *args: Any, **options: Any) -> Any:
        if connection.is_lent and (problem := transaction_problem(query, "postgres")):
            raise asyncpg.InvalidTransactionTerminationError(problem)
        return method(connection, query, *args, **options)

    return guarded


class _Connection(asyncpg.Connection):  # type: ignore[misc]
    """While a handler has it, it refuses to end the transaction. PostgreSQL has no such setting."""

    signatures: dict[str, _Signature] | None
    """Those of the statements that asyncpg keeps prepared. None behind a pooler."""
    is_lent = False

    def set_lent(self, is_lent: bool) -> None:
        """The pool's proxy passes calls on, but not assignments."""
        self.is_lent = is_lent


for _name in "execute executemany fetch fetchmany fetchrow fetchval prepare cursor".split():  # noqa: SIM905
    setattr(_Connection, _name, _guarded(getattr(asyncpg.Connection, _name)))


class PostgresDriver(Driver):
    """A pool of connections to the database at a `postgresql://` URL."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: Any = None
        self._has_pooler = False
        self.scales: dict[str, dict[int, int]] = {}
        """For each described statement, the digits after the point that it keeps of arguments."""
        self._types: dict[int, PostgresType] = {}

    async def begin(
        self, *, read_only: bool, seconds: float, settings: Mapping[str, str], shared: bool = False
    ) -> Transaction:
        if self._pool is None:
            self._pool = await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=POOL_SIZE,
                timeout=_CONNECT_SECONDS,
                connect=self._connect,
                connection_class=_Connection,
                reset=_reset_nothing,
            )
        transaction = _Transaction(self, self._pool, await self._acquire())
        try:
            await transaction.start(read_only, seconds, settings, shared)
        except BaseException:
            await transaction.close()
            raise
        return transaction

    async def _connect(self, url: str, **options: Any) -> "_Connection":
        # Entries must last as long as those of `_Connection.signatures`.
        options |= {"max_cached_statement_lifetime": 0, "max_cacheable_statement_size": 0}
        size = 0 if self._has_pooler else _CACHED_STATEMENTS
        connection: _Connection = await asyncpg.connect(url, statement_cache_size=size, **options)
        try:
            if not self._has_pooler and not await _is_direct(connection):
                self._has_pooler = True
                await connection.close()
                return await self._connect(url, **options)
            connection.signatures = {} if size else None
            for name, codec in CODECS.items():
                await connection.set_type_codec(name, schema="pg_catalog", **codec)
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def _acquire(self) -> Any:
        try:
            with self.translating():
                return await self._pool.acquire()
        except ValueError:
            # Its text may quote a part of the password.
            raise DatabaseError("its URL is not valid", Unreachable.reason) from None

    async def type_of(self, oid: int, connection: Any) -> PostgresType:
        if oid not in self._types:
            name, category, base, items = await connection.fetchrow(_TYPE, oid)
            if base:
                found = await self.type_of(base, connection)
            elif category == "A":
                found = array_of(await self.type_of(items, connection))
            else:
                found = TEXT if category in "SE" else BY_NAME.get(name) or unsupported(name)
            self._types[oid] = found
        return self._types[oid]

    def translate(self, error: Exception) -> DatabaseError | None:
        if not isinstance(error, _LIBRARY_ERRORS) or isinstance(error, _BAD_URL):
            return None
        # asyncpg has one class for a lost connection and for a handler's mistake in calling it.
        is_misuse = isinstance(error, asyncpg.InterfaceError) and "connection" not in str(error)
        state = getattr(error, "sqlstate", None) or ("" if is_misuse else "08")
        # An error's DETAIL is left out, since it quotes stored rows.
        detail = "; ".join(
            filter(
                None,
                [str(next(iter(error.args), type(error).__name__)), getattr(error, "hint", None)],
            )
        )
        if state.startswith("23"):
            name = getattr(error, "constraint_name", None)
            return ConstraintViolation(detail, _CONSTRAINTS.get(state, "other"), name)
        if state == "57014":
            return Interrupted(detail)
        if state.startswith(_DOWN):
            return Unreachable(detail)
        return DatabaseError(detail, _REASONS.get(state) or _REASONS.get(state[:2]))

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unreachable(str(error) or "it did not answer in time") from None
        except _LIBRARY_ERRORS as error:
            raise self.translate(error) or error from None

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            with anyio.move_on_after(_CLEANUP_SECONDS, shield=True):
                await pool.close()


async def _is_direct(connection: _Connection) -> bool:
    """A pooler makes up the process id that it announces. Even this keeps to one transaction."""
    await connection.execute("BEGIN")
    statement = await connection.prepare("SELECT pg_backend_pid()", name="")
    process = await statement.fetchval()
    await connection.execute("ROLLBACK")
    return bool(process == connection.get_server_pid())


@lru_cache(_CACHED_STATEMENTS)
def _with_limit(sql: str, limit: int) -> str | None:
    """A plain query with a LIMIT, which takes one round trip less than reading it by a cursor."""
    code = without_quotes(sql, "postgres").upper()
    is_plain = re.match(r"\s*(SELECT|WITH)\b", code) and not re.search(r"\b(LIMIT|FETCH)\b", code)
    return f"({sql}\n) LIMIT {limit}" if is_plain else None


@lru_cache(_CACHED_STATEMENTS)
def _writes_inside_with(sql: str) -> bool:
    """PostgreSQL reports no count for such a write, so its statistics have to tell."""
    opening = r"\b(AS|MATERIALIZED)\s*\(\s*(INSERT|UPDATE|DELETE|MERGE|WITH)\b"
    return bool(re.search(opening, without_quotes(sql, "postgres"), re.IGNORECASE))


async def _reset_nothing(connection: Any) -> None:
    """A transaction resets its session as it ends. After that, a pooler may give it to another."""


class _Transaction(Transaction):
    def __init__(self, driver: PostgresDriver, pool: Any, connection: Any) -> None:
        self._driver, self._pool, self.connection = driver, pool, connection
        self._reset: str = connection.get_reset_query()
        self._handlers: Any = None
        self._ended = self._read_only = False

    async def start(
        self, read_only: bool, seconds: float, settings: Mapping[str, str], shared: bool
    ) -> None:
        self._read_only = read_only
        # A SELECT, unlike SET LOCAL, takes a snapshot. After that nothing can lift READ ONLY.
        milliseconds = min(math.ceil(seconds * 1000), 2**31 - 1)
        # A plan for any arguments could use no index for `a = $1 OR $1 IS NULL`.
        setup = (
            f"SELECT set_config('statement_timeout', '{milliseconds}', true), "
            "set_config('plan_cache_mode', 'force_custom_plan', true)"
        )
        with self._driver.translating():
            if shared:
                # asyncpg gives a handler savepoints only inside a transaction that it began.
                self._handlers = self.connection.transaction(readonly=read_only)
                await self._handlers.start()
                await self.connection.execute(setup)
            else:
                await self.connection.execute(f"BEGIN{' READ ONLY' * read_only}; {setup}")
            if settings:
                await self.connection.execute(_SET, list(settings), list(settings.values()))
            if shared:
                self.connection.set_lent(True)

    async def _end(self, sql: str) -> None:
        if self._handlers is not None and not self._is_lost():
            self.connection.set_lent(False)
        await self.connection.execute(f"{sql}; {self._reset}")

    async def run(self, sql: str, arguments: Sequence[Any], limit: int | None) -> Result:
        if limit is not None and self._read_only and (limited := _with_limit(sql, limit)):
            sql, limit = limited, None
        with self._driver.translating():
            try:
                if self._read_only or not _writes_inside_with(sql):
                    return await self._run(sql, arguments, limit)
                before = await self._changed()
                result = await self._run(sql, arguments, limit)
                result.changed = await self._changed() - before
                return result
            except (asyncpg.InvalidCachedStatementError, asyncpg.OutdatedSchemaCacheError) as error:
                await self._pool.expire_connections()
                raise SchemaChanged(str(error)) from None

    async def _changed(self) -> int:
        return int(await (await self.connection.prepare(_CHANGED, name="")).fetchval())

    async def _run(self, sql: str, arguments: Sequence[Any], limit: int | None) -> Result:
        connection, known = self.connection, self.connection.signatures
        if limit is not None or known is None:
            statement = await connection.prepare(sql, name="")
            parameters, columns = await self._signature(statement)
            fetch = statement.fetch
        else:
            if sql not in known:
                known[sql] = await self._signature(await connection.prepare(sql, name=""))
            (parameters, columns), fetch = known[sql], partial(connection.fetch, sql)
        values, scales = [], self._driver.scales.get(sql, {})
        for index, (kind, value) in enumerate(zip(parameters, arguments, strict=True)):
            try:
                values.append(kind.argument(value))
                if index in scales:
                    check_scale(values[-1], scales[index])
            except Inexact as inexact:
                raise BadArgument(index, str(inexact)) from None
        if limit is None:
            rows = await fetch(*values)
        elif columns:
            rows = await (await statement.cursor(*values)).fetch(limit)
        else:
            await fetch(*values)
            count = (statement.get_statusmsg() or "").rpartition(" ")[2]
            return Result((), [], int(count) if count.isdigit() else None)
        by_column: list[Sequence[Any]] = list(zip(*rows, strict=True)) or [()] * len(columns)
        for index, (_, kind) in enumerate(columns):
            if read := kind.read:
                by_column[index] = [v if v is None else read(v) for v in by_column[index]]
        return Result([name for name, _ in columns], by_column, len(rows))

    async def _signature(self, statement: Any) -> _Signature:
        type_of, connection = self._driver.type_of, self.connection
        return (
            [await type_of(kind.oid, connection) for kind in statement.get_parameters()],
            [(c.name, await type_of(c.type.oid, connection)) for c in statement.get_attributes()],
        )

    async def describe(self, sql: str, parameters: int, *, row_security: bool) -> Description:
        connection, problems = self.connection, []
        with self._driver.translating():
            types, columns = await self._signature(await connection.prepare(sql, name=""))
            locks = await connection.fetch(_LOCKED)
            if row_security:
                unprotected = await connection.fetch(_UNPROTECTED, [oid for oid, _ in locks])
                problems = [problem for (problem,) in unprotected]
            written = [oid for oid, mode in locks if mode != "AccessShareLock"]
            if written:
                self._driver.scales[sql] = await scales_of(connection, sql, types, written)
            try:
                # Only planning checks privileges.
                await (await connection.prepare(f"EXPLAIN {sql}", name="")).fetch(*blanks(types))
            except asyncpg.InsufficientPrivilegeError as denied:
                problems.append(str(denied))
            except NO_PLAN:
                pass
        return Description(types, columns, bool(written), problems)

    async def constraint_names(self) -> set[str]:
        with self._driver.translating():
            return {name for (name,) in await self.connection.fetch(_CONSTRAINT_NAMES)}

    async def bypasses_row_security(self) -> bool:
        with self._driver.translating():
            return bool(await self.connection.fetchval(_BYPASSES))

    async def commit(self) -> None:
        with self._driver.translating():
            if self._is_lost():
                raise RolledBack(Unreachable("the connection closed before the commit"))
            try:
                # COMMIT alone would roll a failed transaction back, and report no error.
                await self._end("SELECT; COMMIT")
            except asyncpg.PostgresError as error:
                cause = self._driver.translate(error)
                if cause and error.sqlstate.startswith(_NOT_COMMITTED):
                    raise RolledBack(cause) from None
                raise
        self._ended = True

    def _is_lost(self) -> bool:
        try:
            return bool(self.connection.is_closed())
        except asyncpg.InterfaceError:
            # The pool has already taken a closed connection back.
            return True

    async def close(self, handler: object = None) -> None:
        is_clean = False
        try:
            with anyio.move_on_after(_CLEANUP_SECONDS, shield=True):
                if not self._ended:
                    # This waits until the server has stopped a cancelled statement.
                    await self._end("ROLLBACK")
                if self._handlers is not None:
                    await self._handlers.rollback()
                await self._pool.release(self.connection)
                is_clean = True
        except (OSError, *_LIBRARY_ERRORS):
            pass
        finally:
            if not is_clean:
                with suppress(asyncpg.InterfaceError):
                    self.connection.terminate()
