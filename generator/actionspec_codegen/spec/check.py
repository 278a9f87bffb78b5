"""One server's document, checked and turned into its contract."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from actionspec.contract import FORMAT, Action, Contract, DeclaredError, ServerInfo
from actionspec.schema.walk import Schema

from ..bindings import BINDINGS, KEYED, SECTIONS
from ..diagnostics import Diagnostic, Place
from ..foreign.schema_files import SchemaFiles
from ..names import package_name
from ..reading.scope import Scope
from ..reading.yaml.nodes import Entry, Map
from ..reading.yaml.read import Reader
from . import added_fields, naming
from .definitions import Definitions
from .expression import REPORTED
from .keys import ACTION, DOCUMENT, ERROR, SERVER
from .keys.error import DEFAULT_STATUS
from .keys.key import Table
from .root_schemas import RootSchemas
from .type_checks import check_definitions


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
    """The named types that an input or success holds a copy of, since its binding added fields."""

    @property
    def roots(self) -> list[Schema]:
        """The schemas that have no name: inputs, successes, errors' fields and the settings."""
        of_actions = [*self.inputs.values(), *self.successes.values()]
        return [*of_actions, *self.errors.values(), self.settings or {}]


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
    included_types: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    """What a build should say of its schema files."""


def check(stem: str, document: Map, files: SchemaFiles, problems: list[Diagnostic]) -> Spec | None:
    """The spec, or None once everything wrong with it is in `problems`."""
    known, warned = len(problems), len(files.warnings)
    checker = _Checker(document, Reader(problems))
    declared = checker.read_types(files)
    checker.read_keys(stem)
    if not checker.actions and len(problems) == known:
        fix = "add one under `actions`; `codegen init` writes an example"
        problems.append(Diagnostic(document.place, "no-actions", "this server has no actions", fix))
    if len(problems) > known:
        return None
    for action in checker.actions.values():
        _add_fields(action, declared)
    server, actions = checker.server, checker.actions
    ignored: list[tuple[str | None, Scope]] = [(None, server), *actions.items()]
    return Spec(
        package_name(stem),
        checker.contract(),
        declared,
        {name: scope.lint["ignore"] for name, scope in ignored if "ignore" in scope.lint},
        document,
        server.lint.get("hosts"),
        warnings=tuple(files.warnings[warned:]),
    )


def _add_fields(action: Scope, declared: DeclaredSchemas) -> None:
    """Add what the action's binding adds to its input and success, as declared and as published."""
    added, name, values = BINDINGS[action.binding].added_fields(action), action.name, action.values
    if fields := added.input and added_fields.undeclared(added.input, values["input"]):
        values["input"] = added_fields.add_to_published(values["input"], fields)
        declared.inputs[name] = added_fields.add_to_input(
            declared.inputs[name], fields, declared.types, declared.copied
        )
    if "output" not in values:
        return
    if fields := added.success and added_fields.undeclared(added.success, values["output"]):
        if added.may_be_alone and added_fields.can_be_optional(values["output"]):
            values["output"] = added_fields.all_optional(values["output"], {}, set())
            declared.successes[name] = added_fields.all_optional(
                declared.successes[name], declared.types, declared.copied
            )
        values["output"] = added_fields.add_to_published(values["output"], fields)
        success = declared.successes[name]
        declared.successes[name] = added_fields.add_to_success(success, fields, declared.types)


