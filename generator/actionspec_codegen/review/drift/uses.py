"""What one action sends to an operation and reads from it, and so which changes reach it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from actionspec.contract import Action, placeholders
from actionspec.contract.upstreams import SPREAD, Http, Parameter, Upstream
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import Case, cases
from actionspec.schema.walk import Schema, as_object

from ...findings import Finding, Rule
from ...importing.openapi.security import CERTIFICATE, TOKEN_FROM, authorization, carried_in
from ..compare.inclusion import covers
from .slices import Components
from .trimming import Trimmer

ANSWER_REFUSED = Rule("answer-refused", "breaking")

_GONE = ("field-removed", "field-renamed")
_MAX_LISTS = 8


class OperationUse:
    """What one `http` action sends to an upstream's operation, and reads from its answer."""

    def __init__(self, action: Action, http: Http, upstream: Upstream) -> None:
        self._action, self._http, self._upstream = action, http, upstream
        self._names: dict[tuple[str, tuple[SchemaNode, ...]], str] = {}

    def of_request(self, findings: list[Finding], new: Schema) -> Iterator[Finding]:
        """The changes of a request that can refuse what this action sends."""
        whole = SchemaNode(new)
        for finding in findings:
            keys = finding.keys[1:]
            sent = _cases_at(self._sends, keys)
            if finding.rule.level == "safe":
                continue
            if finding.rule.id in ("input-field-required", "default-changed") and keys:
                holders = _objects(_cases_at(self._sends, keys[:-1]))
                reaches = any(keys[-1] not in holder.required for holder in holders)
            elif finding.rule.id.endswith(_GONE):
                reaches = bool(sent) or finding.witness is not None
            else:
                reaches = not all(covers(_cases_at(whole, keys), case) for case in sent)
            if reaches:
                yield finding

    def of_answer(self, findings: list[Finding], new: Schema) -> Iterator[Finding]:
        """The changes of an answer that take a field from this action, or no longer fit it."""
        whole = SchemaNode(new)
        for finding in findings:
            keys = finding.keys[1:]
            holders = _objects(_cases_at(self._reads, keys[:-1]))
            needed = not keys or any(keys[-1] in holder.required for holder in holders)
            if finding.rule.id.endswith(_GONE):
                yield finding
            elif finding.rule.id == "output-field-optional":
                yield from [finding] if needed else ()
            elif finding.rule.level != "safe" and finding.rule.id != "output-field-added":
                stated = _cases_at(whole, keys, declared=True)
                # A null in an optional field is trimmed away.
                given = [case for case in stated if needed or case.kind != "null"]
                if not _fit(given, _cases_at(self._reads, keys), _MAX_LISTS):
                    proved = finding.witness and finding.rule.level != "breaking"
                    yield replace(finding, rule=ANSWER_REFUSED) if proved else finding

    @property
    def reads_the_body(self) -> bool:
        return any(any(case.names for case in cases((p,))) for p in self._reads.conjuncts)

    def reads_header(self, name: str) -> bool:
        """Whether its result, its errors or its `failWhen` take from this header of an answer."""
        parts = self._http.model_dump(include={"result", "errors", "fail_when"})
        if self._http.fail_when is None:
            parts |= self._upstream.model_dump(include={"fail_when"})
        used = {each.lower() for each in placeholders.names(parts)}
        has_links = any(each.startswith("links.") for each in used)
        return f"headers.{name}" in used or (name == "link" and has_links)

    def signs_in(self, ways: list[set[str]]) -> bool:
        """Whether its requests carry all that one of these ways to sign in needs."""
        http, upstream = self._http, self._upstream
        headers = upstream.headers | http.headers
        places = {"header": headers, "query": upstream.query | http.query}
        places["cookie"] = upstream.cookies | http.cookies
        sent = {carried_in(place, name) for place, own in places.items() for name in own}
        for value in (v for name, v in headers.items() if name.lower() == "authorization"):
            sent.add(authorization(str(value).partition(" ")[0]))
        sent |= {CERTIFICATE} if upstream.tls else set()
        auth = upstream.auth
        grant = auth and (auth.client_credentials or auth.token_exchange)
        sent |= {authorization("bearer" if grant else "basic")} if auth else set()
        # A token, or an endpoint, that a setting gives is not the spec's to get wrong.
        if grant and not any(placeholders.names(grant.token_url)):
            return any(needs <= sent | {TOKEN_FROM + grant.token_url} for needs in ways)
        return any(all(n in sent or n.startswith(TOKEN_FROM) for n in needs) for needs in ways)

    def read_part(self, answer: Schema, components: Components) -> Schema:
        """The schema of an answer once it is trimmed to what this action reads."""
        return Trimmer(components, self._names).trimmed(answer, self._reads)

    @cached_property
    def _sends(self) -> SchemaNode:
        """The schema of its requests, in the shape of an operation's."""
        http, upstream = self._http, self._upstream
        headers = {name.lower(): each for name, each in (upstream.headers | http.headers).items()}
        request = {"query": upstream.query | http.query, "header": headers}
        request["cookie"] = upstream.cookies | http.cookies
        body = http.body if http.form is None else http.form
        schema = self._sent(request | ({} if body is None else {"body": body}))
        schema["properties"]["path"] = {"type": "object"}
        schema["required"].append("path")
        return SchemaNode(schema | {"$defs": self._action.input.get("$defs", {})})

    def _sent(self, template: Any) -> Schema:
        template = template.value if isinstance(template, Parameter) else template
        if not isinstance(template, dict):
            return as_object(
                self._action.input.get("properties", {}).get(_sole_placeholder(template), {})
            )
        return {
            "type": "object",
            "properties": {name: self._sent(inner) for name, inner in template.items()},
            "required": [name for name, inner in template.items() if self._always(inner)],
            "additionalProperties": False,
        }

    def _always(self, template: Any) -> bool:
        name = _sole_placeholder(template.value if isinstance(template, Parameter) else template)
        field = self._action.input.get("properties", {}).get(name)
        required = self._action.input.get("required", ())
        return field is None or name in required or "default" in as_object(field)

    @cached_property
    def _reads(self) -> SchemaNode:
        """The schema that an answer's body must fit, once trimmed, to give the action's success."""
        output = self._action.output or {}
        wanted = list(_wanted(self._http.result, output, required=True))
        return SchemaNode({"allOf": [{}, *wanted], "$defs": output.get("$defs", {})})


