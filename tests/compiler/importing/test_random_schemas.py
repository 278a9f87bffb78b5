"""Seeded schemas that nobody would write by hand, imported and compared with `jsonschema`."""

import json
import os
import random
from collections import Counter

import pytest
from actionspec import Caller
from actionspec.pipeline.calls import Call
from actionspec.schema.validate import validator

from actionspec_codegen.importing.mcp.convert import import_tools
from actionspec_codegen.spec import read_spec
from support.catalogues import closed, judge
from support.values import Values

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("IMPORT_SEEDS", "120")))
NAMES = ["a", "b", "c", "type", "q?", "x y ", "<<", ""]
CONSTANTS = ["a", "b", "NO", "1e3", "", 0, 1, 1.0, 2.5, True, None, [1], {"a": 1}]
KINDS = ["string", "integer", "number", "boolean", "null", "array", "object"]
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


class Drawer:
    """With `tangled`, several schemas describe one value. With `stated`, closing changes none."""

    def __init__(self, seed, *, tangled, stated):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.tangled, self.stated = tangled, stated
        self.old = self.chance(0.3)
        self.home = "definitions" if self.old else "$defs"

    def chance(self, share):
        return self.random.random() < share

    def some(self, **options):
        return {key: self.pick(values) for key, values in options.items() if self.chance(0.3)}

    def root(self):
        # A definition is never a bare reference, so that no cycle stays on one value.
        definitions = {"Node": self.object(1), "leaf": self.scalar(), "List": self.array(1)}
        root = self.object(3) | {"type": "object", self.home: definitions}
        root["properties"]["first"] = self.schema(2)
        if self.tangled and self.chance(0.4):
            root |= self.combinator(1, itself=False)
        if self.stated:
            root.setdefault("additionalProperties", True)
        return root | ({"$schema": DRAFT_7} if self.old else {})

    def schema(self, depth, *, itself=True):
        makers = [self.scalar, self.scalar, lambda: self.reference(itself)]
        if depth:
            makers += [lambda: self.object(depth - 1)] * 2 + [lambda: self.array(depth - 1)]
            makers += [lambda: self.union(depth - 1, itself)]
        if self.chance(0.03):
            return self.chance(0.7)
        schema = self.pick(makers)()
        if self.tangled and depth and self.chance(0.3):
            schema = self.combinator(depth - 1, itself) | schema
        return schema | self.some(default=CONSTANTS, description=["It.", "a: b #c"], title=["A"])

    def reference(self, itself):
        targets = [f"#/{self.home}/{name}" for name in ("Node", "leaf", "List")]
        reference = {"$ref": self.pick(targets + ["#"] * itself)}
        return reference | (self.some(minLength=[2], type=KINDS) if self.tangled else {})

    def scalar(self):
        if self.chance(0.3):
            values = self.random.sample(CONSTANTS, self.random.randint(1, 4))
            return self.pick([{"enum": values}, {"const": values[0]}]) | self.some(type=KINDS)
        kind = self.pick([*KINDS[:4], "string", self.random.sample(KINDS, 2)])
        bounds = self.some(minimum=[0, 2], maximum=[1, 7], exclusiveMinimum=[1], multipleOf=[2])
        texts = self.some(minLength=[1, 3], maxLength=[2], pattern=["^a", " "], format=["date"])
        return ({"type": kind} if self.chance(0.9) else {}) | self.pick([bounds, texts, {}])

    def object(self, depth):
        names = [name for n, name in enumerate(NAMES) if self.chance(0.5 if n < 3 else 0.05)]
        schema = {
            "properties": {name: self.schema(depth) for name in names},
            "required": [name for name in names if self.chance(0.4)],
        }
        if self.chance(0.9):
            schema["type"] = self.pick(["object"] * 4 + [["object", "null"]])
        if self.stated or self.chance(0.3):
            schema["additionalProperties"] = self.pick([True, True, False, self.scalar()])
        if self.tangled and self.chance(0.3):
            dependent = "dependencies" if self.old else "dependentRequired"
            schema |= self.some(
                required=[["a"], ["b", "c"]],
                minProperties=[1],
                patternProperties=[{"^e": self.scalar()}],
                unevaluatedProperties=[False],
                **{dependent: [{"a": ["b"]}]},
            )
        return schema

    def array(self, depth):
        schema = {"type": "array", "items": self.schema(depth)}
        if self.chance(0.15):
            first = [self.scalar(), self.schema(depth)]
            old = {"items": first, "additionalItems": schema["items"]}
            schema |= old if self.old else {"prefixItems": first}
        return schema | self.some(minItems=[1], maxItems=[0, 2], uniqueItems=[True])

    def union(self, depth, itself):
        if self.chance(0.3):
            members = [self.object(depth) for _ in range(2)]
            for member in members:
                member["properties"]["kind"] = {"const": self.pick("xyz")}
                member["required"] = member["required"] + ["kind"] * self.chance(0.9)
        else:
            members = [self.schema(depth, itself=itself) for _ in range(self.random.randint(1, 3))]
        return {self.pick(["anyOf", "oneOf"]): members + [{"type": "null"}] * self.chance(0.3)}

    def combinator(self, depth, itself):
        def part():
            return self.object(depth) if self.chance(0.5) else self.schema(depth, itself=itself)

        return self.pick(
            [
                lambda: {"allOf": [part()]},
                lambda: {"allOf": [part(), part()]},
                lambda: self.union(depth, itself),
                lambda: {"not": part()},
                lambda: {"if": part(), "then": part(), "else": part()},
            ]
        )()


