"""A diff goes by meaning: spelling is no change, one edit is one change, and so is one id."""

import json

import pytest

from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.sides import Side
from support.versions import A, B, C, changes


def tree(name="Tree", **more):
    fields = {"label": "string", "children": f"list<{name}>"} | more
    return {"types": {name: {"fields": fields}}, "input": name, "success": {"top": name}}


def raw(schema):
    return {"input": {"a": {"schema": schema}}, "success": {"a": {"schema": schema}}}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


STRING, NULL = {"type": "string"}, {"type": "null"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (tree(), tree("Node")),
        (
            {"input": {"a": {"enum": ["x", "y"]}}},
            {"input": {"a": "E"}, "types": {"E": {"enum": ["y", "x"]}}},
        ),
        ({"input": {"a": "string", "b": "null"}}, {"input": {"b": "null", "a": "string"}}),
        (
            {"success": {"a": "string | null"}},
            {"success": {"a": {"type": "string", "nullable": True}}},
        ),
        ({"input": {"a": {"union": [A, B]}}}, {"input": {"a": {"by": "kind", "union": [B, A]}}}),
        ({"input": {"a": "number"}}, {"input": {"a": "integer | number"}}),
        ({}, {"destructive": True, "server": {"version": "2.0.0"}}),
        (
            raw({"anyOf": [STRING | {"description": "A."}, NULL]}),
            raw({"type": ["null", "string"], "description": "A."}),
        ),
        (raw({"oneOf": [STRING, NULL]}), raw({"anyOf": [NULL, {"anyOf": [STRING]}]})),
        (raw({"enum": ["a", "b"]}), raw({"oneOf": [{"const": "a"}, {"const": "b"}]})),
        (raw({"type": "integer", "minimum": 1}), raw({"type": "integer", "exclusiveMinimum": 0})),
        (raw({"type": "integer", "minimum": 1, "maximum": 2}), raw({"enum": [1, 2]})),
        (raw(STRING | {"pattern": "^[0-9]+$"}), raw(STRING | {"pattern": r"^\d\d*$"})),
        (raw(record(a=STRING, b=NULL)), raw({"allOf": [record(a=STRING), record(b=NULL)]})),
        (raw(record(a={"enum": [1, 2]})), raw({"oneOf": [record(a={"const": n}) for n in (1, 2)]})),
        (raw({"items": STRING}), raw({"items": STRING, "unevaluatedItems": False})),
        (raw({"unevaluatedItems": STRING}), raw({"unevaluatedItems": {"allOf": [STRING]}})),
        (raw(STRING), raw({"$ref": "#s", "$defs": {"s": STRING | {"$anchor": "s"}}})),
    ],
    ids=json.dumps,
)
def test_another_spelling_is_no_change(old, new):
    assert changes(old, new) == changes(new, old) == []


NUMBER, FLAG = {"type": "number"}, {"type": "boolean"}
OPTIONAL = record(a=STRING) | {"required": [], "additionalProperties": False}
COVERED = [
    (record(a={"type": ["string", "null"]}), [record(a=STRING), record(a=NULL)]),
    (STRING, [STRING | {"maxLength": 3}, STRING | {"minLength": 2}]),
    (NUMBER, [NUMBER | {"exclusiveMaximum": 0}, NUMBER | {"minimum": 0}]),
    (
        NUMBER,
        [NUMBER | {"maximum": 0}, NUMBER | {"minimum": 9}, NUMBER | {"minimum": 0, "maximum": 9}],
    ),
    (OPTIONAL, [OPTIONAL | {"required": ["a"]}, OPTIONAL | {"not": {"required": ["a"]}}]),
    (
        record(a=FLAG, b=FLAG),
        [record(a={"const": a}, b={"const": b}) for a in (True, False) for b in (True, False)],
    ),
]


@pytest.mark.parametrize(("whole", "members"), COVERED, ids=json.dumps)
def test_a_union_whose_members_only_together_cover_a_type_is_no_change(whole, members):
    one, union = raw(whole), raw({"anyOf": members})
    assert changes(one, union) == changes(union, one) == []


@pytest.mark.parametrize(("whole", "members"), COVERED, ids=json.dumps)
def test_a_union_that_leaves_out_a_part_of_a_type_breaks_calls(whole, members):
    found = changes(raw(whole), raw({"anyOf": [*members[:-1], members[0] | {"title": "Again"}]}))
    assert any(change.rule.level == "breaking" and change.witness for change in found)


def test_a_type_that_holds_itself_is_split_only_once():
    def chain(*kinds):
        link = {"$ref": "#/$defs/Link"}
        members = [record(a={"type": kind}, next=link) | {"required": ["a"]} for kind in kinds]
        return raw({"$defs": {"Link": {"anyOf": members}}} | link)

    found = changes(chain(["string", "null", "number"]), chain("string", "null"))
    assert any(change.rule.level == "breaking" and change.witness for change in found)


def test_an_edit_inside_a_recursive_type_is_told_once():
    found = changes(tree(), tree(label={"type": "string", "maxLength": 3}))
    assert [(change.rule.id, change.path) for change in found] == [
        ("input-limit-tightened", "label"),
        ("output-limit-tightened", "top.label"),
    ]
    assert found[0].witness.value == {"label": "xxxx", "children": []}


def test_like_edits_in_and_beside_a_recursive_type_are_two_changes():
    def both(kind):
        return {"types": tree(label=kind)["types"], "input": {"label": kind, "top": "Tree"}}

    assert [c.path for c in changes(both("string"), both("integer"))] == ["label", "top.label"]


