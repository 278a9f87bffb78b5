"""Which member of a union a value belongs to: the first that fits."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

from ..schema.node import SchemaNode
from ..schema.unions import discriminator_of, tags
from ..schema.walk import Schema, Subschema, map_children


class MemberFinder:
    """Finds members in the unions of one schema, for values that fit it."""

    def __init__(self, root: SchemaNode) -> None:
        self._root = root

    def among(self, members: Sequence[SchemaNode]) -> Callable[[Any], SchemaNode | None]:
        """A function that gives a value's member.

        A value's type or tag mostly tells, which spares validating it again at every level.
        """
        holding: dict[type, list[SchemaNode]] = {}
        tagged = cache(lambda: _by_tag(holding[dict]))

        def find(value: Any) -> SchemaNode | None:
            if (candidates := holding.get(kind := type(value))) is None:
                # The empty value of its type stands for all: `0.0` may be an integer too.
                candidates = holding[kind] = [
                    m for m in members if any(leaf.may_hold(kind()) for leaf in m.alternatives)
                ]
            if len(candidates) == 1:
                return candidates[0]
            if candidates and kind is dict:
                field, by_tag = tagged()
                if type(tag := value.get(field)) is str and tag in by_tag:
                    return by_tag[tag]
            return self._first_fitting(candidates, value)

        return find

    def _first_fitting(self, members: list[SchemaNode], value: Any) -> SchemaNode | None:
        for member in members:
            if member.accepts(value):
                return member
        # Only a client gets here, with the answer of a server that has added fields.
        return next((m for m in members if self._opened.part(m.pointer).accepts(value)), None)

    @cached_property
    def _opened(self) -> SchemaNode:
        return SchemaNode(_opened(self._root.schema))


def _by_tag(members: list[SchemaNode]) -> tuple[str | None, dict[str, SchemaNode]]:
    """The field that tells these objects apart, if one does, and the member of each tag."""
    leaves = {leaf: member for member in reversed(members) for leaf in member.alternatives}
    objects = [leaf for leaf in leaves if leaf.may_hold({})]
    if (field := discriminator_of(objects)) is None:
        return None, {}
    return field, {t: leaves[o] for o in objects for t in tags(o, field) if isinstance(t, str)}


def _opened(schema: Schema) -> Schema:
    def opened(inner: Subschema) -> Subschema:
        return _opened(inner) if isinstance(inner, dict) else inner

    closed = schema.get("additionalProperties") is False
    return map_children(schema, opened) | ({"additionalProperties": True} if closed else {})
