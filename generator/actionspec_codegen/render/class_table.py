"""The table that tells the runtime which class each member of a union has.

`actionspec.models.classes` reads it, and describes its entries.
"""

from collections.abc import Collection, Iterator, Mapping

from actionspec.models.classes import Entry

from ..graph import reachable, reaching


def class_table(
    aliases: Mapping[str, Entry], places: Mapping[str, Entry], models: Collection[str]
) -> dict[str, Entry]:
    """The entries of those aliases and places whose annotation does not tell the class.

    In what it is given, a dict stands for any list or object that is not a model.
    """
    entries = {**aliases, **places}
    nodes = {key: list(_nodes(entry)) for key, entry in entries.items() if entry is not None}
    names = {key: [n for n in own if isinstance(n, str)] for key, own in nodes.items()}
    with_model = reaching(models, names)
    containers = [key for key, own in nodes.items() if any(isinstance(n, dict) for n in own)]
    with_container = reaching([*models, *containers], names)

    def has_model(entry: Entry) -> bool:
        return any(node in with_model for node in _nodes(entry) if isinstance(node, str))

    def has_container(entry: Entry) -> bool:
        return any(
            node in with_container if isinstance(node, str) else isinstance(node, dict)
            for node in _nodes(entry)
        )

    def is_ambiguous(node: Entry) -> bool:
        return isinstance(node, list) and sum(map(has_container, node)) > 1 and has_model(node)

    def pruned(entry: Entry) -> Entry:
        if not has_model(entry):
            return None
        if isinstance(entry, dict):
            return {step: pruned(inner) for step, inner in entry.items()}
        return list(map(pruned, entry)) if isinstance(entry, list) else entry

    ambiguous = reaching([key for key, own in nodes.items() if any(map(is_ambiguous, own))], names)
    edges = {k: [n for n in own if n in names and n in with_model] for k, own in names.items()}
    return {key: pruned(entries[key]) for key in sorted(reachable(ambiguous, edges))}


def _nodes(entry: Entry) -> Iterator[Entry]:
    yield entry
    if isinstance(entry, list | dict):
        for inner in entry.values() if isinstance(entry, dict) else entry:
            yield from _nodes(inner)
