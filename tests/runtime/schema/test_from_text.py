import pytest
from actionspec.schema.from_text import from_text
from actionspec.schema.node import SchemaNode


@pytest.mark.parametrize(
    ("items", "text", "value"),
    [
        ("string", "bug", ["bug"]),
        ("string", "7", ["7"]),
        ("integer", "7", [7]),
        ("string", '["a", "b"]', ["a", "b"]),
        ("string", "a,b", "a,b"),
        ("string", '["a"', '["a"'),
    ],
)
def test_text_for_a_list_is_json_or_one_item_and_is_otherwise_left_to_be_refused(
    items, text, value
):
    assert from_text(text, SchemaNode({"type": "array", "items": {"type": items}})) == value
