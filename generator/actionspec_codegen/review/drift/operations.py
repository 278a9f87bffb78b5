"""Every change between the operations of two releases of an API description."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from actionspec.jsontext import canonical
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema, as_object, union_members

from ...findings import Finding, ReviewError, Rule
from ...importing.openapi.exact import ApiSchemas, OperationSchemas
from ...importing.openapi.routes import called, route_of, variables
from ...quoting import code, series
from ..diff import rules
from ..diff.key_rules import same, value_edit
from ..diff.schema_changes import schema_changes
from ..places import with_place
from ..sides import Side
from .slices import Components, Slicer, without_prose
from .uses import ANSWER_REFUSED, OperationUse

OPERATION_REMOVED = Rule("operation-removed", "breaking")
OPERATION_ADDED = Rule("operation-added", "safe")
OPERATION_CHANGED = Rule("operation-changed", "caution")
ANSWER_FIELD_ADDED = Rule("answer-field-added", "safe")
ANSWER_HEADER_CHANGED = Rule("answer-header-changed", "breaking")
CREDENTIAL_CHANGED = Rule("credential-changed", "breaking")
RULES = {OPERATION_REMOVED, OPERATION_ADDED, OPERATION_CHANGED, CREDENTIAL_CHANGED}
RULES |= {ANSWER_FIELD_ADDED, ANSWER_HEADER_CHANGED, ANSWER_REFUSED}


def drift(
    old: ApiSchemas, new: ApiSchemas, users: list[Side] | None, remarks: list[str]
) -> list[Finding]:
    """The changes to every operation or, with `users`, those that reach these servers' actions."""
    releases = _Releases(old, new)
    if users is None:
        return list(releases.every_change())
    findings: list[Finding] = []
    matched = False
    unknown: list[str] = []
    for side, name, use, routes in _uses(users, [*releases.olds, *releases.news]):
        matched |= bool(routes)
        unknown += [] if routes else [code(name)]
        for route in (route for route in routes if route in releases.olds):
            found = releases.changes(route, use)
            own = (replace(f, server=side.name, action=name, keys=("http",)) for f in found)
            findings += [with_place(finding, side) for finding in own]
    if not matched:
        raise ReviewError("no action of these specs calls an operation of this API")
    if unknown:
        remarks.append(f"neither description has the operation of {series(unknown)}")
    return findings


def _uses(
    users: list[Side], routes: list[str]
) -> Iterator[tuple[Side, str, OperationUse, list[str]]]:
    routes = list(dict.fromkeys(routes))
    for side, contract in ((side, side.contract) for side in users if side.contract):
        for name, action in contract.actions.items():
            if http := action.http:
                use = OperationUse(action, http, contract.upstreams[http.upstream])
                yield side, name, use, called(http.method, http.path_template, routes)


class _Releases:
    def __init__(self, old: ApiSchemas, new: ApiSchemas) -> None:
        self.olds, self.news = (
            {route_of(each.operation.method, each.operation.path): each for each in side.operations}
            for side in (old, new)
        )
        answers = [each.answer for each in old.operations if each.answer]
        self.slicer = Slicer(Components(old.defs), Components(new.defs), answers)
        self._compared: dict[str, list[Finding]] = {}

    def every_change(self) -> Iterator[Finding]:
        for route, operation in (self.olds | self.news).items():
            named = self.olds.get(route, operation).operation
            name = named.id or named.route
            if route in self.olds:
                yield from (replace(finding, action=name) for finding in self.changes(route))
            else:
                message = f"{code(operation.operation.route)} was added"
                yield Finding(OPERATION_ADDED, "action", message, action=name, facts=route)

    def changes(self, route: str, use: OperationUse | None = None) -> Iterator[Finding]:
        was = self.olds[route]
        if (now := self.news.get(route)) is None:
            message = f"{code(was.operation.route)} was removed"
            for other in (each.operation for each in self.news.values()):
                if other.id and other.id == was.operation.id:
                    message += f"; its id now names {code(other.route)}"
            yield Finding(OPERATION_REMOVED, "action", message, facts=route)
        elif problem := was.operation.problem or now.operation.problem:
            message = f"cannot be read ({code(problem)}); undecided whether it changed"
            yield Finding(rules.UNDECIDED, "action", message, facts=route)
        else:
            yield from _of_the_operation(was, now)
            yield from _of_credentials(was, now, use)
            yield from _of_answer_headers(was, now, use)
            yield from self._of_request(_request(was, was, now), _request(now, was, now), use)
            yield from self._of_answer(was.answer, now.answer, use)

    def _of_request(self, was: Schema, now: Schema, use: OperationUse | None) -> list[Finding]:
        found = self._exact("input", was, now)
        if use and found:
            return list(
                use.of_request(found, self.slicer.pair(without_prose(was), without_prose(now))[1])
            )
        return found

    def _of_answer(
        self, was: Schema | None, now: Schema | None, use: OperationUse | None
    ) -> list[Finding]:
        if was is None or now is None:
            lost = was is not None and (use is None or use.reads_the_body)
            return [Finding(rules.OUTPUT_REMOVED, "output", "no longer answers with JSON")][:lost]
        if use is None:
            found = self._exact("output", was, now)
            return [
                replace(f, rule=ANSWER_FIELD_ADDED) if f.rule.id == "output-field-added" else f
                for f in found
            ]
        if not self.slicer.differ(was := without_prose(was), now := without_prose(now)):
            return []
        before, after = use.read_part(was, self.slicer.old), use.read_part(now, self.slicer.new)
        return list(use.of_answer(schema_changes("output", before, after, declared=True), after))

    def _exact(self, role: str, was: Schema, now: Schema) -> list[Finding]:
        """The changes between two schemas, with the witnesses that hold on the documents."""
        before, after = without_prose(was), without_prose(now)
        if not self.slicer.differ(before, after):
            return []
        if (key := canonical([role, before, after])) not in self._compared:

            def holds(value: Any) -> bool:
                fits = self.slicer.old.accepts(was, value), self.slicer.new.accepts(now, value)
                return fits == (role == "input", role == "output")

            found = schema_changes(role, *self.slicer.pair(before, after), declared=True)
            self._compared[key] = [
                f if not f.witness or holds(f.witness.value) else replace(f, witness=None)
                for f in found
            ]
        return self._compared[key]


