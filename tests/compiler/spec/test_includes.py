"""`include`, and the `$ref` to a spec that it replaces."""

import pytest

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.review.lint.declarations import unused_types
from actionspec_codegen.spec import load_specs

MONEY = """
types:
  Money: {type: decimal, scale: 2}
  Spare: string
errors:
  Broke: {message: No money.}
  Elsewhere: {message: Ask., suggestedTool: not_in_every_server}
"""
PAY = "actions: {pay: {description: P., caller: anyone, readOnly: true, input: {sum: Money}, errors: [Broke]}}"


def specs(project, files):
    for path, text in files.items():
        project.write(path, text)
    return load_specs(project.root / "specs")


@pytest.mark.parametrize(
    ("shared", "address"),
    [
        ("common/money.yaml", "../common/money.yaml"),
        ("specs/common/money.yaml", "common/money.yaml"),
        ("specs/money.yaml", "./money.yaml"),
    ],
)
def test_two_servers_share_a_file_that_is_no_server_itself(project, shared, address):
    servers = {f"specs/{name}.yaml": f"include: [{address}]\n{PAY}" for name in "ab"}
    first, second = specs(project, {shared: MONEY, **servers})
    assert first.contract.actions == second.contract.actions
    assert first.contract.actions["pay"].input["properties"]["sum"]["x-decimal"] == {"scale": 2}
    assert list(first.contract.errors) == ["Broke"] and not list(unused_types(first))


def test_a_file_that_is_reached_twice_is_taken_once(project):
    files = {
        "specs/shop/a.yaml": f"include: [../../left.yaml, ../../money.yaml, b.yaml]\n{PAY}",
        "specs/shop/b.yaml": "include: [../../money.yaml]\ntypes: {Own: string}",
        "left.yaml": "include: [money.yaml]",
        "money.yaml": MONEY,
    }
    (shop,) = specs(project, files)
    assert shop.declared.types.keys() == {"Money", "Spare", "Own"}


def test_a_server_that_is_included_stays_a_server_and_lends_no_action(project):
    files = {
        "specs/a.yaml": "include: [b.yaml, money.yaml]\n" + PAY.replace("pay", "refund"),
        "specs/b.yaml": f"include: [money.yaml]\n{PAY}",
        "specs/money.yaml": MONEY,
    }
    assert [list(spec.contract.actions) for spec in specs(project, files)] == [["refund"], ["pay"]]


@pytest.mark.parametrize(
    ("own", "shared", "place", "message"),
    [
        ("include: [../gone.yaml]", MONEY, "a.yaml:1:11", "gone.yaml: No such file"),
        ("include: [..]", MONEY, "a.yaml:1:11", "cannot read"),
        ("include: ../money.yaml", MONEY, "a.yaml:1:10", "not a list"),
        ("include: ['https://example.com/a.yaml']", MONEY, "a.yaml:1:11", "not a relative path"),
        ("include: [a.yaml]", MONEY, "a.yaml:1:11", "include each other"),
        (
            "include: [../money.yaml]",
            f"include: [specs/a.yaml]{MONEY}",
            "money.yaml:1:11",
            "each other",
        ),
        ("include: [../money.yaml]\ntypes: {Money: string}", MONEY, "a.yaml:2:9", "money.yaml:2:3"),
        ("include: [../money.yaml]", MONEY + "typse: {}", "money.yaml:7:1", "did you mean `types`"),
        ("include: [../money.yaml]", "types: [", "money.yaml:", "yaml"),
    ],
)
def test_a_faulty_include_is_one_error_that_names_its_line(project, own, shared, place, message):
    with pytest.raises(SpecError) as raised:
        specs(project, {"specs/a.yaml": f"{own}\n{PAY}", "money.yaml": shared})
    (problem,) = raised.value.diagnostics
    assert place in str(problem.place) and message in str(problem)


@pytest.mark.parametrize("order", ["{fields: {id: integer}}", "list<string>", "{type: uuid}"])
def test_a_ref_to_a_type_of_another_spec_suggests_include(project, order):
    own = "types: {Money: {schema: {$ref: '../other.yaml#/types/Order'}}}\n"
    files = {
        "specs/a.yaml": own + PAY.replace("Broke", ""),
        "other.yaml": f"types:\n  Order: {order}",
    }
    with pytest.raises(SpecError, match=r"include: \[\.\./other\.yaml\]"):
        specs(project, files)
    files["other.yaml"] = "types: {Order: {type: object, properties: {id: {type: integer}}}}"
    assert specs(project, files)
