"""An action, a field and a type are renamed in one of two servers that share a file."""

import re

import pytest
import yaml

from actionspec_codegen.review.diff.contracts import contract_changes
from support.needs import ROOT
from support.project import BIN, spec_of

CRM = """
include: [../common/money.yaml]
types:
  Customer: {fields: {name: string, owes: Money}}
actions:
  get_customer:
    description: Read a customer.
    caller: anyone
    readOnly: true
    input: {id: integer}
    success: Customer
"""
BILLING = """
include: [../common/money.yaml]
actions: {total: {description: Add up., caller: anyone, readOnly: true, success: Money}}
"""
HANDLER = """
from decimal import Decimal

from ..context import Context
from ..models import Customer, GetCustomerInput


async def get_customer(input: GetCustomerInput, ctx: Context) -> Customer:
    return Customer(name="Ada", owes=Decimal("12.50"))
"""
RENAMED = (
    CRM.replace("Customer", "Client")
    .replace("get_customer:", "get_client:\n    aliases: [get_customer]")
    .replace("owes", "owed")
)


def test_each_check_says_what_to_do_and_the_old_name_still_answers(repository, codegen):
    project, handlers = repository.project, repository.root / "generated/crm/handlers"
    project.write("common/money.yaml", "types: {Money: {type: decimal, scale: 2}}")
    project.write("specs/demo.yaml", BILLING)
    hooks = (
        "def authorize(caller, action, input, services): return action != 'get_customer' or caller"
    )
    project.build(CRM, name="crm", handlers={"get_customer": HANDLER}, hooks=hooks)
    repository.commit()
    project.write("specs/crm.yaml", CRM.replace("get_customer", "read_customer"))
    assert "add this name to its `aliases`" in repository.changes()[0]["message"]
    project.write("specs/crm.yaml", RENAMED)

    changes = {(c["server"], c["rule"], c["level"]) for c in repository.changes()}
    assert changes == {
        ("crm", "action-renamed-with-alias", "safe"),
        ("crm", "output-field-renamed", "breaking"),
    }
    built = codegen("build", "specs")
    assert built.returncode == 0 and "generated/demo: up to date" in built.stdout
    assert "handlers/get_customer.py to generated/crm/handlers/get_client.py" in built.stderr
    assert "hooks are now told `get_client`" in built.stderr
    assert not (handlers / "get_client.py").exists()
    assert codegen("build", "specs", "--check").returncode == 1

    (handlers / "get_customer.py").rename(handlers / "get_client.py")
    checked = codegen("build", "specs", "--check")
    assert checked.returncode == 1 and "must define the function `get_client`" in checked.stderr
    assert "get_client.py:4: models.py no longer has `Customer`" in checked.stderr
    assert "`GetCustomerInput`; did you mean `GetClientInput`?" in checked.stderr

    fixed = HANDLER.replace("Customer", "Client").replace("customer", "client")
    project.write("generated/crm/handlers/get_client.py", fixed.replace("owes", "owed"))
    assert codegen("build", "specs", "--check").returncode == 0
    called = project.run(*project.command("call", "get_customer", "--id", 1, name="crm"))
    assert called.stdout == '{"name":"Ada","owed":"12.50"}\n'


def test_a_change_to_an_included_file_is_followed_by_the_diff_and_the_check(repository, codegen):
    project = repository.project
    project.write("common/money.yaml", "types: {Money: {type: decimal, scale: 2}}")
    project.build(BILLING)
    repository.commit()
    project.write("common/money.yaml", "types: {Money: {type: decimal, scale: 4}}")
    assert [change["rule"] for change in repository.changes()] == ["output-limit-loosened"]
    assert codegen("build", "specs", "--check").returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ({"a": ""}, {"a": "b"}, ["alias-added"]),
        ({"a": "b"}, {"a": ""}, ["alias-removed"]),
        ({"a": "b"}, {"b": "a"}, ["action-renamed-with-alias"]),
        ({"a": "b"}, {"c": "a"}, ["action-renamed-with-alias", "alias-removed"]),
        ({"a": "", "b": ""}, {"a": "b"}, ["action-renamed-with-alias"]),
    ],
)
def test_only_a_name_that_stops_answering_is_a_break(old, new, rules):
    def contract(actions):
        own = "description: D., caller: anyone, readOnly: true"
        lines = [f"  {name}: {{{own}, aliases: [{alias}]}}" for name, alias in actions.items()]
        return spec_of("\n".join(["actions:", *lines])).contract

    assert [finding.rule.id for finding in contract_changes(contract(old), contract(new))] == rules


@pytest.mark.slow
def test_the_documented_workflow_fails_for_a_handler_that_uses_a_renamed_field(project):
    page = (ROOT / "docs/diff.md").read_text("utf-8")
    workflow = yaml.safe_load(re.search(r"```yaml\n(on: .*?)```", page, re.DOTALL)[1])
    program, *arguments = workflow["jobs"]["handlers"]["steps"][-1]["run"].split()
    cache = {"MYPY_CACHE_DIR": str(project.root.parent / "mypy-cache")}
    project.write("common/money.yaml", "types: {Money: decimal}")
    project.build(BILLING).build(CRM, name="crm", handlers={"get_customer": HANDLER})
    passed = project.run(BIN / program, *arguments, env=cache)
    assert passed.returncode == 0, passed.stdout
    project.build(CRM.replace("owes", "balance"), name="crm")
    failed = project.run(BIN / program, *arguments, env=cache)
    assert failed.returncode == 1 and "get_customer.py" in failed.stdout