def _wanted(template: Any, schema: Schema, *, required: bool) -> Iterator[Schema]:
    """For each part of the body that a `result` names, a schema of the body that asks for it."""
    if isinstance(template, dict):
        for name, inner in template.items():
            fields = schema.get("properties", {})
            field = as_object(fields.get(name, {}))
            if name == SPREAD:
                rest = {key: each for key, each in fields.items() if key not in template}
                needed = [key for key in schema.get("required", ()) if key in rest]
                field = schema | {"properties": rest, "required": needed}
            yield from _wanted(inner, field, required=name in schema.get("required", ()))
        return
    for name in placeholders.names(template):
        first, *steps = name.split(".")
        nested = schema if _sole_placeholder(template) else {}
        for step in reversed(steps):
            holder = {"properties": {step: nested}, "required": [step] if required else []}
            nested = {"items": nested} if step.isdigit() else holder
        yield from [nested] if first == "body" else ()


def _sole_placeholder(template: Any) -> str | None:
    """The name of the placeholder that is the whole of a template."""
    return placeholders.sole_placeholder(template) if isinstance(template, str) else None


def _cases_at(whole: SchemaNode, keys: tuple[str, ...], *, declared: bool = False) -> list[Case]:
    """The cases of what these fields lead to, going through any lists on the way.

    With `declared`, a member of a union that says nothing of a field is taken not to have it.
    """
    found = cases((whole,))
    for key in keys:
        fields = [case.field(key) for case in _objects(found)]
        stated = [field for field in fields if field] if declared else []
        found = list(dict.fromkeys(case for field in stated or fields for case in cases(field)))
    return found


def _objects(found: list[Case]) -> list[Case]:
    """The objects among these cases, and among the items of their lists."""
    found = list(found)
    for case in found:
        if case.kind == "array":
            found += [item for item in cases(case.item(case.prefix_length)) if item not in found]
    return [case for case in found if case.kind == "object"]


def _fit(given: list[Case], wanted: list[Case], levels: int) -> bool:
    """Whether the values fit. An object's fields are judged by their own findings."""
    for case in given:
        alike = [each for each in wanted if each.kind == case.kind]
        if case.kind == "array" and alike and levels:
            items = [item for each in alike for item in cases(each.item(each.prefix_length))]
            if not _fit(cases(case.item(case.prefix_length)), items, levels - 1):
                return False
        elif not alike or (case.kind not in ("object", "array") and not covers(alike, case)):
            return False
    return True
