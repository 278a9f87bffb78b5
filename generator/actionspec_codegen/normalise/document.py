"""One tool's schema on its way to a spec, and the notes on what that costs."""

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

Path: TypeAlias = tuple[str | int, ...]
Note: TypeAlias = Callable[[Path, str], None]

DEFS = "#/$defs/"
NOTHING: Schema = {"not": {}}


@dataclass(frozen=True)
class Document:
    """JSON Schema 2020-12 without boolean schemas, in which every `$ref` names one of `defs`."""

    root: Schema
    defs: dict[str, Schema]

    def target(self, schema: Schema) -> Schema:
        """What a schema stands for, if it is no more than a reference."""
        while assertions(schema).keys() == {"$ref"}:
            schema = self.defs[def_name(schema)]
        return schema

    def reached(self, schema: Schema) -> dict[str, Schema]:
        """The definitions that a schema needs, in the order in which they are met."""
        found: dict[str, Schema] = {}
        waiting = [schema]
        for each in waiting:
            for _, inner in descendants(each):
                if "$ref" in inner and (name := def_name(inner)) not in found:
                    found[name] = self.defs[name]
                    waiting.append(found[name])
        return found

    def alone(self, schema: Schema) -> Schema:
        """A part, as a schema that stands alone."""
        defs = self.reached(schema)
        return schema | {"$defs": defs} if defs else schema

    def changed(self, change: Callable[[Schema, Path], Schema]) -> "Document":
        """A copy with `change` applied to every schema, innermost first."""

        def visit(schema: Schema, path: Path) -> Schema:
            return change(map_parts(schema, lambda steps, part: visit(part, path + steps)), path)

        defs = {name: visit(s, ("$defs", name)) for name, s in self.reached(self.root).items()}
        return Document(visit(self.root, ()), defs)


def ignore(path: Path, text: str) -> None:
    """The `Note` for when nobody needs to hear."""


def def_name(schema: Schema) -> str:
    return str(schema["$ref"]).removeprefix(DEFS)


def annotations(schema: Schema) -> Schema:
    asserted = assertions(schema)
    return {key: value for key, value in schema.items() if key not in asserted}


def is_nothing(schema: Schema) -> bool:
    return "not" in schema and not assertions(schema["not"])


def parts(schema: Schema) -> Iterator[tuple[Path, Schema]]:
    return ((steps, as_object(child)) for steps, child in children(schema))


def map_parts(schema: Schema, change: Callable[[Path, Schema], Schema]) -> Schema:
    """`map_children`, with the keys that lead to each child."""
    changed = (change(steps, part) for steps, part in parts(schema))
    return map_children(schema, lambda _: next(changed))
