"""Which names lead to which, among names that refer to each other."""

from collections.abc import Collection, Iterable, Mapping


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
    incoming: dict[str, list[str]] = {}
    for name, mentioned in edges.items():
        for target in mentioned:
            incoming.setdefault(target, []).append(name)
    return reachable(targets, incoming)
