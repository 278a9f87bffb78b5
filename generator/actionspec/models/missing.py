"""`MISSING`, the value of an optional field that was left out, and `Missing`, its type.

pydantic has a sentinel for this, but it is true, so `if input.force:` would pass for a caller who
said nothing. mypy takes every sentinel to be true as well.
"""

from enum import Enum
from typing import TYPE_CHECKING, Any, Final, Literal

from pydantic_core import core_schema

if TYPE_CHECKING:
    # mypy narrows an enum's only member by `is` and by truth. pydantic would write one as JSON.
    class Missing(Enum):
        MISSING = 0

        def __bool__(self) -> Literal[False]: ...

    MISSING: Final = Missing.MISSING
else:

    class Missing:
        """The type of `MISSING`, as in `str | Missing`."""

        __slots__ = ()

        def __bool__(self) -> bool:
            return False

        def __repr__(self) -> str:
            return "MISSING"

        def __reduce__(self) -> str:
            return "MISSING"

        # As `None` does, the value stands for its type in an annotation.
        def __or__(self, other: Any) -> Any:
            return Missing | other

        def __ror__(self, other: Any) -> Any:
            return other | Missing

        @classmethod
        def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
            return core_schema.is_instance_schema(Missing)

    MISSING = Missing()
