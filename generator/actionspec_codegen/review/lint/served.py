"""One tool as lint sees it: exactly as it is served, however malformed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from actionspec.contract import Action
from actionspec.schema.walk import Schema, Subschema, descendants, map_children

from ..compare.gap import Each, Path, spelled
from ..finding import Finding, Level, Rule, Where
from ..quoting import code, series

Steps = tuple[str | int, ...]

_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems", "required")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


@dataclass(frozen=True)
class Served:
    server: str
    tool: dict[str, Any]
    action: Action | None

    @property
    def name(self) -> str:
        return str(self.tool["name"])

    @cached_property
    def inputs(self) -> list[tuple[Steps, Schema]]:
        """The input schema, and then every schema inside it."""
        return self.schemas("inputSchema")

    @property
    def input(self) -> Schema:
        return self.inputs[0][1] if self.inputs else {}

    def schemas(self, key: str) -> list[tuple[Steps, Schema]]:
        return list(descendants(_walkable(self.tool.get(key, True))))


class Remark(NamedTuple):
    says: str
    paths: tuple[Path, ...] = ()
    """The places that `says` is true of."""


Check = Callable[[Served], Remark | None]


class ToolRule(NamedTuple):
    rule: Rule
    where: Where
    key: str
    then: str
    check: Check

    def finding(self, served: Served) -> Finding | None:
        if (remark := self.check(served)) is None:
            return None
        paths = list(dict.fromkeys(map(spelled, remark.paths)))
        subject = series([code(p) if p else f"the {self.where}" for p in paths])
        message = f"{'each of ' * (len(paths) > 1)}{subject} {remark.says}".lstrip()
        keys = (self.key, *(s for path in remark.paths[:1] for s in path if isinstance(s, str)))
        message += f". {self.then}" if self.then else ""
        return Finding(
            self.rule, self.where, message, "".join(paths[:1]), action=served.name, keys=keys
        )


class ToolRules(list[ToolRule]):
    def rule(
        self, id: str, level: Level, where: Where, then: str = "", key: str = ""
    ) -> Callable[[Check], Check]:
        """`then` says what follows from it; `key` is the action's key to point at."""

        def register(check: Check) -> Check:
            at = key or {"input": "input", "output": "success"}.get(where, "")
            self.append(ToolRule(Rule(id, level), where, at, then, check))
            return check

        return register


def at(says: str, found: Iterator[Steps]) -> Remark | None:
    """A remark on the values that these schemas judge, if there are any."""
    paths = tuple(map(_value_path, found))
    return Remark(says, paths) if paths else None


def size(value: Any) -> int:
    compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace"))


def keywords(steps: Steps) -> Iterator[tuple[str, str | int]]:
    """Each keyword on the way, with the name or index that follows it, if one does."""
    rest = iter(steps)
    for keyword in rest:
        yield str(keyword), next(rest) if keyword in _LISTS + _MAPS else ""


def _value_path(steps: Steps) -> Path:
    path: list[str | int | Each] = []
    for keyword, name in keywords(steps):
        if keyword in ("properties", "prefixItems"):
            path.append(name)
        elif keyword in ("$defs", "definitions"):
            path += [keyword, name]
        elif keyword in ("items", "additionalProperties", "patternProperties"):
            path.append(Each.ITEM if keyword == "items" else Each.VALUE)
    return tuple(path)


def _walkable(schema: Subschema) -> Subschema:
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: value
        for key, value in schema.items()
        if isinstance(value, list if key in _LISTS else dict if key in _MAPS else object)
    }
    return map_children(kept, _walkable)
