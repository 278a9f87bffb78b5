"""The calls that `approval.unless` exempts from approval."""

from collections.abc import Callable, Iterable
from typing import Any

from actionspec.contract import Action
from actionspec.models.decode import decoder
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema

from ...findings import Witness
from .differences import Comparison


def exempt_only_in(lenient: Action, strict: Action) -> list[Witness | None]:
    """Empty if it is proved that each call that `lenient` exempts, `strict` exempts too.

    Otherwise it holds such a call, or None if none was found.
    """
    if strict.approval == "never" or not (lenient.unless or lenient.approval == "never"):
        return []
    calls = lenient.input | {
        "allOf": [*lenient.input.get("allOf", ()), _exempt_arguments(lenient, any)]
    }
    comparison = Comparison(
        calls, _exempt_arguments(strict, all), ((), ()), declared=False, arguments=True
    )
    gaps = [difference for difference in comparison.lost if difference.gap.refuses]
    witnesses = filter(None, map(comparison.witness, gaps))
    proving = (w for w in witnesses if not _asks(lenient, w.value) and _asks(strict, w.value))
    return [next(proving, None)] if gaps else []


def _exempt_arguments(action: Action, of_variants: Callable[[Iterable[bool]], bool]) -> Schema:
    """The arguments, before their defaults are filled in, that need no approval.

    The variants of a union may give a field different defaults, so `any` errs on the side of too
    many calls, and `all` of too few.
    """
    if not action.unless:
        return {} if action.approval == "never" else {"not": {}}
    conditions = action.exempt_arguments.fields
    required = [
        name
        for name, values in defaults(action).items()
        if not of_variants(map(conditions[name].accepts, values))
    ]
    return action.exempt_arguments.schema | {"required": required}


def defaults(action: Action) -> dict[str, list[Any]]:
    """For each field that `unless` reads, its default or None in each variant of the input."""
    variants = SchemaNode(action.input).alternatives
    return {
        name: [v.fields[name].schema.get("default") if name in v.fields else None for v in variants]
        for name in action.unless
    }


def _asks(action: Action, arguments: Any) -> bool:
    if not action.unless:
        return action.approval != "never"
    input = SchemaNode(action.input)
    filled = decoder(input, Any)(arguments) if input.accepts(arguments) else arguments
    return not action.exempt_arguments.accepts(filled)
