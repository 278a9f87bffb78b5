"""What the compiler needs of a kind of binding. `actionspec.bindings` has the runtime's half."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from actionspec.contract import Action, Contract
from actionspec.schema.walk import Schema

from ..findings import Finding, Rule
from ..reading.scope import Scope
from ..reading.yaml.nodes import Node

ReadPackageFile: TypeAlias = Callable[[str], bytes]
"""Gives a file of the generated package by its path there, or raises OSError."""


def _nothing(*_: object) -> tuple[()]:
    return ()


class ActionKey(NamedTuple):
    """The key of an action that chooses a kind, such as `http`."""

    editor: Schema
    read: Callable[[Node, Scope], Any]
    """Gives the action's contract field, or None once it has reported what is wrong.

    It runs after the action's other keys, which are in `scope.values`.
    """


@dataclass(frozen=True)
class TopLevelKey:
    """A section of the spec that names what actions connect to. Kinds may share one."""

    name: str
    """Its key in a spec, and its field in the contract."""
    editor: Schema
    read: Callable[[Node, Scope], Mapping[str, Any]]
    """Gives its entries by name. The readers of actions find them in `scope.sections`."""
    describe: Callable[[Any], str]
    """Gives the Markdown that follows an entry's name in the README."""
    changes: Callable[[Contract, Contract], Iterable[Finding]]
    """Gives what a diff reports of this section."""
    errors: Collection[str] = ()
    """The optional built-in errors that it makes possible in any action, handlers included."""
    extras: Callable[[Any], Iterable[str]] = _nothing
    """Gives the extras of Actionspec that an entry needs, for the README."""


@dataclass(frozen=True)
class AddedFields:
    """Optional fields that a kind adds to an action, each as a schema with no references.

    They are published, typed and diffed like declared ones. A declared field of the same name wins,
    and an input or success that is not an object gets none, but for the objects in a list.
    """

    input: Mapping[str, Schema] = field(default_factory=dict)
    success: Mapping[str, Schema] = field(default_factory=dict)
    may_be_alone: bool = False
    """Whether a success may hold only these, so that none of its own fields can be required."""


@dataclass(frozen=True)
class Binding:
    """One kind of binding: how it is read, described and reviewed."""

    describe: Callable[[str, Action], str]
    """Gives the Markdown line of the README for the action of this name."""
    key: ActionKey | None = None
    """None for handlers, which an action has by default."""
    sections: tuple[TopLevelKey, ...] = ()
    added_fields: Callable[[Scope], AddedFields] = lambda scope: AddedFields()
    """Called once `key` has been read into `scope.values` with no problem."""
    errors: Callable[[Action], Iterable[str]] = _nothing
    """Gives the optional built-in errors of an action, for `openapi.json` and the README."""
    has_default_timeout: bool = False

    diff_rules: Collection[Rule] = ()
    """All that `changes`, and those of `sections`, can report."""
    changes: Callable[[Action, Action, Contract, Contract], Iterable[Finding]] = _nothing
    """Gives what a diff reports of an action that is of this kind on both sides."""
    destination: Callable[[Action], str] = lambda action: "a handler"
    """Names what carries an action out, for the finding that its kind has changed."""
    as_written: Callable[[Action], Any] = lambda action: None
    """Gives its key as JSON, on which the id of that finding depends."""
    routing_templates: Callable[[Contract], Any] = _nothing
    """Gives the templates that say where calls go. Their settings' defaults are diffed too."""

    lint_rules: Collection[Rule] = ()
    lint: Callable[[Contract, ReadPackageFile], Iterable[Finding]] = _nothing
