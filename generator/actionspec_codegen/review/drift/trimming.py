"""The schema of an API's answer, less all that an action's `success` trims away."""

from collections.abc import Iterable

from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import Case, cases, other_keys
from actionspec.schema.walk import HOLD_MAP, HOLD_ONE, Schema, Subschema, as_object, assertions

from ...keywords import DEFS, def_name
from .slices import Components

_OF_THE_INSIDE = HOLD_ONE | HOLD_MAP | {"prefixItems"}


class Trimmer:
    """Trims the schemas of one release.

    A definition is trimmed once for each way in which it is read. `names` holds the name of each
    such copy, and is shared with the other release so that the copies pair up.
    """

    def __init__(self, components: Components, names: dict[tuple[str, Nodes], str]) -> None:
        self._components, self._names = components, names
        self._defs: dict[str, Schema] = {}

    def trimmed(self, answer: Schema, reads: SchemaNode) -> Schema:
        return self._trim(answer, (reads,)) | {"$defs": self._defs}

    def _trim(self, written: Subschema, reads: Nodes) -> Schema:
        if not any(assertions(part.schema) for part in reads):
            return {}
        schema = as_object(written)
        kept = {key: held for key, held in schema.items() if key not in _OF_THE_INSIDE}
        if "$ref" in schema:
            kept["$ref"] = self._reference(def_name(schema), reads)
        for keyword in schema.keys() & {"anyOf", "oneOf", "allOf"}:
            kept[keyword] = [self._trim(member, reads) for member in schema[keyword]]
        kept |= self._inside(schema, [case for part in reads for case in cases((part,))])
        return {keyword: held for keyword, held in kept.items() if held not in ([], {})}

    def _reference(self, target: str, reads: Nodes) -> str:
        name = self._names.setdefault((target, reads), f"{target}.{len(self._names)}")
        if name not in self._defs:
            # A type that holds itself finds this entry, which ends the recursion.
            self._defs[name] = {}
            self._defs[name] = self._trim(self._components.plain[target], reads)
        return DEFS + name

    def _inside(self, schema: Schema, reads: list[Case]) -> Schema:
        """The keywords for its items and its fields."""
        names = {name for case in reads for name in case.names}
        arrays, objects = ([c for c in reads if c.kind == kind] for kind in ("array", "object"))
        kept: Schema = {}
        if "items" in schema:
            items = _joined(case.item(case.prefix_length) for case in arrays)
            kept["items"] = self._trim(schema["items"], items)
        if "additionalProperties" in schema and not names:
            values = _joined(other_keys(part) for case in objects for part in case.parts)
            kept["additionalProperties"] = self._trim(schema["additionalProperties"], values)
        kept["required"] = [name for name in schema.get("required", ()) if name in names]
        kept["properties"] = {
            name: self._trim(field, _joined(c.field(name) for c in objects if name in c.names))
            for name, field in schema.get("properties", {}).items()
            if name in names
        }
        return kept


def _joined(groups: Iterable[Nodes]) -> Nodes:
    return tuple(dict.fromkeys(part for group in groups for part in group))
