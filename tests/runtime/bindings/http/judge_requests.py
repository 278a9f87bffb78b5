"""Asks openapi-core whether requests fit a document. It runs in a Python of its own.

Standard input is {"document": ..., "requests": [...]}. The output lists each request's problems.
What openapi-core cannot read is first restated in a form that it can.
"""

import base64
import json
import re
import sys
import warnings

from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator
from openapi_core.datatypes import RequestParameters
from werkzeug.datastructures import Headers, ImmutableMultiDict

JSON = "application/json"


class Request:
    host_url = "http://localhost"

    def __init__(self, sent):
        self.method, self.path = sent["method"].lower(), sent["path"]
        self.body = base64.b64decode(sent["body"])
        self.headers = Headers(sent["headers"])
        self.content_type = self.headers.get("content-type", "")
        self.form = sent["form"]
        self.query, self.cookies = sent["query"], ImmutableMultiDict(sent["cookies"])


def resolved(document, value):
    while "$ref" in value:
        steps, value = value["$ref"].split("/")[1:], document
        for step in steps:
            value = value[step]
    return value


def unbracketed(pairs):
    """`a[b][0]=c` as {"a": {"b": {"0": "c"}}}."""
    root = {}
    for name, text in pairs:
        *steps, last = re.findall(r"[^\[\]]+", name)
        holder = root
        for step in steps:
            holder = holder.setdefault(step, {})
        holder[last] = text
    return root


def members(schemas):
    return [
        leaf for s in schemas if isinstance(s, dict) for leaf in members(s.get("anyOf", [])) or [s]
    ]


def typed(value, schemas):
    """What `unbracketed` gave, with the lists, numbers and flags that the schemas call for."""
    schemas = members(schemas)
    stated = [schema.get("type") for schema in schemas]
    types = {name for each in stated for name in (each if isinstance(each, list) else [each])}
    if (
        isinstance(value, dict)
        and "array" in types
        and list(value) == [*map(str, range(len(value)))]
    ):
        return [typed(item, [s.get("items") for s in schemas]) for item in value.values()]
    if isinstance(value, dict):
        return {
            key: typed(item, [s.get("properties", {}).get(key, s.get("additionalProperties")) for s in schemas])
            for key, item in value.items()
        }  # fmt: skip
    if not value and not any("" in schema.get("enum", ()) for schema in schemas):
        return [] if "array" in types else {} if "object" in types else value
    is_literal = re.fullmatch(r"true|false|-?[0-9]+(\.[0-9]+)?", value)
    return json.loads(value) if is_literal and types & {"boolean", "integer", "number"} else value


def readable_parameter(document, parameter, request):
    parameter = resolved(document, parameter) | {"allowEmptyValue": True}
    if "schema" not in parameter:
        return parameter
    # It holds `readOnly` against a parameter, and reads no list that may also be null.
    schema = resolved(document, parameter.pop("schema")) | {"readOnly": False}
    if len(others := [m for m in schema.get("anyOf", ()) if m != {"type": "null"}]) == 1:
        schema = others[0]
    if parameter.get("style") != "deepObject":
        return parameter | {"schema": schema}
    # It reads `deepObject` one level deep, and never as a list.
    name = parameter["name"]
    if (value := unbracketed(request.query).get(name)) is not None:
        request.query = [pair for pair in request.query if pair[0].partition("[")[0] != name]
        request.query.append((name, json.dumps(typed(value, [schema]))))
    del parameter["style"]
    return parameter | {"content": {JSON: {"schema": schema}}}


def readable_body(body, request):
    """A form with `deepObject` fields, or with fields of several types, is restated as JSON."""
    form = body["content"].get(request.content_type.partition(";")[0], {})
    is_nested = any(e.get("style") == "deepObject" for e in form.get("encoding", {}).values())
    fields = form.get("schema", {}).get("properties", {}).values()
    if request.form is None or not (
        is_nested or any(isinstance(f.get("type"), list) for f in fields)
    ):
        return body
    request.body = json.dumps(typed(unbracketed(request.form), [form["schema"]])).encode()
    request.content_type = JSON
    # Bytes are text in JSON.
    schema = json.loads(json.dumps(form["schema"]).replace('"format": "binary"', '"format": ""'))
    return body | {"content": {JSON: {"schema": schema}}}


def problems(document, sent):
    request, item = Request(sent), document["paths"][sent["template"]]
    stated = item[request.method]
    listed = [*stated.get("parameters", []), *item.get("parameters", [])]
    operation = {"parameters": [readable_parameter(document, each, request) for each in listed]}
    found = []
    if "requestBody" in stated:
        operation["requestBody"] = readable_body(resolved(document, stated["requestBody"]), request)
    elif request.body:
        found.append("the operation takes no body")
    known = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
    found += [f"no parameter is named {name}" for name, _ in request.query if name not in known]
    query = ImmutableMultiDict(request.query)
    request.parameters = RequestParameters(query, request.headers, request.cookies, {})
    # With its one operation, and no security, a request can neither match another nor stop early.
    paths = {sent["template"]: {request.method: operation}}
    alone = document | {"paths": paths, "servers": [{"url": "/"}], "security": []}
    validator = V31RequestValidator if document["openapi"] >= "3.1" else V30RequestValidator
    errors = validator(SchemaPath.from_dict(alone)).iter_errors(request)
    return found + [f"{error}: {error.__cause__}"[:2000] for error in errors]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    given = json.load(sys.stdin)
    json.dump([problems(given["document"], sent) for sent in given["requests"]], sys.stdout)