def test_many_types_that_refer_to_each_other_give_one_change():
    def language(number):
        types = {
            f"Op{n}": {"fields": {"op": {"enum": [f"op{n}"]}, "left": "Expr", "right?": "Expr"}}
            for n in range(20)
        }
        types["Leaf"] = {"fields": {"op": {"enum": ["leaf"]}, "value": number}}
        return {"types": types | {"Expr": {"union": list(types)}}, "input": {"e": "Expr"}}

    (change,) = changes(language("number"), language("integer"))
    assert change.witness.value == {"e": {"op": "leaf", "value": 1.5}}


def test_an_edit_shared_by_a_unions_members_is_one_change():
    def union(kind):
        members = [{"fields": member["fields"] | {"id": kind}} for member in (A, B)]
        return {"input": "U", "types": {"U": {"by": "kind", "union": members}}}

    (change,) = changes(union("string"), union("integer"))
    assert (change.rule.id, change.path) == ("input-type-changed", "id")


def test_an_output_variant_that_takes_anothers_place_is_a_break():
    old, new = ({"success": {"a": {"union": [A, other]}}} for other in (B, C))
    assert [change.rule.id for change in changes(old, new)] == [
        "output-type-changed",
        "output-variant-removed",
    ]


def test_an_output_that_may_now_lack_both_of_two_fields_is_a_break():
    fields = {"type": "object", "properties": {"x": STRING, "y": STRING}}
    either = fields | {"anyOf": [{"required": ["x"]}, {"required": ["y"]}]}
    found = changes(raw(either), raw(fields))
    assert [change.rule.id for change in found] == ["output-field-optional", "input-field-optional"]


def test_a_break_still_fails_where_no_arguments_can_be_made():
    hard = {"code": {"type": "string", "pattern": r"^(\d\d\d)-\1$"}}
    (change,) = changes({"input": hard | {"a?": "string"}}, {"input": hard})
    assert (change.rule.level, change.witness) == ("breaking", None)


def test_a_dynamic_reference_is_never_called_safe():
    def dynamic(most):
        return raw({"$dynamicAnchor": "a", "maxItems": most, "items": {"$dynamicRef": "#a"}})

    assert {change.rule.id for change in changes(dynamic(2), dynamic(1))} == {"undecided"}


def test_a_field_that_becomes_an_ignored_argument_breaks_no_call():
    found = changes({"input": {"x?": "string"}}, {"server": {"ignoreArguments": ["x"]}})
    assert {change.rule.level for change in found} == {"caution"}


def limit(maximum, **more):
    return {"input": {"n": {"type": "integer", "maximum": maximum}} | more}


def test_an_id_covers_one_change_whatever_else_changes():
    (change,) = changes(limit(100), limit(50))
    crowded = changes(limit(100), limit(50, other="string") | {"description": "Do."})
    assert change.id in [each.id for each in crowded]
    # Users keep ids in a committed file, so no release may compute another.
    assert change.id == "input-limit-tightened:f65572866d1a"


@pytest.mark.parametrize(
    ("old", "news"),
    [
        (limit(100), [limit(50), limit(40)]),
        (
            {"input": {"a": "string"}},
            [{"input": {"a": kind}} for kind in ("integer", "number", A, B)],
        ),
        ({}, [{"input": {"a": kind}} for kind in ("integer", "string")]),
        ({}, [{"caller": {"scopes": [scope]}} for scope in "ab"]),
        ({"rateLimit": "1/day"}, [{"rateLimit": "2/day"}, {"rateLimit": "3/day"}, {}]),
        (
            {"input": {"a": {"enum": [1, 2, 3]}}},
            [{"input": {"a": {"enum": e}}} for e in ([1], [1, 2])],
        ),
    ],
)
def test_a_different_new_value_is_a_different_id(old, news):
    assert len({change.id for new in news for change in changes(old, new)}) == len(news)


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ({}, {"pattern": "(", "title": "T"}, {"undecided", "hint-changed"}),
        ({"pattern": "["}, {"pattern": "(", "title": "T"}, {"undecided", "hint-changed"}),
        ({"pattern": "("}, {"pattern": "(", "title": "T"}, {"hint-changed"}),
        (
            {"pattern": "(" + "a" * 300},
            {"pattern": "(" + "a" * 301, "title": "T"},
            {"undecided", "hint-changed"},
        ),
        (
            {"$ref": "#/$defs/X", "$defs": {"X": {}}},
            {"$ref": "#/$defs/X", "$defs": {"X": {"maxLength": 1}}, "title": "T"},
            {"undecided", "hint-changed"},
        ),
        ({"pattern": r"^[\w-.]+$"}, {"pattern": r"^[\w.-]+$"}, set()),
        ({"contentEncoding": "base64"}, {}, {"hint-changed"}),
    ],
)
def test_a_keyword_that_cannot_be_read_is_undecided_only_if_it_changed_and_may_judge(
    old, new, rules
):
    def side(field):
        return [Side("", [{"name": "act", "inputSchema": record(a=STRING | field)}])]

    assert {change.rule.id for change in diff(side(old), side(new), {}).findings} == rules


def test_an_edit_to_a_shared_type_has_one_id_whatever_its_uses_are_called():
    def version(most, *names):
        action = {"description": "Do.", "caller": "anyone", "readOnly": True}
        actions = {name: action | {"input": {f"{name}_count": "Limit"}} for name in names}
        return {"types": {"Limit": {"type": "integer", "maximum": most}}, "actions": actions}

    two, three = (changes(version(100, *names), version(50, *names)) for names in ("ab", "abc"))
    assert [change.action for change in three] == ["a", "b", "c"]
    # An acceptance must not reach an action that the reviewer did not see.
    assert len({change.id for change in two}) == len({change.id for change in three}) == 1
    assert two[0].id != three[0].id
