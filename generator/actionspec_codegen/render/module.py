"""A Python module that is being rendered: its imports, and how it spells each type."""

from collections.abc import Collection
from typing import Any, Literal

from .expressions import MODELS
from .python import Expression, Imports, Symbol

View = dict[str, Any]
"""The names that a template is given."""

Reach = Literal["bare", "imported", "qualified", "lazy"]


class Module(Imports):
    """A module's imports, and how it reaches the types of `models.py`.

    They are "bare" in `models.py` itself, "imported" one by one in a stub, and elsewhere
    "qualified" as `models.Issue`. "lazy" is the same, where the template binds `models`.
    """

    def __init__(
        self, reach: Reach, defined: Collection[str] = (), *, future: bool = False
    ) -> None:
        super().__init__(defined, future=future)
        self._reach = reach

    def spell(self, expression: Expression, shadowed: Collection[str] = ()) -> str:
        return "".join([t if isinstance(t, str) else self._spell(t, shadowed) for t in expression])

    def _spell(self, symbol: Symbol, shadowed: Collection[str]) -> str:
        if symbol.module != MODELS:
            return self.name(symbol, shadowed)
        if self._reach == "bare":
            return symbol.name
        if self._reach == "imported":
            return self.name(Symbol("..models", symbol.name))
        models = "models" if self._reach == "lazy" else self.name(Symbol(".", "models"), shadowed)
        return f"{models}.{symbol.name}" if symbol.name else models
