"""Real servers' tools, and a judge of their arguments that shares no code with the importer."""

import json

import jsonschema

from .needs import shared
from .pinned_servers import SERVERS, listing

SAVED = ("dbt", "github", "gitlab", "keboola", "kubernetes", "posthog")
CATALOGUES = (*SAVED, "atlassian", "chrome")


def catalogue_file(name):
    return shared(f"catalogues/{name}.json")


def catalogue(name):
    if name in SERVERS:
        return listing(name).tools
    return json.loads(catalogue_file(name).read_bytes())["tools"]


def closed(schema, *, root=True):
    """An input's root, and each object that declares fields, closed unless it says otherwise.

    This holds only where one schema describes an object, and not, say, two under `allOf`.
    """
    if isinstance(schema, list):
        return [closed(item, root=False) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key in schema.keys() & {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf"}:
        copy[key] = closed(schema[key], root=False)
    for key in schema.keys() & {"properties", "patternProperties", "$defs", "definitions"}:
        copy[key] = {name: closed(inner, root=False) for name, inner in schema[key].items()}
    if root or schema.get("properties"):
        copy.setdefault("additionalProperties", False)
    return copy


def judge(schema):
    """Whether the `jsonschema` package accepts a value, by the schema's own draft."""
    newest = jsonschema.Draft202012Validator
    draft = jsonschema.validators.validator_for(schema, default=newest)
    return draft(schema, format_checker=newest.FORMAT_CHECKER).is_valid
