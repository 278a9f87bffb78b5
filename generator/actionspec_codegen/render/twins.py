"""Classes in one union that only their order tells apart.

The runtime pairs a union's schemas with its classes by their fields, and then by their
order. `typing` caches unions, and may answer `B | A | X` with an earlier `A | B | X`.
"""

from collections.abc import Iterator, Mapping

from actionspec.schema.walk import Schema, Subschema, union_members
from actionspec.typed.decode import is_model, literals

from ..spec.publish import type_name


def order_matters(members: list[Subschema], types: Mapping[str, Schema]) -> bool:
    """Whether two members lead to named types with the same fields, and no tag to tell them by."""
    alike: dict[frozenset[str], dict[int, Schema]] = {}
    holders: dict[frozenset[str], set[int]] = {}
    for number, member in enumerate(members):
        for schema, named in _objects(member, types):
            fields = frozenset(schema["properties"])
            alike.setdefault(fields, {})[id(schema)] = schema
            # A class with no name is in this union alone, so no other can list it differently.
            if named:
                holders.setdefault(fields, set()).add(number)
    return any(
        len(numbers) > 1 and len(alike[fields]) > 1 and not _tagged(list(alike[fields].values()))
        for fields, numbers in holders.items()
    )


def _objects(member: Subschema, types: Mapping[str, Schema]) -> Iterator[tuple[Schema, bool]]:
    """Each object that gets a class, through unions, lists and maps, and if a name leads to it."""
    waiting, seen = [(member, False)], set()
    for schema, named in waiting:
        if not isinstance(schema, dict):
            continue
        if name := type_name(schema):
            waiting += [] if name in seen else [(types[name], True)]
            seen.add(name)
        elif is_model(schema):
            yield schema, named
        else:
            held = [schema.get("items", True), schema.get("additionalProperties", True)]
            waiting += [(inner, named) for inner in union_members(schema) or held]


def _tagged(objects: list[Schema]) -> bool:
    for name in objects[0]["properties"]:
        fields = [each["properties"][name] for each in objects]
        tags = {frozenset(literals(f)) - {None} for f in fields if isinstance(f, dict)}
        if all(tags) and len(tags) == len(objects):
            return True
    return False
