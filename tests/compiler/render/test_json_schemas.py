"""Any `schema:` is typed, passes mypy and is served exactly."""

import json
import re
from importlib.resources import files

import jsonschema
import pytest
from actionspec import Model
from actionspec.testing import Harness

from support.annotations import admits
from support.needs import shared
from support.project import BIN
from support.values import Values, format_checker

pytestmark = pytest.mark.anyio

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
CITY = {"type": "object", "properties": {"city": TEXT}, "required": ["city"]}
FLOOR = {"type": "object", "properties": {"floor": COUNT}}
TO_CITY = {"$ref": "#/$defs/city"}
DEFS = {"$defs": {"city": CITY}}

# Each schema, an expression on its value `x`, and the type that mypy must find for that.
FORMS = {
    "merged": ({"allOf": [CITY, FLOOR]}, "x.get('floor')", "int | None"),
    "wrapped": ({"allOf": [TO_CITY], "title": "T"} | DEFS, "x['city']", "str"),
    "extended": (FLOOR | {"allOf": [TO_CITY]} | DEFS, "x.city", "str"),
    "narrowed": ({"$ref": "#/$defs/n", "minimum": 2, "$defs": {"n": COUNT}}, "x", "int"),
    "pair": (
        {"type": "array", "prefixItems": [COUNT, TEXT], "items": False},
        "x",
        "list[int | str]",
    ),
    "patterned": (
        {"type": "object", "patternProperties": {"^a": CITY}, "additionalProperties": False},
        "x['a']['city']",
        "str",
    ),
    "half_patterned": (
        {"type": "object", "patternProperties": {"^a": COUNT}},
        "x",
        "dict[str, Any]",
    ),
    "anchored": (
        {"type": "array", "items": {"$ref": "#here"}, "$defs": {"c": CITY | {"$anchor": "here"}}},
        "x[0]['city']",
        "str",
    ),
    "odd_keys": (
        {"allOf": [{"type": "object", "properties": {"a-b": COUNT, "class": TEXT, '"\n': {}}}]},
        "x['a-b']",
        "int",
    ),
    "conditional": (
        {"allOf": [CITY | {"if": {"required": ["floor"]}, "then": FLOOR}]},
        "x['floor']",
        "Any",
    ),
    "nullable": (
        {"allOf": [CITY | {"type": ["object", "null"]}]},
        "x['city'] if x is not None else 0",
        "str | int",
    ),
    "recursive": (
        {"allOf": [CITY, {"properties": {"near": {"type": "array", "items": {"$ref": "#"}}}}]},
        "x['near'][0]['near'][0]['city']",
        "str",
    ),
}
SHARED_FORMS = {
    "plain": ("x.name", "str"),
    "ref": ("x.name", "str"),
    "oneof": ("x.model_dump()", "dict[str, Any]"),
    "typearray": ("x", "str | None"),
    "allof": ("x['bark']", "bool"),
    "allof_ref": ("x['name']", "str"),
    "allof_extends": ("x.name", "str"),
    "ref_sibling": ("x", "str"),
    "untyped_props": ("x['name']", "str"),
    "tuple": ("x[0]", "str | int"),
    "patternprops": ("x['x1']", "int"),
    "anchor": ("x['p']['name']", "str"),
    "props_oneof": ("x.n", "int | actionspec.Missing"),
    "typed_anyof_req": ("x", "str"),
    "floatconst": ("x", "float"),
}
PUBLIC = {
    "compose-spec": ("x['services']['web']['image']", "str"),
    "github-workflows": ("x['name']", "str"),
    "dependabot": ("x['updates'][0]['open-pull-requests-limit']", "int"),
    "readthedocs": ("x['sphinx']['fail_on_warning']", "bool"),
    "citation-file-format": ("x['keywords']", "list[str]"),
}
# Drawn values never fit the schemas of a workflow and of a citation.
SAMPLES = [
    {"on": "push", "jobs": {"a": {"runs-on": "linux", "steps": [{"run": "make"}]}}},
    {"cff-version": "1.2.0", "message": "M.", "title": "T", "authors": [{"name": "A team"}]},
]
HANDLER = """
from typing import TYPE_CHECKING, Any, assert_type

import actionspec

from .. import models


async def {name}(input: models.{model}, ctx: Any) -> Any:
    ctx.services.append(input)
    x = input.x
    assert actionspec.MISSING not in vars(input).values()
    if TYPE_CHECKING:
        assert_type({expression}, {type})
    return type(input)(x=x)
"""


