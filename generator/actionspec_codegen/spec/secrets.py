"""Checks that no default or example gives away a value that is declared `secret: true`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.schema.redact import secret_texts
from actionspec.schema.walk import SECRET, Schema, descendants

from ..diagnostics import Place
from ..reading.secrets import holds_secret
from ..reading.yaml.nodes import Seq
from .definitions import Definition, Definitions
from .publish import Publisher, TooLarge, aliased

_ANY_SECRET = SchemaNode({SECRET: True})


def check_secrets(definitions: Definitions, publisher: Publisher) -> None:
    """Report each default or example that shows a secret, and `secret: false` on a secret type."""
    report = definitions.reader.report
    reported: set[str] = set()
    for definition in definitions.all:
        keys, schema = definition.keys, definition.schema
        named = aliased(schema, definitions.types)
        if "secret" in keys and SECRET not in schema and any(SECRET in each for each in named):
            message = "this type is secret wherever it is used"
            fix = "remove `secret`, or use another type"
            report(keys["secret"].place, "key-conflict", message, fix)
        if not keys.keys() & {"secret", "default", "examples", "schema"}:
            continue
        with suppress(TooLarge):
            for what, text in _published_secrets(publisher.publish(schema)):
                if text not in reported:
                    reported.add(text)
                    message = f"this {what} would publish a secret in the contract, to every caller"
                    fix = f"remove the {what}; a setting gets its secret from a variable"
                    report(_place_of(what, definition), "secret-shown", message, fix)


def _published_secrets(root: Schema) -> Iterator[tuple[str, str]]:
    """Yields `("default", text)` or `("example", text)` for each secret text in one of those."""
    whole = SchemaNode(root)
    secret_paths = [path for path, inner in descendants(root) if inner.get(SECRET)]
    for path, inner in descendants(root):
        values: list[tuple[str, Any]] = [("example", each) for each in inner.get("examples", ())]
        values += [("default", inner["default"])] if "default" in inner else []
        inside = any(path[: len(start)] == start for start in secret_paths)
        if values and (inside or holds_secret(inner, root)):
            part = _ANY_SECRET if inside else whole.at(*path)
            yield from ((what, text) for what, v in values for text in secret_texts(part, v))


def _place_of(what: str, definition: Definition) -> Place:
    node = definition.keys.get("default" if what == "default" else "examples")
    if what == "example" and isinstance(node, Seq) and node.items:
        node = node.items[0]
    return node.place if node else definition.place