class _Checker:
    """Reads a document in two passes: first its types, then the keys that refer to their fields."""

    def __init__(self, document: Map, reader: Reader) -> None:
        self.reader = reader
        self.empty = Map(document.place, {})
        hints = {"tools": "did you mean `actions`?"}
        self.sections = reader.section(document, DOCUMENT, "a spec", hints)
        self.entries = {
            key: self.sections.read(key, reader.entries) or {}
            for key in ("types", "errors", "actions")
        }
        naming.check_types(self.entries["types"], reader)
        naming.check_errors(self.entries["errors"], reader)
        naming.check_actions(self.entries["actions"], reader)
        naming.check_settings(self.sections.get("settings"), reader)
        self.error_fields: dict[str, Schema] = {}
        self.actions: dict[str, Scope] = {}
        self.server = Scope(reader, {}, self.error_fields, actions=self.actions)
        self.errors = self.open(ERROR, self.entries["errors"])
        self.actions |= self.open(ACTION, self.entries["actions"])
        SERVER.open(self.sections.get("server", self.empty), self.server, document.place)

    def open(self, table: Table, entries: Mapping[str, Entry]) -> dict[str, Scope]:
        scopes = {name: replace(self.server, name=name, values={}) for name in sorted(entries)}
        for name, scope in scopes.items():
            table.open(entries[name].value, scope, entries[name].key.place)
        return scopes

    def read_types(self, files: SchemaFiles) -> DeclaredSchemas:
        """Read every type, and publish the inputs, successes, errors' fields and settings."""
        definitions, empty = Definitions(self.reader, self.entries["types"], files), self.empty
        inputs = {
            name: definitions.shape(action.keys.get("input", empty), name)
            for name, action in self.actions.items()
        }
        successes = {
            name: success
            for name, action in self.actions.items()
            if "success" in action.keys
            and (success := definitions.shape(action.keys["success"], name)) != {"type": "null"}
        }
        errors = {
            name: definitions.fields(error.keys.get("fields", empty), name)
            for name, error in self.errors.items()
        }
        settings = definitions.fields(self.sections.get("settings", empty), "settings")
        declared = DeclaredSchemas(
            definitions.types,
            inputs,
            successes,
            errors,
            settings if settings["properties"] else None,
        )
        self.publish(declared, RootSchemas(definitions, check_definitions(definitions)))
        return declared

    def publish(self, declared: DeclaredSchemas, roots: RootSchemas) -> None:
        if declared.settings:
            place = self.sections["settings"].place
            self.server.settings |= roots.settings(declared.settings, place) or {}
        for name, error in self.errors.items():
            naming.check_error_fields(error.keys.get("fields"), self.reader)
            error.shape = roots.error_fields(declared.errors[name], self.place_of("errors", name))
            error.values["fields"] = self.error_fields[name] = error.shape or {}
        for name, action in self.actions.items():
            keys = action.keys
            place = keys["input"].place if "input" in keys else self.place_of("actions", name)
            action.shape = roots.input(declared.inputs[name], place)
            action.values["input"] = action.shape or {}
            if name in declared.successes:
                success = roots.success(declared.successes[name], keys["success"].place)
                action.values["output"] = {REPORTED: True} if success is None else success

    def read_keys(self, stem: str) -> None:
        server = self.server
        server.values |= {"name": stem, "version": "0.0.0"}
        for scope in (server, *self.errors.values()):
            scope.server_keys = server.keys
        SERVER.read(server)
        for name, section in SECTIONS.items():
            given = name in self.sections
            server.sections[name] = section.read(self.sections[name], server) if given else {}
        for action in self.actions.values():
            action.binding, action.public = self.binding_of(action), None
            action.server_keys = server.keys
            action.values["approval"] = "never"
            ACTION.read(action)
        naming.check_offered(self.entries["actions"], server)
        naming.check_task_error(self.entries["errors"], server)
        public_errors = {
            name
            for action in self.actions.values()
            if action.public
            for name in action.values.get("errors", ())
        }
        for name, error in self.errors.items():
            error.public = name in public_errors
            error.values["status"] = DEFAULT_STATUS
            ERROR.read(error)

    def binding_of(self, action: Scope) -> str:
        first, *others = [key for key in action.keys if key in KEYED] or ["handler"]
        for other in others:
            message = f"an action has one binding, and this has `{first}` and `{other}`"
            self.reader.report(action.keys[other].place, "key-conflict", message, "remove one")
        return first

    def contract(self) -> Contract:
        return Contract(
            format=FORMAT,
            server=ServerInfo(**self.server.values),
            settings=self.server.settings or None,
            **cast(dict[str, Any], self.server.sections),
            errors={name: DeclaredError(**error.values) for name, error in self.errors.items()},
            actions={name: Action(**action.values) for name, action in self.actions.items()},
        )

    def place_of(self, section: str, name: str) -> Place:
        return self.entries[section][name].key.place
