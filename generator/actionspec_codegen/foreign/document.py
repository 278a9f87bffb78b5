"""A schema with its named definitions, as it is once read and while it is normalised."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from actionspec.schema.walk import (
    Schema,
    as_object,
    assertions,
    children,
    descendants,
    map_children,
)

from ..keywords import Steps, def_name

Note: TypeAlias = Callable[[Steps, str], None]
"""Tells the user what was dropped or changed at a path."""

NOTHING: Schema = {"not": {}}
NULL: Schema = {"type": "null"}


@dataclass(frozen=True)
class Document:
    """JSON Schema 2020-12 without boolean schemas, in which every `$ref` names one of `defs`."""

    root: Schema
    defs: dict[str, Schema]

    def target(self, schema: Schema) -> Schema:
        """Returns what a schema refers to if it is only a reference, and otherwise itself."""
        while assertions(schema).keys() == {"$ref"}:
            schema = self.defs[def_name(schema)]
        return schema

    def walk(self, schema: Schema) -> Iterator[Schema]:
        """Yields a schema and those inside it, and then each definition that they lead to, once."""
        waiting, seen = [schema], set()
        for each in waiting:
            for _, inner in descendants(each):
                yield inner
                if "$ref" in inner and (name := def_name(inner)) not in seen:
                    seen.add(name)
                    waiting.append(self.defs[name])

    def reached(self, schema: Schema) -> dict[str, Schema]:
        """Returns the definitions that a schema needs, in the order in which they are met."""
        names = (def_name(inner) for inner in self.walk(schema) if "$ref" in inner)
        return {name: self.defs[name] for name in names}

    def standalone(self, schema: Schema) -> Schema:
        """Returns a subschema with the `$defs` that it needs."""
        defs = self.reached(schema)
        return schema | {"$defs": defs} if defs else schema

    def changed(self, change: Callable[[Schema, Steps], Schema]) -> "Document":
        """Returns a copy with `change` applied to every schema, innermost first."""

        def visit(schema: Schema, path: Steps) -> Schema:
            return change(map_parts(schema, lambda steps, part: visit(part, path + steps)), path)

        defs = {name: visit(s, ("$defs", name)) for name, s in self.reached(self.root).items()}
        return Document(visit(self.root, ()), defs)


def ignore(path: Steps, text: str) -> None:
    """A `Note` that discards its message."""


def is_nothing(schema: Schema) -> bool:
    return "not" in schema and not assertions(schema["not"])


def types_of(schema: Schema) -> list[str]:
    stated = schema.get("type", ["null", "boolean", "number", "string", "array", "object"])
    return [stated] if isinstance(stated, str) else list(stated)


def shared_types(one: Schema, other: Schema) -> list[str]:
    shared = (
        a if a == b else "integer"
        for a in types_of(one)
        for b in types_of(other)
        if a == b or {a, b} == {"integer", "number"}
    )
    return list(dict.fromkeys(shared))


def parts(schema: Schema) -> Iterator[tuple[Steps, Schema]]:
    return ((steps, as_object(child)) for steps, child in children(schema))


def map_parts(schema: Schema, change: Callable[[Steps, Schema], Schema]) -> Schema:
    """Returns a copy with `change` applied to each subschema and the keys that lead to it."""
    changed = (change(steps, part) for steps, part in parts(schema))
    return map_children(schema, lambda _: next(changed))