def build(project, forms):
    """An action for each form, whose handler passes its value through the model again."""
    common = {"description": "D.", "caller": "anyone", "readOnly": True, "success": "any"}
    actions = {name: common | {"input": {"x": {"schema": s}}} for name, (s, *_) in forms.items()}
    handlers = {
        name: HANDLER.format(
            name=name, model=model_of(name), expression=expression.replace("'", '"'), type=type
        )
        for name, (_, expression, type) in forms.items()
    }
    return project.build(json.dumps({"actions": actions}), handlers=handlers)


def model_of(action):
    return action.title().replace("_", "") + "Input"


async def check_served(project, schemas, *, fills_defaults=False):
    """The server takes what `jsonschema` takes, and hands it over whole, as its annotation says."""
    seen = []
    async with Harness(project.server, services=seen) as host:
        for name, schema in schemas.items():
            kind = jsonschema.validators.validator_for(schema)
            judge, verdicts = kind(schema, format_checker=format_checker()), set()
            for value in [*Values(schema, 1).mixed(15), *SAMPLES]:
                reply = await host.call(name, {"x": value})
                assert reply.ok == judge.is_valid(value), (name, value, reply.text)
                verdicts.add(reply.ok)
                if reply.ok:
                    got, back = seen.pop(), json.loads(reply.text)["x"]
                    assert holds(back, value) if fills_defaults else back == value, (name, value)
                    # Properties with no `type` are typed as an object, yet admit other values.
                    if name != "untyped_props" or isinstance(value, dict):
                        assert admits(type(got), got), (name, got)
            assert verdicts == {True, False}, name


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], item) for key, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


async def test_each_form_has_its_type_and_is_served_exactly(project):
    assert build(project, FORMS).complaints() == ""
    await check_served(project, {name: schema for name, (schema, *_) in FORMS.items()})


async def test_so_has_each_of_the_shared_forms(project):
    schemas = json.loads(shared("schema-forms.json").read_bytes())
    forms = {name: (schema, *SHARED_FORMS[name]) for name, schema in schemas.items()}
    assert build(project, forms).complaints() == ""
    await check_served(project, schemas)


@pytest.mark.slow
async def test_so_have_public_schemas_that_are_read_from_files(project):
    vendored = files("check_jsonschema") / "builtin_schemas" / "vendor"
    forms, schemas = {}, {}
    for stem, typed in PUBLIC.items():
        name, data = stem.replace("-", "_"), (vendored / f"{stem}.json").read_bytes()
        project.write(f"specs/{stem}.json", data)
        forms[name], schemas[name] = ({"$ref": f"./{stem}.json"}, *typed), json.loads(data)
    assert build(project, forms).complaints() == ""
    await check_served(project, schemas, fills_defaults=True)


def test_a_wrong_key_in_a_handler_fails_mypy(project):
    wrong = {
        "merged": (FORMS["merged"][0], "x['town']", "Any"),
        "extended": (FORMS["extended"][0], "x.town", "Any"),
    }
    complaints = build(project, wrong).complaints()
    assert re.search(r'merged.py.* has no key "town"', complaints)
    assert re.search(r'extended.py.* has no attribute "town"', complaints)


def test_a_class_that_holds_itself_under_many_names_has_one_name(project):
    """mypy would take hours over these aliases."""
    names = {f"n{number}": {"$ref": "#/$defs/node"} for number in range(40)}
    node = {"type": "object", "properties": {name: {"$ref": f"#/$defs/{name}"} for name in names}}
    project.write("specs/node.json", json.dumps({"$defs": names | {"node": node}}))
    build(project, {"act": ({"$ref": "./node.json#/$defs/node"}, "x", "Any")})
    defined = [name for name in vars(project.module("demo.models")) if name.startswith("Act")]
    assert len(defined) <= 3


def test_an_object_with_its_own_fields_stays_a_model(project):
    build(project, {"act": (CITY | {"allOf": [FLOOR]}, "x", "Any")})
    assert issubclass(project.module("demo.models").ActInputX, Model)


def test_the_generator_is_imported_only_for_a_schema_that_needs_it(project):
    def imports_it(schema):
        build(project, {"act": (schema, "x", "Any")})
        done = project.run(BIN / "codegen", "build", "specs", env={"PYTHONPROFILEIMPORTTIME": "1"})
        return "datamodel_code_generator" in done.stderr

    assert not imports_it(CITY)
    assert imports_it({"allOf": [CITY, FLOOR]})
