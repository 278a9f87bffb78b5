"""One tool or action as lint sees it: exactly as it is served, however malformed."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from actionspec.contract import Action
from actionspec.schema.walk import Schema, Subschema

from ...findings import Finding, Level, Rule, Where
from ...keywords import Steps
from ...quoting import code, series
from ..paths import Path, format_path, subschemas, value_path


@dataclass(frozen=True)
class ServedTool:
    """An entry of `tools/list`, with its action if a contract has one of that name."""

    server: str
    tool: dict[str, Any]
    action: Action | None

    @property
    def name(self) -> str:
        return str(self.tool["name"])

    @cached_property
    def inputs(self) -> list[tuple[Steps, Schema]]:
        """The input schema, and then every schema inside it."""
        return subschemas(self.tool.get("inputSchema"))

    @property
    def input(self) -> Schema:
        return self.inputs[0][1] if self.inputs else {}

    def fields(self) -> Iterator[tuple[Steps, Schema, Subschema]]:
        """Each declared input field, with the schema that declares it and its own."""
        for steps, schema in self.inputs:
            for name, inner in schema.get("properties", {}).items():
                yield (*steps, "properties", name), schema, inner


class Violation(NamedTuple):
    """How a tool breaks a rule, and at which paths of one of its schemas."""

    wording: str
    paths: tuple[Path, ...] = ()


Check = Callable[[ServedTool], Violation | None]


class ToolRule(NamedTuple):
    """A rule on one tool. If it has `hosts`, it is a note unless one of them is asked for."""

    rule: Rule
    where: Where
    key: str
    advice: str
    hosts: tuple[str, ...]
    check: Check

    def finding(self, served: ServedTool) -> Finding | None:
        if (violation := self.check(served)) is None:
            return None
        paths = list(dict.fromkeys(map(format_path, violation.paths)))
        first, *others = [code(path) if path else f"the {self.where}" for path in paths] or [""]
        wording = f"{first} {violation.wording}".lstrip()
        wording += f" (likewise {series(others)})" if others else ""
        keys = (self.key, *(s for path in violation.paths[:1] for s in path if isinstance(s, str)))
        return Finding(
            self.rule,
            self.where,
            f"{wording}. {self.advice}" if self.advice else wording,
            "".join(paths[:1]),
            action=served.name,
            facts=paths,
            detail=wording,
            keys=keys,
        )


class ToolRules(list[ToolRule]):
    """A list of lint rules on tools. Its `rule` method is the decorator that registers one."""

    def rule(
        self,
        id: str,
        level: Level,
        where: Where,
        advice: str = "",
        *,
        key: str = "",
        hosts: tuple[str, ...] = (),
    ) -> Callable[[Check], Check]:
        """`advice` ends the message, and `key` is the action's key to point at."""

        def register(check: Check) -> Check:
            at = key or {"input": "input", "output": "success"}.get(where, "")
            self.append(ToolRule(Rule(id, level), where, at, advice, hosts, check))
            return check

        return register


def at(wording: str, found: Iterable[Steps]) -> Violation | None:
    """A violation at the values that these subschemas validate, if there are any."""
    paths = tuple(map(value_path, found))
    return Violation(wording, paths) if paths else None


def has_type(schema: Subschema | None, kind: str) -> bool:
    stated = schema.get("type") if isinstance(schema, dict) else None
    return stated == kind or (isinstance(stated, list) and kind in stated)


def size(value: Any) -> int:
    compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace"))
