"""The OpenAPI 3.1 document of the REST surface."""

from collections import defaultdict
from typing import Any

from actionspec import errors
from actionspec.contract import Action, Contract
from actionspec.contract.frozen import Frozen
from actionspec.contract.rest import APPROVAL_HEADER, PREFIX
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import Schema, Subschema, map_children

from .. import names
from ..bindings import BINDINGS, SECTIONS
from ..keywords import def_name
from ..spec import Spec
from ..spec.keys import ACTION, SERVER
from ..spec.publish import Publisher

_SCHEMAS = "#/components/schemas/"
# The keys that OpenAPI has no word for go under `x-actionspec`.
_SERVER_KEYS = SERVER.described()
_ACTION_KEYS = ACTION.described() - {"aliases", "caller", "deprecated", "errors"}
_ABOUT_KEYS = {"additionalProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf"}
_TEXT = {"type": "string"}
_CARRIED: dict[str, Schema] = {
    "issues": {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {
                "path": {"type": "array", "items": {"anyOf": [_TEXT, {"type": "integer"}]}},
                "message": _TEXT,
            },
            "required": ["path", "message"],
            "additionalProperties": False,
        },
    },
    "scopes": {"type": "array", "items": _TEXT},
    "question": _TEXT,
    "url": _TEXT,
    "reason": _TEXT,
    "size": {"type": "integer", "description": "The bytes of the result."},
    "limit": {"type": "integer", "description": "The most bytes that can be sent."},
    "retryAfter": {"type": "integer", "description": "Seconds to wait."},
    "id": {"type": "string", "description": "Finds the details in the server's log."},
}
_REMEDIATION = {
    "type": "object",
    "properties": {
        "hint": _TEXT,
        "suggestedTool": _TEXT,
        "suggestedArgs": {"type": "object", "additionalProperties": True},
    },
    "additionalProperties": False,
}
# Any handler or hook may raise it.
_FROM_ANY_CODE = errors.Unavailable._tag
# What the HTTP layer may answer for any action, before the pipeline sees the call.
_TRANSPORT = {413: "Refusal", 415: "Refusal", 503: "InternalError"}


class _NamedTypes:
    """A spec's named types as components, so that a generated client has their names too."""

    def __init__(self, spec: Spec, schemas: dict[str, Subschema]) -> None:
        self._types, self._schemas = spec.declared.types, schemas
        self._publisher = Publisher(self._types, inline=False)
        self._errors = {*errors.BUILT_IN, *errors.OPTIONAL, *spec.contract.errors}
        self._wanted: list[str] = []

    def referring(self, declared: Schema) -> Schema:
        """A schema that refers to the components."""
        return self._moved(self._publisher.referring(declared))

    def add_components(self) -> None:
        """Add each type that has been referred to, and those that they refer to."""
        for name in self._wanted:
            if self._key(name) not in self._schemas:
                self._schemas[self._key(name)] = self.referring(self._types[name])

    def _key(self, name: str) -> str:
        """An error has the first claim to a name, and so have an action's input and output."""
        return f"type-{name}" if name in self._errors or "." in name else name

    def _moved(self, schema: Schema) -> Schema:
        if "$id" in schema:
            return schema
        moved = map_children(schema, lambda s: self._moved(s) if isinstance(s, dict) else s)
        if "$ref" in schema:
            self._wanted.append(name := def_name(schema))
            moved["$ref"] = _SCHEMAS + self._key(name)
        # Generators of clients take an object that says nothing of its keys to have none.
        if schema.get("type") == "object" and schema.keys().isdisjoint(_ABOUT_KEYS):
            moved["additionalProperties"] = True
        return moved


def openapi(spec: Spec) -> dict[str, Any]:
    contract = spec.contract
    schemas: dict[str, Subschema] = {"error.remediation": _REMEDIATION}
    types = _NamedTypes(spec, schemas)
    actions = {name: action for name, action in contract.actions.items() if action.tool}
    added = {tag for action in actions.values() for tag in optional_errors(action, contract)}
    added.add(_FROM_ANY_CODE)
    for tag, built_in in (errors.BUILT_IN | {t: errors.OPTIONAL[t] for t in sorted(added)}).items():
        fields = {"properties": {name: _CARRIED[name] for name in built_in.carries}}
        schemas[_component(tag, contract)] = _error(tag, fields)
    for tag in contract.errors:
        schemas[tag] = _error(tag, types.referring(spec.declared.errors[tag]))
    shared: dict[str, Any] = {}
    paths = {
        PREFIX + name: {"post": _operation(name, spec, types, schemas, shared)}
        for name, action in actions.items()
    }
    types.add_components()
    server = contract.server
    about = {"description": server.description} if server.description else {}
    return {
        "openapi": "3.1.0",
        "info": {"title": server.title or server.name, "version": server.version, **about},
        **_extension(_keys(server, _SERVER_KEYS) | _settings(contract)),
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": dict(sorted(shared.items())),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def optional_errors(action: Action, contract: Contract) -> list[str]:
    """The built-in errors that a call can end in only because of a key that the spec uses."""
    tags = set(BINDINGS[action.binding].errors(action))
    for name, section in SECTIONS.items():
        tags.update(section.errors if getattr(contract, name) else ())
    if action.max_result_bytes or contract.server.max_result_bytes:
        tags.add("ResultTooLarge")
    return sorted(tags)


def _component(built_in: str, contract: Contract) -> str:
    """A built-in error's name under `components`, where a declared one has the first claim."""
    return f"error.{built_in}" if built_in in contract.errors else built_in


def _keys(part: Frozen, attributes: set[str]) -> dict[str, Any]:
    return part.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=attributes)


