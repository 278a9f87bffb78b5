"""The field whose value tells the objects of a union apart."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..jsontext import canonical
from .node import SchemaNode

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
