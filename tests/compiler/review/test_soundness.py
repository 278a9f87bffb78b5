"""Random schemas, mutated, and judged by values that the diff had no hand in choosing."""

import copy
import itertools
import os
import random

import pytest
from actionspec.schema.samples.patterns import search
from actionspec.schema.samples.values import samples
from actionspec.schema.validate import validator
from actionspec.schema.walk import descendants

from actionspec_codegen.review.diff.schema_changes import schema_changes

ROUNDS = int(os.environ.get("ROUNDS", "150"))
NAMES = ["a", "b", "c", "ab"]
SCALARS = [None, True, False, -1, 0, 1, 2, 3, 4, 6, 0.5, 2.5, "", "a", "b", "ab", "abc", "1", "a1"]
SCALARS += ["2026-01-01", "a@example.com"]
PATTERNS = ["^a", "b$", "^[ab]+$", r"\d", "^(a|ab)$", "^.{2}", "^(?!a)", "a*"]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
OF_TYPE = {kind: list(filter(validator({"type": kind}).is_valid, SCALARS)) for kind in TYPES}


def some(rng, items, most=3):
    return rng.sample(items, rng.randint(1, most))


def keyword(rng, depth, kind):
    """One more keyword for a schema of this kind."""

    def inner():
        return schema(rng, depth - 1)

    def beside():
        return keyword(rng, depth - 1, kind) if depth > 0 else {}

    def count():
        return rng.randint(0, 3)

    own = {
        "string": {
            **dict.fromkeys(["minLength", "maxLength"], count),
            "pattern": lambda: rng.choice(PATTERNS),
            "format": lambda: rng.choice(["date", "email", "unknown"]),
        },
        "number": {
            **dict.fromkeys(
                ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
                lambda: rng.choice([0, 1, 2, 2.5, 4]),
            ),
            "multipleOf": lambda: rng.choice([0.5, 1, 2, 3]),
        },
        "array": {
            **dict.fromkeys(["minItems", "maxItems", "maxContains"], count),
            **dict.fromkeys(["items", "contains", "unevaluatedItems"], inner),
            "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
            "uniqueItems": lambda: rng.random() < 0.8,
        },
        "object": {
            **dict.fromkeys(["minProperties", "maxProperties"], count),
            **dict.fromkeys(["additionalProperties", "unevaluatedProperties"], inner),
            "properties": lambda: {name: inner() for name in some(rng, NAMES)},
            "required": lambda: some(rng, NAMES, 2),
            "patternProperties": lambda: {rng.choice(PATTERNS): inner()},
            "propertyNames": lambda: rng.choice([{"enum": some(rng, NAMES)}, {"maxLength": 1}]),
            "dependentRequired": lambda: {rng.choice(NAMES): some(rng, NAMES, 2)},
            "dependentSchemas": lambda: {rng.choice(NAMES): beside()},
        },
    }.get("number" if kind == "integer" else kind)
    if own and rng.random() < 0.8:
        name = rng.choice(list(own))
        return {name: own[name]()}
    name = rng.choice(["enum", "type", "not", "if", "anyOf", "oneOf", "allOf"])
    if name == "if":
        return {"if": beside(), rng.choice(["then", "else"]): beside()}
    simple = {"enum": some(rng, SCALARS), "type": some(rng, TYPES), "not": beside()}
    return {name: simple[name] if name in simple else [beside(), beside()]}


def schema(rng, depth):
    roll = rng.random()
    if roll < 0.08:
        return rng.choice([True, False])
    if roll < 0.16 and depth < 2:
        return {"$ref": "#/$defs/T"}
    if roll < 0.36 and depth > 0:
        members = [schema(rng, depth - 1) for _ in range(rng.randint(2, 3))]
        return {rng.choice(["anyOf", "anyOf", "oneOf"]): members}
    if roll < 0.44 and depth > 0:
        return {"anyOf": [record(rng, depth, tag) for tag in some(rng, NAMES)]}
    kind = rng.choice(TYPES if depth > 0 else TYPES[:5])
    made = record(rng, depth) if kind == "object" else {"type": kind}
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        made |= keyword(rng, depth, kind)
    return made


def record(rng, depth, tag=None):
    fields = {name: schema(rng, depth - 1) for name in some(rng, NAMES)}
    made = {"type": "object", "properties": fields}
    made["required"] = [name for name in fields if rng.random() < 0.3]
    if tag:
        fields["a"] = {"enum": [tag]}
        made["required"] = sorted({"a", *made["required"]})
    return made | ({"additionalProperties": False} if rng.random() < 0.7 else {})


