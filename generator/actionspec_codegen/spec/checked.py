"""A spec that passed every check: its contract, and what only the source can tell."""

from collections.abc import Mapping
from dataclasses import dataclass

from actionspec.contract import Contract
from actionspec.schema.walk import Schema

from .yaml.nodes import Map


@dataclass(frozen=True)
class DeclaredSchemas:
    """A spec's schemas as it declares them: a named type is `{"$ref": "#/types/<Name>"}`."""

    types: Mapping[str, Schema]
    """The spec's own types, and under names that hold a `.`, the parts that `schema:` refers to."""
    inputs: Mapping[str, Schema]
    successes: Mapping[str, Schema]
    errors: Mapping[str, Schema]
    settings: Schema | None = None
    """A closed object with a field for each setting, if there are any."""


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
