import pytest
from actionspec.models.settings import load_settings


def test_a_variable_of_the_wrong_form_is_told_how_to_write_it(monkeypatch):
    fields = {"debug": {"type": "boolean"}, "tags": {"type": "array", "items": {"type": "string"}}}
    monkeypatch.setenv("SHOP_DEBUG", "True")
    monkeypatch.setenv("SHOP_TAGS", "a,b")
    with pytest.raises(ValueError, match="not valid") as caught:
        load_settings({"type": "object", "properties": fields}, None, "shop")
    assert str(caught.value).splitlines()[1:] == [
        "  debug (SHOP_DEBUG) must be true or false, in lower case",
        '  tags (SHOP_TAGS) must be a JSON list, such as ["a", "b"]',
    ]
