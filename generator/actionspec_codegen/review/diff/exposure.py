"""The values that are secret in one version of a schema, and in clear in the other."""

from collections.abc import Iterator
from itertools import product

from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import Case, cases, other_keys
from actionspec.schema.walk import Schema, is_secret

from ..compare.identity import SchemaEquality
from ..paths import Path, Wildcard


def exposed(hiding: Schema, other: Schema) -> list[Path]:
    """The places of the values that `hiding` masks, and that `other` takes without masking them."""
    same = SchemaEquality()
    found: dict[Path, None] = {}
    waiting: list[tuple[Path, Nodes, Nodes]] = [((), (SchemaNode(hiding),), (SchemaNode(other),))]
    seen: set[tuple[Nodes, Nodes]] = set()
    for path, ours, theirs in waiting:
        if (ours, theirs) in seen or not any(part.reaches_secret for part in ours):
            continue
        seen.add((ours, theirs))
        if same.each(ours, theirs):
            continue
        for one, counterpart in product(cases(ours), cases(theirs)):
            if counterpart.kind == "null" or _secret(counterpart):
                continue
            if _secret(one) and (one.kind == counterpart.kind or not _takes(ours, counterpart)):
                found[path] = None
            elif one.kind == counterpart.kind and not _other_variants(one, counterpart):
                waiting += [((*path, step), a, b) for step, a, b in _inside(one, counterpart)]
    return list(found)


def _secret(case: Case) -> bool:
    return any(is_secret(part.schema) for part in case.parts)


def _takes(parts: Nodes, case: Case) -> bool:
    return any(own.kind == case.kind for own in cases(parts))


def _other_variants(one: Case, other: Case) -> bool:
    """Whether a tag shows that two objects are different members of a union."""
    for name in one.required.keys() & other.required.keys():
        tags = [case.listed for side in (one, other) for case in cases(side.field(name))]
        if None not in tags and not any(
            c.listed for c in cases(one.field(name) + other.field(name))
        ):
            return True
    return False


def _inside(one: Case, other: Case) -> Iterator[tuple[str | int | Wildcard, Nodes, Nodes]]:
    if one.kind == "object":
        yield from ((name, one.field(name), other.field(name)) for name in one.names | other.names)
        ours, theirs = (tuple(r for p in c.parts for r in other_keys(p)) for c in (one, other))
        yield Wildcard.VALUE, ours, theirs
    elif one.kind == "array":
        last = max(one.prefix_length, other.prefix_length)
        for index in range(last + 1):
            yield Wildcard.ITEM if index == last else index, one.item(index), other.item(index)
