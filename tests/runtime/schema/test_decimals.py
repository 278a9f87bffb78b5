"""The `decimal` type, from the spec to a handler and back."""

import itertools
import random
from decimal import Decimal

import pytest
from actionspec.client import InProcess
from actionspec.schema.decimals import as_text, schema_of
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.values import samples
from actionspec.testing import Harness
from pydantic import ValidationError

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.review.compare.differences import Comparison
from actionspec_codegen.review.diff import edits
from support.project import Project, spec_of

SPEC = """
types:
  Row:
    fields: {"label?": string, "rate?": number, "total?": Money}
  Tip: {type: Money, maximum: 5, scale: 1, default: 1.0}
  Money: {type: decimal, scale: 2, exclusiveMinimum: 0, maximum: 12345678901234567890.10}
actions:
  pay:
    description: Pay.
    caller: anyone
    readOnly: true
    input:
      amount: Money
      tip: Tip
      factor: {type: decimal | null, minimum: -1e3, default: null}
    success: {total: Money, "factor?": decimal}
"""
HANDLER = """
from decimal import Decimal

from ..context import Context
from ..models import PayInput, PaySuccess


async def pay(input: PayInput, ctx: Context) -> PaySuccess:
    factor = Decimal("1E+2") if input.factor is None else input.factor
    total = (input.amount + input.tip) * Decimal("1.000")
    return PaySuccess(total=total, factor=factor)
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("shop")).build(SPEC, handlers={"pay": HANDLER})


def field(text):
    action = f"{{description: A., caller: anyone, readOnly: true, input: {{x: {text}}}}}"
    return spec_of(f"actions:\n  a: {action}").contract.actions["a"].input["properties"]["x"]


def test_limits_are_in_the_contract_as_typed_and_add_to_a_named_type(shop):
    fields = shop.json("generated/demo/schemas/pay.input.json")["properties"]
    money = {"scale": 2, "exclusiveMinimum": "0", "maximum": "12345678901234567890.10"}
    assert fields["amount"] == schema_of(money)
    assert fields["tip"] == schema_of(money | {"scale": 1, "maximum": "5"}) | {"default": "1.0"}
    assert fields["factor"]["anyOf"] == [schema_of({"minimum": "-1000"}), {"type": "null"}]
    assert "`decimal` `scale: 2`" in (shop.root / "generated/demo/README.md").read_text()


@pytest.mark.anyio
async def test_a_handler_computes_exactly_and_no_exponent_is_sent(shop):
    async with Harness(shop.server()) as host:
        reply = await host.call("pay", {"amount": "1234567890123456789.05"})
    assert reply.value == {"total": "1234567890123456790.05", "factor": "100"}


@pytest.mark.anyio
async def test_the_client_sends_a_decimal_that_python_prints_with_an_exponent(shop):
    async with shop.module("demo.client").Client(InProcess(shop.server())) as client:
        paid = await client.pay(amount=Decimal("1E+2"), factor=Decimal("1E-7"))
    assert (paid.total, paid.factor) == (Decimal(101), Decimal("0.0000001"))


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("amount", "message"),
    [
        (12.5, 'must be a decimal in a string, such as "12.50", not a number'),
        *(
            (text, "with no exponent")
            for text in ("1e2", "NaN", " 1", "1\n", "1_0", "\u0661", ".5")
        ),
        ("0.001", "must have at most 2 digits after the point"),
        ("0.00", "must be above 0"),
        ("12345678901234567890.11", "must be at most 12345678901234567890.10"),
    ],
)
async def test_a_refusal_names_the_limit(shop, amount, message):
    async with Harness(shop.server()) as host:
        (issue,) = (await host.call("pay", {"amount": amount})).error["issues"]
    assert issue["path"] == ["amount"] and message in issue["message"]


def test_a_record_with_decimals_is_read_exactly_or_refused(shop):
    row = shop.module("demo.models").Row
    read = row.from_record(dict.fromkeys(("label", "rate", "total"), Decimal("12.50")))
    assert read.model_dump_json() == '{"label":"12.50","rate":12.5,"total":"12.50"}'
    for make in (row.from_record, lambda fields: row(**fields)):
        with pytest.raises(ValidationError, match="declare it as `decimal`"):
            make({"rate": Decimal("1234567890.123456789")})


@pytest.mark.parametrize(
    ("number", "scale", "text"),
    [("1.2500", 2, "1.25"), ("1.255", 2, "1.255"), ("10.0", 0, "10"), ("1E+999999", None, None)],
)
def test_text_is_never_rounded(number, scale, text):
    assert as_text(Decimal(number), scale) == text


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("{type: number, scale: 2}", "`scale` goes with `decimal`"),
        ("{type: decimal, minimum: lots}", "this is not a decimal"),
        ("{type: decimal, minimum: 10, maximum: 9.5}", "no value fits both"),
        ("{type: decimal, scale: 1, default: 0.25}", "at most 1 digits"),
        ("{type: decimal, multipleOf: 5}", "says nothing"),
        ("{type: decimal | integer, maximum: 5}", "would not reach the decimal"),
        ("{schema: {type: string, x-decimal: {scale: two}}}", "takes a whole `scale`"),
    ],
)
def test_a_faulty_decimal_is_a_build_error_with_its_line(definition, message):
    with pytest.raises(SpecError, match=r"demo\.yaml:2:") as raised:
        field(definition)
    assert message in str(raised.value)


def test_a_declared_type_named_decimal_wins():
    spec = spec_of(SPEC.replace("types:", "types:\n  decimal: number").replace("scale", "title"))
    assert spec.contract.actions["pay"].input["properties"]["amount"]["type"] == "number"


def compared(old, new):
    return Comparison(old, new, ((), ()), declared=False, arguments=True)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("maximum: 100", "maximum: 99.99", "had its `maximum` changed from `100` to `99.99`"),
        ("scale: 4", "scale: 2", "had its `scale` changed from `4` to `2`"),
        ("minimum: 0", "exclusiveMinimum: 0", "from `0` to `0` (exclusive)"),
    ],
)
def test_a_tighter_limit_is_one_difference_in_the_specs_words(old, new, says):
    comparison = compared(*(field(f"{{type: decimal, {limit}}}") for limit in (old, new)))
    (difference,) = comparison.lost
    assert says in edits.of_limit(difference) and not comparison.gained


def test_a_string_that_becomes_a_decimal_changes_its_type():
    comparison = compared(field("string"), field("decimal"))
    assert [edits.of_type(d) for d in comparison.lost] == ["changed from `string` to `decimal`"]


def test_each_narrowing_has_a_witness_and_each_decimal_a_sample():
    draw = random.Random(0)
    values = [str(Decimal(n) / 1000) for n in range(-3000, 3001, 5)]

    def drawn():
        low, high = draw.choice(["-2", "-0.5", "0.25"]), draw.choice(["0.75", "1.5", "1.50"])
        limits = {
            "scale": draw.choice([1, 2]),
            draw.choice(["minimum", "exclusiveMinimum"]): low,
            draw.choice(["maximum", "exclusiveMaximum"]): high,
        }
        return schema_of(dict(draw.sample(list(limits.items()), draw.randint(0, 3))))

    for old, new in itertools.permutations([drawn() for _ in range(10)], 2):
        before, after = SchemaNode(old).accepts, SchemaNode(new).accepts
        assert before(next(samples(old)))
        comparison = compared(old, new)
        if any(before(value) and not after(value) for value in values):
            assert any(map(comparison.witness, comparison.lost)), (old, new)


@pytest.mark.slow
def test_generated_code_passes_the_checkers(shop):
    assert shop.complaints() == ""
