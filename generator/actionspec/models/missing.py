"""`MISSING`, the value of an optional field that was left out.

pydantic has a sentinel for this, but it is true, so `if input.force:` would pass for a caller who
said nothing. Changing that one would change it for every other library in the process.
"""

import operator
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, Union

from pydantic import GetCoreSchemaHandler
from pydantic_core import PydanticUseDefault, core_schema
from typing_extensions import sentinel


class _Missing:
    """A false sentinel that can stand in an annotation, as in `str | MISSING`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "MISSING"

    def __reduce__(self) -> str:
        return "MISSING"

    def __or__(self, other: Any) -> Any:
        return Union[self, other]  # noqa: UP007

    def __ror__(self, other: Any) -> Any:
        return Union[other, self]  # noqa: UP007

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(_Missing)


# mypy knows only a real sentinel as both a type and a value, and narrows by `is` only for one.
if TYPE_CHECKING:
    MISSING = sentinel("MISSING")
else:
    MISSING = _Missing()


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
    missing = core_schema.is_instance_schema(_Missing)
    rest = [choice for choice in schema["choices"] if choice != missing]
    if len(rest) == 1 and schema.keys() == {"type", "choices"}:
        return rest[0]
    return schema | {"choices": rest or schema["choices"]}


def _default_if_missing(value: Any) -> Any:
    if value is MISSING:
        raise PydanticUseDefault
    return value
