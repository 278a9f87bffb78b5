"""One server's document, checked and turned into its contract."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from actionspec.contract import FORMAT, MEDIA, Action, Contract, DeclaredError, Scopes, ServerInfo
from actionspec.errors import BUILT_IN, RESERVED_FIELDS
from actionspec.schema.walk import Schema, descendants
from actionspec.text.placeholders import PLACEHOLDER

from .. import names
from ..diagnostics import Diagnostic, Place
from . import language
from .checked import Declared, Spec
from .definitions import Definitions
from .expression import BROKEN, RESERVED
from .meaning import settle
from .publish import DISCRIMINATOR, TooLarge, type_name
from .yaml.nodes import Entry, Map, Node, Scalar, Seq
from .yaml.read import Reader, Section

_ACTION_HABITS = {
    **dict.fromkeys(("output", "returns", "outputSchema", "result"), "did you mean `success`?"),
    **dict.fromkeys(("parameters", "arguments", "inputSchema"), "did you mean `input`?"),
    "scopes": "write `caller: {scopes: [...]}`",
    "name": "an action's name is its key under `actions`",
}
_EXAMPLES = {
    "description": "add `description:` and say what it does",
    "caller": "add `caller: anyone`, `authenticated` or `{scopes: [...]}`",
    "readOnly": "add `readOnly: true` or `false`",
}


def check(package: str, stem: str, document: Map, problems: list[Diagnostic]) -> Spec | None:
    """The spec, or None once everything wrong with it is in `problems`."""
    return _Checker(document, Reader(problems)).spec(package, stem)


class _Checker:
    def __init__(self, document: Map, reader: Reader) -> None:
        self.document = document
        self.reader = reader
        self.known_problems = len(reader.problems)
        self.sections = reader.section(
            document, language.DOCUMENT, "a spec", {"tools": "did you mean `actions`?"}
        )
        types, self.errors, self.actions = (
            self.sections.read(key, reader.entries) or {} for key in ("types", "errors", "actions")
        )
        self.check_names(types)
        self.definitions = Definitions(reader, types)
        self.ignored: dict[str | None, tuple[str, ...]] = {}

    def spec(self, package: str, stem: str) -> Spec | None:
        reader, definitions = self.reader, self.definitions
        actions = {n: self.action_keys(n, entry) for n, entry in sorted(self.actions.items())}
        errors = {
            name: reader.section(entry.value, language.ERROR, "an error")
            for name, entry in sorted(self.errors.items())
        }
        nothing = Map(self.document.place, {})
        declared = Declared(
            types=definitions.types,
            inputs={n: definitions.shape(k.get("input", nothing), n) for n, k in actions.items()},
            successes={
                name: success
                for name, keys in actions.items()
                if "success" in keys
                and (success := definitions.shape(keys["success"], name)) != {"type": "null"}
            },
            errors={n: definitions.fields(k.get("fields", nothing), n) for n, k in errors.items()},
        )
        self.publisher = settle(definitions)
        server = self.server(self.sections.get("server", nothing), stem)
        action_values = {name: self.action(name, keys, declared) for name, keys in actions.items()}
        error_values = {
            name: self.error(name, keys, declared.errors[name], action_values)
            for name, keys in errors.items()
        }
        self.check_ignored_arguments(action_values)
        if not actions and len(reader.problems) == self.known_problems:
            fix = "add one under `actions`; `codegen init` writes an example"
            reader.report(self.document.place, "no-actions", "this server has no actions", fix)
        if len(reader.problems) > self.known_problems:
            return None
        contract = Contract(
            format=FORMAT,
            server=ServerInfo(**_given(server)),
            errors={name: DeclaredError(**_given(v)) for name, v in error_values.items()},
            actions={name: Action(**_given(v)) for name, v in action_values.items()},
        )
        return Spec(package, contract, declared, self.ignored, self.document)

    def check_names(self, types: Mapping[str, Entry]) -> None:
        letters = "start with a letter, and use at most 128 letters, digits and `_`"
        self.check_spelling("type", types, language.TYPE_NAME, letters, RESERVED)
        self.check_spelling("error", self.errors, language.TYPE_NAME, letters, tuple(BUILT_IN))
        tool = "use 1 to 128 letters, digits, `_` and `-`"
        self.check_spelling("action", self.actions, language.ACTION_NAME, tool, ())
        self.check_distinct(types, {"in Python": names.class_name})
        self.check_distinct(self.errors, {"in Python": names.class_name})
        on_disk = {"in Python": names.function_name, "on a case-insensitive disk": names.file_key}
        self.check_distinct(self.actions, on_disk)

    def check_spelling(
        self, what: str, entries: Mapping[str, Entry], rule: str, fix: str, taken: tuple[str, ...]
    ) -> None:
        for name, (key, _) in entries.items():
            if not re.fullmatch(rule, name):
                self.reader.report(key.place, "bad-name", f"`{name}` cannot name this {what}", fix)
            elif name in taken or names.class_name(name) in taken:
                message = f"`{name}` is the name of a built-in {what}"
                self.reader.report(key.place, "reserved-name", message, "choose another name")

    def check_distinct(
        self, entries: Mapping[str, Entry], spellings: Mapping[str, Callable[[str], str]]
    ) -> None:
        seen: dict[tuple[str, str], Scalar] = {}
        for name, (key, _) in entries.items():
            for where, spell in spellings.items():
                if (first := seen.setdefault((where, spell(name)), key)) is not key:
                    message = f"`{name}` and `{first.text}` are the same name {where}"
                    self.reader.report(
                        key.place, "name-collision", message, "rename one", first.place
                    )
                    break

    def server(self, node: Node, stem: str) -> dict[str, Any]:
        reader = self.reader
        keys = reader.section(node, language.SERVER, "`server`")
        self.read_lint(None, keys)
        self.ignored_arguments = keys.read("ignoreArguments", reader.names) or {}
        extensions = keys.read("extensions", reader.entries) or {}
        prose = ("title", "description", "instructions", "websiteUrl")
        return {key: keys.read(key, reader.prose) for key in prose} | {
            "name": keys.read("name", reader.trimmed) or stem,
            "version": keys.read("version", reader.trimmed) or "0.0.0",
            "icons": keys.read("icons", self.icons),
            "extensions": {name: reader.json_object(e.value) for name, e in extensions.items()},
            "ignoreArguments": sorted(self.ignored_arguments),
        }

    def check_ignored_arguments(self, actions: Mapping[str, dict[str, Any]]) -> None:
        for key, place in self.ignored_arguments.items():
            for name, action in actions.items():
                if key in action["input"].get("properties", {}):
                    message = f"`{key}` is an argument of `{name}`, which would never get it"
                    self.reader.report(place, "name-collision", message, "rename the argument")

    def action_keys(self, name: str, entry: Entry) -> Section:
        keys = self.reader.section(entry.value, language.ACTION, "an action", _ACTION_HABITS)
        if isinstance(entry.value, Map):
            for key in filter(keys.lacks, language.REQUIRED_OF_ACTION):
                message = f"the action `{name}` has no `{key}`"
                self.reader.report(entry.key.place, "missing-key", message, _EXAMPLES[key])
        return keys

    def action(self, name: str, keys: Section, declared: Declared) -> dict[str, Any]:
        reader = self.reader
        self.read_lint(name, keys)
        errors = keys.read("errors", reader.names) or {}
        for error, place in errors.items():
            if error not in self.errors:
                fix = reader.suggest(error, self.errors, "define it under `errors`")
                fix = "any handler may raise it; remove it here" if error in BUILT_IN else fix
                reader.report(place, "unknown-error", f"no error is named `{error}`", fix)
        approvals = ("never", "always", "conditional")
        flags = ("readOnly", "destructive", "idempotent", "openWorld", "deprecated")
        here = self.actions[name].key.place
        success = declared.successes.get(name)
        return {key: keys.read(key, reader.flag) for key in flags} | {
            "title": keys.read("title", reader.prose),
            "description": keys.read("description", reader.prose),
            "caller": keys.read("caller", self.caller),
            "approval": keys.read("approval", lambda n: reader.choice(n, approvals)) or "never",
            "rateLimit": keys.read("rateLimit", self.rate),
            "timeout": keys.read(
                "timeout",
                lambda n: reader.number(n, "a number of seconds above 0", lambda s: s > 0),
            ),
            "icons": keys.read("icons", self.icons),
            "meta": keys.read("meta", reader.json_object),
            "errors": sorted(errors),
            "input": self.published(
                self.input, declared.inputs[name], keys["input"].place if "input" in keys else here
            ),
            "output": None
            if success is None
            else self.published(self.output, success, keys["success"].place),
        }

    def published(
        self, publish: Callable[[Schema, Place], Schema], schema: Schema, place: Place
    ) -> Schema:
        try:
            return publish(schema, place)
        except TooLarge as limit:
            message = f"a published schema may hold {limit}, with its named types inlined"
            self.reader.report(place, "limit", message, "use fewer or smaller types here")
            return {}

    def input(self, schema: Schema, place: Place) -> Schema:
        root = schema
        while name := type_name(root):
            root = self.definitions.types[name]
        published = self.without_media(schema, place)
        members = self.publisher.alternatives(schema)
        if BROKEN in members[0]:
            return {}
        if (written := self.definitions.written.get(id(root))) and written.get("type") == "object":
            return written
        if (by := root.get(DISCRIMINATOR)) and "anyOf" in root:
            tagged = all(by in member.get("properties", {}) for member in members)
            return self.publisher.union_input(schema, by) if tagged else {}
        if published.get("type") != "object":
            fix = "wrap it in a field, as in `input: {value: ...}`"
            if written:
                fix = f"give the schema `type: object`, or {fix}"
            elif all(member.get("type") == "object" for member in members):
                fix = f"name the union's discriminator with `by`, or {fix}"
            self.reader.report(place, "input-root", "an input must be an object", fix)
        return published

    def output(self, schema: Schema, place: Place) -> Schema:
        published = self.publisher.output(schema)
        self.check_media(published, place, lambda path: not path or path[:-1] == ("properties",))
        return published

    def without_media(self, schema: Schema, place: Place) -> Schema:
        published = self.publisher.publish(schema)
        self.check_media(published, place, lambda path: False)
        return published

    def check_media(
        self, schema: Schema, place: Place, allowed: Callable[[tuple[str | int, ...]], bool]
    ) -> None:
        for path, inner in descendants(schema):
            if MEDIA in inner and not allowed(path):
                message = (
                    f"`{inner[MEDIA]}` can only be a whole success, or a top-level field of one"
                )
                fix = "move it there, or use a `string` of base64"
                self.reader.report(place, "media-place", message, fix)

    def caller(self, node: Node) -> str | Scopes | None:
        reader = self.reader
        if not isinstance(node, Map):
            wanted = "anyone, authenticated or {scopes: [...]}"
            return reader.choice(node, ("anyone", "authenticated"), wanted)
        keys = reader.section(node, language.CALLER, "`caller`")
        listed = keys.get("scopes")
        if keys.lacks("scopes") or (isinstance(listed, Seq) and not listed.items):
            fix = "list a scope, or write `caller: authenticated`"
            reader.report(node.place, "empty-value", "`caller` names no scope", fix)
        scopes = keys.read("scopes", reader.names) or {}
        for scope, place in scopes.items():
            if not re.fullmatch(language.SCOPE, scope):
                fix = "list each scope apart, in ASCII, without spaces, quotes or backslashes"
                reader.report(place, "wrong-value", f"`{scope}` is not an OAuth scope", fix)
        return Scopes(scopes=tuple(sorted(scopes)))

    def rate(self, node: Node) -> str | None:
        if isinstance(node, Scalar) and (match := re.fullmatch(language.RATE, node.text.lower())):
            return f"{match[1]}/{match[2]}"
        self.reader.misfit(node, "a rate per second, minute, hour or day, such as 30/minute")
        return None

    def icons(self, node: Node) -> list[dict[str, Any]]:
        reader = self.reader
        icons = []
        for item in reader.items(node):
            keys = reader.section(item, language.ICON, "an icon")
            if isinstance(item, Map) and keys.lacks("src"):
                reader.report(item.place, "missing-key", "this icon has no `src`", "add its URI")
            icon = {
                "src": keys.read("src", reader.trimmed),
                "mimeType": keys.read("mimeType", reader.trimmed),
                "sizes": keys.read("sizes", lambda sizes: list(reader.names(sizes))),
                "theme": keys.read("theme", lambda theme: reader.choice(theme, ("light", "dark"))),
            }
            icons.append(_given(icon))
        return icons

    def read_lint(self, owner: str | None, keys: Section) -> None:
        if "lint" in keys:
            lint = self.reader.section(keys["lint"], language.LINT, "`lint`")
            self.ignored[owner] = tuple(lint.read("ignore", self.reader.names) or ())

    def error(
        self, name: str, keys: Section, fields: Schema, actions: Mapping[str, dict[str, Any]]
    ) -> dict[str, Any]:
        reader, (key, node) = self.reader, self.errors[name]
        if isinstance(node, Map) and keys.lacks("message"):
            message = f"the error `{name}` has no `message`"
            reader.report(key.place, "missing-key", message, "add what the caller should read")
        declared = keys.get("fields")
        for field, entry in declared.entries.items() if isinstance(declared, Map) else ():
            if field.removesuffix("?") in RESERVED_FIELDS:
                message = f"every error already has a `{field.removesuffix('?')}`"
                reader.report(entry.key.place, "reserved-name", message, "choose another name")
        for template in ("message", "hint", "suggestedArgs"):
            keys.read(template, lambda text: self.check_placeholders(text, fields["properties"]))
        tool = keys.read("suggestedTool", reader.text)
        if tool and tool not in actions:
            fix = reader.suggest(tool, actions, "name an action of this server")
            message = f"no action is named `{tool}`"
            reader.report(keys["suggestedTool"].place, "unknown-action", message, fix)
        elif isinstance(arguments := keys.get("suggestedArgs"), Map):
            if keys.lacks("suggestedTool"):
                message = "`suggestedArgs` are arguments for `suggestedTool`"
                reader.report(arguments.place, "missing-key", message, "add `suggestedTool`")
            elif tool and actions[tool]["input"].get("additionalProperties") is False:
                reader.section(arguments, actions[tool]["input"].get("properties", {}), f"`{tool}`")
        status = keys.read(
            "status",
            lambda n: reader.number(n, "a status from 400 to 599", lambda s: s in range(400, 600)),
        )
        return {key: keys.read(key, reader.prose) for key in ("message", "hint", "description")} | {
            "suggestedTool": tool,
            "suggestedArgs": keys.read("suggestedArgs", reader.json_object),
            "status": status or 422,
            "fields": self.published(self.without_media, fields, key.place),
        }

    def check_placeholders(self, node: Node, fields: Mapping[str, Schema]) -> None:
        if not isinstance(node, Scalar):
            for part in (
                node.items if isinstance(node, Seq) else [e.value for e in node.entries.values()]
            ):
                self.check_placeholders(part, fields)
            return
        for match in PLACEHOLDER.finditer(node.text):
            if match[1] is not None and match[1] not in fields:
                otherwise = "add it under `fields`, or double the braces to keep them as text"
                fix = self.reader.suggest(match[1], fields, otherwise)
                message = f"`{match[0]}` names no field of this error"
                self.reader.report(node.place, "unknown-placeholder", message, fix)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
