import pytest

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.spec.keys import ACTION
from support.project import spec_of

SPEC = """
server: {tenant: acme}
types:
  State: {enum: [open, closed]}
actions:
  act:
    description: Act.
    caller: authenticated
    readOnly: false
    input: {n: integer, price: decimal, code: string, state: State | null, dry?: boolean, x: any}
    approval: %s
"""
BY = "{by: {scopes: [approve]}}"


@pytest.mark.parametrize(
    ("spec", "code", "at"),
    [
        *(
            (SPEC % f"{{unless: {unless}}}", code, at)
            for unless, code, at in [
                ("{}", "empty-value", "{}"),
                ("[n]", "wrong-value", "[n]"),
                ("{n: {}}", "empty-value", "{}"),
                ("{n: {enum: []}}", "empty-value", "{enum"),
                ("{x: {uniqueItems: false}}", "empty-value", "{unique"),
                ("{m: 1}", "unknown-field", "m: 1"),
                ("{n: {max: 1}}", "unknown-key", "max"),
                ("{n: {maxLength: 1}}", "idle-constraint", "maxLength"),
                ("{code: {maximum: 1}}", "idle-constraint", "maximum"),
                ("{price: {maxLength: 1}}", "idle-constraint", "maxLength"),
                ("{x: {maxLength: 1, maximum: 1}}", "idle-constraint", "maximum"),
                ("{price: {maximum: lots}}", "wrong-value", "lots"),
                ("{price: lots}", "wrong-value", "lots"),
                ("{n: 1.5}", "wrong-value", "1.5"),
                ("{state: opne}", "wrong-value", "opne"),
                ("{state: null}", "wrong-value", "null"),
                ("{state: [open]}", "wrong-value", "[open]"),
            ]
        ),
        (SPEC % "{}", "wrong-value", "{}"),
        (SPEC % "{by: {scopes: []}}", "empty-value", "{scopes"),
        (SPEC % "{by: managers}", "wrong-value", "managers"),
        (SPEC.replace("authenticated", "anyone") % BY, "public-caller", "{scopes"),
        (SPEC.replace("tenant", "name") % BY, "missing-key", "{scopes"),
    ],
)
def test_a_faulty_rule_is_one_error_at_its_place(spec, code, at):
    with pytest.raises(SpecError) as raised:
        spec_of(spec)
    (problem,) = raised.value.diagnostics
    line = spec.strip().splitlines()[problem.place.line - 1]
    assert (problem.code, line[problem.place.column - 1 :][: len(at)]) == (code, at)


def test_a_value_is_read_as_its_fields_type():
    unless = "{code: 007, dry: yes, price: {maximum: 0.10000000000000000001}, n: 5}"
    action = spec_of(SPEC % f"{{unless: {unless}}}").contract.actions["act"]
    price = {"maximum": "0.10000000000000000001"}
    assert action.unless == {"code": "007", "dry": True, "n": 5, "price": price}


def test_the_readme_says_when_and_whom_it_asks():
    spec = spec_of(SPEC % "{unless: {n: {maximum: 5}, dry: true}, by: {scopes: [approve]}}")
    line = 'Approval: unless `dry` is `true` and `n` has `{"maximum": 5}`, by a second person with `approve`'
    assert line in ACTION.lines(spec.contract.actions["act"])
