"""Structural equality of schemas, and a digest of a schema's meaning."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from actionspec.schema.decimals import DECIMAL
from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import Case, cases, other_keys
from actionspec.schema.walk import Subschema, assertions, descendants, map_children

_Pair = tuple[SchemaNode, SchemaNode]

serialized = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode
"""A value as JSON with sorted keys. Ids are digests of this text, so it must never change."""

_LIMITS = (
    *("format", "pattern", "multipleOf", "uniqueItems", "minContains", "maxContains", DECIMAL),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_RULES = (
    *("if", "then", "else", "dependentSchemas", "dependentRequired", "dependencies", "contains"),
    *("patternProperties", "propertyNames", "unevaluatedItems"),
)


class SchemaEquality:
    """Tests whether two schemas are equal, and so are the targets of their references."""

    def __init__(self) -> None:
        self._known: dict[_Pair, bool] = {}

    def __call__(self, left: SchemaNode, right: SchemaNode) -> bool:
        if (known := self._known.get((left, right), self._known.get((right, left)))) is not None:
            return known
        pairs = [(left, right)]
        reached_from: dict[_Pair, _Pair | None] = {(left, right): None}
        for pair in pairs:
            known = self._known.get(pair)
            onward = _targets(*pair) if known is None else [] if known else None
            if onward is None:
                at: _Pair | None = pair
                while at:
                    self._known[at], at = False, reached_from[at]
                return False
            fresh = [target for target in dict.fromkeys(onward) if target not in reached_from]
            reached_from |= dict.fromkeys(fresh, pair)
            pairs += fresh
        self._known |= dict.fromkeys(pairs, True)
        return True

    def each(self, lefts: Nodes, rights: Nodes) -> bool:
        """Whether two lists of schemas are the same, one for one."""
        return len(lefts) == len(rights) and all(map(self, lefts, rights))


def _targets(left: SchemaNode, right: SchemaNode) -> list[_Pair] | None:
    """The targets of each pair of references, or None if the two are not written alike."""
    if left.schema != right.schema or (text := serialized(left.schema)) != serialized(right.schema):
        return None
    pairs = []
    for path, inner in descendants(left.schema) if '"$ref"' in text else ():
        if "$ref" in inner:
            ours, theirs = left.at(*path).target, right.at(*path).target
            if not ours or not theirs:
                return None
            pairs.append((ours, theirs))
    return pairs


def digest(facts: Any) -> str:
    return hashlib.sha256(serialized(facts).encode(errors="surrogatepass")).hexdigest()[:12]


def signature(parts: Nodes) -> str:
    """A digest of what a schema accepts. Descriptions, names of types and order play no part."""
    return _signature(parts, {})


def case_signature(case: Case) -> str:
    return _case(case, {})


def _signature(parts: Nodes, known: dict[Nodes, str]) -> str:
    if parts not in known:
        known[parts] = "itself"
        known[parts] = digest(sorted({_case(c, known) for c in cases(parts, conditions=False)}))
    return known[parts]


def _case(case: Case, known: dict[Nodes, str]) -> str:
    if case.values is not None:
        return digest(sorted(map(serialized, case.values)))
    facts: list[Any] = [case.kind, _bare(part.schema for part in case.excluded)]
    facts += [[key, _bare(case.stated(key))] for key in _LIMITS if case.stated(key)]
    facts += _bare({key: value} for key in _RULES for value in case.stated(key))
    if case.kind == "number":
        facts += [case.integral, case.lower_bound, case.upper_bound]
    if case.kind == "array":
        facts += [_signature(case.item(index), known) for index in range(case.prefix_length + 1)]
    if case.kind == "object":
        rest = tuple(inner for part in case.parts for inner in other_keys(part))
        facts += [sorted(case.required), _signature(rest, known)]
        facts += [[name, _signature(case.field(name), known)] for name in sorted(case.names)]
    return digest(facts)


def _bare(values: Iterable[Any]) -> list[str]:
    return sorted({serialized(without_annotations(value)) for value in values})


def without_annotations(schema: Subschema) -> Subschema:
    return (
        map_children(assertions(schema), without_annotations)
        if isinstance(schema, dict)
        else schema
    )
