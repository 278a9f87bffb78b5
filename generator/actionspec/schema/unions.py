"""Which member of a union a value belongs to, and the discriminator that tells."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

from ..jsontext import canonical
from .node import SchemaNode
from .walk import Schema, Subschema, map_children

M = TypeVar("M")


def discriminator(
    members: Sequence[M], names: Iterable[str], tags: Callable[[M, str], Sequence[Any] | None]
) -> str | None:
    """The first of `names` for which every member has tags, and no two members share one.

    `tags` gives the values that a member lists for a field that it requires.
    """
    for name in names:
        listed = [set(map(canonical, tags(member, name) or ())) for member in members]
        if all(listed) and len(set().union(*listed)) == sum(map(len, listed)):
            return name
    return None


def tags(member: SchemaNode, name: str) -> list[Any]:
    """The values that an object lists for a field, or none unless it requires that field."""
    if name not in member.fields or name not in member.required:
        return []
    field, *others = member.fields[name].alternatives
    return [] if others else field.constants or []


def discriminator_of(members: Sequence[SchemaNode]) -> str | None:
    """The discriminator of objects in a published schema, where a `by` is no longer written."""
    return discriminator(members, members[0].fields, tags)


def candidates(members: tuple[SchemaNode, ...], value: Any) -> list[SchemaNode]:
    """The members that take values of this type, or the one that the value's tag names."""
    holding = [m for m in members if any(leaf.may_hold(value) for leaf in m.alternatives)]
    if len(holding) > 1 and isinstance(value, dict) and (by := _tag_field(tuple(holding))) in value:
        tagged = [
            member
            for member in holding
            if any(leaf.fields[by].accepts(value[by]) for leaf in member.alternatives)
        ]
        return tagged or holding
    return holding


@lru_cache(maxsize=1024)
def _tag_field(members: tuple[SchemaNode, ...]) -> Any:
    return discriminator_of([leaf for member in members for leaf in member.alternatives])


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
            if (possible := holding.get(kind := type(value))) is None:
                # The empty value of its type stands for all: `0.0` may be an integer too.
                possible = holding[kind] = [
                    m for m in members if any(leaf.may_hold(kind()) for leaf in m.alternatives)
                ]
            if len(possible) == 1:
                return possible[0]
            if possible and kind is dict:
                field, by_tag = tagged()
                if type(tag := value.get(field)) is str and tag in by_tag:
                    return by_tag[tag]
            return self._first_fitting(possible, value)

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
