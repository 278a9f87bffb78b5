"""A Python module that is being rendered: its imports, and how it spells each type."""

from collections.abc import Collection
from typing import Any

from .python import Expression, Imports, Symbol
from .types import (
    MODELS,
)

View = dict[str, Any]
"""The names that a template is given."""


class Module(Imports):
    """`models` says how this module reaches generated types: bare, qualified or imported."""

    def __init__(self, models: str, defined: Collection[str] = (), *, future: bool = False) -> None:
        super().__init__(defined, future=future)
        self._models = models

    def spell(self, expression: Expression, shadowed: Collection[str] = ()) -> str:
        return "".join(t if isinstance(t, str) else self._spell(t, shadowed) for t in expression)

    def _spell(self, symbol: Symbol, shadowed: Collection[str]) -> str:
        if symbol.module != MODELS:
            return self.name(symbol, shadowed)
        if self._models == "qualified":
            return f"{self.name(Symbol('.', 'models'), shadowed)}.{symbol.name}"
        return symbol.name if self._models == "bare" else self.name(Symbol("..models", symbol.name))
