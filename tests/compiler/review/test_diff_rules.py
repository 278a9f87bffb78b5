"""Each rule has a case, and each case is also run backwards."""

import json
import re

import pytest
from actionspec.contract import ServerInfo
from actionspec.schema.validate import validator

from actionspec_codegen.review import drift
from actionspec_codegen.review.diff import bindings, rules, schema_rules
from actionspec_codegen.review.diff.key_rules import KeyRules
from support.needs import ROOT
from support.versions import A, B, C, changes, document

LEVELS = dict(rules.RULES | schema_rules.RULES)
# Two field maps, the rule from the first to the second, and the rule back.
INPUTS = [
    ({"a?": "string"}, {}, "field-removed", "field-added"),
    ({"a": "string"}, {}, "field-removed", "field-required"),
    ({"a?": "string"}, {"a": "string"}, "field-required", "field-optional"),
    ({"userId": "string"}, {"user_id": "string"}, "field-renamed", "field-renamed"),
    ({"a": "string | null"}, {"a": "string"}, "type-changed", "type-widened"),
    ({"a": "number"}, {"a": "integer"}, "type-changed", "type-widened"),
    ({"a": "any"}, {"a": A}, "type-changed", "type-widened"),
    ({"a": "string"}, {"a": "integer"}, "type-changed", "type-changed"),
    ({"a": "list<map<string>>"}, {"a": "list<map<boolean>>"}, "type-changed", "type-changed"),
    ({"a": {"enum": ["x", "y"]}}, {"a": {"enum": ["x"]}}, "value-removed", "value-added"),
    ({"a": {"enum": [1]}}, {"a": {"enum": [True]}}, "value-removed", "value-removed"),
    ({"a": {"union": [A, B]}}, {"a": A}, "variant-removed", "variant-added"),
    ({"a": "string"}, {"a": "uuid"}, "type-changed", "type-widened"),
    (
        {"a": {"type": "string", "pattern": "^https://"}},
        {"a": {"type": "uri", "pattern": "^https://"}},
        "type-changed",
        "type-widened",
    ),
    (
        {"a": "list<integer> | list<string>"},
        {"a": {"union": ["list<integer>", {"type": "list<string>", "maxItems": 3}]}},
        "limit-tightened",
        "limit-loosened",
    ),
    ({"a": "string"}, {"a": {"enum": ["x"]}}, "limit-tightened", "limit-loosened"),
    ({"a": A | {"open": True}}, {"a": A}, "limit-tightened", "limit-loosened"),
    *(
        (
            {"a": {"type": kind} | wide},
            {"a": {"type": kind} | narrow},
            "limit-tightened",
            "limit-loosened",
        )
        for kind, wide, narrow in [
            ("integer", {"maximum": 100}, {"maximum": 50}),
            ("number", {"minimum": 0}, {"exclusiveMinimum": 0}),
            ("integer", {"multipleOf": 2}, {"multipleOf": 4}),
            ("string", {"maxLength": 10000}, {"maxLength": 5000}),
            ("string", {"pattern": "^[a-z/]+$"}, {"pattern": "^[a-z]+$"}),
            ("list<string>", {}, {"uniqueItems": True}),
            ("list<string>", {}, {"minItems": 1}),
            ("list<uuid>", {"uniqueItems": True}, {"uniqueItems": True, "maxItems": 9}),
            ("uuid", {}, {"pattern": "^.{19}[89ab]"}),
            ("email", {}, {"pattern": "^[a-z.]+@"}),
        ]
    ),
]
OUTPUTS = [
    ({"a": "string"}, {}, "field-removed", "field-added"),
    ({"a?": "string"}, {}, "field-removed", "field-added"),
    ({"a": "string"}, {"a?": "string"}, "field-optional", "field-required"),
    ({"userId": "string"}, {"user_id": "string"}, "field-renamed", "field-renamed"),
    ({"a": "string"}, {"a": "string | null"}, "type-changed", "type-narrowed"),
    ({"a": "integer"}, {"a": "number"}, "type-changed", "type-narrowed"),
    ({"a": A}, {"a": "object"}, "type-changed", "type-narrowed"),
    ({"a": "string"}, {"a": "integer"}, "type-changed", "type-changed"),
    ({"a": {"enum": ["x"]}}, {"a": {"enum": [1]}}, "type-changed", "type-changed"),
    ({"a": {"enum": ["x"]}}, {"a": {"enum": ["x", "y"]}}, "value-added", "value-removed"),
    ({"a": {"union": [A, B]}}, {"a": {"union": [A, B, C]}}, "variant-added", "variant-removed"),
    (
        {"a": "string | integer"},
        {"a": "string | integer | boolean"},
        "variant-added",
        "variant-removed",
    ),
    ({"a": "uuid"}, {"a": "string"}, "type-changed", "type-narrowed"),
    ({"a": "date"}, {"a": "datetime"}, "type-changed", "type-changed"),
    (
        {"a": {"type": "integer", "minimum": 0}},
        {"a": "integer"},
        "limit-loosened",
        "limit-tightened",
    ),
]
OTHER = {"description": "Other.", "caller": "anyone", "readOnly": True}
PUBLIC, READS, ASKS = {"caller": "anyone"}, {"readOnly": True}, {"approval": "always"}
TEXT = READS | {"success": "text"}
RESOURCE = TEXT | {"resource": "demo://all"}
KEYS, SMALL = {"input": {"a": "string", "b": "string"}}, {"server": {"maxResultBytes": 1000}}
SECRET = {"type": "string", "secret": True}
TENANT = {"server": {"tenant": "acme"}}


