"""A simple schema as a type definition of the spec language, in its shortest exact form."""

import json
import re
from itertools import product
from typing import Any, TypeAlias

from actionspec.schema.samples.notation import FORMAT_TYPES
from actionspec.schema.walk import (
    DISCRIMINATOR,
    SECRET,
    Schema,
    Subschema,
    assertions,
    map_children,
)

from .. import names
from ..foreign.document import NOTHING, NULL, Document, Note, ignore, is_nothing
from ..foreign.upgrade import as_type_name
from ..keywords import CONSTRAINED_TYPES, Steps, def_name
from ..spec.language import CONSTRAINTS
from .normalise.unions import discriminator, is_union

Definition: TypeAlias = str | dict[str, Any]

_STRUCTURE = {"array": {"items"}, "object": {"properties", "required", "additionalProperties"}}
_FIRST = ("type", "title", "description", "properties", "required", "additionalProperties")
_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", "secret"}


class NamedTypes:
    """A spec's `types`. Tools share one when they give the same name to the same thing."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self._names: dict[str, str] = {}

    def claim(
        self, wanted: str, schema: Schema, document: Document, suffix: str = ""
    ) -> tuple[str, bool]:
        """Returns the schema's name, and whether it is yet to be defined.

        If another type has the wanted name, this one gets the suffix, or else a number.
        """
        identity = json.dumps([wanted, document.standalone(schema)], sort_keys=True)
        if new := identity not in self._names:
            wanted += suffix if wanted in self.definitions else ""
            self._names[identity] = names.unused(wanted, self.definitions)
            self.definitions[self._names[identity]] = "any"
        return self._names[identity], new


class DefinitionWriter:
    """Writes the schemas of one document as definitions, and adds its `defs` to `types`."""

    def __init__(
        self, document: Document, types: NamedTypes, note: Note = ignore, suffix: str = ""
    ) -> None:
        self.document, self.types, self.note, self.suffix = document, types, note, suffix
        self.names: dict[str, str] = {}

    def shape(self, name: str, *, arguments: bool) -> Definition:
        """Returns the root as an `input` or a `success`, or as the type `name` if it needs one."""
        root = self.document.root
        for key, schema in self.document.reached(root).items():
            if schema == root and (not arguments or root.get("type") == "object"):
                return self.reference(key)
        title = root.get("title", "")
        # Generators title a root after its function, which tells a reader nothing.
        generated = re.search("(Arguments|Input|Output)$", title)
        redundant = generated or _casefolded(title) in _casefolded(name)
        named = not redundant and re.fullmatch(r"[A-Z][A-Za-z0-9]+", title)
        name = as_type_name(title) if named else name
        if redundant or named:
            root = {key: value for key, value in root.items() if key != "title"}
        tagged = is_union(root) and discriminator(root, self.document)
        if arguments and root.get("type") != "object" and not tagged:
            root = {"type": "object"} | root
        return self.named_or_fields(root, name, always_named=bool(named))

    def named_or_fields(self, root: Schema, name: str, *, always_named: bool = False) -> Definition:
        """Returns a type expression or a map of fields, which is all that an action's keys take."""
        definition = self.definition(root, ())
        if isinstance(definition, str):
            return definition
        if definition.keys() == {"fields"} and not always_named:
            return dict(definition["fields"])
        name, _ = self.types.claim(name, root, self.document)
        self.types.definitions[name] = definition
        return name

    def reference(self, key: str) -> str:
        if key not in self.names:
            schema = self.document.defs[key]
            wanted = as_type_name(key)
            self.names[key], new = self.types.claim(wanted, schema, self.document, self.suffix)
            if new:
                definition = self.definition(schema, ("$defs", key), key)
                self.types.definitions[self.names[key]] = definition
        return self.names[key]

    def definition(self, schema: Schema, path: Steps, name: str = "") -> Definition:
        kind = self.kind(assertions(schema), path)
        said: Schema = {k: schema[k] for k in ("default", "examples", "deprecated") if k in schema}
        said |= {"secret": True} if schema.get(SECRET) else {}
        for key in ("title", "description"):
            text = schema.get(key, "").strip()
            if text and not (key == "title" and _casefolded(text) == _casefolded(name)):
                said[key] = text
        if kind.keys() == {"type"} and not said:
            return str(kind["type"])
        if kind.keys() & {"fields", "union", "schema"}:
            return {key: said[key] for key in ("title", "description") if key in said} | kind | said
        return kind | said

    def kind(self, schema: Schema, path: Steps) -> dict[str, Any]:
        if "$ref" in schema:
            return {"type": self.reference(def_name(schema))}
        if is_union(schema):
            return self.union(schema, path)
        if schema.keys() == {"enum"}:
            return dict(schema)
        kind = schema.get("type", "any")
        constraints = {key: schema[key] for key in CONSTRAINTS if key in schema}
        others = schema.keys() - {"type", DISCRIMINATOR, *constraints}
        if (
            isinstance(kind, list)
            or others - _STRUCTURE.get(kind, set())
            or _is_unsatisfiable(constraints)
        ):
            return self.raw(schema)
        if kind == "object":
            return self.object(schema, path)
        if kind == "array":
            item = self.definition(schema.get("items", {}), (*path, "items"))
            return container("list", "items", item) | constraints
        if kind == "string" and constraints.get("format") in FORMAT_TYPES:
            kind = FORMAT_TYPES[constraints.pop("format")]
        return {"type": kind} | constraints

    def union(self, schema: Schema, path: Steps) -> dict[str, Any]:
        members = [
            self.definition(member, (*path, "anyOf", number))
            for number, member in enumerate(schema["anyOf"])
            if member != NULL
        ]
        null = len(members) < len(schema["anyOf"])
        present = schema | {"anyOf": [member for member in schema["anyOf"] if member != NULL]}
        by = discriminator(present, self.document) if len(members) > 1 else None
        nullable = {"nullable": True} if null else {}
        if by and by.strip():
            return {"by": by, "union": members} | nullable
        if all(isinstance(member, str) for member in members):
            return {"type": " | ".join(map(str, [*members, "null"] if null else members))}
        if (
            len(members) == 1
            and isinstance(only := members[0], dict)
            and not only.keys() & _ANNOTATIONS
        ):
            return only | nullable
        return {"union": members} | nullable

    def object(self, schema: Schema, path: Steps) -> dict[str, Any]:
        rest, required = schema.get("additionalProperties", {}), schema.get("required", [])
        declared = schema.get("properties", {})
        missing: Schema = {name: {} for name in required if name not in declared}
        if not (declared or required or is_nothing(rest)):
            values = self.definition(rest, (*path, "additionalProperties"))
            return {"type": "object"} if values == "any" else container("map", "values", values)
        closed = is_nothing(rest) and not missing
        unwritable = any(
            name.endswith("?") if name in required else name != name.rstrip()
            for name in declared | missing
        )
        if unwritable or (assertions(rest) and not closed):
            return self.raw(schema)
        fields = self.fields(declared | missing, required, path)
        return ({} if closed else {"open": True}) | {"fields": fields}

    def fields(
        self, schemas: Schema, required: list[str], path: Steps = ()
    ) -> dict[str, Definition]:
        fields = {}
        for name, field in schemas.items():
            here = (*path, "properties", name)
            if name in required and "default" in field:
                self.note(here, "dropped the default, since the field is required")
                field = {key: value for key, value in field.items() if key != "default"}
            marked = name not in required and ("default" not in field or name.endswith("?"))
            fields[f"{name}?" if marked else name] = self.definition(field, here, name)
        return fields

    def raw(self, schema: Schema) -> dict[str, Any]:
        return {"schema": _for_reading(self.document.standalone(schema))}


