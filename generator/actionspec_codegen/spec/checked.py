"""A spec that passed every check: its contract, and what only the source can tell."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from actionspec.contract import Contract
from actionspec.schema.walk import Schema

from ..reading.yaml.nodes import Map


@dataclass(frozen=True)
class DeclaredSchemas:
    """A spec's schemas as it declares them: a named type is `{"$ref": "#/types/<Name>"}`."""

    types: dict[str, Schema]
    """The spec's own types, and under names that hold a `.`, the parts that `schema:` refers to."""
    inputs: dict[str, Schema]
    successes: dict[str, Schema]
    errors: Mapping[str, Schema]
    settings: Schema | None = None
    """A closed object with a field for each setting, if there are any."""
    copied: set[str] = field(default_factory=set)
    """The named types that an input holds a copy of, since its binding added fields."""


@dataclass(frozen=True)
class Spec:
    """One server, as its spec files declare it."""

    package: str
    contract: Contract
    declared: DeclaredSchemas
    ignored_rules: Mapping[str | None, tuple[str, ...]]
    """Each action's `lint.ignore`; under None, the server's."""
    document: Map
    hosts: tuple[str, ...] | None = None
    """The server's `lint.hosts`, if it has that key."""
