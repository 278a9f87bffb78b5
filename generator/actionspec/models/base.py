"""The bases of generated models."""

from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import core_schema

from .annotations import wire_fields
from .internals import leave_out_missing
from .missing import MISSING
from .records import RecordReader

_PREPARED_AT_ONCE = 12
_depth = ContextVar("depth", default=0)


class Model(BaseModel):
    """An object that has its declared fields and no others. A `MISSING` field is not dumped."""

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

    @classmethod
    def from_record(cls, record: Any) -> Self:
        """Build this model from a mapping, a row or an object that has more fields than it does.

        Undeclared keys are dropped at every depth, and so is a null in an optional field that
        takes none. Raises pydantic's ValidationError if what is left does not fit, and
        TypeError for a value that has no fields, such as None.
        """
        return cls.model_validate(RecordReader().fields(cls, record))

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
            schema = handler(source)
        finally:
            _depth.reset(outer)
        leave_out_missing(schema, handler)
        return schema


class OpenModel(Model):
    """An object that keeps undeclared keys too, in `model_extra`."""

    model_config = ConfigDict(extra="allow")

    __secret_extra__: ClassVar[bool] = False
    """Whether an undeclared key may hold a secret, so that `repr` shows none of them."""

    __described_extra__: ClassVar[tuple[str, ...]] = ()
    """The keys of `model_extra` that mypy knows as attributes. One that is absent is `MISSING`."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in self.__described_extra__ and name not in self.model_extra:
                return MISSING
            return super().__getattr__(name)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        hidden = (self.model_extra or {}) if self.__secret_extra__ else {}
        return ((key, value) for key, value in super().__repr_args__() if key not in hidden)