def container(word: str, key: str, inner: Definition) -> dict[str, Any]:
    """Returns the definition of a `list` or a `map`, as one expression where that is possible."""
    return {"type": f"{word}<{inner}>"} if isinstance(inner, str) else {"type": word, key: inner}


def _is_unsatisfiable(constraints: Schema) -> bool:
    """Whether a build would report these constraints, as it does a range that holds no value."""
    blank = any(isinstance(value, str) and not value.strip() for value in constraints.values())
    huge = any(key.endswith(("Length", "Items")) and n >= 2**53 for key, n in constraints.items())
    empty = any(
        a > b or (a == b and "exclusive" in low + high)
        for (low, a), (high, b) in product(constraints.items(), repeat=2)
        if "min" in low.lower()
        and "max" in high.lower()
        and CONSTRAINED_TYPES[low] == CONSTRAINED_TYPES[high]
    )
    return blank or huge or empty


def _for_reading(schema: Subschema) -> Subschema:
    if not isinstance(schema, dict) or schema == NOTHING:
        return schema is True
    keys = sorted(schema.keys() - {DISCRIMINATOR}, key=[*_FIRST, *schema].index)
    kept = map_children({key: schema[key] for key in keys}, _for_reading)
    return kept | ({"additionalProperties": True} if kept.get("additionalProperties") == {} else {})


def _casefolded(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
