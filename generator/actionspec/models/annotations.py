"""The annotations that generated code uses, and how the runtime reads them back."""

import sys
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    ForwardRef,
    Literal,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BeforeValidator, GetPydanticSchema
from pydantic.fields import FieldInfo
from pydantic_core import core_schema
from typing_extensions import TypeAliasType, evaluate_forward_ref

from ..schema.decimals import TOO_PRECISE, as_number
from .missing import Missing

T = TypeVar("T")


def _unrounded(value: Any) -> Any:
    if not isinstance(value, Decimal) or not value.is_finite():
        return value
    if (number := as_number(value)) is None:
        raise ValueError(f"this is {TOO_PRECISE}")
    return number


Number = Annotated[
    float, GetPydanticSchema(lambda _, handler: handler(int | float)), BeforeValidator(_unrounded)
]
"""A JSON number: a `float` to mypy, but neither an integer nor a Decimal is rounded to one."""

Plain: TypeAlias = Annotated[T, GetPydanticSchema(lambda *_: core_schema.any_schema())]
"""Plain JSON that mypy sees as `T`, and that pydantic neither checks nor strips."""


@cache
def wire_fields(owner: type) -> dict[str, tuple[str, Any]]:
    """The attribute and annotation of each field of a model or an error, by its wire name."""
    hints = get_type_hints(owner, include_extras=True)
    own = getattr(owner, "model_fields", None) or getattr(owner, "__dataclass_fields__", {})
    fields = {}
    for attribute in own:
        hint, wire = hints[attribute], attribute
        if get_origin(hint) is Annotated:
            aliases = [m.alias for m in hint.__metadata__ if isinstance(m, FieldInfo)]
            wire = aliases[0] if aliases and aliases[0] is not None else attribute
        if get_origin(hint) is not ClassVar:
            fields[wire] = attribute, hint
    return fields


def alternatives(annotation: Any) -> Iterator[Any]:
    """The classes, literals, lists and maps of an annotation, through its unions and aliases."""
    origin = get_origin(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from alternatives(_aliased(annotation))
    elif annotation is Missing:
        return
    elif origin is Annotated:
        yield from alternatives(annotation.__origin__)
    elif origin in (list, dict, tuple, Literal) or (not origin and isinstance(annotation, type)):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from alternatives(argument)


@cache
def _aliased(alias: TypeAliasType) -> Any:
    namespace = vars(sys.modules[alias.__module__ or ""])
    return evaluate_forward_ref(ForwardRef(alias.__value__), globals=namespace)
