"""Whether a value is what its annotation promises, as mypy reads that annotation."""

import sys
from types import UnionType
from typing import Annotated, Any, ForwardRef, Literal, NotRequired, Union, get_args, get_origin

from actionspec import MISSING, Model
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict


def admits(annotation, value):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return admits(eval(annotation.__value__, vars(sys.modules[annotation.__module__])), value)
    if origin in (Annotated, NotRequired):
        return admits(arguments[0], value)
    if origin in (Union, UnionType):
        return any(admits(member, value) for member in arguments)
    if origin is Literal:
        return any(type(value) is type(each) and value == each for each in arguments)
    if origin is list:
        return type(value) is list and all(admits(arguments[0], item) for item in value)
    if origin is dict:
        return type(value) is dict and all(admits(arguments[1], item) for item in value.values())
    if annotation is MISSING or annotation is None:
        return value is annotation
    if is_typeddict(annotation):
        return type(value) is dict and all(
            admits(hint, value[key]) if key in value else get_origin(hint) is NotRequired
            for key, hint in get_type_hints(annotation, include_extras=True).items()
        )
    assert not isinstance(annotation, str | ForwardRef), annotation
    if annotation is not Any and issubclass(annotation, Model):
        hints = get_type_hints(annotation, include_extras=True)
        return type(value) is annotation and all(
            admits(hints[name], getattr(value, name)) for name in annotation.model_fields
        )
    if annotation is float:
        return type(value) in (int, float)
    return annotation is Any or (
        isinstance(value, annotation) and (annotation is bool or type(value) is not bool)
    )
