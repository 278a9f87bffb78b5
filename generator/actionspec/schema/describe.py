"""An input schema's constraints and variants as sentences, for a model that is not shown them."""

from collections.abc import Iterator

from .. import jsontext
from .decimals import BOUNDS, DECIMAL, is_decimal
from .messages import constraint, rule
from .node import SchemaNode
from .unions import tags

_QUOTED = {"not", "if", "then", "else", "contains", "minContains", "maxContains", "prefixItems"}
_QUOTED |= {"dependentRequired", "dependentSchemas", "patternProperties", "propertyNames"}
"""The keywords that have no short wording, and are quoted as JSON Schema."""


def describe(root: SchemaNode) -> list[str]:
    """One sentence for each place in the input that has a rule beyond its type."""
    return list(dict.fromkeys(_Describer().sentences(root, "")))


class _Describer:
    def __init__(self) -> None:
        self._first_paths: dict[SchemaNode, str] = {}

    def sentences(self, node: SchemaNode, path: str, condition: str = "") -> Iterator[str]:
        subject = f"`{path}`" if path else "The input"
        if node in self._first_paths:
            first = self._first_paths[node]
            yield f"{subject} has the rules of {f'`{first}`' if first else 'the input'}."
            return
        self._first_paths[node] = path
        if rules := list(_rules(node)):
            yield f"{subject} {', and '.join(rules)}{condition}."
        if node.fields and node.members:
            yield from self._variants(node, path)
            return
        for inner in node.conjuncts:
            yield from self.sentences(inner, path, condition)
        for union in node.unions:
            is_choice = sum(member.types != {"null"} for member in union) > 1
            for member in union:
                own = _condition(member) or _type_condition(member, path) if is_choice else ""
                yield from self.sentences(member, path, own or condition)
        for name, field in node.fields.items():
            yield from self.sentences(field, _join(path, name), condition)
        if node.items:
            yield from self.sentences(node.items, f"{path}[]", condition)
        if node.rest and not node.rest.refuses_all:
            yield from self.sentences(node.rest, _join(path, "*"), condition)

    def _variants(self, union: SchemaNode, path: str) -> Iterator[str]:
        """A union that is a whole input is published with the fields of all its members merged."""
        for number, member in enumerate(union.alternatives, 1):
            names = [name for name in member.fields if len(tags(member, name)) != 1]
            required = [f"`{name}`" for name in names if name in member.required]
            optional = [f"optionally `{name}`" for name in names if name not in member.required]
            fields = ", ".join([*required, *optional])
            wanted = f"send {fields}, and no other field" if fields else "send no other field"
            yield f"Variant {number} of {len(union.alternatives)}{_condition(member)}: {wanted}."
        for member in union.alternatives:
            yield from self.sentences(member, path, _condition(member))


def _rules(node: SchemaNode) -> Iterator[str]:
    for keyword, value in node.schema.items():
        if keyword == "default":
            yield f"is {jsontext.dumps(value)} by default"
        elif keyword == DECIMAL and is_decimal(node.schema):
            yield from (rule(name, limit) for name, limit in value.items() if name in BOUNDS)
        elif keyword in _QUOTED and not (keyword == "dependentSchemas" and node.members):
            yield f"has the JSON Schema rule {jsontext.dumps({keyword: value})}"
        elif words := constraint(keyword, value):
            yield words


def _condition(member: SchemaNode) -> str:
    """The tag that selects a member of a union, if it has one."""
    for name in member.fields:
        if values := tags(member, name):
            return f" when `{name}` is {' or '.join(map(jsontext.dumps, values))}"
    return ""


def _type_condition(member: SchemaNode, path: str) -> str:
    kinds = " or ".join(sorted(member.types))
    return f" when `{path}` is of type {kinds}" if kinds and path else ""


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