def _settings(contract: Contract) -> dict[str, Any]:
    """What each setting is for. This document may be served to anyone, so it gives no value."""
    if not contract.settings:
        return {}
    fields = SchemaNode(contract.settings).fields.items()
    return {"settings": {name: field.schema.get("description", "") for name, field in fields}}


def _extension(keys: dict[str, Any]) -> dict[str, Any]:
    return {"x-actionspec": keys} if keys else {}


def _operation(
    name: str,
    spec: Spec,
    types: _NamedTypes,
    schemas: dict[str, Subschema],
    shared: dict[str, Any],
) -> dict[str, Any]:
    contract, action = spec.contract, spec.contract.actions[name]

    def body(part: str, schema: Schema) -> dict[str, Any]:
        key = f"{names.function_name(name)}.{part}"
        schemas[key] = types.referring(schema)
        return _json({"$ref": _SCHEMAS + key})

    operation: dict[str, Any] = {"operationId": name}
    operation |= {"summary": action.title} if action.title else {}
    operation |= {"description": action.served_description}
    operation |= {"deprecated": True} if action.deprecated else {}
    operation |= _extension(_keys(action, _ACTION_KEYS))
    operation["security"] = (
        [{}, {"bearer": []}] if action.public else [{"bearer": list(action.scopes)}]
    )
    if action.approval != "never" and not action.approver_scopes:
        about = "The token of this call's 428. Sending it back approves the call, once."
        operation["parameters"] = [
            {"name": APPROVAL_HEADER, "in": "header", "description": about, "schema": _TEXT}
        ]
    operation["requestBody"] = {
        "required": bool(action.input.get("required")),
        **body("input", spec.declared.inputs[name]),
    }
    responses: dict[str, Any] = (
        {"204": {"description": "Done."}}
        if action.output is None
        else {
            "200": {"description": "The result.", **body("output", spec.declared.successes[name])}
        }
    )
    for status, tags in _tags_by_status(action, contract):
        key = ".".join(tags)
        if key not in shared:
            shared[key] = _failure(tags)
        responses[str(status)] = {"$ref": f"#/components/responses/{key}"}
    return operation | {"responses": responses}


def _tags_by_status(action: Action, contract: Contract) -> list[tuple[int, list[str]]]:
    can_time_out = action.timeout is not None or BINDINGS[action.binding].has_default_timeout
    impossible = set() if can_time_out else {"Timeout"}
    impossible |= {"ApprovalRequired"} if action.approval == "never" else set()
    tags: dict[int, list[str]] = defaultdict(list, {s: [tag] for s, tag in _TRANSPORT.items()})
    for tag, built_in in errors.BUILT_IN.items():
        if tag not in impossible:
            tags[built_in.status].append(tag)
    for tag in (*optional_errors(action, contract), _FROM_ANY_CODE):
        tags[errors.OPTIONAL[tag].status].append(_component(tag, contract))
    for tag in action.errors:
        tags[contract.errors[tag].status].append(tag)
    return sorted(tags.items())


def _failure(tags: list[str]) -> dict[str, Any]:
    members = [{"$ref": _SCHEMAS + tag} for tag in tags]
    response = {"description": " or ".join(tags)}
    asks = {"headers": {APPROVAL_HEADER: {"schema": _TEXT}}} if "ApprovalRequired" in tags else {}
    return response | asks | _json(members[0] if len(members) == 1 else {"anyOf": members})


def _json(schema: Schema) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _error(tag: str, fields: Schema) -> Schema:
    return fields | {
        "type": "object",
        "properties": {
            "_tag": {"type": "string", "enum": [tag]},
            "message": _TEXT,
            **fields["properties"],
            "remediation": {"$ref": _SCHEMAS + "error.remediation"},
        },
        "required": ["_tag", "message", *fields.get("required", ())],
        "additionalProperties": False,
    }
