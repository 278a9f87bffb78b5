"""Cycles and order among names that refer to each other."""

from collections.abc import Collection, Iterator, Mapping

from actionspec.schema.walk import Schema, stands_for


def cyclic(edges: Mapping[str, Collection[str]]) -> set[str]:
    """Kosaraju's algorithm, without recursion, since a spec decides how long a chain is."""
    incoming: dict[str, list[str]] = {name: [] for name in edges}
    for name, targets in edges.items():
        for target in targets:
            incoming[target].append(name)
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
        name: [ref.removeprefix(prefix) for ref in stands_for(schema) if ref.startswith(prefix)]
        for name, schema in schemas.items()
    }
    return sorted(cyclic(edges))


def dependencies_first(edges: Mapping[str, Collection[str]]) -> list[str]:
    seen: set[str] = set()
    return [name for start in edges for name in _post_order(start, edges, seen)]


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
