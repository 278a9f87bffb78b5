"""An API description as a spec whose actions call that API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from actionspec.contract import SEARCH_TOOLS
from actionspec.schema.walk import Schema, assertions
from actionspec.spelling import nearest

from ...foreign.document import NULL, Document
from ...foreign.upgrade import as_type_name
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from ..definitions import DefinitionWriter
from ..draft import Draft, distinct_action_names
from . import media
from .budget import fit_to_budget
from .dialect import OpenApiWalker
from .effects import is_read_only
from .inputs import input_types, key_of
from .naming import MAX_NAME_LENGTH, action_name, file_stems
from .operations import Operation, read_operations
from .prose import first_sentence, plain
from .request import Request, sent_parameters
from .responses import ResponseTypes
from .upstreams import Upstreams

ANSWER_BUDGET = 5_000
INPUT_BUDGET = 100_000
MAX_RESULT_BYTES = 100_000
MAX_LISTED = 128
"""Some hosts take no more tools than this, so a larger server offers search."""

_HEADER = "Imported from an API description. Review every `caller`, `readOnly` and `approval`."


@dataclass(frozen=True)
class Choices:
    """The options of `codegen import` for an API description."""

    only: Sequence[str] = ()
    tags: Sequence[str] = ()
    security: str | None = None
    caller: str = "authenticated"
    approve: str = "writes"


def draft_from_description(description: Description, name: str, choices: Choices) -> Draft:
    """Returns the spec of the chosen operations. Raises SourceError if none is chosen."""
    every = read_operations(description)
    # Names are given before filtering, so that each is the same in every import.
    wanted = [*SEARCH_TOOLS, *map(action_name, every)]
    named = dict(
        zip(distinct_action_names(wanted, MAX_NAME_LENGTH)[len(SEARCH_TOOLS) :], every, strict=True)
    )
    chosen = _chosen(named, choices)
    draft = Draft(_HEADER, _server(description, name, len(chosen)))
    draft.labels = {action: operation.label for action, operation in chosen.items()}
    for action, operation in list(chosen.items()):
        if operation.problem or operation.method == "TRACE":
            draft.leave_out(action, chosen.pop(action).problem or "a TRACE echoes the credentials")
    if chosen:
        try:
            _Converter(description, draft, chosen, choices).add_actions()
        except RecursionError:
            raise SourceError(
                f"the schemas of {description.origin} are nested too deeply"
            ) from None
    return draft


def _chosen(operations: dict[str, Operation], choices: Choices) -> dict[str, Operation]:
    """Returns the operations that match any `--only` or `--tag`. Each of those must match one."""
    found: set[str] = set()
    for pattern in choices.only:
        glob = re.sub(r"^[A-Za-z]+(?= +/)", lambda method: method[0].upper(), pattern.strip())
        glob = f"* {glob}" if glob.startswith("/") else glob
        matches = {
            action
            for action, operation in operations.items()
            if any(fnmatchcase(text, glob) for text in (action, operation.id, operation.route))
        }
        known = [text for o in operations.values() for text in (o.id, o.route) if text]
        found |= matches or _no_match(f"--only {pattern}", pattern, known)
    for tag in choices.tags:
        matches = {a for a, o in operations.items() if tag.casefold() in map(str.casefold, o.tags)}
        found |= matches or _no_match(
            f"--tag {tag}", tag, [t for o in operations.values() for t in o.tags]
        )
    return {action: o for action, o in operations.items() if action in found or not found}


def _no_match(option: str, word: str, known: list[str]) -> set[str]:
    some = list(dict.fromkeys(known))
    more = ", …" if len(some) > 8 else ""
    hint = f"there are {', '.join(some[:8])}{more}" if some else "there are none"
    hint = f"did you mean {meant}?" if (meant := nearest(word, some)) else hint
    if option.startswith("--only") and any(text.startswith(word) for text in some):
        hint = f"did you mean '{word}*'?"
    elif "," in word:
        hint = "repeat the option for each value"
    raise SourceError(f"{option} matches no operation; {hint}")


def _server(description: Description, name: str, actions: int) -> dict[str, Any]:
    info = description.mapping(description.root.get("info"))
    server = {
        "name": name,
        "version": description.text(info.get("version")),
        "title": description.text(info.get("title")),
        "description": first_sentence(plain(description.text(info.get("description")))),
        "maxResultBytes": MAX_RESULT_BYTES,
        "search": actions > MAX_LISTED,
    }
    return {key: value for key, value in server.items() if value}


class _Converter:
    def __init__(
        self, api: Description, draft: Draft, operations: dict[str, Operation], choices: Choices
    ) -> None:
        self.api, self.draft, self.operations, self.choices = api, draft, operations, choices
        listed = list(operations.values())
        self.access = Upstreams(api, listed, draft.server["name"], choices.security, draft.note)
        self.parameters = {
            action: sent_parameters(o, self.access.upstreams[self.access.upstream_of(o)])
            for action, o in operations.items()
        }
        self.answers, self.inputs = self.answer_types(), self.input_types()
        # Answers are shortened first, so a component used both ways is `Pet` and `PetInput`.
        self.answer_writer = DefinitionWriter(self.answers, draft.types)
        self.input_writer = DefinitionWriter(self.inputs, draft.types, suffix="Input")

    def answer_types(self) -> Document:
        walker = OpenApiWalker(self.api, self.draft.note, requests=False)
        schemas = {
            action: [walker.translate(content.schema) for content in contents]
            for action, operation in self.operations.items()
            if (contents := operation.json_answers)
        }
        return fit_to_budget(ResponseTypes(walker.defs).document(schemas), ANSWER_BUDGET)

    def input_types(self) -> Document:
        walker = OpenApiWalker(self.api, self.draft.note, requests=True)
        schemas: dict[str, Schema] = {}
        for action, operation in self.operations.items():
            written = {key_of(action, p): p.schema for p in self.parameters[action]}
            written |= {key_of(action, None): operation.body.schema} if operation.body else {}
            schemas |= {key: walker.translate(schema) for key, schema in written.items()}
        whole = input_types(schemas, walker.defs, self.draft.note)
        fitted = fit_to_budget(whole, INPUT_BUDGET)
        before, after = ({**d.root.get("properties", {}), **d.defs} for d in (whole, fitted))
        for name in (name for name, schema in before.items() if schema != after[name]):
            self.draft.note(f"{name}: is too large to list, so its largest fields take any object")
        return fitted

    def add_actions(self) -> None:
        draft = self.draft
        draft.sections = {"settings": self.access.settings, "upstreams": self.access.upstreams}
        draft.writes = {"caller": self.choices.caller, "readOnly": False}
        draft.writes |= {"approval": "always"} if self.choices.approve == "writes" else {}
        stems = file_stems(list(self.operations.values()))
        draft.files = dict(zip(self.operations, stems, strict=True))
        successes = {action: self.success(action, o) for action, o in self.operations.items()}
        for action, operation in self.operations.items():
            try:
                draft.actions[action] = self.action(action, operation, *successes[action])
            except SourceError as error:
                draft.leave_out(action, str(error))

    def action(self, name: str, operation: Operation, success: Any, result: Any) -> dict[str, Any]:
        request = self.request(name, operation)
        keys: dict[str, Any] = {"description": _description(operation)}
        if is_read_only(operation):
            keys |= {"caller": self.choices.caller, "readOnly": True}
        else:
            keys |= self.draft.writes
            if operation.method in ("GET", "HEAD"):
                self.draft.note(f"{name}: is named like a write, so it is not `readOnly`")
        if self.choices.approve == "deletes" and operation.method == "DELETE":
            keys["approval"] = "always"
        keys |= {"deprecated": True} if operation.deprecated else {}
        if request.union:
            whole = assertions(request.union)
            keys["input"] = self.input_writer.named_or_fields(whole, as_type_name(f"{name} Input"))
        elif request.fields:
            keys["input"] = self.input_writer.fields(request.fields, request.required)
        several = len(self.access.upstreams) > 1
        http = {"upstream": self.access.upstream_of(operation)} if several else {}
        http |= request.http | ({"result": result} if result else {})
        return keys | {"success": success, "http": http}

    def request(self, name: str, operation: Operation) -> Request:
        request = Request(operation, self.inputs)
        schemas = self.inputs.root.get("properties", {})
        for parameter_name in operation.unplaced:
            self.draft.note(
                f"{name}: {parameter_name}: ignored, since its `in` is missing or unknown"
            )
        for parameter in self.parameters[name]:
            if (schema := schemas.get(key_of(name, parameter))) is not None:
                request.add_parameter(parameter, schema)
            elif parameter.required:
                raise SourceError(f"no value fits its required parameter `{parameter.name}`")
        if operation.body and (schema := schemas.get(key_of(name, None))) is not None:
            request.add_body(operation.body, schema)
        elif operation.body and operation.body.required:
            raise SourceError("no value fits its required body")
        answers = [media.essence(content.media_type) for content in operation.json_answers]
        if answers and media.STANDARD_TYPES["json"] not in answers:
            request.add_header("Accept", operation.json_answers[0].media_type)
        return request

    def success(self, name: str, operation: Operation) -> tuple[Any, dict[str, str] | None]:
        """Returns an action's `success`, and its `result` if that is not the whole body."""
        schema: Schema | None = self.answers.root["properties"].get(name)
        if operation.redirects and not operation.answers:
            return {"location?": "string"}, {"location": "{headers.Location}"}
        if schema is None:
            return _without_json(operation), None
        members = [m for m in schema.get("anyOf", [schema]) if m != NULL]
        kinds = {self.answers.target(member).get("type") for member in members}
        if kinds == {None}:
            return "any", None
        if kinds != {"object"}:
            key = "items" if kinds == {"array"} else "value"
            value = members[0] if len(members) == 1 else {"anyOf": members}
            return {f"{key}?": self.answer_writer.definition(value, ())}, {key: "{body}"}
        return self.answer_writer.named_or_fields(members[0], as_type_name(f"{name} Success")), None


def _without_json(operation: Operation) -> Any:
    """Returns the success of an operation that is not said to answer with JSON."""
    if contents := operation.answer_bodies:
        return "text" if all(c.encoding in ("text", "form") for c in contents) else "file"
    # A GET is made for its answer, even where the document does not describe one.
    is_empty = operation.answers and operation.answers.keys() <= {"204", "205"}
    return "any" if operation.method == "GET" and not is_empty else {}


def _description(operation: Operation) -> str:
    summary, details = plain(operation.summary), plain(operation.description)
    if details.casefold().startswith(summary.casefold().rstrip(".")):
        return details or operation.route
    return f"{summary}\n\n{details}".strip()
