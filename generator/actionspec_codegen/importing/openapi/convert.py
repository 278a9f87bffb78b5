"""An API description as a spec whose actions call that API."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from actionspec.contract import SEARCH_TOOLS
from actionspec.schema.walk import Schema, assertions

from ...foreign.document import Document
from ...foreign.upgrade import as_type_name
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from ...spec import Spec
from ..definitions import DefinitionWriter
from ..draft import Draft, distinct_action_names
from . import media
from .bodies import add_body
from .budget import fit_to_budget
from .dialect import OpenApiWalker
from .effects import SAFE_METHODS, deletes, is_read_only, may_give_a_credential
from .existing import ExistingSpec
from .failures import FailureFlags
from .inputs import input_types, key_of
from .naming import MAX_NAME_LENGTH, action_name, file_stems
from .operations import Operation, read_operations
from .prose import first_sentence, plain
from .request import Request, sent_parameters
from .responses import ResponseTypes
from .security import CredentialParameters
from .selection import chosen, matching
from .successes import Success, Successes, overflow
from .unsupported import unsupported_fields
from .upstreams import Upstreams

ANSWER_BUDGET = 5_000
INPUT_BUDGET = 100_000
MAX_RESULT_BYTES = 100_000
MAX_LISTED = 128
"""Some hosts take no more tools than this, so a larger server offers search."""

_HEADER = "Imported from an API description. Review every `caller`, `readOnly` and `approval`."
_REFUSED = {"TRACE": "a TRACE echoes the credentials", "CONNECT": "a CONNECT opens a tunnel"}
_MAX_NAMED = 5


@dataclass(frozen=True)
class Choices:
    """The options of `codegen import` for an API description."""

    only: Sequence[str] = ()
    tags: Sequence[str] = ()
    exclude: Sequence[str] = ()
    read_only: Sequence[str] = ()
    open: bool = False
    brief: bool = False
    security: str | None = None
    caller: str = "authenticated"
    approve: str = "writes"


def draft_from_description(
    description: Description, name: str, choices: Choices, spec: Spec | None = None
) -> Draft:
    """Returns the spec of the chosen operations, or of those among them that `spec` lacks.

    Raises SourceError if none is chosen.
    """
    operations = read_operations(description)
    # Names are given before filtering, so that each is the same in every import.
    wanted = [*SEARCH_TOOLS, *map(action_name, operations)]
    given = distinct_action_names(wanted, MAX_NAME_LENGTH)[len(SEARCH_TOOLS) :]
    every = dict(zip(given, operations, strict=True))
    own = chosen(every, choices.only, choices.tags, choices.exclude)
    choices = replace(choices, read_only=list(matching(every, "--read-only", choices.read_only)))
    draft = Draft(_HEADER, _server(description, name, len(own)))
    draft.labels = {action: operation.label for action, operation in own.items()}
    existing = ExistingSpec(spec, every) if spec else None
    own = existing.lacking(own, draft) if existing else own
    for action, operation in list(own.items()):
        if problem := operation.problem or _REFUSED.get(operation.method):
            del own[action]
            draft.leave_out(action, problem)
    if own:
        try:
            _Converter(description, draft, own, operations, choices, existing).add_actions()
        except RecursionError:
            raise SourceError(
                f"the schemas of {description.origin} are nested too deeply"
            ) from None
    return draft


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
    """Adds an action for each of `operations` to a draft. `every` has all of the document's."""

    def __init__(
        self,
        api: Description,
        draft: Draft,
        operations: dict[str, Operation],
        every: list[Operation],
        choices: Choices,
        existing: ExistingSpec | None,
    ) -> None:
        self.api, self.draft, self.operations, self.choices = api, draft, operations, choices
        self.existing = existing
        self.remarks: defaultdict[str, list[str]] = defaultdict(list)
        """The actions that each note is about, since many may share one."""
        name, imported = draft.server["name"], existing.operations if existing else []
        self.upstreams = Upstreams(
            api, operations.values(), name, choices.security, draft.note, imported
        )
        # If `--add` may bring a second upstream, the first actions must name theirs already.
        possible = Upstreams(api, every, name, choices.security, lambda text: None)
        self.names_upstreams = max(len(possible.upstreams), len(self.upstreams.upstreams)) > 1
        self.credentials = CredentialParameters(api, every)
        self.failures = FailureFlags(api, every)
        self.parameters = {
            action: sent_parameters(o, self.upstreams.upstreams[self.upstreams.name_of(o)])
            for action, o in operations.items()
        }
        answers, self.inputs = self.answer_types(), self.input_types()
        self.successes = Successes(api, DefinitionWriter(answers, draft.types), every)
        self.input_writer = DefinitionWriter(self.inputs, draft.types, suffix="Input")

    def answer_types(self) -> Document:
        walker = OpenApiWalker(self.api, self.draft.note, requests=False)
        schemas = {
            action: [walker.translate(content.schema) for content in contents]
            for action, operation in self.operations.items()
            if (contents := operation.json_answers)
        }
        types = ResponseTypes(walker.defs, is_open=self.choices.open)
        return fit_to_budget(types.document(schemas), ANSWER_BUDGET)

    def input_types(self) -> Document:
        walker = OpenApiWalker(self.api, self.draft.note, requests=True, brief=self.choices.brief)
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

    def remark(self, action: str, text: str) -> None:
        self.remarks[text].append(action)

    def add_actions(self) -> None:
        draft, upstreams = self.draft, self.upstreams
        draft.sections = {"settings": upstreams.settings, "upstreams": upstreams.upstreams}
        draft.writes = {"caller": self.choices.caller, "readOnly": False}
        draft.writes |= {"approval": "always"} if self.choices.approve == "writes" else {}
        stems = file_stems(list(self.operations.values()))
        draft.files = dict(zip(self.operations, stems, strict=True))
        if self.failures.shared and not self.existing:
            for upstream in upstreams.upstreams.values():
                upstream["failWhen"] = self.failures.shared
        # Answers are written first, so a component used both ways is `Pet` and `PetInput`.
        successes = {
            name: self.successes.of(name, operation, partial(self.remark, name))
            for name, operation in self.operations.items()
        }
        for name, operation in self.operations.items():
            try:
                draft.actions[name] = self.action(name, operation, successes[name])
            except SourceError as error:
                draft.leave_out(name, str(error))
        if self.existing:
            self.existing.adopt(draft, upstreams)
        for text in unsupported_fields("document", self.api.root):
            draft.note(text)
        for text, actions in self.remarks.items():
            more = f" and {len(actions) - _MAX_NAMED} more" if len(actions) > _MAX_NAMED else ""
            draft.note(f"{', '.join(actions[:_MAX_NAMED])}{more}: {text}")

    def action(self, name: str, operation: Operation, success: Success) -> dict[str, Any]:
        request = self.request(name, operation)
        keys = {"description": self.description(operation)} | self.access(name, operation)
        keys |= {"deprecated": True} if operation.deprecated else {}
        if request.union:
            whole = assertions(request.union)
            keys["input"] = self.input_writer.named_or_fields(whole, as_type_name(f"{name} Input"))
        elif request.fields:
            keys["input"] = self.input_writer.fields(request.fields, request.required)
        keys["success"] = success.definition
        keys |= {"overflow": overflow(name, operation)} if success.definition == "text" else {}
        upstream = self.upstreams.name_of(operation)
        http: dict[str, Any] = (
            {"upstream": upstream} if self.names_upstreams or self.existing else {}
        )
        http |= request.http | ({"result": success.result} if success.result else {})
        if flag := self.failures.of(operation):
            self.remark(name, f"`failWhen` makes an error of the flag {flag['field']}")
            is_shared = flag == self.upstreams.upstreams[upstream].get("failWhen")
            http |= {} if is_shared else {"failWhen": flag}
        return keys | {"http": http}

    def description(self, operation: Operation) -> str:
        summary, details = plain(operation.summary), plain(operation.description)
        if self.choices.brief:
            # FastAPI makes a summary of the function's name, which the action's name holds too.
            repeats_id = operation.id.lower().startswith(summary.lower().replace(" ", "_") + "_")
            text = details if details and (repeats_id or not summary) else summary
            return first_sentence(text) or operation.route
        if details.casefold().startswith(summary.casefold().rstrip(".")):
            return details or operation.route
        return f"{summary}\n\n{details}".strip()

    def access(self, name: str, operation: Operation) -> dict[str, Any]:
        """Returns an action's `caller`, `readOnly` and `approval`."""
        choices = self.choices
        reads = {"caller": choices.caller, "readOnly": True}
        if name in choices.read_only:
            if operation.method in (*SAFE_METHODS, "POST", "OPTIONS"):
                if may_give_a_credential(operation, self.api):
                    self.draft.note(f"{name}: may hand out a credential, but matches --read-only")
                return reads
            self.draft.note(f"{name}: matches --read-only, but a {operation.method} is a write")
        if is_read_only(operation):
            if not may_give_a_credential(operation, self.api):
                return reads
            asks = choices.approve != "none"
            self.draft.note(f"{name}: may hand out a credential{', so it needs approval' * asks}")
            return reads | ({"approval": "always"} if asks else {})
        if operation.method in SAFE_METHODS:
            self.draft.note(f"{name}: is named like a write, so it is not `readOnly`")
        asks = choices.approve == "deletes" and deletes(operation)
        if asks and operation.method != "DELETE":
            self.draft.note(f"{name}: is named like a delete, so it needs approval")
        return self.draft.writes | ({"approval": "always"} if asks else {})

    def request(self, name: str, operation: Operation) -> Request:
        request = Request(
            operation,
            self.inputs,
            self.credentials.of(operation),
            partial(self.upstreams.credential, operation),
            partial(self.remark, name),
        )
        schemas = self.inputs.root.get("properties", {})
        for text in operation.notes:
            self.remark(name, text)
        for parameter in self.parameters[name]:
            if (schema := schemas.get(key_of(name, parameter))) is not None:
                request.add_parameter(parameter, schema)
            elif parameter.required:
                raise SourceError(f"no value fits its required parameter `{parameter.name}`")
        if operation.body and (schema := schemas.get(key_of(name, None))) is not None:
            add_body(request, operation.body, schema)
        elif operation.body and operation.body.required:
            raise SourceError("no value fits its required body")
        offered = [content.media_type for content in operation.json_answers]
        if operation.accept:
            request.add_header("Accept", operation.accept)
        elif offered and not any(media.is_standard(each, "json") for each in offered):
            request.add_header("Accept", offered[0])
        return request
