"""What a build refuses in `databases` and `sql`, and what it puts in the contract."""

import jsonschema_rs
import pytest
import yaml

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.spec.keys import editor_schema
from support.needs import ROOT
from support.project import spec_of

SPEC = """\
settings: {url: {type: string, secret: true}}
databases:
  shop: {engine: postgres, url: "{settings.url}"}
errors:
  Gone: {message: Gone., fields: {id: integer}}
actions:
  find:
    description: Find.
    caller: authenticated
    readOnly: true
    input: {id: integer, "note?": string}
    success: {rows: list<object>, "next?": string}
    errors: [Gone]
    sql:
      query: SELECT * FROM t WHERE id = {id} AND {note?}
      page: {by: [a  DESC, b asc], size: 10}
      result: {rows: "{rows}", next: "{next}"}
      errors: {none: Gone}
"""


def test_a_page_adds_a_cursor_and_its_keys_are_spelled_one_way():
    action = spec_of(SPEC).contract.actions["find"]
    assert list(action.input["properties"]) == ["id", "note", "cursor"]
    assert action.input["required"] == ["id"]
    assert action.sql.page.by == ("a desc", "b")


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("engine: postgres", "engine: postgresql", 3, "did you mean `postgres`?"),
        ("engine: postgres, ", "", 3, "has no `engine`"),
        ('"{settings.url}"', "postgresql://app:hunter2@db/shop", 3, "holds a password"),
        ('"{settings.url}"', "shop.db", 3, "not a postgresql:// URL"),
        ('"{settings.url}"', '"postgresql://db/{caller.id}"', 3, "put the caller in `set`"),
        ("{settings.url}", "{settings.uri}", 3, "did you mean `settings.url`?"),
        ("engine: postgres", "engine: sqlite, set: {a: b}", 3, "no parameters to set"),
        (
            "errors:\n  G",
            "  other: {engine: sqlite, url: x}\nerrors:\n  G",
            16,
            "several databases",
        ),
        ("      page", "      database: shap\n      page", 16, "did you mean `shop`?"),
        ("id = {id}", "id = {idd}", 15, "did you mean `id`?"),
        ("id = {id}", "id = 1", 15, "does not use the input field `id`"),
        ("id = {id}", "{id?}", 15, "always true"),
        ("id = {id}", "{id} = ANY('{1,2}')", 15, "double the braces"),
        ("id = {id}", "{id} = {caller.tenant}", 15, "tenant"),
        ("readOnly: true", "readOnly: false", 16, "repeat this action's writes"),
        ("size: 10", "size: 1001", 16, "from 1 to 1,000"),
        ("size: 10", 'size: "{note}"', 16, "always needs a size"),
        ("[a  DESC, b asc]", "[]", 16, "the list is empty"),
        ("{id: integer, ", "{id: integer, cursor: string, ", 16, "adds the input `cursor`"),
        (', next: "{next}"', "", 17, "need each other"),
        ('"next?"', "next", 17, "the last page has no"),
        ('rows: "{rows}"', 'rows: "{count}"', 17, "is an integer, and `rows` is not"),
        ('rows: "{rows}"', 'rows: "{items}"', 17, "is not one of"),
        ('rows: "{rows}", ', "", 17, "nothing fills `rows`"),
        ("none: Gone", "foreign_key: Gone", 18, "did you mean `foreignKey`?"),
        ("errors: [Gone]", "errors: []", 18, "does not list `Gone`"),
        ("fields: {id: integer}", "fields: {why: string}", 18, "nothing fills the error's field"),
    ],
)
def test_a_mistake_is_one_error_on_its_line(old, new, line, says):
    assert old in SPEC
    with pytest.raises(SpecError) as raised:
        spec_of(SPEC.replace(old, new))
    [problem] = raised.value.diagnostics
    assert problem.place.line == line
    assert says in f"{problem.message} {problem.fix}"


def test_a_public_action_cannot_use_a_database_that_is_set_for_the_caller():
    spec = SPEC.replace("authenticated", "anyone").replace(
        "postgres,", 'postgres, set: {a.b: "{caller.id}"},'
    )
    with pytest.raises(SpecError, match="needs the caller"):
        spec_of(spec)


def test_the_editor_takes_the_example_and_refuses_an_unknown_key():
    editor = jsonschema_rs.validator_for(editor_schema())
    assert editor.is_valid(yaml.safe_load((ROOT / "specs/shop/shop.yaml").read_text()))
    assert not editor.is_valid(yaml.safe_load(SPEC.replace("page:", "pages:")))
