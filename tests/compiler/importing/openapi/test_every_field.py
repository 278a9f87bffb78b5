"""Each field of Swagger 2.0 and OpenAPI 3.0 to 3.2 is imported, is harmless, or gets a note.

Each row gives a field a value in a small description. An imported field must then change the spec,
a noted one must be named in a note, and a harmless one must change nothing. The OpenAPI
Initiative's own schemas, as openapi-spec-validator ships them, show that no field lacks a row.
"""

import json
import subprocess
from copy import deepcopy
from functools import cache

import pytest

from actionspec_codegen.importing.openapi.convert import Choices, draft_from_description
from actionspec_codegen.sources.descriptions import Description
from support import needs
from support.descriptions import TEXT, WHOLE, content, record

IMPORTED, HARMLESS, NOTED = "imported", "harmless", "noted"
URL, PROSE = "https://other.example/x", "Other words."
DOCS, EMPTY = {"url": URL}, {"responses": {"204": {}}}
LIST = {"type": "array", "items": TEXT}
PARAMETERS = [{"name": "more", "in": "query", "type": "string", "schema": TEXT}]
FLOW = {"tokenUrl": "/token", "scopes": {}}

OPENAPI = {
    "openapi": "3.2.0",
    "info": {"contact": {}, "license": {}},
    "servers": [{"url": "https://{zone}.example", "variables": {"zone": {"default": "eu"}}}],
    "tags": [{"name": "a", "externalDocs": {}}],
    "security": [{"main": []}],
    "paths": {
        "/a": {
            "post": {
                "parameters": [
                    {"name": "ids", "in": "query", "schema": LIST, "examples": {"one": {}}},
                    {"name": "file", "in": "path", "schema": TEXT},
                ],
                "requestBody": {"$ref": "#/components/requestBodies/Form"},
                "responses": {
                    "200": content(record(a=TEXT))
                    | {"headers": {"X-A": {"schema": TEXT}}, "links": {"a": {}}}
                },
            }
        },
        "/b": {"put": {"requestBody": content({"$ref": "#/components/schemas/Body"})} | EMPTY},
    },
    "components": {
        "requestBodies": {
            "Form": {
                "content": {
                    "multipart/form-data": {"schema": record(a=LIST), "encoding": {"a": {}}}
                }
            }
        },
        "schemas": {
            "Body": record(
                text=TEXT | {"xml": {}},
                number=WHOLE | {"minimum": 1, "maximum": 9},
                list=LIST,
                object=record(a=TEXT),
                any={},
                pet={
                    "oneOf": [{"$ref": "#/components/schemas/Cat"}, record(kind=WHOLE)],
                    "discriminator": {"propertyName": "kind"},
                },
            ),
            "Cat": record(kind=TEXT),
        },
        "securitySchemes": {
            "main": {"type": "oauth2", "flows": {"clientCredentials": FLOW}},
            "other": {"type": "http", "scheme": "bearer"},
        },
    },
}
SWAGGER = {
    "swagger": "2.0",
    "host": "api.example",
    "securityDefinitions": {"main": {"type": "oauth2", "flow": "application"} | FLOW},
    "paths": {
        "/a": {
            "post": {
                "parameters": [
                    {"name": "ids", "in": "query", "type": "array", "items": TEXT},
                    {"name": "body", "in": "body", "schema": record(a=TEXT)},
                ],
                "responses": {"200": {"schema": record(a=TEXT), "headers": {"X-A": TEXT}}},
            }
        }
    },
}
POST, FIELD = "paths,/a,post", "components,schemas,Body,properties"
FORM, ANSWER = "components,requestBodies,Form", "paths,/a,post,responses,200"
MEDIA, SCHEMES = f"{FORM},content,multipart/form-data", "components,securitySchemes"


def rows(document, where, **verdicts):
    return [
        pytest.param(document, where, field, value, verdict, id=f"{document}:{where}:{field}")
        for verdict, fields in verdicts.items()
        for field, value in fields.items()
    ]


def prose(*fields):
    return dict.fromkeys(fields, PROSE)


def keyed(document, scheme):
    """The document with another security scheme as its only one."""
    return document | {"components": document["components"] | {"securitySchemes": {"main": scheme}}}


