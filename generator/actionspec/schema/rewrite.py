"""The walk of a JSON value against its schema, and two of its uses: trimming and repair."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from .. import jsontext
from . import decimals
from .costs import shared_budget
from .node import Nodes, SchemaNode
from .unions import candidates

_CONTAINERS = (dict, list)


class Rewriter:
    """Copies a value while following its schema. Use a new one for each value.

    A subclass overrides `rewrite` to replace values, `keeps` to drop keys, and `choose` to pick
    the members of unions. The value need not fit the schema, and is never changed in place.
    """

    def __init__(self) -> None:
        # Each member of a recursive union would otherwise walk the same subtrees again.
        # An entry holds its value, so that the id is not reused.
        self._done: dict[tuple[Nodes, int], tuple[Any, Any]] = {}

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not nodes or not isinstance(value, _CONTAINERS):
            return value
        if done := self._done.get(place := (nodes, id(value))):
            return done[1]
        nodes = self.applicable(nodes, value)
        result: Any
        if isinstance(value, list):
            result = [self.rewrite(self.of_item(nodes, n), item) for n, item in enumerate(value)]
        else:
            result = {}
            for key, item in value.items():
                inner = self.of_key(nodes, key)
                if self.keeps(nodes, key, inner, item):
                    result[key] = self.rewrite(inner, item)
        self._done[place] = value, result
        return result

    def applicable(self, nodes: Nodes, value: Any) -> Nodes:
        """These nodes, what they refer to, their `allOf`, and the chosen members of unions."""
        found = list(nodes)
        for node in found:
            inner = list(self.conjuncts(node))
            for members in node.unions:
                inner += self.choose(members, value)
            found += [each for each in inner if each not in found]
        return tuple(found)

    def conjuncts(self, node: SchemaNode) -> Iterable[SchemaNode]:
        return node.conjuncts

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        """The members of a union to follow: the first that fits its own rewrite of the value."""
        for member in members:
            if member.accepts(self.rewrite((member,), value)):
                return [member]
        return []

    def keeps(self, nodes: Nodes, key: str, inner: Nodes, item: Any) -> bool:
        """Whether an object under `nodes` keeps an entry, to whose item `inner` applies."""
        return True

    def of_key(self, nodes: Nodes, key: str) -> Nodes:
        found: list[SchemaNode] = []
        for node in nodes:
            found += node.of_key(key)
        return tuple(found)

    def of_item(self, nodes: Nodes, index: int) -> Nodes:
        return tuple([inner for node in nodes if (inner := node.of_item(index))])


def as_decimal(nodes: Nodes, number: Decimal) -> str | None:
    """A number's text, if these nodes take a `decimal`. It may still break their limits."""
    leaves = (leaf.schema for node in nodes for leaf in node.alternatives)
    stated = [leaf[decimals.DECIMAL] for leaf in leaves if decimals.is_decimal(leaf)]
    return decimals.as_text(number, decimals.tightest(stated).get("scale")) if stated else None


def trimmed(node: SchemaNode, value: Any) -> Any:
    """JSON without the keys that the schema refuses, at every depth. It may still not fit.

    A null in an optional field that takes none is dropped too. In a union, the discriminator picks
    the member; without one, it is the member that fits and keeps most.
    """
    return Trimmer().rewrite((node,), value)


class Trimmer(Rewriter):
    def keeps(self, nodes: Nodes, key: str, inner: Nodes, item: Any) -> bool:
        for node in inner:
            if node.refuses_all:
                return False
        for node in nodes:
            optional_null = item is None and key not in node.required
            if optional_null and not _all_accept(node.of_key(key), None):
                return False
            if node.schema.get("unevaluatedProperties") is False and not _evaluates(node, key):
                return False
        return True

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        if len(possible := candidates(members, value)) < 2:
            return possible
        forms = {member: self.rewrite((member,), value) for member in possible}
        fitting = [member for member, form in forms.items() if member.accepts(form)]
        return [max(fitting or possible, key=lambda member: _size(forms[member]))]


def repaired(node: SchemaNode, arguments: Any, *, read_only: bool) -> Any:
    """`repairArguments`: the arguments with each string of JSON that fits read as that JSON.

    With `read_only`, a null or an empty string in an optional field is dropped too. A write keeps
    them, since they may have been meant to clear the field. Whatever fits already is untouched.
    """
    if jsontext.why_not_json(arguments):
        return arguments
    with shared_budget():
        result = _Repairer(read_only).rewrite((node,), arguments)
    return arguments if result is not arguments and jsontext.why_not_json(result) else result


class _Repairer(Rewriter):
    def __init__(self, read_only: bool) -> None:
        super().__init__()
        self._read_only = read_only
        # Strings of JSON inside each other can nest deeper than any one of them may.
        self._open: list[Any] = []

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not isinstance(value, str | dict | list) or len(self._open) > jsontext.MAX_LEVELS:
            return value
        if _all_accept(nodes, value):
            return value
        if isinstance(value, str):
            return self._parsed(nodes, value)
        if self._open and self._open[-1] is value:
            return super().rewrite(nodes, value)
        self._open.append(value)
        result = super().rewrite(nodes, value)
        self._open.pop()
        return result

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        fits = any(member.accepts(value) for member in members)
        return [] if fits else super().choose(members, value)

    def keeps(self, nodes: Nodes, key: str, inner: Nodes, item: Any) -> bool:
        if not self._read_only or item not in (None, ""):
            return True
        optional = (n.fields[key] for n in nodes if key in n.fields and key not in n.required)
        return _all_accept(optional, item)

    def _parsed(self, nodes: Nodes, text: str) -> Any:
        try:
            parsed = jsontext.loads(text)
        except ValueError:
            return text
        if jsontext.why_not_json(parsed):
            return text
        parsed = parsed if isinstance(parsed, str) else self.rewrite(nodes, parsed)
        return parsed if _all_accept(nodes, parsed) else text


def _all_accept(nodes: Iterable[SchemaNode], value: Any) -> bool:
    return all(node.accepts(value) for node in nodes)


def _evaluates(node: SchemaNode, key: str) -> bool:
    """Whether this schema, or one that may apply to the same value, has a rule for the key."""
    return bool(node.of_key(key)) or any(_evaluates(inner, key) for inner in node.in_place)


def _size(value: Any) -> int:
    if isinstance(value, _CONTAINERS):
        return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1
