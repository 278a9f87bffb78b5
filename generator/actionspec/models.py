"""The bases of generated models. They hold values; the schema alone decides what is valid."""

import base64
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_origin, get_type_hints

from pydantic import (
    MISSING,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    field_serializer,
)
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

__all__ = ["MISSING", "Audio", "Image", "Model", "Number", "OpenModel", "wire_fields"]

Number = Annotated[float, GetPydanticSchema(lambda _, handler: handler(int | float))]
"""A JSON number: a `float` to mypy, but an integer is not rounded to one."""

_PREPARED_AT_ONCE = 12
_depth = ContextVar("depth", default=0)


class Model(BaseModel):
    """An object that has its declared fields and no others."""

    model_config = ConfigDict(
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        protected_namespaces=(),
        defer_build=True,
        hide_input_in_errors=True,
        # By default NaN becomes null, which a nullable field would let through.
        ser_json_inf_nan="constants",
    )

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Takes wire names too, as `model_dump` gives them. pydantic would drop an unknown key."""
        attributes = {wire: attribute for wire, (attribute, _) in wire_fields(type(self)).items()}
        update = {attributes.get(key, key): value for key, value in (update or {}).items()}
        if self.model_extra is None and (unknown := update.keys() - attributes.values()):
            raise ValueError(f"{type(self).__name__} has no field `{min(unknown)}`")
        return super().model_copy(update=update, deep=deep)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /
    ) -> core_schema.CoreSchema:
        # pydantic recurses through every type that a model leads to, and a long chain of them
        # would overflow the stack. Those far down it are prepared when a value gets there.
        if _depth.get() >= _PREPARED_AT_ONCE:
            return core_schema.no_info_plain_validator_function(cls.model_validate)
        outer = _depth.set(_depth.get() + 1)
        try:
            return handler(source)
        finally:
            _depth.reset(outer)


class OpenModel(Model):
    """An object that keeps undeclared keys too, in `model_extra`."""

    model_config = ConfigDict(extra="allow")


class Media(Model):
    data: bytes
    mime_type: Annotated[str, Field(alias="mimeType")]

    @field_serializer("data", when_used="json")
    def _base64(self, data: bytes) -> str:
        # pydantic's own base64 uses the URL alphabet, and MCP the standard one.
        return base64.b64encode(data).decode()


class Image(Media):
    """The value of an `image`: `Image(data=png_bytes, mime_type="image/png")`."""


class Audio(Media):
    """The value of an `audio`: `Audio(data=wav_bytes, mime_type="audio/wav")`."""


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
