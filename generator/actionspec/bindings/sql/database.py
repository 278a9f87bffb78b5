"""One of a server's databases: its driver, the callers' shares of it, and what callers are told."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from ...contract import databases, placeholders
from ...contract.placeholders import Lookup, Values
from ...errors import BuiltInError, Effect, Refusal, Timeout, UpstreamFailed
from ...logs import log
from ...models import MISSING
from ...shares import Slots
from .driver import (
    POOL_SIZE,
    ConstraintViolation,
    DatabaseError,
    Driver,
    Interrupted,
    Transaction,
)

_CHECK_SECONDS = 5
_NOBODY = "0" * 32
"""A stand-in for the caller that is valid as text, as an integer and as a UUID."""
_VIOLATIONS = {
    "unique": "A row with one of these values exists already.",
    "foreignKey": "A row that this refers to does not exist, or another row still refers to it.",
    "notNull": "A value that the database requires is missing.",
}


class Database:
    """The constructor raises ValueError if the database can never be used."""

    def __init__(
        self, name: str, declared: databases.Database, settings: Mapping[str, Any]
    ) -> None:
        self.name, self.engine, self.needs_caller = name, declared.engine, declared.needs_caller
        self._set, self._server_values = declared.set, Values((), {}, settings)
        url = placeholders.fill_text(declared.url, self._server_values)
        if url is MISSING or not url.strip():
            raise ValueError(f"the database `{name}` has no URL, since `{declared.url}` is not set")
        self.driver = driver_for(declared.engine, url.strip())
        self.share = Slots(POOL_SIZE).hold
        """Waits for an owner's fair share of the connections."""
        self._role_is_checked = not self.needs_caller

    def parameters(self, lookup: Lookup) -> dict[str, str]:
        """The values of `set` for one call."""
        filled = {name: placeholders.fill_text(text, lookup) for name, text in self._set.items()}
        return {name: "" if value is MISSING else value for name, value in filled.items()}

    async def begin(self, parameters: Mapping[str, str], **options: Any) -> Transaction:
        """Begin a transaction, inside `share`. The options are those of `Driver.begin`."""
        if not self._role_is_checked:
            await self.probe()
        return await self.driver.begin(settings=parameters, **options)

    @asynccontextmanager
    async def inspecting(self) -> AsyncIterator[Transaction]:
        """A read-only transaction with no caller, in which to prepare statements."""
        given: dict[str, str] = {}
        for name, text in self._set.items():
            if "{caller." in text:
                # Planning evaluates policies, which read custom parameters such as `app.org`.
                given |= {name: _NOBODY} if "." in name else {}
            elif (value := placeholders.fill_text(text, self._server_values)) is not MISSING:
                given[name] = value
        transaction = await self.driver.begin(
            read_only=True, seconds=_CHECK_SECONDS, settings=given
        )
        try:
            yield transaction
        finally:
            await transaction.close()

    async def probe(self) -> None:
        """Raises DatabaseError unless it answers, to a role that `set` can restrict."""
        async with self.inspecting() as transaction:
            await transaction.run("SELECT 1", (), 1)
            if self.needs_caller and await transaction.bypasses_row_security():
                raise DatabaseError(
                    "its `set` names the caller, but this role bypasses row-level security; "
                    "connect as one that is no superuser and lacks BYPASSRLS",
                    "is not set up for this server",
                )
        self._role_is_checked = True

    def failure(self, error: DatabaseError, action: str, effect: Effect) -> BuiltInError:
        """What a caller is told, which holds none of the database's own words."""
        if isinstance(error, ConstraintViolation):
            log.info("%s broke a constraint of the database `%s`: %s", action, self.name, error)
            message = _VIOLATIONS.get(error.kind, "These values break a rule of the database.")
            return Refusal(effect.explain(message))
        if isinstance(error, Interrupted):
            return Timeout(effect.explain(Timeout.message))
        log.warning("%s failed in the database `%s`: %s", action, self.name, error)
        return UpstreamFailed(effect.explain(f"The database `{self.name}` {error.reason}."))


def driver_for(engine: databases.Engine, url: str) -> Driver:
    if engine == "sqlite":
        from .sqlite import SqliteDriver

        return SqliteDriver(url)
    try:
        from .postgres import PostgresDriver
    except ModuleNotFoundError as error:
        if error.name != "asyncpg":
            raise
        raise ValueError("PostgreSQL needs asyncpg; install `actionspec[postgres]`") from None
    return PostgresDriver(url)
