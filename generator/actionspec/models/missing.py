"""`MISSING`, the value of an optional field that was left out.

pydantic has a sentinel for this, but it is true, so `if input.force:` would pass for a caller who
said nothing. Changing that one would change it for every other library in the process.
"""

from typing import TYPE_CHECKING, Any, Union

from pydantic_core import core_schema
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
