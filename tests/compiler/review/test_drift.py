"""Two releases of an API description, and the actions that call it."""

import json
from copy import deepcopy

import pytest
import yaml

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema):
    return {"description": "", "content": {"application/json": {"schema": schema}}}


def record(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def parameter(place, name, schema, **more):
    return {"in": place, "name": name, "schema": schema} | more


API = {
    "openapi": "3.0.3",
    "info": {"title": "Pets", "version": "1"},
    "paths": {
        "/pets": {
            "get": {
                "operationId": "listPets",
                "parameters": [
                    parameter("query", "state", {"enum": ["new", "sold", "lost"]}),
                    parameter("query", "sort", STRING),
                ],
                "responses": {"200": content({"type": "array", "items": ref("Pet")})},
            },
            "post": {
                "operationId": "addPet",
                "requestBody": content(record("name", name=STRING, tag=STRING))
                | {"required": True},
                "responses": {"201": content(ref("Pet"))},
            },
        },
        "/pets/{id}": {
            "delete": {
                "operationId": "deletePet",
                "parameters": [parameter("path", "id", INTEGER, required=True)],
                "responses": {"204": {"description": ""}},
            }
        },
    },
    "components": {
        "schemas": {
            "Pet": record(
                "id",
                "name",
                id=INTEGER,
                name=STRING,
                kind={"enum": ["cat"]},
                age=INTEGER,
                mate=ref("Pet"),
            )
        }
    },
}
SPEC = """
upstreams:
  pets: {url: "https://pets.example"}
types:
  Pet: {fields: {id: integer, "name?": string, "kind?": {enum: [cat, dog]}}}
actions:
  find:
    description: Find pets.
    caller: anyone
    readOnly: true
    input: {"state?": {enum: [new, sold]}}
    success: {pets: list<Pet>}
    http: {request: GET /pets, query: [state], result: {pets: "{body}"}}
  adopt:
    description: Add a pet.
    caller: authenticated
    readOnly: false
    input: {name: string, tag: string}
    http: {request: POST /v1/pets, body: [name, tag]}
  drop_first:
    description: Delete the first pet.
    caller: authenticated
    readOnly: false
    http: {request: DELETE /pets/1}
"""
LIST, ADD = "paths,/pets,get,", "paths,/pets,post,requestBody,content,application/json,schema,"
PET, ANSWERS = "components,schemas,Pet,", ["listPets", "addPet"]


def edited(path, value):
    holder = new = deepcopy(API)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split(","))
    for step in steps:
        holder = holder[step]
    if value is None:
        del holder[last]
    else:
        holder[last] = value
    return new


@pytest.fixture
def drift(project, codegen):
    project.write("specs/pets.yaml", SPEC)
    project.write("old.yaml", yaml.safe_dump(API))

    def run(new, *options):
        project.write("new.json", json.dumps(new))
        done = codegen("diff", "old.yaml", "new.json", "--format=json", *options)
        changes = json.loads(done.stdout)["changes"]
        assert done.returncode == any(change["level"] == "breaking" for change in changes)
        return changes

    return run


# An edit, its rule, the operations that it reaches, and the actions.
@pytest.mark.parametrize(
    ("path", "value", "rule", "operations", "actions"),
    [
        ("paths,/pets/{id}", None, "operation-removed", ["deletePet"], ["drop_first"]),
        (LIST + "deprecated", True, "operation-changed", ["listPets"], ["find"]),
        (LIST + "security", [{"key": []}], "action-protected", ["listPets"], ["find"]),
        (LIST + "parameters,0", None, "input-field-removed", ["listPets"], ["find"]),
        (LIST + "parameters,1", None, "input-field-removed", ["listPets"], []),
        (
            LIST + "parameters,1,schema",
            {"type": "array", "items": STRING},
            "input-type-widened",
            ["listPets"],
            [],
        ),
        (LIST + "parameters,1,required", True, "input-field-required", ["listPets"], ["find"]),
        (
            LIST + "parameters,0,schema,enum",
            ["new", "lost"],
            "input-value-removed",
            ["listPets"],
            ["find"],
        ),
        (
            LIST + "parameters,0,schema,enum",
            ["new", "sold"],
            "input-value-removed",
            ["listPets"],
            [],
        ),
        (
            "paths,/pets,post,parameters",
            [parameter("header", "X-Org", STRING, required=True)],
            "input-field-required",
            ["addPet"],
            ["adopt"],
        ),
        (ADD + "required", ["name", "tag"], "input-field-required", ["addPet"], []),
        (ADD + "properties,tag", INTEGER, "input-type-changed", ["addPet"], ["adopt"]),
        (PET + "properties,kind", None, "output-field-removed", ANSWERS, ["find"]),
        (PET + "properties,age", None, "output-field-removed", ANSWERS, []),
        (PET + "properties,size", INTEGER, "answer-field-added", ANSWERS, []),
        (PET + "properties,id", STRING, "output-type-changed", ANSWERS, ["find"]),
        (PET + "properties,name", STRING | {"nullable": True}, "output-type-changed", ANSWERS, []),
        (PET + "required", ["name"], "output-field-optional", ANSWERS, ["find"]),
        (PET + "required", ["id"], "output-field-optional", ANSWERS, []),
        (PET + "properties,kind,enum", ["cat", "dog"], "output-value-added", ANSWERS, []),
        (PET + "description", "A pet.", None, [], []),
    ],
)
def test_a_change_reaches_the_actions_that_it_can_break(
    drift, path, value, rule, operations, actions
):
    new = edited(path, value)
    for options, names in (((), operations), (("--for=specs",), actions)):
        changes = drift(new, *options)
        assert [(c["rule"], c["action"]) for c in changes] == [(rule, name) for name in names]
        assert len({change["id"] for change in changes}) <= 1


