"""Every use of what pydantic does not promise to keep: an instance's slots, and core schemas.

`pyproject.toml` bounds pydantic's minor version for the sake of this file. Before that bound is
raised, `test_internals.py` must pass on the new version.
"""

import operator
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any, TypeVar

from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import PydanticUseDefault, SchemaSerializer, core_schema

from .missing import MISSING, Missing

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T", bound=type)

_set = object.__setattr__


def construct(
    model: type[M], values: dict[str, Any], given: set[str], extra: dict[str, Any] | None
) -> M:
    """What `model_construct` makes, at a fifth of its cost."""
    built = object.__new__(model)
    _set(built, "__dict__", values)
    _set(built, "__pydantic_fields_set__", given)
    _set(built, "__pydantic_extra__", extra)
    _set(built, "__pydantic_private__", None)
    return built


def is_pydantic(kind: type) -> bool:
    """Whether pydantic serializes this class's instances by rules of the class's own."""
    return hasattr(kind, "__pydantic_serializer__")


def serialized_by(dump: Callable[[Any, str], Any]) -> Callable[[T], T]:
    """Makes pydantic write a class by `dump(value, mode)`, also where no annotation names it."""
    function = core_schema.plain_serializer_function_ser_schema(
        lambda value, info: dump(value, info.mode), info_arg=True
    )

    def decorate(kind: T) -> T:
        serializer = SchemaSerializer(core_schema.any_schema(serialization=function))
        kind.__pydantic_serializer__ = serializer  # type: ignore[attr-defined]
        return kind

    return decorate


def leave_out_missing(model: Any, handler: GetCoreSchemaHandler) -> None:
    """Edit a model's core schema so that `MISSING` is in none of its dumps, errors or schemas."""
    try:
        model = handler.resolve_ref_schema(model)
    except LookupError:
        return  # The model holds itself, and the call for the outer one is still to come.
    while model["type"] != "model-fields":
        if (model := model.get("schema")) is None:
            return
    for field in model["fields"].values():
        if (optional := field["schema"]).get("default") is MISSING:
            field["serialization_exclude_if"] = partial(operator.is_, MISSING)
            optional["schema"] = core_schema.no_info_before_validator_function(
                _default_if_missing, _without_missing(optional["schema"])
            )
            # A plain default would go into the JSON Schema.
            optional["default_factory"] = repeat(optional.pop("default")).__next__


def _without_missing(schema: Any) -> Any:
    if schema["type"] == "nullable":
        return schema | {"schema": _without_missing(schema["schema"])}
    if schema["type"] != "union":
        return schema
    missing = core_schema.is_instance_schema(Missing)
    rest = [choice for choice in schema["choices"] if choice != missing]
    if len(rest) == 1 and schema.keys() == {"type", "choices"}:
        return rest[0]
    return schema | {"choices": rest or schema["choices"]}


def _default_if_missing(value: Any) -> Any:
    if value is MISSING:
        raise PydanticUseDefault
    return value
