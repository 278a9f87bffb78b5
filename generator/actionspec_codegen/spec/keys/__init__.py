"""The keys of the spec language, each declared once.

A row of `SERVER`, `ACTION` or `ERROR` gives a key's editor schema, its reader, its line in the
package's README and its contract field. A new key is a row here, a field in
`actionspec.contract.model`, and a rule in `review/diff`.
"""

from actionspec.schema.walk import Schema

from ...bindings import SECTIONS
from ...reading import editor
from .. import language
from .action import ACTION
from .error import ERROR
from .server import SERVER
from .shared import ICON

__all__ = ["ACTION", "DOCUMENT", "ERROR", "SERVER", "editor_schema"]

DOCUMENT = {
    "server": SERVER.editor_schema(),
    "include": editor.listed("text", "Files whose `types` and `errors` this server takes too."),
    "settings": editor.ref("fields", "What the server is told at start, by flag or variable."),
    **{name: section.editor for name, section in SECTIONS.items()},
    "types": editor.named(
        language.TYPE_NAME, {"$ref": "#/$defs/definition"}, "Types that have a name."
    ),
    "errors": editor.named(
        language.TYPE_NAME, ERROR.editor_schema(), "Errors that actions may list."
    ),
    "actions": editor.named(language.ACTION_NAME, ACTION.editor_schema(), "What callers can do."),
}
"""The top-level keys of a spec, each with its editor schema."""


def editor_schema() -> Schema:
    """A JSON Schema of one spec file, for completion and hints. A build checks more."""
    one_kind = {"oneOf": [{"required": [kind]} for kind in language.KINDS]}
    definition = editor.closed(language.DEFINITION) | one_kind
    flag_word = "^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Actionspec",
        **editor.closed(DOCUMENT),
        "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
        "$defs": {
            "text": {"type": ["string", "number", "boolean"]},
            "flag": {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": flag_word}]},
            "icon": editor.closed(ICON, "src"),
            "expression": {"type": ["string", "null"]},
            "definition": {"anyOf": [{"$ref": "#/$defs/expression"}, definition]},
            "fields": {"type": "object", "additionalProperties": {"$ref": "#/$defs/definition"}},
            "shape": {"anyOf": [{"$ref": "#/$defs/expression"}, {"$ref": "#/$defs/fields"}]},
        },
    }
