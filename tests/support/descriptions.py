"""Small API descriptions, written in place, and the specs that they import to."""

import json

import yaml

from actionspec_codegen.importing.openapi.convert import Choices, draft_from_description
from actionspec_codegen.sources.descriptions import Description

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
BEARER = {"type": "http", "scheme": "bearer"}


def record(**fields):
    return {"type": "object", "properties": fields}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def operation(name=None, *, body=None, answer=None, **keys):
    keys |= {"operationId": name} if name else {}
    keys |= {"requestBody": content(body)} if body is not None else {}
    return {"responses": {"200": content(answer)} if answer is not None else {"204": {}}} | keys


def describe(paths, schemas=None, schemes=None, version="3.0.3", **keys):
    components = {"schemas": schemas or {}, "securitySchemes": schemes or {"bearer": BEARER}}
    document = {"openapi": version, "paths": paths, "components": components} | keys
    return Description(json.loads(json.dumps(document)), "api.json", None)


class Result:
    def __init__(self, *parts, choices=None, **keys):
        draft = draft_from_description(describe(*parts, **keys), "api", Choices(**choices or {}))
        imported = draft.finish("api")
        self.text, self.notes, self.contract = imported.text, imported.notes, imported.spec.contract
        self.spec = yaml.safe_load(self.text)
        self.actions, self.types = self.spec["actions"], self.spec.get("types", {})

    def input(self, action):
        return self.contract.actions[action].input


def posted(body, **keys):
    return Result({"/a": {"post": operation("a", body=body)}}, **keys)


def answered(answer, **keys):
    return Result({"/a": {"get": operation("a", answer=answer)}}, **keys)
