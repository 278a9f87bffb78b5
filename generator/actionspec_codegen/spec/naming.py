"""Checks of the names that a spec gives: their spelling, and clashes among them."""

import re
from collections.abc import Callable, Collection, Mapping

from actionspec.contract import SEARCH_TOOLS, WAIT_TOOL
from actionspec.errors import BUILT_IN, RESERVED_FIELDS, StillRunning
from actionspec.models.settings import variable_name

from .. import names
from ..reading.scope import Scope
from ..reading.yaml.nodes import Entry, Node, Scalar, entries_at
from ..reading.yaml.read import Reader
from . import language
from .expression import RESERVED

_ACTION = "use 1 to 128 letters, digits, `_` and `-`"
_CLASS = "start with a letter, and use at most 128 letters, digits and `_`"


def check_types(types: Mapping[str, Entry], reader: Reader) -> None:
    _check_spelling("type", types, language.TYPE_NAME, _CLASS, RESERVED, reader)
    _check_distinct(types, {"in Python": names.class_name}, reader)


def check_errors(errors: Mapping[str, Entry], reader: Reader) -> None:
    _check_spelling("error", errors, language.TYPE_NAME, _CLASS, BUILT_IN, reader)
    _check_distinct(errors, {"in Python": names.class_name}, reader)


def check_error_fields(fields: Node | None, reader: Reader) -> None:
    for name, (key, _) in _fields(fields).items():
        if name in RESERVED_FIELDS:
            message = f"every error already has a `{name}`"
            reader.report(key.place, "reserved-name", message, "choose another name")


def check_actions(actions: Mapping[str, Entry], reader: Reader) -> None:
    _check_spelling("action", actions, language.ACTION_NAME, _ACTION, (), reader)
    spellings = {"in Python": names.function_name, "on a case-insensitive disk": names.file_key}
    _check_distinct(actions, spellings, reader)


def check_settings(settings: Node | None, reader: Reader) -> None:
    fields = _fields(settings)
    fix = "start with a letter, and use letters, digits and `_`, as a flag and a variable can"
    _check_spelling("setting", fields, language.SETTING_NAME, fix, (), reader)
    spellings = {"as a variable": lambda name: variable_name("", name)}
    _check_distinct(fields, spellings, reader)


def check_task_error(errors: Mapping[str, Entry], server: Scope) -> None:
    """Clients answer StillRunning by waiting for a task, so there it can mean nothing else."""
    if (own := errors.get(StillRunning._tag)) and _has_task(server):
        message = f"`{StillRunning._tag}` is the name of an error that comes with a task"
        server.reader.report(own.key.place, "reserved-name", message, "rename the error")


def check_offered(entries: Mapping[str, Entry], server: Scope) -> None:
    """Report actions that hosts could not tell from a built-in tool, or from each other."""
    reader, actions = server.reader, server.actions
    tools = dict.fromkeys(SEARCH_TOOLS if server.values.get("search") else (), "`search: true`")
    if _has_task(server):
        tools[WAIT_TOOL] = "a server with a task"
    for name in tools.keys() & entries.keys():
        message = f"`{name}` is the name of a tool that comes with {tools[name]}"
        reader.report(entries[name].key.place, "reserved-name", message, "rename the action")
    _check_aliases(entries, tools, server)
    resources: dict[str, Scope] = {}
    for action in actions.values():
        if uri := action.values.get("resource"):
            matches = re.sub(r"\{([+#./;]?)[^{}]*\}", r"{\1}", re.sub(r"\{[?&][^{}]*\}", "", uri))
            if (first := resources.setdefault(matches, action)) is not action:
                message = f"`{action.name}` and `{first.name}` would answer to the same URIs"
                place, other = action.keys["resource"].place, first.keys["resource"].place
                reader.report(place, "name-collision", message, "change one", other)


def _check_aliases(entries: Mapping[str, Entry], tools: Mapping[str, str], server: Scope) -> None:
    taken = {name: key.place for name, (key, _) in entries.items()}
    for action in server.actions.values():
        if "aliases" not in action.keys:
            continue
        # Reading the key has reported what is wrong with the list itself.
        for alias, place in Reader([]).names(action.keys["aliases"]).items():
            if not re.fullmatch(language.ACTION_NAME, alias):
                server.reader.report(place, "bad-name", f"`{alias}` cannot name an action", _ACTION)
            elif alias in tools:
                message = f"`{alias}` is the name of a tool that comes with {tools[alias]}"
                server.reader.report(place, "reserved-name", message, "remove the alias")
            elif (first := taken.setdefault(alias, place)) is not place:
                message = f"the alias `{alias}` is taken"
                server.reader.report(place, "duplicate-name", message, "keep one", first)


def _has_task(server: Scope) -> bool:
    return any(action.values.get("task") for action in server.actions.values())


def _fields(node: Node | None) -> dict[str, Entry]:
    return {name.removesuffix("?").rstrip(): entry for name, entry in entries_at(node).items()}


def _check_spelling(
    what: str,
    entries: Mapping[str, Entry],
    rule: str,
    fix: str,
    taken: Collection[str],
    reader: Reader,
) -> None:
    for name, (key, _) in entries.items():
        if not re.fullmatch(rule, name):
            reader.report(key.place, "bad-name", f"`{name}` cannot name this {what}", fix)
        elif taken and (name in taken or names.class_name(name) in taken):
            message = f"`{name}` is the name of a built-in {what}"
            reader.report(key.place, "reserved-name", message, "choose another name")


def _check_distinct(
    entries: Mapping[str, Entry], spellings: Mapping[str, Callable[[str], str]], reader: Reader
) -> None:
    seen: dict[tuple[str, str], Scalar] = {}
    for name, (key, _) in entries.items():
        for where, spell in spellings.items():
            if (first := seen.setdefault((where, spell(name)), key)) is not key:
                message = f"`{name}` and `{first.text}` are the same name {where}"
                reader.report(key.place, "name-collision", message, "rename one", first.place)
                break