def approved_by(*scopes):
    return TENANT | {"approval": {"by": {"scopes": scopes}}}


CASES = [
    *(({"input": a}, {"input": b}, f"input-{to}", f"input-{fro}") for a, b, to, fro in INPUTS),
    *(
        (
            {"success": a | {"k": "null"}},
            {"success": b | {"k": "null"}},
            f"output-{to}",
            f"output-{fro}",
        )
        for a, b, to, fro in OUTPUTS
    ),
    *(
        ({"error": {"fields": a}}, {"error": {"fields": b}}, f"error-{to}", f"error-{fro}")
        for a, b, to, fro in OUTPUTS
    ),
    (
        {"input": {"o": {"fields": {"a?": "any", "b": "string"}, "open": True}}},
        {"input": {"o": {"fields": {"b": "string"}, "open": True}}},
        "input-field-ignored",
        "input-field-added",
    ),
    (
        {"input": "U", "types": {"U": {"by": "kind", "union": [A, B, C]}}},
        {"input": "U", "types": {"U": {"by": "kind", "union": [B, A]}}},
        "input-variant-removed",
        "input-variant-added",
    ),
    (
        {"input": {"a": {"type": "string", "pattern": "^(?!a)"}}},
        {"input": {"a": {"type": "string", "pattern": "^(?![a])"}}},
        "undecided",
        "undecided",
    ),
    (
        {"input": {"a": {"type": "integer", "default": 1}}},
        {"input": {"a": {"type": "integer", "default": 2}}},
        "default-changed",
        "default-changed",
    ),
    (
        {"input": {"a": "string"}},
        {"input": {"a": {"type": "string", "description": "A."}}},
        "description-changed",
        "description-changed",
    ),
    ({"success": "string"}, {}, "output-removed", "output-added"),
    ({"success": "image"}, {"success": "audio"}, "output-type-changed", "output-type-changed"),
    ({"actions": {"other": OTHER}}, {}, "action-removed", "action-added"),
    (
        {},
        {"actions": {"other": OTHER | {"readOnly": False}}},
        "public-write-added",
        "action-removed",
    ),
    ({"caller": "anyone"}, {"caller": {"scopes": ["a"]}}, "action-protected", "action-made-public"),
    ({}, {"caller": {"scopes": ["a"]}}, "scope-added", "scope-dropped"),
    (TENANT | ASKS, approved_by("a"), "approver-added", "approver-weakened"),
    (approved_by("a"), approved_by("a", "b"), "approver-added", "approver-weakened"),
    (TENANT, approved_by("a"), "approval-added", "approval-weakened"),
    ({}, {"approval": "conditional"}, "approval-added", "approval-weakened"),
    ({"approval": "conditional"}, {"approval": "always"}, "approval-added", "approval-weakened"),
    ({"rateLimit": "1/minute"}, {}, "rate-limit-weakened", "rate-limit-tightened"),
    (
        {"rateLimit": "1/second"},
        {"rateLimit": "60/minute"},
        "rate-limit-weakened",
        "rate-limit-tightened",
    ),
    (
        {"rateLimit": "9/hour"},
        {"rateLimit": "5/minute"},
        "rate-limit-weakened",
        "rate-limit-weakened",
    ),
    (
        {},
        {"actions": {"other": OTHER | {"readOnly": False, "caller": "authenticated"}}},
        "write-added",
        "action-removed",
    ),
    (
        {"actions": {"get_user": OTHER}},
        {"actions": {"fetch": OTHER}},
        "action-renamed",
        "action-renamed",
    ),
    ({}, {"readOnly": True}, "read-only-changed", "hint-more-careful"),
    (PUBLIC | READS, PUBLIC, "read-only-changed", "read-only-changed"),
    ({}, {"destructive": False}, "destructive-changed", "hint-more-careful"),
    ({"openWorld": False}, {"openWorld": True}, "open-world-added", "hint-changed"),
    (ASKS, ASKS | {"question": "Sure?"}, "question-changed", "question-changed"),
    (
        ASKS | {"question": "Sure?"},
        ASKS | {"question": {"from": "handler"}},
        "question-changed",
        "question-changed",
    ),
    (KEYS | {"idempotencyKey": "a"}, KEYS, "idempotency-key-dropped", "idempotency-key-added"),
    (
        KEYS | {"idempotencyKey": "a"},
        KEYS | {"idempotencyKey": "b"},
        "idempotency-key-dropped",
        "idempotency-key-dropped",
    ),
    ({}, {"deprecated": "Use another."}, "description-changed", "hint-changed"),
    (
        SMALL | {"success": "text"},
        SMALL | {"success": "text", "overflow": "tail"},
        "overflow-changed",
        "overflow-changed",
    ),
    ({}, {"maxResultBytes": 1000}, "result-limit-lowered", "result-limit-raised"),
    ({}, {"server": {"maxResultBytes": 1000}}, "result-limit-lowered", "result-limit-raised"),
    (SMALL | {"maxResultBytes": 2000}, SMALL, "result-limit-lowered", "result-limit-raised"),
    (RESOURCE, TEXT, "surface-removed", "surface-added"),
    (RESOURCE, TEXT | {"resource": "demo://other"}, "surface-removed", "surface-removed"),
    (RESOURCE, RESOURCE | {"tool": False}, "surface-removed", "surface-added"),
    (TEXT | {"prompt": True}, TEXT, "surface-removed", "surface-added"),
    ({}, {"task": True}, "task-changed", "task-changed"),
    ({"task": True}, {"task": "required"}, "task-required", "task-changed"),
    ({"server": {"listTools": "permitted"}}, {}, "tools-revealed", "tools-hidden"),
    ({"server": {"tenant": "{caller.claims.org}"}}, {}, "tenant-changed", "tenant-added"),
    ({"server": {"tenant": "acme"}}, {}, "tenant-changed", "tenant-named"),
    ({"server": {"repairArguments": True}}, {}, "repair-withdrawn", "repair-added"),
    ({}, {"server": {"search": True}}, "search-added", "search-removed"),
    ({"success": "string"}, {"success": "text"}, "output-type-changed", "output-type-changed"),
    (
        {"success": {"a": "text"}},
        {"success": {"a": "file"}},
        "output-type-changed",
        "output-type-changed",
    ),
    (
        {"settings": {"a": "string"}},
        {"settings": {"a?": "string"}},
        "settings-loosened",
        "settings-tightened",
    ),
    ({"settings": {"a?": "string"}}, {}, "settings-tightened", "settings-loosened"),
    *(
        ({key: {"a": hidden}}, {key: {"a": "string"}}, "secret-dropped", "secret-added")
        for key, hidden in [
            ("input", SECRET),
            ("success", SECRET),
            ("settings", SECRET),
        ]
    ),
    (
        {"input": {"a": "integer"}},
        {"input": {"a": {"type": "integer", "maximum": 2**53 - 1}}},
        "safe-integer-bounds",
        "safe-integer-bounds",
    ),
    ({"idempotent": True}, {}, "idempotent-withdrawn", "hint-changed"),
    ({}, {"timeout": 5}, "timeout-shortened", "timeout-lengthened"),
    ({}, {"description": "Do."}, "description-changed", "description-changed"),
    ({}, {"deprecated": True}, "hint-changed", "hint-changed"),
    ({}, {"error": {}}, "error-added", "error-removed"),
    ({"error": {}}, {"error": {}, "errors": ["Whoops"]}, "error-renamed", "error-renamed"),
    ({"error": {}}, {"error": {"status": 404}}, "error-status-changed", "error-status-changed"),
    ({"error": {}}, {"error": {"hint": "Wait."}}, "error-advice-changed", "error-advice-changed"),
    ({}, {"server": {"name": "other"}}, "server-renamed", "server-renamed"),
    ({}, {"server": {"extensions": {"a/b": {}}}}, "extensions-changed", "extensions-changed"),
    ({}, {"server": {"ignoreArguments": ["x"]}}, "argument-ignored", "argument-no-longer-ignored"),
]


