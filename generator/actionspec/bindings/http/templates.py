"""Templates that are parsed once, and filled for each call."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ...contract import placeholders
from ...contract.placeholders import Lookup
from ...models import MISSING

Fill: TypeAlias = Callable[[Lookup], Any]
"""Gives a template's value for one call, or MISSING if it is left out."""


def prepared(template: Any, *, nested: bool = False) -> Fill:
    """A JSON template as a function.

    A nested object or list whose values were all left out is left out too, since sending it empty
    would clear what a partial update should keep.
    """
    if not any(placeholders.names(template)):
        constant = placeholders.fill(template, lambda name: MISSING)
        return lambda lookup: constant
    if isinstance(template, str):
        if (name := placeholders.sole_placeholder(template)) is None:
            return partial(placeholders.fill_text, template)
        return lambda lookup: lookup(name)
    is_object = isinstance(template, dict)
    entries = template.items() if is_object else enumerate(template)
    parts = [(key, prepared(part, nested=True)) for key, part in entries]

    def fill(lookup: Lookup) -> Any:
        filled = {key: value for key, part in parts if (value := part(lookup)) is not MISSING}
        if nested and not filled:
            return MISSING
        return filled if is_object else list(filled.values())

    return fill
