"""The types of parameters and request bodies, which keep all that the document demands."""

import json
from collections.abc import Callable

from actionspec.schema.walk import SECRET, Schema, assertions
from actionspec.text.jsontext import canonical
from actionspec.text.spelling import names_a_credential

from ...normalise.close import close
from ...normalise.document import Document, Note, Path, annotations, ignore, is_nothing, map_parts
from ...normalise.examples import check_examples
from ...normalise.simplify import simplify
from ...normalise.unions import prefer_any_of, unwrap_served
from ...normalise.upgrade import upgrade
from .dialect import WIDTHS, is_one_way
from .prose import sentences, spelled

_LONGEST_EXAMPLE = 200


def input_types(
    schemas: dict[str, Schema], defs: dict[str, Schema], note: Callable[[str], None]
) -> Document:
    """Returns a document whose root has each of `schemas` as a field, ready to be shortened."""

    def located(path: Path, text: str) -> None:
        steps = [str(step) for step in path if step not in ("properties", "$defs")]
        note(f"{'/'.join(steps)}: {text}")

    document = upgrade({"properties": schemas, "$defs": defs}, "Input", located, harmless=ignore)
    document = simplify(unwrap_served(document), arguments=False, inheritance=True)
    document = close(document, located, arguments=False)
    document = prefer_any_of(without_impossible_fields(document, located).changed(_tidied))
    document = document.changed(_one_enum)
    # A default or an example that is wrong only goes unmentioned, which is worth no note.
    document = check_examples(document, ignore)
    return document.changed(lambda schema, path: _for_a_caller(schema, path, document))


def without_impossible_fields(document: Document, note: Note) -> Document:
    """Removes each field that takes no value, as a `readOnly` one does in a request."""

    def change(schema: Schema, path: Path) -> Schema:
        fields = schema.get("properties", {})
        gone = {name for name, field in fields.items() if is_nothing(document.target(field))}
        if not gone:
            return schema
        for name in (name for name in fields if name in gone and not is_one_way(fields[name])):
            note((*path, name), "dropped, since no value fits it")
        return schema | {
            "properties": {name: field for name, field in fields.items() if name not in gone},
            "required": [name for name in schema.get("required", ()) if name not in gone],
        }

    return document.changed(change)


def as_secret(name: str, schema: Schema, document: Document) -> Schema:
    """Marks a string as a secret if it is named like a credential."""
    if not names_a_credential(name):
        return schema
    target = document.target(schema)
    members = map(document.target, target.get("anyOf", [target]))
    if not any(member.get("type") == "string" for member in members):
        return schema
    return {key: value for key, value in schema.items() if key != "examples"} | {SECRET: True}


def _tidied(schema: Schema, path: Path) -> Schema:
    """Drops what only makes a spec longer: the widths of numbers, and long examples."""
    schema = {k: v for k, v in schema.items() if k != "format" or v not in WIDTHS}
    examples = [
        example
        for example in schema.pop("examples", ())
        if len(json.dumps(example)) <= _LONGEST_EXAMPLE and "enum" not in schema
    ]
    is_obvious = schema.get("type") in ("boolean", "integer", "number") or "properties" in schema
    return schema | {"examples": examples} if examples and not is_obvious else schema


def _one_enum(schema: Schema, path: Path) -> Schema:
    """Joins a union of described values into one enum, whose description explains each."""
    members = schema.get("anyOf", []) if assertions(schema).keys() == {"anyOf"} else []
    if not members or not all(assertions(member).keys() == {"enum"} for member in members):
        return schema
    values = {canonical(value): value for member in members for value in member["enum"]}
    meanings = [
        f"{', '.join(map(spelled, member['enum']))}: {member['description']}"
        for member in members
        if "description" in member
    ]
    text = "\n".join([schema.get("description", ""), *meanings]).strip()
    joined = annotations(schema) | {"enum": list(values.values())}
    return joined | {"description": text} if text else joined


def _for_a_caller(schema: Schema, path: Path, document: Document) -> Schema:
    """Describes the upstream's default, so that it is not filled in, and marks the secrets."""
    if path and "properties" in schema:
        schema = map_parts(
            schema,
            lambda at, part: (
                as_secret(str(at[1]), part, document) if at[0] == "properties" else part
            ),
        )
    words = []
    if schema.get("format") == "binary":
        words.append("The bytes, in base64.")
    if (default := schema.pop("default", None)) is not None:
        words.append(f"Default: {spelled(default)}.")
    if not words:
        return schema
    said = schema.get("description") or document.target(schema).get("description", "")
    return schema | {"description": sentences(said, *words)}
