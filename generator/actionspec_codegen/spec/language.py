"""What names look like, and the keys of a type definition. `keys/` has all other keys."""

from actionspec import hosts
from actionspec.schema import decimals
from actionspec.schema.walk import Schema

from ..reading.editor import count, flag, listed, number, ref, text

ACTION_NAME = r"[A-Za-z0-9_.-]{1,128}"
TYPE_NAME = r"[A-Za-z][A-Za-z0-9_]{0,127}"
SETTING_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,127}"
SCOPE = r"[!#-\[\]-~]+"
_MODEL_APIS = {host.model_api for host in hosts.HOSTS.values() if host.model_api}
HOSTS = tuple(sorted({*hosts.HOSTS, *_MODEL_APIS, "all", "claude", "typescript-sdk"}))
"""What `lint.hosts` and `codegen lint --host` may name."""


def _bound(description: str) -> Schema:
    """A decimal's bound may be quoted, as its values are."""
    return number(description) | {"type": ["number", "string"], "pattern": decimals.pattern(None)}


KINDS = {
    "type": ref("expression", "A type expression; or `list` with `items`; or `map` with `values`."),
    "fields": ref("fields", "An object with these fields. Closed unless `open: true`."),
    "enum": {"type": "array", "minItems": 1, "description": "The allowed values."},
    "union": listed("definition", "Any one of these types."),
    "schema": {
        "type": ["object", "boolean"],
        "description": "A JSON Schema, or a `$ref` to a file.",
    },
}
CONSTRAINTS = {
    "format": text("A JSON Schema format. Those that the standard defines are enforced."),
    "pattern": text("A regular expression that a string must contain a match for."),
    "minLength": count("The fewest characters."),
    "maxLength": count("The most characters."),
    "minimum": _bound("The lowest value."),
    "exclusiveMinimum": _bound("Values are above this."),
    "maximum": _bound("The highest value."),
    "exclusiveMaximum": _bound("Values are below this."),
    "multipleOf": number("Values are multiples of this."),
    "scale": count("With `decimal`: the most digits after the point."),
    "minItems": count("The fewest items."),
    "maxItems": count("The most items."),
    "uniqueItems": flag("No item may repeat."),
}
DEFINITION = {
    **KINDS,
    "items": ref("definition", "With `type: list`: the type of each item."),
    "values": ref("definition", "With `type: map`: the type of each value."),
    "open": flag("With `fields`: accept other keys too."),
    "by": text("With `union`: the field whose value tells the members apart."),
    "title": text("A short label."),
    "description": text("What the value means. Models read it."),
    "default": {"description": "The value of a field that is left out. Makes it optional."},
    "examples": {"type": "array", "description": "Values that fit."},
    "deprecated": flag("Still accepted, but on its way out."),
    "secret": flag("Keep the value out of questions, messages, logs, audit records and stores."),
    "nullable": flag("Accept null too."),
    **CONSTRAINTS,
}
