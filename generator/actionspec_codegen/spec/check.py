"""One server's document, checked and turned into its contract."""

from collections.abc import Mapping
from dataclasses import replace

from actionspec.contract import FORMAT, Action, Contract, DeclaredError, ServerInfo
from actionspec.schema.walk import Schema

from ..diagnostics import Diagnostic, Place
from ..foreign.schema_files import SchemaFiles
from ..names import package_name
from . import naming
from .checked import DeclaredSchemas, Spec
from .definitions import Definitions
from .expression import BROKEN
from .keys import ACTION, DOCUMENT, ERROR, SERVER
from .keys.error import DEFAULT_STATUS
from .keys.key import Table
from .meaning import settle
from .scope import Scope
from .shapes import Shapes
from .upstreams import read_upstreams
from .yaml.nodes import Entry, Map
from .yaml.read import Reader


def check(stem: str, document: Map, files: SchemaFiles, problems: list[Diagnostic]) -> Spec | None:
    """The spec, or None once everything wrong with it is in `problems`."""
    known = len(problems)
    checker = _Checker(document, Reader(problems))
    declared = checker.read_types(files)
    checker.read_keys(stem)
    if not checker.actions and len(problems) == known:
        fix = "add one under `actions`; `codegen init` writes an example"
        problems.append(Diagnostic(document.place, "no-actions", "this server has no actions", fix))
    if len(problems) > known:
        return None
    server, actions = checker.server, checker.actions
    ignored: list[tuple[str | None, Scope]] = [(None, server), *actions.items()]
    return Spec(
        package_name(stem),
        checker.contract(),
        declared,
        {name: scope.lint["ignore"] for name, scope in ignored if "ignore" in scope.lint},
        document,
        server.lint.get("hosts"),
    )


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
        self.publish(declared, Shapes(definitions, settle(definitions)))
        return declared

    def publish(self, declared: DeclaredSchemas, shapes: Shapes) -> None:
        if declared.settings:
            place = self.sections["settings"].place
            self.server.settings |= shapes.settings(declared.settings, place) or {}
        for name, error in self.errors.items():
            naming.check_error_fields(error.keys.get("fields"), self.reader)
            error.shape = shapes.error_fields(declared.errors[name], self.place_of("errors", name))
            error.values["fields"] = self.error_fields[name] = error.shape or {}
        for name, action in self.actions.items():
            keys = action.keys
            place = keys["input"].place if "input" in keys else self.place_of("actions", name)
            action.shape = shapes.input(declared.inputs[name], place)
            action.values["input"] = action.shape or {}
            if name in declared.successes:
                success = shapes.success(declared.successes[name], keys["success"].place)
                action.values["output"] = {BROKEN: True} if success is None else success

    def read_keys(self, stem: str) -> None:
        server = self.server
        server.values |= {"name": stem, "version": "0.0.0"}
        SERVER.read(server)
        if "upstreams" in self.sections:
            server.upstreams = read_upstreams(self.sections["upstreams"], server)
        for action in self.actions.values():
            action.upstreams, action.public = server.upstreams, None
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

    def contract(self) -> Contract:
        return Contract(
            format=FORMAT,
            server=ServerInfo(**self.server.values),
            settings=self.server.settings or None,
            upstreams=dict(self.server.upstreams),
            errors={name: DeclaredError(**error.values) for name, error in self.errors.items()},
            actions={name: Action(**action.values) for name, action in self.actions.items()},
        )

    def place_of(self, section: str, name: str) -> Place:
        return self.entries[section][name].key.place
