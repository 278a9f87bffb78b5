"""Closes each object that declares fields, which is the one change to what a schema accepts.

Where several schemas describe one object, as `properties` beside a `oneOf` do, closing each would
refuse the fields of the others. So the outermost is closed, over the fields of them all.
"""

from collections import Counter
from collections.abc import Iterator

from actionspec.schema.walk import DISCRIMINATOR, SAME_VALUE, Schema, assertions

from ...foreign.document import NOTHING, Document, Note, is_nothing, map_parts, parts
from ...keywords import DEFS, Steps, def_name
from ...names import unused

_CONDITIONS = ("not", "if", "contains", "propertyNames")
"""Keywords whose subschemas test a value. Closing one would change which values pass the test."""
_OPEN_SUFFIX = ".open"
_STATED = {"additionalProperties", "unevaluatedProperties"}


def close(document: Document, note: Note, *, arguments: bool) -> Document:
    """Returns the closed document. With `arguments`, its root is closed even without fields."""
    closer = _Closer(document, note)
    root = closer.whole(document.root, (), always=arguments)
    defs = {}
    for name, schema in document.reached(document.root).items():
        defs[name] = closer.whole(schema, ("$defs", name))
        defs[name + _OPEN_SUFFIX] = _left_open(schema)
    return Document(root, defs | closer.part_defs)


class _Closer:
    def __init__(self, document: Document, note: Note) -> None:
        self.document, self.note = document, note
        self.part_defs: dict[str, Schema] = {}
        self.part_names: dict[tuple[str, frozenset[Steps]], str] = {}

    def whole(self, schema: Schema, path: Steps, *, always: bool = False) -> Schema:
        """Closes a schema that alone describes its value. `always` closes even a bare one."""
        if "$ref" in schema:
            target = self.document.target(schema)
            bare = always and not target.keys() & {"properties", *_STATED}
            return self.whole(target, path, always=True) if bare else schema
        if assertions(schema).keys() - {DISCRIMINATOR, "type"} in ({"anyOf"}, {"oneOf"}):
            return map_parts(schema, lambda at, m: self.whole(m, path + at, always=always))
        in_place = list(self.in_place(schema))
        closed = self.part(schema, path, self.overlapping(schema))
        rests = [s[key] for s in in_place for key in _STATED if key in s]
        if schema.keys() & _STATED or not all(map(is_nothing, rests)) or is_nothing(schema):
            return closed
        declared = [name for s in in_place for name in s.get("properties", ())]
        fields = [field for s in in_place for field in s.get("properties", {}).values()]
        # An object that only forbids some keys takes any other.
        if not always and all(is_nothing(field) and "title" not in field for field in fields):
            return closed
        undeclared = [name for s in in_place for name in _required_names(s) if name not in declared]
        for name in undeclared:
            self.note(path, f"`{name}` is required but not declared, so it is a field of any type")
        patterns = [pattern for s in in_place for pattern in s.get("patternProperties", ())]
        for key, names in (("properties", declared + undeclared), ("patternProperties", patterns)):
            if names:
                closed[key] = {name: closed.get(key, {}).get(name, {}) for name in names}
        return closed | {"additionalProperties": NOTHING}

    def part(self, schema: Schema, path: Steps, overlapping: set[Steps]) -> Schema:
        """Closes the fields and items of a value, but not the value, which others describe too."""

        def inner(steps: Steps, child: Schema) -> Schema:
            if steps[0] in _CONDITIONS or steps in overlapping:
                return _left_open(child)
            if steps[0] in SAME_VALUE:
                return self.part(child, path + steps, overlapping)
            return self.whole(child, path + steps)

        if "$ref" not in schema:
            return map_parts(schema, inner)
        name = def_name(schema)
        if (key := (name, frozenset(overlapping))) not in self.part_names:
            own = self.part_names[key] = unused(f"{name}.part", self.part_names.values())
            self.part_defs[own] = self.part(self.document.defs[name], ("$defs", name), overlapping)
        return schema | {"$ref": DEFS + self.part_names[key]}

    def in_place(self, schema: Schema) -> Iterator[Schema]:
        """Yields the schema, and those in it that describe the same value."""
        yield (schema := self.document.target(schema))
        for steps, child in parts(schema):
            if steps[0] in SAME_VALUE and steps[0] != "not":
                yield from self.in_place(child)

    def overlapping(self, schema: Schema) -> set[Steps]:
        """Returns the fields and items whose own fields are declared in two places at once."""
        schema = self.document.target(schema)
        found: set[Steps] = set()
        if not schema.keys() & SAME_VALUE:
            return found
        places: dict[Steps, set[Steps]] = {(): set(self.with_fields(schema))}
        for steps, child in parts(schema):
            if steps[0] in SAME_VALUE and steps[0] not in _CONDITIONS:
                found |= self.overlapping(child)
                # Of the members of a union, and of `then` and `else`, one is enough.
                place = {"anyOf": steps[:1], "oneOf": steps[:1], "else": ("then",)}
                places.setdefault(place.get(str(steps[0]), steps), set()).update(
                    at for each in self.in_place(child) for at in self.with_fields(each)
                )
        counts = Counter(at for place in places.values() for at in place)
        return found | {at for at, count in counts.items() if count > 1}

    def with_fields(self, schema: Schema) -> Iterator[Steps]:
        """Yields the fields and items of a schema that have declared fields at some depth."""
        for steps, child in parts(schema):
            if steps[0] not in SAME_VALUE and any(
                "properties" in s for s in self.document.walk(child)
            ):
                yield steps


def _required_names(schema: Schema) -> list[str]:
    dependent = schema.get("dependentRequired", {}).values()
    return [*schema.get("required", ()), *(name for names in dependent for name in names)]


def _left_open(schema: Schema) -> Schema:
    """Points the schema's references at the copies of `defs` that were left open."""
    if "$ref" in schema:
        return schema | {"$ref": DEFS + def_name(schema) + _OPEN_SUFFIX}
    return map_parts(schema, lambda _, child: _left_open(child))