def test_a_break_has_a_witness_and_the_line_of_the_action(drift):
    (change,) = drift(edited(LIST + "parameters,0,schema,enum", ["new", "lost"]), "--for=specs")
    assert change["witness"] == {"query": {"state": "sold"}}
    assert (change["file"], change["line"]) == ("specs/pets.yaml", 12)
    (change,) = drift(edited(PET + "properties,kind,enum", ["cat", "eel"]), "--for=specs")
    assert (change["rule"], change["witness"]) == (
        "answer-refused",
        [{"id": 1, "name": "x", "kind": "eel"}],
    )


def test_a_field_that_one_member_of_a_union_lacks_does_not_make_an_answer_refused(project, codegen):
    project.write("specs/pets.yaml", SPEC)
    for name, kinds in (("old", ["cat"]), ("new", ["cat", "dog"])):
        members = [
            record("id", "kind", id=INTEGER, kind={"enum": kinds}),
            record("id", "n", id=INTEGER, n=STRING),
        ]
        project.write(f"{name}.json", json.dumps(edited(PET[:-1], {"anyOf": members})))
    assert "output-value-added" in codegen("diff", "old.json", "new.json").stdout
    assert codegen("diff", "old.json", "new.json", "--for=specs").stdout == "no changes\n"


def test_other_names_for_a_variable_or_a_type_are_no_change(drift):
    text = json.dumps(API).replace("{id}", "{pet}").replace('"name": "id"', '"name": "pet"')
    assert drift(json.loads(text.replace('/Pet"', '/Animal"').replace('"Pet"', '"Animal"'))) == []


def test_among_many_types_that_refer_to_each_other_a_change_is_still_found(project, codegen):
    def release(kind):
        types = {
            f"T{n}": record(
                "id", id=STRING, next=ref(f"T{(n + 1) % 150}"), other=ref(f"T{n * 7 % 150}")
            )
            for n in range(150)
        }
        types["T9"]["properties"]["detail"], types["Detail"] = ref("Detail"), record(size=kind)
        paths = {
            f"/t{n}": {"get": {"responses": {"200": content(ref(f"T{n}"))}}} for n in range(150)
        }
        return json.dumps(API | {"paths": paths, "components": {"schemas": types}})

    project.write("old.json", release(INTEGER))
    project.write("new.json", release(STRING))
    (change,) = json.loads(codegen("diff", "old.json", "new.json", "--format=json").stdout)[
        "changes"
    ]
    assert (change["action"], change["witness"]) == (
        "GET /t9",
        {"id": "x", "detail": {"size": "x"}},
    )


def test_specs_that_call_another_api_are_refused(project, codegen):
    project.write("specs/pets.yaml", SPEC.replace("/pets", "/cars"))
    project.write("api.json", json.dumps(API))
    done = codegen("diff", "api.json", "api.json", "--for=specs")
    assert (done.returncode, "no action of these specs" in done.stderr) == (1, True)
    assert (
        codegen("diff", "api.json", "specs").returncode
        == codegen("lint", "api.json").returncode
        == 2
    )


KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}
CLIENT = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}}


