import random

import pytest

from actionspec_codegen.review.report.summary import witness_line
from support.versions import changes

INPUT = {
    "n": "integer",
    "price?": "decimal",
    "dry": {"type": "boolean", "default": False},
    "note?": "string | null",
}


def unless(input=INPUT, **conditions):
    return {"input": input, "approval": {"unless": conditions}}


def of_approval(old, new):
    return {c.rule.id: c.witness and c.witness.value for c in changes(old, new) if c.where == "access"}  # fmt: skip


@pytest.mark.parametrize(
    ("strict", "lenient", "proves"),
    [
        (unless(n={"maximum": 50}), unless(n={"maximum": 60}), lambda c: 50 < c["n"] <= 60),
        (unless(n=1, dry=True), unless(n=1), lambda c: c["n"] == 1 and not c.get("dry")),
        (unless(n=1), unless(n={"enum": [1, 7]}), lambda c: c["n"] == 7),
        (
            unless(price={"maximum": 9}),
            unless(price={"maximum": 10}),
            lambda c: 9 < float(c["price"]) <= 10,
        ),
        (
            unless(note={"maxLength": 1}),
            unless(note={"maxLength": 2}),
            lambda c: len(c["note"]) == 2,
        ),
        ({"input": INPUT, "approval": "always"}, unless(dry=True), lambda c: c["dry"]),
        (unless(dry=True), {"input": INPUT}, lambda c: not c.get("dry")),
        (
            unless(dry=True),
            unless(INPUT | {"dry": {"type": "boolean", "default": True}}, dry=True),
            lambda c: "dry" not in c,
        ),
    ],
)
def test_a_wider_unless_comes_with_a_call_that_no_longer_asks(strict, lenient, proves):
    for old, new, rule in ((strict, lenient, "weakened"), (lenient, strict, "added")):
        found = of_approval(old, new)
        assert list(found) == [f"approval-{rule}"]
        assert proves(found[f"approval-{rule}"])


def test_the_report_says_what_the_call_shows():
    (change,) = changes(unless(n={"maximum": 50}), unless(n={"maximum": 51}))
    assert change.message == "`approval.unless.n.maximum` went from `50` to `51`"
    assert witness_line(change) == ("asked before, runs unasked now", '{"n": 51}')


def test_another_spelling_of_the_same_calls_is_no_change():
    assert changes(unless(n={"maximum": 50}), unless(n={"exclusiveMaximum": 51})) == []
    assert changes(unless(price="1.5"), unless(price="1.50")) == []


def test_nothing_shows_that_a_handlers_function_asks_as_often():
    conditional = {"input": INPUT, "approval": "conditional"}
    for pair in ((conditional, unless(n=1)), (unless(n=1), conditional)):
        assert list(of_approval(*pair)) == ["approval-weakened"]


def test_no_widening_of_a_range_is_missed_or_made_up():
    draw = random.Random(0)
    for _ in range(25):
        ranges = [sorted(draw.sample(range(6), 2)) for _ in "ab"]
        was, now = (set(range(low, high + 1)) for low, high in ranges)
        found = of_approval(*(unless(n={"minimum": low, "maximum": high}) for low, high in ranges))
        for rule, calls in (("approval-weakened", now - was), ("approval-added", was - now)):
            assert found[rule]["n"] in calls if calls else rule not in found
