"""Paths into a value, such as `issues[].labels`, and the subschemas that validate them."""

import json
import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, TypeAlias

from actionspec.schema.walk import (
    HOLD_LIST,
    HOLD_MAP,
    Schema,
    Subschema,
    descendants,
    map_children,
)

from ..keywords import Steps


class Wildcard(Enum):
    """A step to every item of a list, or to every value of a map."""

    ITEM = "[]"
    VALUE = ".*"


Path: TypeAlias = tuple[str | int | Wildcard, ...]


def format_path(path: Path) -> str:
    return "".join(map(_format_step, path)).removeprefix(".")


def _format_step(step: str | int | Wildcard) -> str:
    if isinstance(step, Wildcard):
        return step.value
    plain = isinstance(step, str) and re.fullmatch(r"[\w$@-]+", step)
    return f".{step}" if plain else f"[{json.dumps(step)}]"


def subschemas(written: Any) -> list[tuple[Steps, Schema]]:
    """Another server's schema and each one inside it, without the keywords that are malformed."""
    return list(descendants(_walkable(written)))


def keywords(steps: Steps) -> Iterator[tuple[str, str | int]]:
    """Each keyword on the way, with the name or index that follows it, if one does."""
    rest = iter(steps)
    for keyword in rest:
        yield str(keyword), next(rest) if keyword in HOLD_LIST | HOLD_MAP else ""


def value_path(steps: Steps) -> Path:
    """The path of the value that a subschema validates. A definition's is `$defs.Name`."""
    path: list[str | int | Wildcard] = []
    for keyword, name in keywords(steps):
        if keyword in ("properties", "prefixItems"):
            path.append(name)
        elif keyword in ("$defs", "definitions"):
            path += [keyword, name]
        elif keyword in ("items", "additionalProperties", "patternProperties"):
            path.append(Wildcard.ITEM if keyword == "items" else Wildcard.VALUE)
    return tuple(path)


def _walkable(schema: Subschema) -> Subschema:
    def well_formed(key: str, held: Any) -> bool:
        if key in HOLD_LIST or key == "required":
            return isinstance(held, list)
        return key not in HOLD_MAP or isinstance(held, dict)

    if not isinstance(schema, dict):
        return schema
    return map_children({k: v for k, v in schema.items() if well_formed(k, v)}, _walkable)
