"""Converting a model's arguments from a strict mode's forms back to the action's own schema."""

from itertools import chain
from typing import Any

from .. import jsontext
from ..schema.node import Nodes, SchemaNode, json_type
from ..schema.rewrite import Rewriter
from ..schema.unions import tags
from .strict import AS_JSON, OMIT


def read_back(node: SchemaNode, value: Any) -> Any:
    """Undo a strict mode's forms: parse `_json`, and drop `_omit` and nulls that mean absent."""
    return _Reader().rewrite((node,), value)


class _Reader(Rewriter):
    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not nodes or not isinstance(value, dict | list):
            return value
        members = nodes[0].alternatives
        if _carries(value, AS_JSON, members) and isinstance(value, dict):
            try:
                return jsontext.loads(value[AS_JSON])
            except (ValueError, TypeError):
                return value[AS_JSON]
        if members == [nodes[0]]:
            return super().rewrite(nodes, value)
        readings = {m: self.rewrite((m,), _without_others(nodes[0], m, value)) for m in members}
        fitting = (reading for member, reading in readings.items() if member.accepts(reading))
        tagged = (reading for member, reading in readings.items() if _tags_agree(member, value))
        return next(chain(fitting, tagged), value)

    def applicable(self, nodes: Nodes, value: Any) -> Nodes:
        # A strict mode is shown only an object's own fields.
        return nodes

    def keeps(self, nodes: Nodes, key: str, inner: Nodes, item: Any) -> bool:
        field = nodes[0].fields.get(key)
        return field is None or key in nodes[0].required or not _left_out(field, item)


def _without_others(union: SchemaNode, member: SchemaNode, value: Any) -> Any:
    """In a merged root, the fields of the other members have to be sent too."""
    if not (union.fields and isinstance(value, dict)):
        return value
    others = union.fields.keys() - member.fields.keys()
    return {k: v for k, v in value.items() if k not in others or v not in (None, {OMIT: True})}


def _carries(value: Any, key: str, members: list[SchemaNode]) -> bool:
    """Whether the value is an object of this key alone, and no member has a field of that name."""
    return (
        isinstance(value, dict)
        and value.keys() == {key}
        and not any(key in m.fields for m in members)
    )


def _left_out(field: SchemaNode, value: Any) -> bool:
    return not field.accepts(None) if value is None else _carries(value, OMIT, field.alternatives)


def _tags_agree(member: SchemaNode, value: Any) -> bool:
    """Whether an invalid value was meant as this member, whose errors are then the ones to show."""
    if not isinstance(value, dict):
        return json_type(value) in member.types
    tagged = (name for name in value if len(tags(member, name)) == 1)
    return bool(member.fields) and all(member.fields[name].accepts(value[name]) for name in tagged)
