"""What the binding asks of a database engine, and how an engine says that something failed."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

POOL_SIZE = 20

Conversion: TypeAlias = Literal["numeric", "real", "text", "compared", "possible"]
"""How SQLite converts an argument. The first three are the affinity of the column that stores it.

`compared`: it is compared with a column of numbers, and so as a number. `possible`: the statement
writes to a column of floats, which the argument is not seen to reach."""


class DatabaseError(Exception):
    """Its text is for the log. `reason` is for the caller, and follows "The database"."""

    reason = "could not run the statement"

    def __init__(self, detail: str, reason: str | None = None) -> None:
        super().__init__(detail)
        self.reason = reason or self.reason


class Unreachable(DatabaseError):
    """The database is down, or the connection broke. A later try may work."""

    reason = "could not be reached, or closed the connection"


class SchemaChanged(DatabaseError):
    """A prepared statement no longer fits its tables. In a new transaction it is prepared again."""


class Interrupted(DatabaseError):
    """The database stopped the statement, since its time was up."""


class ConstraintViolation(DatabaseError):
    """`kind` is one of the contract's `CONSTRAINT_KINDS`, `notNull` or `other`."""

    def __init__(self, detail: str, kind: str, name: str | None) -> None:
        super().__init__(detail)
        self.kind, self.name = kind, name


class BadArgument(Exception):
    """The argument at `index` cannot be sent exactly. `problem` never quotes it."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


@dataclass(slots=True)
class Result:
    """What one statement gave."""

    names: Sequence[str]
    columns: list[Sequence[Any]]
    """The values of each column. Converting a column at a time is faster than row by row."""
    count: int | None
    """How many rows it found or changed. None for a statement that does neither."""
    changed: int = 0
    """All the rows that it changed, if it has writes that `count` leaves out."""
    has_blobs: bool = False
    """Whether bytes come as they are, so that a text cannot be their base64."""


class Description(NamedTuple):
    """What preparing a statement shows. SQLite knows no types, and gives None for each."""

    parameters: Sequence["SqlType | None"]
    columns: "Sequence[tuple[str, SqlType | None]]"
    writes: bool
    problems: Sequence[str] = ()
    conversions: Mapping[int, Conversion] | None = None
    """By index, the parameters that the database may silently convert."""
    ordered_as_text: Collection[int] = ()
    """The parameters that `<` or `>` would compare by their characters, if they are text."""


@dataclass(frozen=True)
class SqlType:
    """A type of the database's, with the kinds of field (see `rows.FieldType`) that it suits."""

    name: str
    fills: frozenset[str] = frozenset()
    """The kinds that a column of this type can fill."""
    takes: frozenset[str] = frozenset()
    """The kinds that can be bound to a parameter of this type."""
    items: "SqlType | None" = None
    advice: str = "cast it, or change the field"


class Transaction(ABC):
    """One connection, held from `Driver.begin` until `close`. Methods raise DatabaseError."""

    connection: Any
    """The library's own, for a handler."""

    @abstractmethod
    async def run(self, sql: str, arguments: Sequence[Any], limit: int | None) -> Result:
        """Run a statement, and read at most `limit` rows. Arguments are JSON values or bytes.

        For SQL that has a limit of its own, None is quicker.
        """

    @abstractmethod
    async def describe(self, sql: str, parameters: int, *, row_security: bool) -> Description:
        """Prepare a statement, and run nothing. With `row_security`, name what would bypass it."""

    @abstractmethod
    async def constraint_names(self) -> set[str]:
        """The names that a ConstraintViolation can have."""

    async def other_times(self, sql: str, parameters: int, index: int) -> list[str]:
        """The columns that this `datetime` parameter meets, and that keep times in another form."""
        return []

    async def bypasses_row_security(self) -> bool:
        return False

    @abstractmethod
    async def commit(self) -> None:
        """Raises RolledBack if it certainly did not commit. Any other error leaves that open."""

    @abstractmethod
    async def close(self, handler: "threading.Lock | None" = None) -> None:
        """Roll back unless committed, and give the connection up. It raises nothing.

        A handler's thread holds the lock `handler` for as long as it may use the connection.
        """


class RolledBack(Exception):
    """The database refused to commit, because of `cause`."""

    def __init__(self, cause: DatabaseError) -> None:
        self.cause = cause


class Driver(ABC):
    """The connections to one database. They open at first use."""

    @abstractmethod
    async def begin(
        self, *, read_only: bool, seconds: float, settings: Mapping[str, str], shared: bool = False
    ) -> Transaction:
        """`shared` says that a handler will get the transaction's `connection`."""

    @abstractmethod
    def translate(self, error: Exception) -> DatabaseError | None:
        """What an exception means, if it is one of the library's own."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connections. `begin` opens them again."""