def _request(own: OperationSchemas, old: OperationSchemas, new: OperationSchemas) -> Schema:
    """One release's request, with each place that either uses, so that their fields pair up.

    A path's variables have their old names, and headers are in lower case.
    """
    places = dict(own.request["properties"])
    old_names = dict(zip(variables(own.operation.path), variables(old.operation.path), strict=True))
    used = [p for p in old.request["properties"] | new.request["properties"] if p != "body"]
    for place in used:

        def rename(name: str, place: str = place) -> str:
            return old_names.get(name, name) if place == "path" else _folded(place, name)

        stated = places.get(place, {})
        fields = {rename(name): schema for name, schema in stated.get("properties", {}).items()}
        if place == "query" and own is new:
            fields = _with_single_values(fields, old)
        required = list(map(rename, stated.get("required", ())))
        # An object with no fields at all would stand for any object.
        places[place] = {"type": "object", "properties": {"": False} | fields, "required": required}
    body = ["body"] if "body" in own.request.get("required", ()) else []
    return {"type": "object", "properties": places, "required": used + body}


def _with_single_values(query: dict[str, Schema], old: OperationSchemas) -> dict[str, Schema]:
    """A parameter that became a list still takes one value, since `?tag=a` is a list of one."""
    before = old.request["properties"].get("query", {}).get("properties", {})
    widened = dict(query)
    for name in query.keys() & before.keys():
        lists = [each for each in _lists(query[name]) if each.get("minItems", 0) < 2]
        if lists and not _lists(before[name]) and "$ref" not in before[name]:
            widened[name] = {"anyOf": [query[name], *(each.get("items", {}) for each in lists)]}
    return widened


def _lists(schema: Schema) -> list[Schema]:
    members = map(as_object, union_members(as_object(schema)) or [schema])
    return [member for member in members if "array" in SchemaNode(member).types]


def _folded(place: str, name: str) -> str:
    return name.lower() if place == "header" else name


def _of_the_operation(was: OperationSchemas, now: OperationSchemas) -> Iterator[Finding]:
    before, after = _traits(was), _traits(now)
    for key in (key for key in before if key in after and not same(before[key], after[key])):
        closed = key == "security" and {} in before[key] and {} not in after[key]
        rule = rules.ACTION_PROTECTED if closed else OPERATION_CHANGED
        facts = [key, before[key], after[key]]
        yield Finding(rule, "action", value_edit(*facts).wording, facts=facts)


def _of_credentials(
    was: OperationSchemas, now: OperationSchemas, use: OperationUse | None
) -> Iterator[Finding]:
    """A way to sign in that no longer works. Needing one for the first time has its own rule."""
    ways = now.credentials or [set()]
    lost = [old for old in was.credentials if old and not any(new <= old for new in ways)]
    if lost and (use is None or (use.signs_in(lost) and not use.signs_in(ways))):
        before, after = ([" + ".join(sorted(each)) for each in side] for side in (lost, ways))
        had, has = (series(list(map(code, side))) for side in (before, after))
        message = f"no longer takes {had}, only {has}"
        yield Finding(CREDENTIAL_CHANGED, "access", message, facts=[before, after])


def _of_answer_headers(
    was: OperationSchemas, now: OperationSchemas, use: OperationUse | None
) -> Iterator[Finding]:
    for name, before in was.operation.answer_headers.items():
        if use and not use.reads_header(name):
            continue
        after = now.operation.answer_headers.get(name)
        kinds = before.get("type", "string"), after and after.get("type", "string")
        # Any header can be read as a string, and an integer as a number.
        if after is None:
            message = f"no longer answers with the header {code(name)}"
        elif kinds[0] not in (kinds[1], "string") and kinds != ("number", "integer"):
            message = f"the answer's header {code(name)} is no longer of type {code(str(kinds[0]))}"
        else:
            continue
        yield Finding(ANSWER_HEADER_CHANGED, "output", message, facts=[name, *kinds])


def _traits(stated: OperationSchemas) -> dict[str, Any]:
    """What a caller depends on besides the schemas."""
    operation = stated.operation
    traits = {"deprecated": operation.deprecated, "security": list(operation.security) or [{}]}
    traits |= {f"{p.place}.{_folded(p.place, p.name)}": p.style for p in operation.parameters}
    if body := operation.body:
        traits["body"] = " or ".join(filter(None, (body.json_type, body.media_type)))
    return traits
