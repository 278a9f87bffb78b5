"""Finding the parts of a value that its schema marks as secret."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..redaction import MASK
from .node import Nodes, SchemaNode
from .rewrite import Rewriter
from .walk import Subschema, descendants, is_secret

_MIN_KEY = 4
"""A shorter key, such as `id`, is far more likely to be a word than a secret."""


def has_secrets(schema: Subschema) -> bool:
    """Whether a schema that stands alone marks any value as secret."""
    return any(is_secret(inner) for _, inner in descendants(schema))


def schema_literals(root: SchemaNode) -> set[Any]:
    """The keys and values that a schema spells out, which reveal nothing if a secret equals one."""
    parts = [root.at(*path) for path, _ in descendants(root.schema)]
    stated = [word for part in parts for word in (*part.fields, *(part.constants or ()))]
    return {word for word in stated if not isinstance(word, dict | list)}


def redact_fields(node: SchemaNode, value: Any) -> Any:
    """The value with `MASK` in place of each secret. It need not fit the schema."""
    return _Redactor(lambda secret: MASK).rewrite((node,), value)


def secret_texts(node: SchemaNode, value: Any, *, map_keys: bool = False) -> set[str]:
    """Each string and number inside the value's secrets, as text.

    With `map_keys`, also each key in them that the schema does not declare.
    """
    found: set[str] = set()

    def collect(secret: Any) -> None:
        if isinstance(secret, dict):
            if map_keys:
                found.update(k for k in secret.keys() - node.all_field_names if len(k) >= _MIN_KEY)
            secret = list(secret.values())
        if isinstance(secret, list):
            for item in secret:
                collect(item)
        elif secret is not None and not isinstance(secret, bool):
            found.add(str(secret))

    _Redactor(collect).rewrite((node,), value)
    return found - {""}


class _Redactor(Rewriter):
    """Follows every subschema that may describe a value. Where that is in doubt, it counts."""

    def __init__(self, replace: Callable[[Any], Any]) -> None:
        super().__init__()
        self._replace = replace

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not (nodes := tuple([node for node in nodes if node.reaches_secret])):
            return value
        if any(is_secret(node.schema) for node in self.applicable(nodes, value)):
            return self._replace(value)
        return super().rewrite(nodes, value)

    def conjuncts(self, node: SchemaNode) -> Iterable[SchemaNode]:
        return [*node.conjuncts, *node.conditionals]

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        return [member for member in members if member.accepts(value)] or members

    def of_key(self, nodes: Nodes, key: str) -> Nodes:
        return super().of_key(nodes, key) or _at(nodes, "unevaluatedProperties")

    def of_item(self, nodes: Nodes, index: int) -> Nodes:
        own = super().of_item(nodes, index) or _at(nodes, "unevaluatedItems")
        return own + _at(nodes, "contains")


def _at(nodes: Nodes, keyword: str) -> Nodes:
    return tuple(node.at(keyword) for node in nodes if keyword in node.schema)