def imported(schema):
    tool = {"name": "t", "description": "T.", "inputSchema": schema, "outputSchema": schema}
    text = import_tools([tool], name="demo").text
    return text, read_spec("demo", {"demo.yaml": text.encode()}).contract.actions["t"]


@pytest.mark.parametrize("tangled", [False, True], ids=["closing", "combinators"])
def test_a_drawn_schema_accepts_the_same_once_imported(tangled):
    verdicts = Counter()
    for seed in SEEDS:
        schema = Drawer(seed, tangled=tangled, stated=tangled).root()
        text, action = imported(schema)
        accepts = judge(schema if tangled else closed(schema))
        ours = validator(action.input).is_valid
        for value in Values(schema, seed).mixed(12):
            assert ours(value) == accepts(value), f"{seed}: {json.dumps([value, schema])}\n{text}"
            verdicts[ours(value)] += 1
    assert min(verdicts[True], verdicts[False]) > verdicts.total() / 10


def test_closing_an_object_that_several_schemas_describe_lets_nothing_new_in():
    verdicts = Counter()
    for seed in SEEDS:
        # Closing the members of a `oneOf` can leave one match where there were two.
        drawn = json.dumps(Drawer(seed, tangled=True, stated=False).root())
        schema = json.loads(drawn.replace('"oneOf"', '"anyOf"'))
        ours, original = validator(imported(schema)[1].input).is_valid, judge(schema)
        for value in Values(schema, seed).mixed(12):
            assert original(value) or not ours(value), f"{seed}: {json.dumps([value, schema])}"
            verdicts[original(value), ours(value)] += 1
    assert verdicts[True, True] > verdicts[True, False] > 0


@pytest.mark.anyio
async def test_drawn_schemas_build_into_typed_code_that_takes_every_valid_call(project):
    schemas = [Drawer(seed, tangled=True, stated=False).root() for seed in SEEDS[::4]]
    tools = [{"name": f"t{n}", "inputSchema": s, "outputSchema": s} for n, s in enumerate(schemas)]
    project.build(import_tools(tools, name="demo").text.encode())
    assert project.complaints() == ""
    tags = Counter()
    server = project.server()
    async with server.running():
        for name, action in server.contract.actions.items():
            for value in Values(action.input, name).mixed(8):
                tags[(await server.call(Call(name, value, Caller("x")))).tag] += 1
    assert tags.keys() == {"Unimplemented", "InvalidInput"}


def test_a_damaged_tool_still_gives_a_spec():
    for seed in SEEDS:
        schema = Drawer(seed, tangled=True, stated=False).root()
        tool = {"title": "T", "annotations": {"readOnlyHint": True}, "_meta": {"a": 1}}
        tool |= {"icons": [{"src": "a", "sizes": ["any"]}], "inputSchema": schema}
        damage = Values({}, seed)
        for _ in range(12):
            tool = damage.near_miss(tool)
        text = import_tools([tool | {"name": "t"}], name="demo").text
        assert read_spec("demo", {"demo.yaml": text.encode()}).contract.actions.keys() == {"t"}


def test_any_text_survives_as_a_name_a_value_and_a_description():
    pieces = [*"-?:,[]{}#&*!|>'\"%@`=\\~ \n\t\r\0\x7f\x85\xa0\u2028\ufeff\U000e0001é😀", "  ", ": "]
    pieces += [
        "null",
        "No",
        "1e3",
        "0o7",
        "010",
        ".inf",
        "<<",
        "---",
        "...",
        "word " * 25,
        "k" * 1100,
    ]
    draw = random.Random(0)
    for _ in range(600):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 5)))
        value = draw.choice([text, [text], {text: text}, [{text: [text, 1e30, -1e-7]}]])
        fields = {text: {"default": value, "description": f"a{text}b"}, "tag": {"const": text}}
        _, action = imported({"type": "object", "properties": fields})
        assert action.input["properties"][text] == fields[text]
        assert action.input["properties"]["tag"]["enum"] == [text]
