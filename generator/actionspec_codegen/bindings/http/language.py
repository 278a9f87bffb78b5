"""The keys under `upstreams` and `http`, for the checks and for an editor's completion alike."""

from typing import get_args

from actionspec.contract.upstreams import ENCODINGS, Style
from actionspec.schema.walk import Schema

from ...reading.editor import closed, flag, listed, mapping, text

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
"""What HTTP allows as the name of a header or cookie, and as each half of a media type."""

_DELIMITED = ("spaceDelimited", "pipeDelimited", "tabDelimited")
STYLES = {
    "path": ("simple", "label", "matrix", *_DELIMITED, "json"),
    "query": ("form", *_DELIMITED, "deepObject", "json"),
    "headers": ("simple", *_DELIMITED, "json"),
    "cookies": ("form", "json"),
    "form": ("form", *_DELIMITED, "deepObject", "json"),
    "multipart": ("form", *_DELIMITED, "deepObject", "json", "file"),
}
"""The styles that a value may have in each place."""


def _parameters(description: str) -> Schema:
    value = {"anyOf": [_TEMPLATE, {"type": "array"}, closed(PARAMETER, "value")]}
    fields = {"type": "array", "items": text("An input field, sent under its own name.")}
    by_name = mapping(value, "Values by the upstream's names for them.")
    return {"anyOf": [fields, by_name], "description": description}


_TEMPLATE = text('Text that may hold placeholders, such as "{repo}" or "{settings.token}".')

PARAMETER: dict[str, Schema] = {
    "value": {"description": 'What to send, such as "{labels}".'},
    "style": {"enum": list(get_args(Style)), "description": "How a list or object is written."},
    "explode": flag("Whether each item gets a name of its own. True by default for `form`."),
    "filename": text("With `style: file`: the file's name."),
    "contentType": text("In a multipart body: the part's media type."),
}
BASIC = {"username": _TEMPLATE, "password": _TEMPLATE}
CLIENT_CREDENTIALS = {
    "tokenUrl": text("The issuer's token endpoint. It may be relative to `url`."),
    "clientId": _TEMPLATE,
    "clientSecret": _TEMPLATE,
    "scopes": {"type": "array", "items": _TEMPLATE, "description": "The scopes to ask for."},
    "audience": text("The API that the token is for, if the issuer needs to be told."),
}
TOKEN_EXCHANGE = CLIENT_CREDENTIALS | {"resource": text("The URI of the API that it is for.")}
REQUIRED_OF_GRANT = ("tokenUrl", "clientId", "clientSecret")
AUTH = {
    "basic": closed(BASIC, *BASIC),
    "clientCredentials": closed(CLIENT_CREDENTIALS, *REQUIRED_OF_GRANT),
    "tokenExchange": closed(TOKEN_EXCHANGE, *REQUIRED_OF_GRANT),
}
TLS = {
    "ca": text("The path of the certificates to trust, in place of the system's."),
    "cert": text("The path of the client's certificate."),
    "key": text("The path of its private key, unless that is in the same file."),
}
FAIL_WHEN = {
    "field": text('A part of the answer, such as "{body.ok}".'),
    "is": {"description": "The value that means failure. By default, any that is not empty."},
    "reason": text('What the caller reads, such as "{body.error}".'),
}
_FAIL_WHEN = closed(FAIL_WHEN, "field") | {"description": "When a 2xx answer is a failure."}
UPSTREAM = {
    "url": text('Where the API or MCP server is, such as "{settings.base_url}".'),
    "command": listed("text", "In place of `url`: an MCP server's program and arguments.")
    | {"minItems": 1},
    "env": mapping(_TEMPLATE, "The environment variables of `command`."),
    "headers": mapping(_TEMPLATE, "Headers of every request."),
    "query": mapping(_TEMPLATE, "Query parameters of every request."),
    "cookies": mapping(_TEMPLATE, "Cookies of every request."),
    "auth": closed(AUTH) | {"minProperties": 1, "maxProperties": 1},
    "insecure": flag("Send credentials over plain HTTP to another machine."),
    "tls": closed(TLS) | {"description": "PEM files: a private CA, and a client certificate."},
    "lenient": flag("Keep what fits of an answer that breaks its type, and note the rest."),
    "selectFields": flag("Give read-only actions the input `_fields`, to ask for less."),
    "failWhen": _FAIL_WHEN,
}
ERROR_MAPPING = {
    "error": text("A name from the action's `errors`."),
    "fields": mapping({}, 'The error\'s fields, such as `reason: "{body.message}"`.'),
}
HTTP: dict[str, Schema] = {
    "upstream": text("Which upstream to call, if there are several."),
    "request": text("The method and path, such as `GET /repos/{repo}`."),
    "path": mapping(
        {"anyOf": [_TEMPLATE, closed(PARAMETER, "value")]}, "Styles for placeholders of the path."
    ),
    "query": {"anyOf": [_parameters("The query parameters."), text("The whole query.")]},
    "headers": _parameters("The request's headers."),
    "cookies": _parameters("The request's cookies."),
    "body": {"description": "A list of input fields, a map of values, or one placeholder."},
    "encoding": {
        "anyOf": [
            {"enum": list(ENCODINGS)},
            {"type": "string", "pattern": "/"},
            listed("text", "[json, multipart]: JSON, unless a call gives a file."),
        ],
        "description": "How the body is written, or its media type. By default, json.",
    },
    "bodyStyle": {
        "enum": list(STYLES["form"]),
        "description": "The style of each field of a form that states none.",
    },
    "optionalBody": flag("Send no body if nothing fills it. True by default for DELETE."),
    "omit": listed("text", "Paths to drop from the result, such as `items.metadata.labels`."),
    "failWhen": {"anyOf": [_FAIL_WHEN, {"const": False}]},
    "result": {"description": 'Where the success is in the answer. By default, "{body}".'},
    "errors": mapping(
        {"anyOf": [ERROR_MAPPING["error"], closed(ERROR_MAPPING, "error")]},
        "The declared error that each status stands for.",
    ),
}

UPSTREAMS_SCHEMA = mapping(
    closed(UPSTREAM) | {"oneOf": [{"required": ["url"]}, {"required": ["command"]}]},
    "The HTTP APIs and MCP servers that actions call.",
)
HTTP_SCHEMA = closed(HTTP, "request") | {
    "description": "The request that the action makes. Such an action has no handler."
}