def zoo(scheme=KEY, headers=None, **subtypes):
    """An API with a security scheme, answer headers, and a base type that has subtypes."""
    headers = {"Link": STRING, "X-Total": INTEGER, "Date": STRING} if headers is None else headers
    answer = content(ref("Pet")) | {"headers": {n: {"schema": s} for n, s in headers.items()}}
    schemas = {"Pet": record("kind", kind=STRING) | {"discriminator": {"propertyName": "kind"}}}
    subtypes = {"Cat": record(lives=INTEGER), "Dog": record(tricks=INTEGER)} | subtypes
    schemas |= {name: {"allOf": [ref("Pet"), own]} for name, own in subtypes.items() if own}
    put = {"operationId": "put", "requestBody": content(ref("Pet")), "responses": {"204": {}}}
    return {
        "openapi": "3.0.3",
        "security": [{"main": []}],
        "paths": {
            "/pet": {"get": {"operationId": "get", "responses": {"200": answer}}, "put": put}
        },
        "components": {"schemas": schemas, "securitySchemes": {"main": scheme}},
    }


@pytest.fixture
def breaks(project, codegen):
    """The rules and actions of the breaks, for the whole API and for a spec imported from it."""

    def run(old, new, edit=str):
        project.write("old.json", json.dumps(old))
        project.write("new.json", json.dumps(new))
        assert codegen("import", "old.json", "--out", "specs/zoo.yaml").returncode == 0
        project.write("specs/zoo.yaml", edit((project.root / "specs/zoo.yaml").read_text()))
        for options in ((), ("--for=specs",)):
            done = codegen("diff", "old.json", "new.json", "--format=json", *options)
            changes = json.loads(done.stdout)["changes"]
            yield {(c["rule"], c["action"]) for c in changes if c["level"] == "breaking"}

    return lambda *arguments: list(run(*arguments))


@pytest.mark.parametrize(
    "headers",
    [{"X-Total": INTEGER, "Date": STRING}, {"Link": STRING, "Date": STRING, "X-Total": STRING}],
)
def test_a_header_that_goes_or_changes_its_type_breaks_those_who_read_it(breaks, headers):
    assert breaks(zoo(), zoo(headers=headers)) == [{("answer-header-changed", "get")}] * 2


def test_a_header_that_no_action_reads_breaks_none(breaks):
    def without_date(text):
        assert '"{headers.date}"' in text
        return text.replace('"{headers.date}"', "today")

    found = breaks(zoo(), zoo(headers={"link": STRING, "x-total": INTEGER}), without_date)
    assert found == [{("answer-header-changed", "get")}, set()]


@pytest.mark.parametrize(
    ("old", "new", "is_break"),
    [
        (KEY, KEY | {"name": "X-Api-Key"}, True),
        (KEY, KEY | {"in": "query"}, True),
        (KEY, KEY | {"name": "x-key", "description": "A key."}, False),
        ({"type": "http", "scheme": "basic"}, {"type": "http", "scheme": "bearer"}, True),
        ({"type": "http", "scheme": "bearer"}, {"type": "http", "scheme": "Token"}, True),
        (CLIENT, CLIENT | {"flows": {"clientCredentials": {"tokenUrl": "/v2/token"}}}, True),
    ],
)
def test_a_security_scheme_that_needs_another_request_is_a_break(breaks, old, new, is_break):
    wanted = {("credential-changed", "get"), ("credential-changed", "put")} if is_break else set()
    assert breaks(zoo(old), zoo(new)) == [wanted] * 2


def test_a_spec_that_already_sends_the_new_key_is_not_broken(breaks):
    found = breaks(zoo(), zoo(KEY | {"name": "X-New"}), lambda text: text.replace("X-Key", "X-New"))
    assert (len(found[0]), found[1]) == (2, set())


@pytest.mark.parametrize("dog", [record(tricks=STRING), record()])
def test_a_change_to_a_subtype_reaches_what_answers_with_its_base(breaks, dog):
    for found in breaks(zoo(), zoo(Dog=dog)):
        assert "get" in {action for _, action in found}


@pytest.mark.parametrize("dog", [record("tricks", tricks=INTEGER), None])
def test_a_subtype_that_goes_or_needs_more_breaks_what_sends_its_base(breaks, dog):
    for found in breaks(zoo(), zoo(Dog=dog)):
        assert {action for _, action in found} == {"put"}


def test_a_new_field_of_a_subtype_is_no_break(breaks):
    assert breaks(zoo(), zoo(Dog=record(tricks=INTEGER, age=INTEGER))) == [set(), set()]


def test_an_operation_that_takes_a_file_may_not_stop_taking_json(drift, project):
    photo = {"type": "string", "format": "binary"}
    form = {"multipart/form-data": {"schema": record("name", name=STRING, tag=STRING, photo=photo)}}
    as_json = content(record("name", name=STRING, tag=STRING))["content"]
    place = "paths,/pets,post,requestBody,content"
    project.write("old.yaml", yaml.safe_dump(edited(place, as_json | form)))
    assert drift(edited(place, as_json | form)) == []
    assert [change["rule"] for change in drift(edited(place, form))] == ["operation-changed"]
