"""Defaults and examples, less those that a build would refuse."""

import json

from actionspec.jsontext import cut
from actionspec.schema.validate import validator
from actionspec.schema.walk import Schema, is_secret

from ...foreign.document import Document, Note
from ...keywords import Steps, def_name

_VALUES = {"default", "examples"}


def check_examples(document: Document, note: Note) -> Document:
    """Drops each default and example that its own schema refuses, or that may show a secret.

    A definition's default moves to its uses, since in a spec it would make each of them optional.
    """

    def change(whole: Schema, path: Steps) -> Schema:
        schema = dict(whole)
        named = whole
        while "default" not in named and "$ref" in named:
            named = document.defs[def_name(named)]
        if "default" in named:
            schema["default"] = named["default"]
        if not path or path[:-1] == ("$defs",):
            schema.pop("default", None)
        if not schema.keys() & _VALUES:
            return schema
        if _may_show_a_secret(schema, document):
            note(path, "dropped the default and the examples, which may show a secret")
            return {key: value for key, value in schema.items() if key not in _VALUES}
        fits = validator(document.standalone(schema)).is_valid
        if "default" in schema and not fits(schema["default"]):
            shown = _shown(schema.pop("default"))
            note(path, f"dropped the default {shown}, which its own schema refuses")
        for example in (examples := schema.pop("examples", [])):
            if not fits(example):
                note(path, f"dropped the example {_shown(example)}, which its own schema refuses")
        return schema | ({"examples": kept} if (kept := list(filter(fits, examples))) else {})

    return document.changed(change)


def _may_show_a_secret(schema: Schema, document: Document) -> bool:
    has_text = schema.get("default") or schema.get("examples")
    return bool(has_text) and any(map(is_secret, document.walk(schema)))


def _shown(value: object) -> str:
    return cut(json.dumps(value, ensure_ascii=False))
