"""The types of parameters and request bodies, which keep all that the document demands."""

import json
from collections.abc import Callable
from itertools import permutations

from actionspec.jsontext import canonical
from actionspec.schema.walk import DISCRIMINATOR, SECRET, Schema, assertions
from actionspec.spelling import names_a_credential

from ...foreign.document import Document, Note, ignore, is_nothing, map_parts
from ...foreign.upgrade import upgrade
from ...keywords import Steps, annotations
from ..normalise.close import close
from ..normalise.examples import check_examples
from ..normalise.simplify import simplify, union
from ..normalise.unions import unwrap_served
from .dialect import NUMBER_FORMATS, is_one_way
from .examples import trust_examples
from .operations import OperationParameter
from .prose import IN_BASE64, as_prose, with_sentences, without_default

_MAX_EXAMPLE_LENGTH = 200


def key_of(action: str, parameter: OperationParameter | None) -> str:
    """Returns the key under which `input_types` takes a parameter's schema, or else the body's."""
    return f"{action}: {parameter.place}/{parameter.name}" if parameter else f"{action}: body"


def input_types(
    schemas: dict[str, Schema], defs: dict[str, Schema], note: Callable[[str], None]
) -> Document:
    """Returns a document whose root has each of `schemas` as a field, in normalised form."""

    def located(path: Steps, text: str) -> None:
        steps = [str(step) for step in path if step not in ("properties", "$defs")]
        note(f"{'/'.join(steps)}: {text}")

    document = upgrade({"properties": schemas, "$defs": defs}, "Input", located, harmless=ignore)
    trust_examples(document, located)
    document = simplify(unwrap_served(document), arguments=False, inheritance=True)
    for key, schema in document.root.get("properties", {}).items():
        if key.endswith(": body"):
            schema.pop("examples", None)
    document = close(document, located, arguments=False)
    document = without_impossible_fields(document, located)
    document = document.changed(lambda schema, _: _as_any_of(_without_noise(schema)))
    document = document.changed(_merged_enum)
    document = document.changed(lambda schema, path: _with_secrets(schema, path, document))
    # A default or an example that is wrong only goes unmentioned, which is worth no note.
    document = check_examples(document, ignore)
    return document.changed(lambda schema, path: _described(schema, path, document))


def without_impossible_fields(document: Document, note: Note) -> Document:
    """Removes each field that takes no value, as a `readOnly` one does in a request."""

    def change(schema: Schema, path: Steps) -> Schema:
        fields = schema.get("properties", {})
        gone = {name for name, field in fields.items() if is_nothing(document.target(field))}
        if not is_nothing(schema.get("additionalProperties", {})) and gone == fields.keys():
            # In an open object, such a field is all that forbids its key.
            gone = {name for name in gone if is_one_way(fields[name])}
        if not gone:
            return schema
        for name in (name for name in fields if name in gone and not is_one_way(fields[name])):
            note((*path, name), "dropped, since no value fits it")
        return schema | {
            "properties": {name: field for name, field in fields.items() if name not in gone},
            "required": [name for name in schema.get("required", ()) if name not in gone],
        }

    return document.changed(change)


def _as_secret(name: str, schema: Schema, document: Document) -> Schema:
    """Marks a string as a secret if it is named like a credential."""
    if not names_a_credential(name):
        return schema
    target = document.target(schema)
    members = list(map(document.target, target.get("anyOf", [target])))
    if not any(member.get("type") == "string" for member in members):
        return schema
    # The value's own type may show an example, so the field gets a copy without any.
    own = target | {"anyOf": members} if "anyOf" in target else target
    return _without_values(own | annotations(schema)) | {SECRET: True}


def _with_secrets(schema: Schema, path: Steps, document: Document) -> Schema:
    """Marks the secrets among an object's fields, which at the root are the parameters."""
    if "properties" not in schema:
        return schema
    fields = {
        key: _as_secret(key if path else key.partition("/")[2], field, document)
        for key, field in schema["properties"].items()
    }
    return schema | {"properties": fields}


def _without_values(schema: Schema) -> Schema:
    kept = {key: value for key, value in schema.items() if key not in ("default", "examples")}
    return map_parts(kept, lambda _, part: _without_values(part))


def _without_noise(schema: Schema) -> Schema:
    """Drops what only makes a spec longer: the widths of numbers, and long examples."""
    schema = {k: v for k, v in schema.items() if k != "format" or v not in NUMBER_FORMATS}
    examples = [
        example
        for example in schema.pop("examples", ())
        if len(json.dumps(example)) <= _MAX_EXAMPLE_LENGTH and "enum" not in schema
    ]
    is_obvious = schema.get("type") in ("boolean", "integer", "number") or "properties" in schema
    return schema | {"examples": examples} if examples and not is_obvious else schema


def _as_any_of(schema: Schema) -> Schema:
    """Authors write `oneOf` for members that overlap, of which some could then never be sent.

    It stays where it chooses between an object's own fields, and each choice needs one of its own.
    """
    if "oneOf" not in schema or "anyOf" in schema:
        return schema
    beside = {key: value for key, value in schema.items() if key != "oneOf"}
    if not assertions(beside).keys() - {DISCRIMINATOR}:
        return union("anyOf", schema["oneOf"], beside)
    needs = [set(member.get("required", ())) for member in schema["oneOf"]]
    overlaps = any(one <= other for one, other in permutations(needs, 2))
    return beside | {"anyOf": schema["oneOf"]} if overlaps else schema


def _merged_enum(schema: Schema, path: Steps) -> Schema:
    """Joins a union of described values into one enum, whose description explains each."""
    members = schema.get("anyOf", []) if assertions(schema).keys() == {"anyOf"} else []
    if not members or not all(assertions(member).keys() == {"enum"} for member in members):
        return schema
    values = {canonical(value): value for member in members for value in member["enum"]}
    meanings = [
        f"{', '.join(map(as_prose, member['enum']))}: {member['description']}"
        for member in members
        if "description" in member
    ]
    text = "\n".join([schema.get("description", ""), *meanings]).strip()
    joined = annotations(schema) | {"enum": list(values.values())}
    return joined | {"description": text} if text else joined


def _described(schema: Schema, path: Steps, document: Document) -> Schema:
    """Puts in words the upstream's default, so that it is not filled in, and how to give bytes."""
    # A header's default is often an API's version, without which the API answers as another.
    is_header = len(path) == 2 and ": header/" in str(path[1])
    schema, default = (schema, []) if is_header else without_default(schema)
    encoding = [IN_BASE64] if schema.get("format") == "binary" else []
    return with_sentences(schema, document, *encoding, *default)
