"""Reads the JSON Schema under a `schema:` key, with the files that it refers to."""

from collections.abc import Iterable
from pathlib import Path

import jsonschema_rs
from actionspec.schema.validate import validator
from actionspec.schema.walk import MEDIA, SECRET, Schema, as_object, descendants

from ..diagnostics import Place
from ..foreign.bundle import bundle, outside_reference
from ..foreign.patterns import portable
from ..foreign.schema_files import BadReference, SchemaFiles
from ..keywords import Steps
from ..reading.yaml.nodes import Map, Node, Scalar, Seq
from ..reading.yaml.read import Reader
from .expression import REPORTED
from .publish import FROM_FILE, NO_DEFAULT

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_NOT_WRITABLE = {
    # 2020-12 ignores this one, and the validator does not.
    "dependencies": "write `dependentRequired` or `dependentSchemas`, as 2020-12 does",
    MEDIA: "write the type `text`, `file`, `image` or `audio`",
    **dict.fromkeys((REPORTED, NO_DEFAULT), "choose another name"),
}


def read_schema(node: Node, files: SchemaFiles, reader: Reader) -> Schema | None:
    """A valid 2020-12 schema that stands alone, or None once its fault has been reported."""
    value = reader.json(node)
    if not isinstance(value, dict | bool):
        if isinstance(value, str) and value.partition("#")[0].endswith((".json", ".yaml", ".yml")):
            fix = f"write `{{$ref: {value}}}`"
            reader.report(node.place, "wrong-value", "this is not a JSON Schema", fix)
        elif not (isinstance(node, Scalar) and node.plain and not node.text):
            reader.expected(node, "a JSON Schema")
        return None
    written = as_object(value)
    if str(written.get("$schema", _DIALECT)).rstrip("#") != _DIALECT:
        fix = "remove `$schema` and write it as 2020-12, or move it to a file and give a `$ref`"
        message = "`schema` is JSON Schema 2020-12"
        reader.report(_inside(node, ["$schema"]), "bad-schema", message, fix)
        return None
    if (schema := _self_contained(written, node, files, reader)) is None:
        return None
    for path, inner in descendants(schema):
        if key := next((key for key in _NOT_WRITABLE if key in inner), None):
            message = f"a `schema` cannot hold `{key}`"
            reader.report(_inside(node, [*path, key]), "bad-schema", message, _NOT_WRITABLE[key])
            return None
        patterns = [inner.get("pattern", ""), *inner.get("patternProperties", ())]
        if not all(check_pattern(p, _inside(node, path), reader) for p in patterns if p):
            return None
        # JSON Schema has no `secret`, but whoever writes it here expects it to hold.
        if inner.get("secret") is True:
            inner[SECRET] = inner.pop("secret")
    return schema


def _self_contained(
    written: Schema, node: Node, files: SchemaFiles, reader: Reader
) -> Schema | None:
    try:
        validator(written)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        problem: Exception = error
    else:
        return written
    try:
        if path := _outside(written):
            return bundle(written, Path(node.place.file.path), files) | {FROM_FILE: True}
    except BadReference as error:
        reader.report(_inside(node, path or ()), *error.args)
        return None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        problem = error
    place = _inside(node, getattr(problem, "instance_path", []))
    message = str(problem).partition("\n")[0][:200]
    reader.report(place, "bad-schema", message, "give a valid JSON Schema 2020-12")
    return None


def _outside(written: Schema) -> Steps | None:
    try:
        return outside_reference(written)
    except (AttributeError, TypeError):
        # It is too malformed to walk, which the validator has already said.
        return None


def check_pattern(pattern: str, place: Place, reader: Reader) -> bool:
    """Whether every validator reads this pattern alike. If not, that is reported."""
    if (meant := portable(pattern)) is None:
        fix = "write an ECMAScript regular expression, in single quotes"
        reader.report(place, "bad-pattern", "this pattern does not compile", fix)
    elif meant != pattern:
        message = "validators do not agree on what this pattern means"
        reader.report(place, "bad-pattern", message, f"write `{meant}`")
    return meant == pattern


def _inside(node: Node, path: Iterable[str | int]) -> Place:
    """The place of what a path leads to, or of as much of it as the spec itself holds."""
    for step in path:
        if isinstance(node, Map) and step in node.entries:
            node = node.entries[str(step)].value
        elif isinstance(node, Seq) and isinstance(step, int) and step < len(node.items):
            node = node.items[step]
        else:
            break
    return node.place
