"""The user's files that name a generated type which is gone."""

import pytest

from actionspec_codegen.output import plan
from actionspec_codegen.render import render
from actionspec_codegen.spec import load_specs

SPEC = """
types: {Order: {fields: {id: integer}, description: An Order.}}
errors: {Gone: {message: Gone.}}
actions: {get: {description: G., caller: anyone, readOnly: true, success: Order, errors: [Gone]}}
"""


def to_fix(project):
    packages = [render(spec) for spec in load_specs(project.root / "specs")]
    return plan(packages, project.root / "generated", whole=True).to_fix


@pytest.mark.parametrize(
    ("file", "source", "says"),
    [
        (
            "handlers/get.py",
            "from ..models import (\n  Model,\n  Order as O,\n)",
            "get.py:3: models.py no longer has `Order`; did you mean `Orders`?",
        ),
        (
            "handlers/get.py",
            "from .. import errors\nerrors.Gone",
            "get.py:2: errors.py no longer has `Gone`",
        ),
        ("hooks.py", "from . import models as m\nm.Order", "hooks.py:2:"),
        ("database.py", "from generated.demo.models import Order", "database.py:1:"),
    ],
)
def test_a_renamed_type_or_error_is_found_where_it_is_used(project, file, source, says):
    project.build(SPEC, handlers={"get": "def get(input, ctx): ..."})
    project.write(f"generated/demo/{file}", source + "\ndef get(input, ctx): ...")
    assert to_fix(project) == []
    project.build(
        SPEC.replace("Order:", "Orders:").replace(": Order,", ": Orders,").replace("Gone", "Lost")
    )
    (sentence,) = to_fix(project)
    assert says in sentence


def test_another_packages_models_are_not_ours(project):
    source = "from django.db.models import Q\nfrom .models import Mine\ndef get(input, ctx): ..."
    assert to_fix(project.build(SPEC, handlers={"get": source})) == []
