"""Each operation's request and answer as JSON Schema 2020-12, exactly as they are declared."""

from dataclasses import dataclass

from actionspec.schema.walk import Schema

from ...foreign.document import ignore
from ...foreign.upgrade import upgrade
from ...sources.descriptions import Description
from .dialect import OpenApiWalker
from .inputs import without_impossible_fields
from .operations import PLACES, Operation, read_operations
from .request import sent_parameters
from .security import read_schemes, requirements


@dataclass(frozen=True)
class OperationSchemas:
    """An operation with its schemas, whose references name the `defs` of its `ApiSchemas`."""

    request: Schema
    """An object with those of `path`, `query`, `header`, `cookie` and `body` that it has."""
    answer: Schema | None
    """Any of its successful JSON answers, or None if it has none."""
    operation: Operation
    """The rest of what the document says, such as its id, path, styles and security."""
    credentials: list[set[str]]
    """Each way to sign in to it, as what a request then needs."""


@dataclass(frozen=True)
class ApiSchemas:
    """The operations of an API description. Nothing in their schemas is closed or loosened."""

    operations: list[OperationSchemas]
    defs: dict[str, Schema]


def exact_schemas(description: Description) -> ApiSchemas:
    """Returns every operation. One that cannot be read has a `problem`, and an empty request."""
    operations = read_operations(description)
    requests = OpenApiWalker(description, lambda text: None, requests=True, exact=True)
    answers = OpenApiWalker(
        description, lambda text: None, requests=False, exact=True, defs=requests.defs
    )
    schemas: dict[str, Schema] = {}
    for number, operation in enumerate(operations):
        schemas[f"request {number}"] = _request(operation, requests)
        if bodies := [answers.translate(content.schema) for content in operation.json_answers]:
            schemas[f"answer {number}"] = bodies[0] if len(bodies) == 1 else {"anyOf": bodies}
    whole = upgrade({"properties": schemas, "$defs": requests.defs}, "Root", ignore)
    document = without_impossible_fields(whole, ignore)
    found = document.target(document.root)["properties"]
    needs = {name: requirements(scheme) for name, scheme in read_schemes(description).items()}
    stated = []
    for n, o in enumerate(operations):
        credentials = [{n for name in each for n in needs.get(name, {name})} for each in o.security]
        request, answer = found[f"request {n}"], found.get(f"answer {n}")
        stated.append(OperationSchemas(request, answer, o, credentials))
    return ApiSchemas(stated, document.defs)


def _request(operation: Operation, walker: OpenApiWalker) -> Schema:
    parameters = sent_parameters(operation, {})
    parts = {}
    for place in PLACES:
        if own := [parameter for parameter in parameters if parameter.place == place]:
            fields = {parameter.name: walker.translate(parameter.schema) for parameter in own}
            parts[place] = _object(fields, [p.name for p in own if p.required])
    required = [place for place, part in parts.items() if "required" in part]
    if operation.body:
        parts["body"] = walker.translate(operation.body.schema)
        required += ["body"] if operation.body.required else []
    return _object(parts, required)


def _object(fields: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": fields} | ({"required": required} if required else {})
