"""Cycles, order and reach among names that refer to each other."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from actionspec.schema.walk import Schema, in_place_refs


def cyclic(edges: Mapping[str, Collection[str]]) -> set[str]:
    """Kosaraju's algorithm, without recursion, since a spec decides how long a chain is."""
    incoming = _reversed(edges)
    seen: set[str] = set()
    finished = dependencies_first(edges)
    found: set[str] = set()
    for start in reversed(finished):
        component = list(_post_order(start, incoming, seen))
        if len(component) > 1 or (component and start in edges[start]):
            found.update(component)
    return found


def self_defined(schemas: Mapping[str, Schema], prefix: str) -> list[str]:
    """The schemas that are defined as themselves. A reference to one is `prefix` and its name."""
    edges = {
        name: [ref.removeprefix(prefix) for ref in in_place_refs(schema) if ref.startswith(prefix)]
        for name, schema in schemas.items()
    }
    return sorted(cyclic(edges))


def dependencies_first(edges: Mapping[str, Collection[str]]) -> list[str]:
    seen: set[str] = set()
    return [name for start in edges for name in _post_order(start, edges, seen)]


def reachable(starts: Iterable[str], edges: Mapping[str, Collection[str]]) -> set[str]:
    """These names, and every name that they lead to."""
    waiting = list(starts)
    found = set(waiting)
    for name in waiting:
        fresh = set(edges.get(name, ())) - found
        found |= fresh
        waiting += fresh
    return found


def reaching(targets: Iterable[str], edges: Mapping[str, Collection[str]]) -> set[str]:
    """These names, and every name that leads to one of them."""
    return reachable(targets, _reversed(edges))


def _reversed(edges: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    incoming: dict[str, list[str]] = {name: [] for name in edges}
    for name, targets in edges.items():
        for target in targets:
            incoming.setdefault(target, []).append(name)
    return incoming


def _post_order(start: str, edges: Mapping[str, Collection[str]], seen: set[str]) -> Iterator[str]:
    if start in seen:
        return
    seen.add(start)
    stack = [(start, iter(edges[start]))]
    while stack:
        name, targets = stack[-1]
        if (target := next((t for t in targets if t not in seen), None)) is None:
            stack.pop()
            yield name
        else:
            seen.add(target)
            stack.append((target, iter(edges[target])))
