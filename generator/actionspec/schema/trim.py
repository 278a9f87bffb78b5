"""Another API's record, cut down to what a schema declares."""

from functools import lru_cache
from typing import Any

from .node import SchemaNode
from .unions import discriminator_of


def trimmed(part: SchemaNode, value: Any) -> Any:
    """JSON without the keys that the schema refuses, at every depth. It may still not fit.

    A null in an optional field that takes none is dropped too. In a union, the discriminator picks
    the member; without one, it is the member that fits and keeps most.
    """
    return _Trimmer().trim(part, value)


class _Trimmer:
    def __init__(self) -> None:
        # Each member of a recursive union would otherwise trim the same subtrees again.
        # An entry holds its value, so that the id is not reused.
        self._chosen: dict[tuple[SchemaNode, int], tuple[Any, Any]] = {}

    def trim(self, part: SchemaNode, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        if part.unions:
            if (part, id(value)) not in self._chosen:
                self._chosen[part, id(value)] = value, self._through_unions(part, value)
            _, value = self._chosen[part, id(value)]
        for inner in part.conjuncts:
            value = self.trim(inner, value)
        if isinstance(value, dict):
            return self._object(part, value)
        if "items" not in part.schema and "prefixItems" not in part.schema:
            return value
        return [
            self.trim(judge, item) if (judge := part.of_item(index)) else item
            for index, item in enumerate(value)
        ]

    def _object(self, part: SchemaNode, value: dict[str, Any]) -> dict[str, Any]:
        late = part.schema.get("unevaluatedProperties") is False
        kept = {}
        for key, item in value.items():
            if late and not _declares(part, key):
                continue
            for inner in part.of_key(key):
                if inner.refuses_all:
                    break
                if item is None and key not in part.required and not inner.accepts(None):
                    break
                item = self.trim(inner, item)
            else:
                kept[key] = item
        return kept

    def _through_unions(self, part: SchemaNode, value: Any) -> Any:
        for members in part.unions:
            candidates = _candidates(members, value)
            forms = [self.trim(member, value) for member in candidates]
            if len(forms) > 1:
                pairs = zip(candidates, forms, strict=True)
                fitting = [form for member, form in pairs if member.accepts(form)]
                forms = [max(fitting or forms, key=_size)]
            value = forms[0] if forms else value
        return value


def _candidates(members: tuple[SchemaNode, ...], value: Any) -> list[SchemaNode]:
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


def _declares(part: SchemaNode, key: str) -> bool:
    """Whether this schema, or one that judges the same value, has a rule for the key."""
    inner = [*part.conjuncts, *part.conditionals, *(m for union in part.unions for m in union)]
    return bool(part.of_key(key)) or any(_declares(each, key) for each in inner)


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1
