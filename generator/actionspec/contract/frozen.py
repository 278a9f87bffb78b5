"""The bases of the parts of a contract."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Frozen(BaseModel):
    """A model that is immutable, refuses unknown keys, and has camelCase keys in JSON."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, validate_by_name=True
    )


class BindingSpec(Frozen):
    """An action's keys for one kind of binding. Code outside that binding reads only these."""

    wraps_text: ClassVar[bool] = False
    """Whether a result such as `{"result": text}` stands for the text, which a model gets bare."""

    @property
    def needs_store(self) -> bool:
        """Whether a later call, in any process, depends on the store's secret."""
        return False

    @property
    def search_text(self) -> str:
        """Words by which the search tools find the action, beside its name and description."""
        return ""