def mutated(rng, old):
    new = copy.deepcopy(old)
    for _ in range(rng.choice([1, 1, 2])):
        path, target = rng.choice(list(descendants(new)))
        keys = [key for key in target if key != "$defs" and (path or key != "type")]
        roll = rng.random()
        if roll < 0.25 and keys and path != ("$defs", "T"):
            del target[rng.choice(keys)]
        elif roll < 0.5 and (lists := [k for k in keys if isinstance(target[k], list | dict)]):
            held = target[rng.choice(lists)]
            if len(held) > 1:
                del held[rng.choice(list(held)) if isinstance(held, dict) else -1]
        else:
            kind = target.get("type")
            target |= keyword(rng, 1, kind if isinstance(kind, str) else rng.choice(TYPES))
    return new


def value(rng, guide, root, depth=3):
    """Led by the schema's shape, so that enough of them fit, but by none of its limits."""
    guide = guide if isinstance(guide, dict) else {}
    if "$ref" in guide:
        guide = root["$defs"]["T"]
    if (members := guide.get("anyOf") or guide.get("oneOf")) and "type" not in guide:
        return value(rng, rng.choice(members), root, depth)
    if "enum" in guide:
        return rng.choice(guide["enum"])
    kind = guide.get("type", TYPES)
    kind = kind if isinstance(kind, str) else rng.choice(kind)
    if kind == "array" and depth:
        return [value(rng, guide.get("items"), root, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == "object" and depth:
        fields = guide.get("properties", {})
        names = [n for n in [*NAMES, "z"] if rng.random() < (0.4 if n in fields else 0.1)]
        names += guide.get("required", [])
        return {name: value(rng, fields.get(name), root, depth - 1) for name in names}
    return rng.choice(OF_TYPE[kind] or [None])


def pairs(seed):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        old = record(rng, 3) | {"$defs": {"T": record(rng, 2)}}
        new = mutated(rng, old)
        yield (rng, old, new) if rng.random() < 0.5 else (rng, new, old)


def only_in(rng, left, right):
    fits, refused = validator(left).is_valid, validator(right).is_valid
    tried = itertools.chain(
        (value(rng, left, left) for _ in range(100)), itertools.islice(samples(left), 100)
    )
    return next(([v] for v in tried if fits(v) and not refused(v)), None)


@pytest.mark.parametrize("role", ["input", "output"])
@pytest.mark.parametrize("seed", range(3))
def test_a_change_that_some_value_shows_is_never_called_safe(role, seed):
    shown = witnessed = harmless = proved = 0
    for rng, old, new in pairs(f"{role}{seed}"):
        left, right = (old, new) if role == "input" else (new, old)
        findings = schema_changes(role, old, new)
        for finding in (finding for finding in findings if finding.witness):
            assert validator(left).is_valid(finding.witness.value), (old, new, finding)
            assert not validator(right).is_valid(finding.witness.value), (old, new, finding)
        # These two are also said of a field that was only declared, which no value shows.
        quiet = ("input-field-ignored", "output-field-added")
        raised = [finding for finding in findings if finding.rule.level != "safe"]
        alarms = [finding for finding in raised if finding.witness or finding.rule.id not in quiet]
        if counterexample := only_in(rng, left, right):
            assert alarms, (old, new, counterexample)
            shown += 1
            witnessed += any(finding.witness for finding in findings)
        else:
            harmless += 1
            proved += not any(finding.rule.id == "undecided" for finding in findings)
    # Calling everything undecided would be sound too.
    assert shown > ROUNDS / 10
    assert witnessed > shown * 0.9
    assert proved > harmless * 0.95


def pattern(rng, depth=2):
    if depth and rng.random() < 0.6:
        joint = rng.choice(["", "", "|"])
        made = f"({pattern(rng, depth - 1)}{joint}{pattern(rng, depth - 1)})"
    elif rng.random() < 0.15:
        return rng.choice("^$")
    else:
        made = rng.choice(["a", "b", ".", "[ab]", "[^a]", r"\d", r"\w", r"\s", r"\S", "[a-é]"])
    return made + rng.choice(["", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])


def test_patterns_are_compared_as_the_validator_reads_them():
    rng = random.Random(0)
    letters = "ab1 \né\u2028"
    texts = ["".join(t) for size in range(4) for t in itertools.product(letters, repeat=size)]
    proofs = 0
    for _ in range(ROUNDS * 2):
        old, new = (rng.choice(["{}", "^{}$"]).format(pattern(rng)) for _ in range(2))
        fits = validator({"pattern": old, "not": {"pattern": new}}).is_valid
        found = search((old,), (new,), 0, 100)
        assert found.exact
        assert not any(map(fits, texts)) if found.text is None else fits(found.text), (old, new)
        proofs += found.text is None
    assert proofs > ROUNDS / 10
