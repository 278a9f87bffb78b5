"""A second opinion, from jsonschema-rs, on whether one schema lies within another.

It settles much that our prover cannot, such as a union whose members only together take a value.
It gives no place and no witness, so it is asked only to dismiss a gap.
"""

from collections.abc import Sequence

import jsonschema_rs
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import Case, Parts
from actionspec.schema.walk import Schema


def covers(rights: Sequence[Case | Parts], left: Case | Parts) -> bool:
    """Whether it is proved that each value of `left` fits one of `rights`."""
    addresses: dict[SchemaNode, str] = {}

    def reference(part: SchemaNode) -> Schema:
        address = addresses.setdefault(part.part("#"), f"urn:actionspec:{len(addresses)}")
        return {"$ref": address + part.pointer}

    def schema(values: Case | Parts) -> Schema:
        if not isinstance(values, Case):
            return {"allOf": [{}, *map(reference, values)]}
        excluded = [{"not": reference(part)} for part in values.excluded]
        return {"allOf": [{"type": values.kind}, *map(reference, values.parts), *excluded]}

    sides = [schema(left), {"anyOf": [False, *map(schema, rights)]}]
    draft = jsonschema_rs.Draft202012
    try:
        documents = [(address, whole.schema) for whole, address in addresses.items()]
        registry = jsonschema_rs.Registry(documents, draft=draft)
        narrow, wide = (
            jsonschema_rs.canonicalize(
                side, draft=draft, validate_formats=True, registry=registry, offline=True
            )
            for side in sides
        )
        return wide.covers(narrow) == jsonschema_rs.canonical.Containment.YES
    except (ValueError, jsonschema_rs.ReferencingError):
        return False