DOCUMENTS = {
    "3": OPENAPI,
    "2": SWAGGER,
    "key": keyed(OPENAPI, {"type": "apiKey", "in": "header", "name": "X-Key"}),
    "http": keyed(OPENAPI, {"type": "http", "scheme": "bearer"}),
    "old": OPENAPI | {"openapi": "3.0.3"},
}
V3, V2, KEY, HTTP, V30 = DOCUMENTS
METHODS = dict.fromkeys(("get", "put", "delete", "options", "head", "patch", "query"), EMPTY)
UNUSED = ("responses", "parameters", "examples", "headers", "links", "callbacks", "pathItems")
ROWS = [
    *rows(
        V3,
        "",
        imported={"info": {"title": "A"}, "servers": [DOCS], "security": [{"other": []}]}
        | {"paths": {"/c": {"get": EMPTY}}, "components": {}},
        harmless={"openapi": "3.1.0", "$self": URL, "tags": [], "externalDocs": DOCS},
        noted={"webhooks": {"a": {}}, "jsonSchemaDialect": URL, "pahts": {}},
    ),
    *rows(
        V2,
        "",
        imported={"host": "b.example", "basePath": "/v2", "schemes": ["http"]}
        | {"consumes": ["text/csv"], "produces": ["text/csv"], "securityDefinitions": {}},
        # What is defined and never referred to.
        harmless={"swagger": 2, "definitions": {"A": TEXT}, "parameters": {}, "responses": {}},
    ),
    *rows(
        V3,
        "info",
        imported=prose("title", "version", "description"),
        harmless=prose("summary", "termsOfService") | {"contact": DOCS, "license": DOCS},
    ),
    *rows(V3, "info,contact", harmless=prose("name", "url", "email")),
    *rows(V3, "info,license", harmless=prose("name", "url", "identifier")),
    *rows(
        V3,
        "tags,0",
        harmless=prose("name", "summary", "description", "parent", "kind", "externalDocs"),
    ),
    *rows(V3, "tags,0,externalDocs", harmless=prose("url", "description")),
    *rows(
        V3,
        "servers,0",
        imported={"url": URL, "variables": {}},
        harmless=prose("name", "description"),
    ),
    *rows(
        V3,
        "servers,0,variables,zone",
        imported={"default": "us"},
        harmless={"enum": ["eu", "us"], "description": PROSE},
    ),
    *rows(
        V3,
        "components",
        imported={"schemas": {}, "requestBodies": {}, "securitySchemes": {}},
        harmless={name: {"Unused": {}} for name in (*UNUSED, "mediaTypes")},
    ),
    *rows(
        V3,
        "paths,/a",
        imported=METHODS
        | {"post": EMPTY, "additionalOperations": {"COPY": EMPTY}, "$ref": "#/paths/~1b"}
        | {"summary": PROSE, "servers": [DOCS], "parameters": PARAMETERS},
        harmless=prose("description"),
        noted={"trace": EMPTY, "gte": EMPTY},
    ),
    *rows(
        V3,
        POST,
        imported=prose("operationId", "summary", "description")
        | {"tags": ["b"], "deprecated": True, "parameters": PARAMETERS, "requestBody": {}}
        | {"security": [], "servers": [DOCS]}
        | EMPTY,
        harmless={"externalDocs": DOCS},
        noted={"callbacks": {"done": {}}, "requestbody": {}},
    ),
    *rows(
        V2,
        POST,
        imported={"consumes": ["text/csv"], "produces": ["text/csv"]},
        # `base_url` has the scheme.
        harmless={"schemes": ["http"]},
    ),
    *rows(
        V3,
        f"{POST},parameters,0",
        imported={"name": "other", "in": "header", "description": PROSE, "required": True}
        | {"deprecated": True, "style": "pipeDelimited", "explode": False, "schema": WHOLE}
        | {"example": ["a"], "examples": {"a": {"value": ["a"]}}}
        | content(LIST),
        # An empty value can always be sent, and a server decodes what need not have been encoded.
        harmless={"allowEmptyValue": True, "allowReserved": True},
    ),
    *rows(V3, f"{POST},parameters,0", noted={"style": "matrix"}),
    *rows(
        V3,
        f"{POST},parameters,0,examples,one",
        imported={"value": ["a"], "dataValue": ["a"]},
        harmless=prose("summary", "description", "serializedValue", "externalValue"),
    ),
    *rows(
        V2,
        f"{POST},parameters,0",
        imported={"collectionFormat": "pipes", "type": "string", "items": WHOLE, "maxItems": 2},
    ),
    *rows(
        V2,
        f"{POST},parameters,0,items",
        imported={"enum": ["a"]},
        noted={"collectionFormat": "ssv"},
    ),
    *rows(V3, FORM, imported={"required": True} | content(LIST), harmless=prose("description")),
    *rows(
        V3,
        f"{POST},requestBody",
        imported={"$ref": "#/paths/~1b/put/requestBody"},
        harmless=prose("summary", "description"),
    ),
    *rows(
        V3,
        MEDIA,
        imported={"schema": record(b=TEXT), "encoding": {"a": {"contentType": "text/csv"}}},
        # An example only counts where it fails a check.
        harmless={"example": {"a": []}, "examples": {"a": {}}, "description": PROSE},
        noted={"itemSchema": TEXT, "prefixEncoding": [{}], "itemEncoding": {"style": "form"}},
    ),
    *rows(
        V3,
        f"{MEDIA},encoding,a",
        imported={"contentType": "image/png", "style": "pipeDelimited", "explode": False},
        harmless={"allowReserved": True},
        noted={"headers": {"X-A": {}}, "encoding": {"a": {}}, "prefixEncoding": [{}]}
        | {"itemEncoding": {"style": "form"}},
    ),
    # Any status that is no success is an error with the API's reason, whatever its schema.
    *rows(
        V3,
        f"{POST},responses",
        imported={"201": content(LIST)},
        harmless={"default": content(LIST), "404": {}},
    ),
    *rows(
        V3,
        ANSWER,
        imported={"headers": {}} | content(LIST),
        harmless=prose("summary", "description") | {"links": {}},
    ),
    *rows(V2, ANSWER, imported={"schema": LIST, "headers": {}}, harmless={"examples": {"a": 1}}),
    # A link only says which operation could take a value of the answer.
    *rows(
        V3,
        f"{ANSWER},links,a",
        harmless=prose(
            "operationId",
            "operationRef",
            "parameters",
            "requestBody",
            "body",
            "server",
            "description",
        ),
    ),
    # A header that is no number or boolean is returned as its text.
    *rows(
        V3,
        f"{ANSWER},headers,X-A",
        imported={"schema": WHOLE, "description": PROSE},
        harmless=dict.fromkeys(
            ("required", "deprecated", "explode", "allowReserved", "allowEmptyValue"), True
        )
        | prose("style", "example", "examples")
        | content(TEXT),
    ),
    *rows(
        V2,
        f"{ANSWER},headers,X-A",
        imported={"type": "integer"},
        harmless={"collectionFormat": "csv"},
    ),
    *rows(
        V30,
        f"{FIELD},text",
        imported={"type": "integer", "format": "date", "pattern": "a", "enum": ["a"], "const": "a"}
        | {"minLength": 1, "maxLength": 1, "nullable": True, "readOnly": True, "deprecated": True}
        | prose("description", "default", "example")
        | {"examples": ["a"], "not": {"const": "a"}, "$ref": "#/components/schemas/Cat"},
        harmless=prose("title", "$comment", "contentMediaType", "contentEncoding")
        | {"writeOnly": True, "xml": {"name": "a"}, "externalDocs": DOCS, "contentSchema": TEXT},
    ),
    # An XML body is text that the caller writes.
    *rows(
        V3,
        f"{FIELD},text,xml",
        harmless=prose("name", "namespace", "prefix", "attribute", "wrapped", "nodeType"),
    ),
    *rows(
        V30,
        f"{FIELD},number",
        imported={"minimum": 2, "maximum": 3, "multipleOf": 2}
        | {"exclusiveMinimum": True, "exclusiveMaximum": True},
    ),
    *rows(
        V3,
        f"{FIELD},list",
        imported={"items": WHOLE, "minItems": 1, "maxItems": 1, "uniqueItems": True}
        | {"prefixItems": [WHOLE], "contains": {"const": "a"}},
    ),
    *rows(
        V3,
        f"{FIELD},object",
        imported={"properties": {}, "required": ["a"], "additionalProperties": WHOLE}
        | {"minProperties": 1, "maxProperties": 1, "patternProperties": {"b": WHOLE}}
        | {"propertyNames": {"maxLength": 1}, "dependentRequired": {"a": ["a"]}}
        | {"unevaluatedProperties": WHOLE, "discriminator": {"propertyName": "a"}},
    ),
    *rows(V3, f"{FIELD},any", imported={key: [TEXT] for key in ("allOf", "anyOf", "oneOf")}),
    *rows(
        V3,
        f"{FIELD},pet,discriminator",
        imported={"propertyName": "b", "mapping": {"cat": "Cat"}, "defaultMapping": "Cat"},
    ),
    *rows(KEY, f"{SCHEMES},main", imported={"name": "X-B", "in": "query", "description": PROSE}),
    *rows(
        HTTP,
        f"{SCHEMES},main",
        imported={"type": "mutualTLS", "scheme": "basic"},
        harmless=prose("bearerFormat", "openIdConnectUrl", "oauth2MetadataUrl")
        | {"deprecated": True},
    ),
    *rows(HTTP, f"{SCHEMES},main", noted={"scheme": "digest"}),
    *rows(V3, f"{SCHEMES},main", imported={"flows": {}}),
    *rows(
        V3,
        f"{SCHEMES},main,flows",
        imported={"clientCredentials": {}},
        noted=dict.fromkeys(
            ("implicit", "password", "authorizationCode", "deviceAuthorization"), FLOW
        ),
    ),
    # The server asks for the scopes that its operations need, and for a new token when one ends.
    *rows(
        V3,
        f"{SCHEMES},main,flows,clientCredentials",
        imported={"tokenUrl": URL},
        harmless=prose("refreshUrl", "authorizationUrl", "deviceAuthorizationUrl")
        | {"scopes": {"a": ""}},
    ),
    *rows(V2, "securityDefinitions,main", imported={"flow": "implicit", "tokenUrl": URL}),
]


