"""Values that would hold a server up. What they cost is in the benchmark; here they are counted."""

import random
import subprocess
import sys

import jsonschema
import pytest
from actionspec.schema import costs, explain
from actionspec.schema.explain import Reporter
from actionspec.schema.messages import TOO_COSTLY, TOO_LARGE
from actionspec.schema.node import SchemaNode

SLUG = r"^(?!-)([a-z0-9]+-?)+(?<!-)$"
NEAR_MISS = "a" * 40 + "!"


def issues(schema, value):
    part = SchemaNode(schema)
    assert not part.accepts(value)
    return [(issue["path"], issue["message"]) for issue in Reporter(part).issues(value)[0]]


def test_lists_of_large_numbers_are_judged_without_comparing_every_pair():
    # Pair by pair this takes hours, inside native code that only a limit on the process can stop.
    script = """
import resource
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from actionspec.schema.explain import Reporter
from actionspec.schema.node import SchemaNode
for numbers in [10**30 + n for n in range(50_000)], [[n * (2**61 - 1)] for n in range(50_000)]:
    assert SchemaNode({"uniqueItems": True}).accepts(numbers)
    assert SchemaNode({"items": {"not": {"enum": list(range(5_000))}}}).accepts(numbers)
short = SchemaNode({"uniqueItems": True, "maxItems": 20})
print(sorted(issue["message"] for issue in Reporter(short).issues(numbers + numbers[:1])[0]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert printed == "['must have at most 20 items', 'must not repeat an item']\n"


def test_equality_is_that_of_json_schema():
    atoms = [0, 1, 1.0, -0.0, 1.5, True, False, None, "1", "True", "a,b", 10**30, 10**30 + 1]
    draw = random.Random(1)

    def value(depth=2):
        kind = draw.randrange(4 if depth else 2)
        if kind < 2:
            return draw.choice(atoms)
        items = [value(depth - 1) for _ in range(draw.randrange(3))]
        return items if kind == 2 else dict(zip(draw.sample("ab", 2), items, strict=False))

    listed = {"enum": [*range(1, 12), 10**30, "a,b", [1], {"a": 1, "b": True}, {}]}
    for schema in ({"uniqueItems": True}, {"items": listed}):
        ours, theirs = SchemaNode(schema), jsonschema.Draft202012Validator(schema)
        lists = [[value(), value()] for _ in range(2000)]
        verdicts = [theirs.is_valid(each) for each in lists]
        assert [ours.accepts(each) for each in lists] == verdicts
        assert set(verdicts) == {True, False}


def test_a_large_enum_is_still_explained():
    [(_, message)] = issues({"enum": list(range(12))}, 12)
    assert message == "must be one of 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11"


@pytest.mark.parametrize(
    "schema",
    [
        {"items": {"pattern": SLUG}},
        {"items": {"not": {"pattern": SLUG}}},
        {"items": {"anyOf": [{"pattern": SLUG}, {"type": "string"}]}},
        {"contains": {"pattern": SLUG}},
    ],
)
def test_the_texts_of_one_request_share_a_budget_for_backtracking(schema, monkeypatch):
    matched, limited = [], costs._limited
    monkeypatch.setattr(costs, "_limited", lambda *key: matched.append(key) or limited(*key))
    assert issues(schema, [NEAR_MISS] * 5000)
    assert 0 < len(matched) < 1000


def test_keys_are_under_the_budget_too():
    schema = {"patternProperties": {SLUG: {"type": "integer"}}}
    assert SchemaNode(schema).accepts({"a-b": 1, "-": ""})
    found = issues(schema, {f"{NEAR_MISS}{n}": "" for n in range(5000)})
    assert {message for _, message in found} == {TOO_COSTLY}


def test_ordinary_texts_are_judged_however_many_and_long():
    assert SchemaNode({"items": {"pattern": SLUG}}).accepts([f"slug-{n}" for n in range(50_000)])
    assert SchemaNode({"pattern": r"^(?!\s*$)"}).accepts("word " * 800_000)
    assert SchemaNode({"pattern": r"^(?:(?!\.\.).)*$"}).accepts("a." * 7000)
    assert issues({"items": {"pattern": SLUG}}, ["ok", "-no"]) == [
        ([1], f"must match the pattern {SLUG}")
    ]


@pytest.mark.parametrize("pattern", [r"(?=.*\d)(?=.*x)", r"^(?:(?=.*x).)*$"])
def test_a_long_text_that_would_be_read_again_and_again_is_refused(pattern):
    assert issues({"pattern": pattern}, "a" * 1_000_000 + "x")[0][1] in (
        f"must match the pattern {pattern}, and took too long to check",
        TOO_COSTLY,
    )


def test_an_explanation_that_runs_out_of_time_says_how_far_it_got(monkeypatch):
    monkeypatch.setattr(explain, "_SECONDS_TO_EXPLAIN", -1)
    assert issues({"items": {"type": "string"}}, [1]) == [([], TOO_LARGE)]
