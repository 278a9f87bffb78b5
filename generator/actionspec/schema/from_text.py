"""A value that arrives as text, such as a flag, a header or a URI variable, as its field's type."""

from typing import Any

from .. import jsontext
from .node import SchemaNode


def from_text(text: str, node: SchemaNode) -> Any:
    """Text stays text where the field takes nothing else, and anything else is read as JSON.

    For a list, text that is not a JSON list is the only item. With a comma in it, it may as well
    be several, so it stays text. The value is not validated here, so that a wrong one gets the same
    error as on any surface.
    """
    kinds = kinds_of(node)
    if kinds - {"null"} == {"string"}:
        return text
    try:
        parsed = jsontext.loads(text)
    except (ValueError, TypeError):
        parsed = text
    is_one_item = parsed is not None and text.lstrip()[:1] not in ("", "[") and "," not in text
    if is_one_item and (items := items_of(node)):
        return [from_text(text, items)]
    is_text = isinstance(parsed, str) or parsed is None or not node.accepts(parsed)
    return text if "string" in kinds and is_text else parsed


def kinds_of(node: SchemaNode) -> set[str]:
    """The JSON types of a schema's members, with `any` for a member that states none."""
    return {kind for member in node.alternatives for kind in member.types or ["any"]}


def items_of(node: SchemaNode) -> SchemaNode | None:
    """The schema of the items, if a schema takes one kind of list and nothing else but null."""
    members = [member for member in node.alternatives if member.types != {"null"}]
    return members[0].items if len(members) == 1 and kinds_of(node) <= {"array", "null"} else None
