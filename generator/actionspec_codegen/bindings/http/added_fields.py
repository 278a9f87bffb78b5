"""`_fields` and `_notes`, which an upstream's `selectFields` and `lenient` add to its actions."""

from actionspec.contract.upstreams import ADDED, FIELDS, NOTES
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import MEDIA, Schema, is_empty_object

from ...reading.scope import Scope
from ..protocol import AddedFields

_FIELDS: Schema = {
    "type": "array",
    "description": "Return only these paths of the result, such as `items.name`.",
    "items": {"type": "string", "maxLength": 500},
    "minItems": 1,
    "maxItems": 100,
}
_NOTES: Schema = {
    "type": "array",
    "description": "What was converted or left out.",
    "items": {"type": "string"},
    ADDED: True,
}


def added_fields(scope: Scope) -> AddedFields:
    upstream = scope.sections["upstreams"][scope.values["http"].upstream]
    success = scope.values.get("output")
    if success is None or is_empty_object(success) or not _has_structure(success):
        return AddedFields()
    selects = upstream.select_fields and scope.values["readOnly"]
    return AddedFields(
        input={FIELDS: _FIELDS} if selects else {},
        success={NOTES: _NOTES} if upstream.lenient else {},
        may_be_alone=upstream.lenient and not scope.values["readOnly"],
    )


def _has_structure(success: Schema) -> bool:
    return any(
        MEDIA not in member.schema and (not member.types or member.types & {"object", "array"})
        for member in SchemaNode(success).alternatives
    )
