"""Every database of a contract, and the actions that use them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache

from ...errors import InvalidInput, ResultTooLarge, Timeout
from ...logs import log
from ..protocol import Binding, BindingServer, BoundAction
from .action import SqlAction
from .database import Database
from .driver import DatabaseError, Interrupted, Unreachable
from .handlers import WithDatabases


class SqlBinding(Binding):
    """A server's connections to its databases."""

    raises = (InvalidInput, ResultTooLarge, Timeout)

    def __init__(self, server: BindingServer) -> None:
        super().__init__(server)
        self._databases = {
            name: Database(name, declared, server.plain_settings)
            for name, declared in server.contract.databases.items()
        }
        self._action = cache(self._new_action)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            for database in self._databases.values():
                await database.driver.close()

    async def verify(self) -> list[str]:
        problems, outages = await self._examine()
        return problems + outages

    async def verify_at_start(self) -> list[str]:
        problems, outages = await self._examine()
        for outage in outages:
            log.warning("%s; its actions fail until it answers", outage)
        return problems

    async def _examine(self) -> tuple[list[str], list[str]]:
        """What is wrong, and apart from that, which databases are only down."""
        problems, outages = [], []
        for database in self._databases.values():
            try:
                await database.probe()
                for name, action in self.server.actions.items():
                    if action.sql and action.sql.database == database.name:
                        problems += [f"{name}: {p}" for p in await self._action(name).verify()]
            except (Unreachable, Interrupted) as error:
                outages.append(f"the database `{database.name}` does not answer: {error}")
            except DatabaseError as error:
                problems.append(f"the database `{database.name}` cannot be used: {error}")
        return problems, outages

    def probes(self) -> dict[str, Callable[[], Awaitable[object]]]:
        return {f"the database `{name}`": each.probe for name, each in self._databases.items()}

    def bind(self, name: str) -> BoundAction:
        return self._action(name)

    def _new_action(self, name: str) -> SqlAction:
        sql = self.server.contract.actions[name].sql
        assert sql is not None
        return SqlAction(self.server, name, self._databases[sql.database])

    def wrap(self, name: str, bound: BoundAction) -> BoundAction:
        is_handler = self.server.contract.actions[name].binding == "handler"
        return WithDatabases(self.server, name, bound, self._databases) if is_handler else bound