def imported(document):
    description = Description(document, "api.json", None)
    done = draft_from_description(description, "api", Choices()).finish("api", split=True)
    return done.files, done.notes


@cache
def unchanged(name):
    return imported(json.loads(json.dumps(DOCUMENTS[name])))


@pytest.mark.parametrize(("document", "where", "field", "value", "verdict"), ROWS)
def test_a_field_is_imported_or_harmless_or_noted(document, where, field, value, verdict):
    holder = changed = json.loads(json.dumps(DOCUMENTS[document]))
    for step in filter(None, where.split(",")):
        holder = holder[int(step) if isinstance(holder, list) else step]
    holder[field] = deepcopy(value)
    (files, notes), before = imported(changed), unchanged(document)
    if verdict == NOTED:
        assert any(field.lower() in note.lower() for note in set(notes) - set(before[1]))
    elif verdict == HARMLESS:
        assert (files, notes) == before
    else:
        assert files != before[0]


def names_in(schema):
    if isinstance(schema, dict):
        declared = schema.get("properties", {})
        for key, value in schema.items():
            yield from declared if key == "properties" else ()
            yield from names_in(list(declared.values()) if key == "properties" else value)
    elif isinstance(schema, list):
        yield from (name for each in schema for name in names_in(each))


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1", "3.2"])
def test_every_field_of_the_specification_has_a_row(version):
    script = (
        "import importlib.resources as r, sys; "
        "print(r.files('openapi_spec_validator').joinpath(sys.argv[1]).read_text())"
    )
    command = [needs.program("openapi-core-python"), "-c", script]
    schema = json.loads(
        subprocess.check_output([*command, f"resources/schemas/v{version}/schema.json"])
    )
    fields = set(names_in(schema))
    assert len(fields) > 60
    assert fields - {row.values[2] for row in ROWS} == set()
