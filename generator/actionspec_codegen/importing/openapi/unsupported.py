"""The fields of a description that would change a request or a result, and are not imported."""

from collections.abc import Iterator
from typing import Any

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")

_INCOMING = "the API makes those requests"
_POSITIONAL = "only the named parts of a multipart body can be sent"
_REASONS = {
    "document": {"webhooks": _INCOMING, "jsonSchemaDialect": "schemas are read as 2020-12"},
    "operation": {"callbacks": _INCOMING},
    "items": {"collectionFormat": "a list inside a list has no style of its own"},
    "media type": {
        "itemSchema": "a stream is one text, whose items are not checked",
        "prefixEncoding": _POSITIONAL,
        "itemEncoding": _POSITIONAL,
    },
    "encoding": {
        "headers": "a part is sent with its name and its media type only",
        "encoding": "a part cannot hold parts",
        "prefixEncoding": _POSITIONAL,
        "itemEncoding": _POSITIONAL,
    },
}
_KNOWN = {
    "document": {"openapi", "swagger", "$self", "info", "servers", "host", "basePath", "schemes"}
    | {"paths", "components", "definitions", "parameters", "responses", "securityDefinitions"}
    | {"security", "consumes", "produces", "tags", "externalDocs"},
    "path": {*METHODS, "additionalOperations", "summary", "description", "servers", "parameters"},
    "operation": {"operationId", "summary", "description", "tags", "externalDocs", "deprecated"}
    | {"parameters", "requestBody", "responses", "security", "servers"}
    | {"consumes", "produces", "schemes"},
}
"""Where a misspelt field would lose a whole operation or body, all the fields that there are."""


def unsupported_fields(kind: str, keys: dict[str, Any]) -> Iterator[str]:
    """Yields a note for each field of an object of this kind that is left out."""
    reasons, known = _REASONS.get(kind, {}), _KNOWN.get(kind)
    for key, value in keys.items():
        if key in reasons:
            yield from [f"`{key}` is not imported, since {reasons[key]}"] if value else ()
        elif known and known.isdisjoint((key, key.lower())) and key[:2].lower() != "x-":
            yield f"`{key}` is ignored, since OpenAPI has no such field there"