@pytest.mark.parametrize(("old", "new", "forward", "backward"), CASES, ids=json.dumps)
def test_one_edit_is_one_change_and_undoing_it_is_its_mirror(old, new, forward, backward):
    for before, after, rule in ((old, new, forward), (new, old, backward)):
        (change,) = changes(before, after)
        assert change.rule == (rule, LEVELS[rule])
        if change.where == "input" and change.rule.level == "breaking" and "input" in before:
            was, now = (document(**keys).contract.actions["act"].input for keys in (before, after))
            assert validator(was).is_valid(change.witness.value)
            assert not validator(now).is_valid(change.witness.value)


def test_a_server_comes_with_its_actions_and_goes_in_one_line():
    assert [change.rule.id for change in changes(None, {})] == ["write-added", "server-added"]
    assert [change.rule for change in changes({}, None)] == [("server-removed", "breaking")]


def test_every_rule_has_a_case():
    covered = {rule for *_, forward, backward in CASES for rule in (forward, backward)}
    elsewhere = {"server-added", "server-removed", "package-renamed", "key-changed"}
    elsewhere |= {"input-root-changed", "text-added"}
    elsewhere |= {"action-renamed-with-alias", "alias-added", "alias-removed"}
    assert covered | elsewhere == LEVELS.keys()


