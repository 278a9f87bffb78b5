"""A list of tools as a spec."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.spelling import words

from ... import names
from ...foreign.data import without_surrogates
from ...foreign.document import Document, Note, is_nothing
from ...foreign.upgrade import as_type_name, upgrade
from ...keywords import Steps
from ...sources.errors import SourceError
from ...sources.tool_list import Listing, Tool, checked_tools
from ...spec.language import ACTION_NAME
from ..definitions import Definition, DefinitionWriter, NamedTypes
from ..draft import Draft, Imported, distinct_action_names
from ..normalise.close import close
from ..normalise.examples import check_examples
from ..normalise.simplify import simplify
from ..normalise.unions import prefer_any_of, unwrap_served
from .forward import defaults_in_words, formats_in_words
from .hints import hints, server_keys

_COMMENT = """\
Imported from a tools/list answer. Each input, and each object that declares fields, is closed
unless the original stated `additionalProperties`. Review every `caller` and `readOnly`."""
_VERBS = {"get", "list", "create", "update", "delete", "add", "remove", "set", "search", "find"}


def import_tools(tools: Sequence[Tool], *, name: str, caller: str = "authenticated") -> Imported:
    """Returns the spec of a list of tools, as one file. Raises SourceError if none is possible."""
    return draft_from_listing(Listing(list(tools)), name, caller).finish(name)


def draft_from_listing(
    listing: Listing, name: str, caller: str, *, is_forwarded: bool = False
) -> Draft:
    if not (tools := checked_tools(listing.tools, "the list")):
        raise SourceError("there are no tools to import")
    draft = Draft(_COMMENT, {"name": name})
    draft.server |= server_keys(listing, _notes_about("the server", draft))
    for tool, action in zip(tools, _action_names([tool["name"] for tool in tools]), strict=True):
        draft.labels[action] = tool["name"]
        note = _notes_about(tool["name"], draft)
        if action != tool["name"]:
            clash = re.fullmatch(ACTION_NAME, tool["name"])
            reason = (
                "another tool has the same name in Python" if clash else "MCP does not allow it"
            )
            note(("name",), f"renamed to `{action}`, since {reason}")
        try:
            draft.actions[action] = _action(
                _own_copy(tool, note), action, caller, draft.types, note, is_forwarded
            )
        except RecursionError:
            draft.leave_out(action, "it is nested too deeply")
    draft.files = _file_stems(list(draft.actions))
    return draft


def advice(imported: Imported) -> Iterator[str]:
    """Names the keys that would keep habits of the old server which its tools do not show."""
    actions = imported.spec.contract.actions.values()
    if untyped := sum(action.output == {} and not action.mcp for action in actions):
        yield (
            f"{untyped} of {len(actions)} tools have no outputSchema, so they have `success: any`; "
            "where the old server answered with plain text, `success: text` keeps that"
        )
    fields = (field for action in actions for field in SchemaNode(action.input).fields.values())
    if any({"array", "object"} & set(m.types or ()) for f in fields for m in f.alternatives):
        yield (
            "if the old server took a string of JSON for a list or an object, as those made with "
            "the Python SDK do, `repairArguments: true` under `server` keeps that"
        )


def _notes_about(subject: str, draft: Draft) -> Note:
    def note(path: Steps, text: str) -> None:
        draft.note(f"{subject}: {'/'.join(map(str, path))}: {text}")

    return note


def _own_copy(tool: Tool, note: Note) -> Tool:
    """Returns a copy in which no mapping stands twice, and all text can be written as UTF-8."""
    copy: Tool = without_surrogates(tool)
    if json.dumps(copy) != json.dumps(tool):
        note(("*",), "replaced unpaired surrogates with U+FFFD")
    return copy


def _action_names(wanted: list[str]) -> list[str]:
    # A valid name is not to be taken by what an invalid one turns into.
    order = sorted(range(len(wanted)), key=lambda i: not re.fullmatch(ACTION_NAME, wanted[i]))
    valid = [re.sub(r"[^A-Za-z0-9_.-]+", "_", wanted[i])[:128] or "tool" for i in order]
    given = dict(zip(order, distinct_action_names(valid, 128), strict=True))
    return [given[index] for index in range(len(wanted))]


def _file_stems(actions: list[str]) -> dict[str, str]:
    """Groups tools by the first word of their names that is no verb, and that not all share."""
    split = {action: [word.lower() for word in words(action)] for action in actions}
    uses = Counter(word for own in split.values() for word in set(own))
    idle = _VERBS | {word for word, count in uses.items() if count > 0.9 * len(actions)}
    stems = {a: next((w for w in own if w not in idle), "") for a, own in split.items()}
    known = set(stems.values())
    stems = {a: s[:-1] if s.endswith("s") and s[:-1] in known else s for a, s in stems.items()}
    sizes = Counter(stems.values())
    return {action: stem for action, stem in stems.items() if sizes[stem] > 1}


def _action(
    tool: Tool, name: str, caller: str, types: NamedTypes, note: Note, is_forwarded: bool
) -> dict[str, Any]:
    def shape(key: str, suffix: str) -> Definition | None:
        if not isinstance(schema := tool.get(key), dict):
            if schema is not None or key == "inputSchema":
                note((key,), "is missing or not an object, so it is taken as empty")
            return None
        root = as_type_name(names.capitalised(name)[:90] + suffix)
        within, arguments = _within(key, note), key == "inputSchema"
        document = upgrade(schema, root, within)
        if is_forwarded:
            document = formats_in_words(document, arguments=arguments)
        document = _normalised(document, within, arguments=arguments)
        if is_forwarded:
            document = defaults_in_words(document)
        return DefinitionWriter(document, types, within).shape(root, arguments=arguments)

    action = hints(tool, caller, note)
    if arguments := shape("inputSchema", "Input"):
        action["input"] = arguments
    success = shape("outputSchema", "Success")
    return action | {"success": "any" if success is None else success}


def _within(key: str, note: Note) -> Note:
    return lambda path, text: note((key, *path), text)


def _normalised(document: Document, note: Note, *, arguments: bool) -> Document:
    document = simplify(unwrap_served(document), arguments=arguments)
    if arguments and is_nothing(document.root):
        note((), "accepts no object, so every call is refused")
    return check_examples(prefer_any_of(close(document, note, arguments=arguments)), note)
