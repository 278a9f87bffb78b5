"""The part of a contract that says which statements an action runs, and on which database."""

from typing import Literal, TypeAlias

from . import placeholders
from .frozen import BindingSpec, Frozen

Engine: TypeAlias = Literal["postgres", "sqlite"]

DEFAULT_TIMEOUT = 30
"""The seconds that a database has for an action that states no `timeout`."""
DEFAULT_MAX_ROWS = 1000
CURSOR = "cursor"
"""The input field that `page` adds."""

ROW, ROWS, COUNT, NEXT = RESULT_PARTS = ("{row}", "{rows}", "{count}", "{next}")
CONSTRAINT_KINDS = ("unique", "foreignKey", "check")
NO_ROW = "none"


class Database(Frozen):
    """A database that actions and handlers use."""

    engine: Engine
    url: str
    """For SQLite, a path. It may hold settings."""
    set: dict[str, str] = {}
    """PostgreSQL's run-time parameters, set for each transaction."""

    @property
    def needs_caller(self) -> bool:
        return placeholders.uses_caller(self.set)


class Statement(Frozen):
    """SQL with placeholders. Unless it is `optional`, it must find or change a row."""

    query: str
    optional: bool = False


class Page(Frozen):
    """Keyset pagination of the last statement's rows."""

    by: tuple[str, ...]
    """Result columns, each followed by ` desc` if it descends."""
    size: int | str
    """A number, or one placeholder."""

    @property
    def keys(self) -> list[tuple[str, bool]]:
        """Each column, and whether it descends."""
        return [(key.removesuffix(" desc"), key.endswith(" desc")) for key in self.by]


class Sql(BindingSpec):
    """The transaction that an action runs in place of a handler."""

    database: str
    statements: tuple[Statement, ...]
    result: str | dict[str, str] | None = None
    """One of `RESULT_PARTS`, or one for each field of the success. None if there is no success."""
    errors: dict[str, str] = {}
    """The declared error for `NO_ROW`, one of `CONSTRAINT_KINDS`, or a constraint's name."""
    max_rows: int = DEFAULT_MAX_ROWS
    page: Page | None = None

    @property
    def needs_store(self) -> bool:
        """A page's cursor is sealed."""
        return self.page is not None