@pytest.mark.parametrize("table", [rules.CONTRACT, rules.SERVER, rules.ACTION, rules.ERROR])
def test_every_field_of_the_contract_has_a_rule(table):
    assert table.without_a_rule == set()


def test_a_field_that_has_no_rule_is_a_caution():
    class Trial(ServerInfo):
        trial_key: int = 0

    old, new = (Trial(name="demo", version="1", trial_key=number) for number in (1, 2))
    (change,) = KeyRules(Trial).findings(old, new)
    assert change.rule == ("key-changed", "caution")
    assert change.message == "`trialKey` went from `1` to `2`"


@pytest.mark.parametrize(
    ("old", "new", "exposed"),
    [
        ({"fields": {"pin": SECRET}}, "object", ["a.pin"]),
        (SECRET, "string | integer", ["a"]),
        (SECRET | {"type": "list<string>"}, {"type": "list<string>", "maxItems": 9}, ["a"]),
        ({"type": "string", "format": "password"}, "string", ["a"]),
        ({"type": "string", "format": "password"}, SECRET, []),
        ({"fields": {"pin": SECRET}}, {"fields": {"pin": "string"}, "secret": True}, []),
        (
            {
                "union": [
                    {"fields": A["fields"] | {"v": SECRET}},
                    {"fields": B["fields"] | {"v": "string"}},
                ]
            },
            {
                "union": [
                    {"fields": A["fields"] | {"v": "string"}},
                    {"fields": B["fields"] | {"v": SECRET}},
                ]
            },
            ["a.v"],
        ),
        (
            {"union": [{"fields": A["fields"] | {"v": SECRET}}, B]},
            {
                "union": [
                    {"fields": A["fields"] | {"v": SECRET}},
                    {"fields": B["fields"] | {"v?": "string"}},
                ]
            },
            [],
        ),
    ],
)
def test_a_secret_that_is_dropped_shows_whatever_else_changes(old, new, exposed):
    found = changes({"input": {"a": old}}, {"input": {"a": new}})
    assert [change.path for change in found if change.rule.id == "secret-dropped"] == exposed


def test_a_renamed_action_is_still_compared():
    old, new = OTHER | {"caller": "authenticated"}, OTHER
    found = changes({"actions": {"getUser": old}}, {"actions": {"get_user": new}})
    assert [(change.rule.id, change.action) for change in found] == [
        ("action-renamed", "getUser"),
        ("action-made-public", "get_user"),
    ]


def test_the_manual_lists_every_rule_with_its_level():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    rows = re.findall(r"^\| (`.*?) \| (\w+) \|", pages, re.MULTILINE)
    listed = {id: level for ids, level in rows for id in re.findall("`(.*?)`", ids)}
    assert listed.items() >= LEVELS.items() | bindings.RULES | drift.RULES
