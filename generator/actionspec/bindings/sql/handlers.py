"""`ctx.database`: a handler's transactions, which commit once its result fits the contract."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

import anyio
import anyio.from_thread

from ...contract.databases import DEFAULT_TIMEOUT
from ..handler.iterators import read_all
from ..protocol import BindingCall, BindingServer, BoundAction, values_of
from .database import Database
from .driver import DatabaseError, Interrupted, RolledBack, Transaction


class WithDatabases(BoundAction):
    """A handler that may ask for databases. One that asks for none takes no connection."""

    def __init__(
        self,
        server: BindingServer,
        name: str,
        handler: BoundAction,
        databases: Mapping[str, Database],
    ) -> None:
        self.server, self.name, self.databases, self._handler = server, name, databases, handler
        self.action = server.contract.actions[name]

    def check(self, call: BindingCall) -> None:
        self._handler.check(call)

    async def run(self, call: BindingCall) -> Any:
        context, outside = call.context, call.context._database
        async with _Transactions(self, call) as transactions:
            context._database = transactions.connection
            try:
                result = await self._handler.run(call)
                if transactions.open:
                    # An iterator in the result may still be reading from the database.
                    result = await read_all(result)
            except Exception as error:
                transactions.raise_if_of_a_driver(error)
                raise
            finally:
                context._database = outside
            if transactions.open and not self.action.read_only:
                call.check_result(result)
                await transactions.commit()
            return result


class _Transactions(AsyncExitStack):
    """Those of one call. Leaving the block rolls back each that is not committed."""

    def __init__(self, of: WithDatabases, call: BindingCall) -> None:
        super().__init__()
        self._of, self._call = of, call
        self._opening = anyio.Lock(fast_acquire=True)
        self.open: dict[Database, Transaction] = {}

    def connection(self, name: str) -> Any:
        if (database := self._of.databases.get(name)) is None:
            known = ", ".join(self._of.databases)
            raise LookupError(f"no database is named {name!r}; the spec declares {known}")
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            if database.engine != "sqlite":
                raise RuntimeError("asyncpg needs a handler that is an `async def`") from None
            return anyio.from_thread.run(self._connect, database)
        return self._connect(database)

    async def _connect(self, database: Database) -> Any:
        async with self._opening:
            if database not in self.open:
                try:
                    self.open[database] = await self._begin(database)
                except DatabaseError as error:
                    raise self._failure(database, error) from None
        return self.open[database].connection

    async def _begin(self, database: Database) -> Transaction:
        action = self._of.action
        seconds = action.timeout or DEFAULT_TIMEOUT
        parameters = database.parameters(values_of(self._of.server, action, self._call))
        with anyio.move_on_after(seconds):
            await self.enter_async_context(database.share(self._call.owner.name))
            transaction = await database.begin(
                parameters, read_only=action.read_only, seconds=seconds, shared=True
            )
            self.push_async_callback(transaction.close, self._call.thread)
            return transaction
        raise Interrupted("no connection came in time")

    def raise_if_of_a_driver(self, error: Exception) -> None:
        """A database's error that the handler let through reads as it would for a `sql` action."""
        for database in self.open:
            if translated := database.driver.translate(error):
                raise self._failure(database, translated) from None

    def _failure(self, database: Database, error: DatabaseError) -> Exception:
        return database.failure(error, self._of.name, self._call.effect)

    async def commit(self) -> None:
        for database, transaction in self.open.items():
            try:
                await transaction.commit()
            except (RolledBack, DatabaseError) as error:
                cause = error.cause if isinstance(error, RolledBack) else error
                raise self._failure(database, cause) from None
