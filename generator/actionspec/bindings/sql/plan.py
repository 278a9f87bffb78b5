"""An action's `sql`, worked out once: its queries, and the type that its rows must have."""

from collections.abc import Mapping

from ...contract import Action
from ...contract.databases import ROW, ROWS, Engine
from ...contract.queries import Query
from ...schema.node import SchemaNode
from .driver import Conversion
from .paging import Pager
from .rows import FieldType


class Plan:
    """What running an action and verifying it both need."""

    def __init__(self, action: Action, engine: Engine) -> None:
        assert action.sql is not None
        self.action, self.sql = action, action.sql
        self.input = FieldType(SchemaNode(action.input))
        self.output = FieldType(SchemaNode({} if action.output is None else action.output))
        self.queries = [Query(statement.query, engine) for statement in self.sql.statements]
        self.pager = Pager(self.queries[-1], self.sql.page) if self.sql.page else None
        self.conversions: dict[str, Mapping[int, Conversion]] = {}
        """By a query's text, the parameters that SQLite may convert, as verifying finds."""
        self.parts: dict[str | None, tuple[str, FieldType]] = {}
        """For each field of the success, or None for all of it: what fills it, and its type."""
        if isinstance(self.sql.result, str):
            self.parts[None] = self.sql.result, self.output
        elif self.sql.result is not None:
            for name, part in self.sql.result.items():
                self.parts[name] = part, self.output.field(name) or FieldType(SchemaNode({}))

    @property
    def row_types(self) -> list[FieldType]:
        """The types that rows of the last statement fill."""
        filled = [(part, kind) for part, kind in self.parts.values() if part in (ROW, ROWS)]
        return [kind.items if part == ROWS else kind for part, kind in filled]
