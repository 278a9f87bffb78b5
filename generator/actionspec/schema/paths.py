"""Dotted paths into JSON, such as `items.metadata.name`, for `omit` and `_fields`.

A path passes through lists, and a key may have dots of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

from .. import jsontext
from .node import Nodes, SchemaNode
from .rewrite import Rewriter
from .unions import candidates
from .walk import is_closed

Paths: TypeAlias = frozenset[str]


def below(paths: Paths, key: str) -> Paths:
    """What is left of the paths that lead through this key."""
    start = key + "."
    return frozenset(path.removeprefix(start) for path in paths if path.startswith(start))


def overlaps(paths: Paths, path: str) -> bool:
    """Whether `path` is one of these, inside one, or on the way to one."""
    return any(f"{path}.".startswith(f"{each}.") or each.startswith(f"{path}.") for each in paths)


def omitted(value: Any, paths: Paths) -> Any:
    """JSON without what these paths lead to."""
    inner = cache(below)

    def omit(value: Any, paths: Paths) -> Any:
        if paths and isinstance(value, dict):
            return {k: omit(item, inner(paths, k)) for k, item in value.items() if k not in paths}
        if paths and isinstance(value, list):
            return [omit(item, paths) for item in value]
        return value

    return omit(value, paths)


def selected(node: SchemaNode, value: Any, paths: Paths) -> Any:
    """A value that fits its schema, reduced to these paths and to what it needs to still fit."""
    result = _Selector(validates=False).select((node,), value, paths)
    if node.accepts(result):
        return result
    return _Selector(validates=True).select((node,), value, paths)


class _Selector(Rewriter):
    def __init__(self, *, validates: bool) -> None:
        """`validates` keeps a value whole if a rule such as `uniqueItems` refuses a part of it."""
        super().__init__()
        self._validates = validates
        self._below = cache(below)

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        return candidates(members, value)

    def select(self, nodes: Nodes, value: Any, paths: Paths) -> Any:
        if not isinstance(value, dict | list):
            return value
        inner = self.applicable(nodes, value)
        result: Any
        if isinstance(value, list):
            result = [self.select(self.of_item(inner, n), v, paths) for n, v in enumerate(value)]
        else:
            result, required = {}, {key for node in inner for key in node.required}
            for key, item in value.items():
                rest = self._below(paths, key)
                if key in paths:
                    result[key] = item
                elif key in required or (rest and isinstance(item, dict | list)):
                    result[key] = self.select(self.of_key(inner, key), item, rest)
        if self._validates and not all(node.accepts(result) for node in nodes):
            return value
        return result


def first_unknown(node: SchemaNode, path: str) -> tuple[str, list[str]] | None:
    """If no value can have this path: the part of it that can exist, and the fields there."""
    nodes, rest = [node], path
    while True:
        found = holders(nodes)
        if any(map(_takes_any_key, found)):
            return None
        names = list(dict.fromkeys(name for holder in found for name in holder.fields))
        if (key := _first_key(rest, names)) is None:
            return path.removesuffix(rest), names
        if key == rest:
            return None
        nodes = [holder.fields[key] for holder in found if key in holder.fields]
        rest = rest.removeprefix(key + ".")


def is_required(node: SchemaNode, path: str) -> bool:
    """Whether an object that holds the path's last key may need it."""
    found = holders([node])
    if any(path in holder.required for holder in found):
        return True
    fields = [field for holder in found for field in holder.fields.items()]
    return any(
        is_required(field, path.removeprefix(name + "."))
        for name, field in fields
        if path.startswith(name + ".")
    )


def _first_key(path: str, names: Iterable[str]) -> str | None:
    return max((n for n in names if f"{path}.".startswith(f"{n}.")), key=len, default=None)


def holders(nodes: Iterable[SchemaNode]) -> list[SchemaNode]:
    """Every schema that may apply to these values or, through lists, to their items."""
    found = list(dict.fromkeys(nodes))
    for node in found:
        found += [inner for inner in (*node.in_place, node.items) if inner and inner not in found]
    return found


def _takes_any_key(node: SchemaNode) -> bool:
    if node.in_place and not node.fields:
        return False
    is_open = "object" in node.types and not is_closed(node.schema)
    return not node.types or is_open or ("array" in node.types and node.items is None)


def largest_paths(value: Any, count: int) -> list[tuple[str, int]]:
    """The paths that hold the most bytes of JSON, each with that number, the largest first."""
    waiting: list[tuple[str, int, list[Any]]] = []
    found: list[tuple[str, int]] = []
    prefix, values = "", [value]
    while len(found) < count:
        by_key = defaultdict(list)
        for key, item in _entries(values):
            by_key[key].append(item)
        waiting += [(prefix + k, len(jsontext.dumps(v).encode()), v) for k, v in by_key.items()]
        if not waiting:
            break
        waiting.sort(key=lambda entry: entry[1])
        path, size, values = waiting.pop()
        found.append((path, size))
        prefix = path + "."
    return found


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        for item in value:
            yield from _entries(item)
