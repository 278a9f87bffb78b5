"""What each part of an API description becomes in a spec."""

import json

import pytest
import yaml

from actionspec_codegen.importing.openapi.convert import Choices, draft_from_description
from actionspec_codegen.importing.openapi.stated import stated_operations
from actionspec_codegen.sources.descriptions import Description
from actionspec_codegen.sources.errors import SourceError
from support.catalogues import judge

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
BEARER = {"type": "http", "scheme": "bearer"}


def record(**fields):
    return {"type": "object", "properties": fields}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def operation(name=None, *, body=None, answer=None, **keys):
    keys |= {"operationId": name} if name else {}
    keys |= {"requestBody": content(body)} if body is not None else {}
    return {"responses": {"200": content(answer)} if answer is not None else {"204": {}}} | keys


def describe(paths, schemas=None, schemes=None, version="3.0.3", **keys):
    components = {"schemas": schemas or {}, "securitySchemes": schemes or {"bearer": BEARER}}
    document = {"openapi": version, "paths": paths, "components": components} | keys
    return Description(json.loads(json.dumps(document)), "api.json", None)


class Result:
    def __init__(self, *parts, choices=None, **keys):
        draft = draft_from_description(describe(*parts, **keys), "api", Choices(**choices or {}))
        imported = draft.finish("api")
        self.text, self.notes, self.contract = imported.text, imported.notes, imported.spec.contract
        self.spec = yaml.safe_load(self.text)
        self.actions, self.types = self.spec["actions"], self.spec.get("types", {})

    def input(self, action):
        return self.contract.actions[action].input


def posted(body, **keys):
    return Result({"/a": {"post": operation("a", body=body)}}, **keys)


def answered(answer, **keys):
    return Result({"/a": {"get": operation("a", answer=answer)}}, **keys)


def test_actions_get_distinct_names_that_hosts_accept():
    long = "x" * 70
    ids = ["issues/list-all", "getUser", "get_user", "Größe ändern", long + "a", long + "b", None]
    paths = {f"/p{n}/{{id}}": {"get": operation(name)} for n, name in enumerate(ids)}
    names = list(Result(paths).actions)
    assert names[:4] == ["issues_list-all", "getUser", "get_user_2", "Gro_e_andern"]
    assert names[6] == "get_p6_by_id"
    assert len({*names[4:6]}) == 2 and all(len(name) == 64 for name in names[4:6])


@pytest.mark.parametrize(
    ("method", "path", "name", "read_only"),
    [
        ("get", "/users", "listUsers", True),
        ("head", "/users", None, True),
        ("get", "/rule-sets", "rule_set_list", True),
        ("get", "/deleted", "getDeletedUsers", True),
        ("get", "/users/{login}", None, True),
        ("get", "/session", "logOutUser", False),
        ("get", "/auth/logout", "getAuthLogout", False),
        ("get", "/files.delete", None, False),
        ("get", "/flow", "updateFlow", False),
        ("post", "/search", "searchUsers", False),
        ("get", "/#Action=PurgeQueue", "GET_PurgeQueue", False),
        ("get", "/author", "createAuthorUsingGET", False),
        ("get", "/items/{id}", "clear_item_items__id__get", False),
        ("get", "/searches", "deleteSearch", False),
        ("get", "/contacts/{id}/addToGroup/{group}", None, False),
        ("get", "/sets/{id}", "RuleSet_Get", True),
    ],
)
def test_only_a_get_or_head_that_is_not_named_like_a_write_is_read_only(
    method, path, name, read_only
):
    (action,) = Result({path: {method: operation(name)}}).contract.actions.values()
    assert (action.read_only, action.approval) == (read_only, "never" if read_only else "always")


@pytest.mark.parametrize(
    ("name", "summary", "read_only"),
    [
        ("share", "Creates a link", False),
        ("StopPoint_Arrivals", "Gets the next arrivals", True),
        ("getMix", "Creates a playlist", True),
    ],
)
def test_the_summary_decides_where_the_name_does_not(name, summary, read_only):
    result = Result({"/a": {"get": operation(name, summary=summary)}})
    assert result.actions[name]["readOnly"] == read_only


@pytest.mark.parametrize(
    ("approve", "asking"), [("writes", {"put", "delete"}), ("deletes", {"delete"}), ("none", set())]
)
def test_approve_says_which_writes_ask_and_one_anchor_holds_what_they_share(approve, asking):
    paths = {"/a": {method: operation(method) for method in ("get", "put", "delete")}}
    result = Result(paths, choices={"approve": approve, "caller": "anyone"})
    actions = result.contract.actions
    assert {name for name, action in actions.items() if action.approval == "always"} == asking
    assert all(action.public for action in actions.values())
    assert (result.text.count("&write"), result.text.count("<<: *write")) == (1, 2)


def test_inputs_keep_their_rules_and_describe_their_defaults():
    fields = {
        "size": WHOLE | {"format": "int32", "minimum": 0, "exclusiveMinimum": True, "default": 5},
        "kinds": {"type": "array", "items": TEXT, "enum": ["a", "b"]},
        "code": TEXT | {"enum": [1, None], "nullable": True},
        "mode": {"oneOf": [{"const": 1, "title": "Fast"}, {"const": 2, "title": "Safe"}]},
        "api_key": TEXT | {"example": "sk-1"},
        "page_token": TEXT,
        "login": record(password=TEXT),
        "never": {"enum": []},
    }
    result = posted(record(**fields))
    assert result.actions["a"]["input"] == {
        "size?": {"type": "integer", "exclusiveMinimum": 0, "description": "Default: 5."},
        "kinds?": {"type": "list", "items": {"enum": ["a", "b"]}},
        "code?": {"enum": ["1", None], "nullable": True},
        "mode?": {"enum": [1, 2], "description": "1: Fast\n2: Safe"},
        "api_key?": {"type": "string", "secret": True},
        "page_token?": "string",
        "login?": {"fields": {"password?": {"type": "string", "secret": True}}},
    }
    assert result.notes == ("a: body/never: dropped, since no value fits it",)


@pytest.mark.parametrize(
    "body",
    [
        {"type": "object", "additionalProperties": TEXT},
        {"oneOf": [record(a=TEXT) | {"required": ["a"]}, record(b=TEXT) | {"required": ["b"]}]},
        record(a=TEXT, b=TEXT) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    ],
)
def test_a_body_that_cannot_be_flat_is_one_field(body):
    action = posted(body).actions["a"]
    assert ([key.rstrip("?") for key in action["input"]], action["http"]["body"]) == (
        ["body"],
        "{body}",
    )


def test_a_component_that_differs_in_requests_and_answers_is_two_types():
    pet = record(id=WHOLE | {"readOnly": True}, name=TEXT) | {"required": ["id", "name"]}
    paths = {"/a": {"post": operation("a", body=record(pet=ref("pet")), answer=ref("pet"))}}
    assert Result(paths, {"pet": pet}).types == {
        "Pet": {"fields": {"id?": "integer", "name?": "string"}},
        "PetInput": {"fields": {"name": "string"}},
    }


def test_no_example_or_default_of_a_secret_is_kept():
    shown = {"example": "hunter2", "default": "hunter2"}
    schemas = {"Word": TEXT | shown, "Hook": record(secret=ref("Word"))}
    hooks = {"type": "array", "items": ref("Hook"), "example": [{"secret": "hunter2"}]}
    body = record(hooks=hooks, password=TEXT | shown | {"nullable": True})
    query = [{"name": "api_key", "in": "query", "schema": ref("Word")}]
    result = Result({"/a": {"post": operation("a", body=body, parameters=query)}}, schemas)
    assert (result.text.count("secret: true"), "hunter2" in result.text) == (4, False)


@pytest.mark.parametrize(
    "field",
    [
        ref("Word") | {"nullable": True},
        {"allOf": [ref("Word")], "nullable": True},
        {"allOf": [ref("Word"), {"nullable": True}]},
        {"enum": ["now", None], "type": "string", "format": "date-time"},
    ],
)
def test_each_way_to_say_nullable_takes_null(field):
    takes = judge(posted(record(a=field), schemas={"Word": TEXT}).input("a"))
    assert [takes({"a": value}) for value in (None, "now", 1)] == [True, True, False]


def test_a_form_that_is_described_as_text_or_as_one_file_can_be_sent():
    form = "application/x-www-form-urlencoded"
    bodies = {
        "a": content(TEXT, form),
        "b": content(TEXT | {"format": "binary"}, "multipart/form-data"),
    }
    paths = {f"/{n}": {"post": operation(n, requestBody=body)} for n, body in bodies.items()}
    text, file = (action["http"] for action in Result(paths).actions.values())
    assert (text["encoding"], text["headers"]) == ("text", {"Content-Type": form})
    assert (file["encoding"], file["body"]["file"]["style"]) == ("multipart", "file")


def test_a_carelessly_typed_parameter_is_read_as_meant_or_named_in_a_note():
    parameters = [
        {"name": "top", "in": "Query ", "schema": {"type": "Integer ", "maximum": "10"}},
        {"name": "lost", "in": "qeury", "schema": TEXT},
        {"name": "odd", "in": "query", "schema": {"type": "strnig"}},
    ]
    result = Result({"/a": {"get": operation("a", parameters=parameters)}})
    top = {"type": "integer", "maximum": 10}
    assert result.actions["a"]["input"] == {"top?": top, "odd?": "any"}
    assert result.notes == (
        "`type: strnig` is unknown, so what has it takes any value",
        "a: lost: ignored, since its `in` is missing or unknown",
    )


def test_all_of_is_read_as_inheritance():
    base = record(name=TEXT, size=TEXT) | {"additionalProperties": False}
    child = record(age=WHOLE, size=WHOLE) | {"allOf": [ref("Base")], "additionalProperties": False}
    result = posted(child, schemas={"Base": base})
    assert result.actions["a"]["input"] == {
        "name?": "string",
        "size?": "integer",
        "age?": "integer",
    }
    assert result.notes == ()


def test_a_members_tag_is_its_mapping_or_its_own_value_or_its_name():
    schemas = {
        "Mapped": {"allOf": [record(kind={"enum": ["stale"]})]},
        "Own": record(kind={"anyOf": [{"const": "own"}]}) | {"required": ["kind"]},
        "Named": {"allOf": [record(kind=TEXT)]},
    }
    hint = {"propertyName": "kind", "mapping": {"mapped": "Mapped"}}
    body = {"oneOf": list(map(ref, schemas)), "discriminator": hint}
    takes = judge(Result({"/a": {"post": operation("a", body=body)}}, schemas).input("a"))
    tags = ["mapped", "stale", "Mapped", "own", "Own", "Named", "named"]
    assert [tag for tag in tags if takes({"kind": tag})] == ["mapped", "own", "Named"]
    assert not takes({})


def test_an_enum_that_contradicts_its_type_loses_neither():
    takes = judge(posted(record(a=WHOLE | {"enum": ["Red"]})).input("a"))
    assert [takes({"a": value}) for value in (1, "Red", "Blue")] == [True, True, False]


def test_a_body_is_required_if_each_of_its_members_needs_a_field():
    members = [record(**{name: TEXT}) | {"required": [name]} for name in ("name", "names")]
    assert list(posted({"oneOf": members}).actions["a"]["input"]) == ["body"]


@pytest.mark.parametrize(
    ("path", "keys", "sent"),
    [
        ("/{p}", {}, "/{p}"),
        ("/{+p}", {}, "/{+p}"),
        ("/{p:path}", {}, "/{+p}"),
        ("/{p}", {"x-ms-skip-url-encoding": True}, "/{+p}"),
    ],
)
def test_a_path_value_fills_several_segments_only_where_the_document_says_so(path, keys, sent):
    parameters = [{"name": "p", "in": "path", "schema": TEXT} | keys]
    result = Result({path: {"get": operation("a", parameters=parameters)}})
    assert result.actions["a"]["http"]["request"] == f"GET {sent}"


def test_a_types_description_is_written_once():
    pet = record(name=TEXT) | {"description": "An animal. It barks."}
    answer = record(pet=ref("Pet"), pal=ref("Pet") | {"description": "Its friend."})
    result = answered(answer, schemas={"Pet": pet})
    assert result.types["Pet"]["description"] == "An animal."
    pal = {"type": "Pet", "description": "Its friend."}
    assert result.actions["a"]["success"] == {"pet?": "Pet", "pal?": pal}


def test_an_answer_promises_names_and_types_only():
    state = TEXT | {"enum": ["a", "b"], "description": "Its state. More words."}
    fields = record(state=state, at=TEXT | {"format": "date"}, n=WHOLE | {"maximum": 9})
    assert answered(fields | {"required": ["state", "more"]}).actions["a"]["success"] == {
        "state?": {"type": "string", "description": "Its state. One of a, b."},
        "at?": {"type": "string", "description": "Format: date."},
        "n?": {"type": "integer", "description": "At most 9."},
        "more?": "any",
    }


def test_the_objects_of_an_answers_union_are_merged():
    schemas = {"Cat": record(id=WHOLE, lives=WHOLE), "Dog": record(id=TEXT, tricks=WHOLE)}
    result = answered(record(pet={"anyOf": [TEXT, ref("Cat"), ref("Dog")]}), schemas=schemas)
    assert result.actions["a"]["success"] == {"pet?": "string | CatOrDog"}
    merged = {"id?": "string | integer", "lives?": "integer", "tricks?": "integer"}
    assert result.types == {"CatOrDog": {"fields": merged}}


@pytest.mark.parametrize(
    ("method", "responses", "success"),
    [
        ("get", {"200": content(TEXT, "text/csv")}, "text"),
        ("get", {"200": content(TEXT | {"format": "binary"}, "*/*")}, "file"),
        ("get", {"200": content({})}, "any"),
        ("get", {"200": {}}, "any"),
        ("get", {"204": {}, "default": content(record(error=TEXT))}, {}),
        ("get", {"default": content(record(a=TEXT))}, {"a?": "string"}),
        (
            "get",
            {"2XX": content({"type": "object", "additionalProperties": WHOLE})},
            "map<integer>",
        ),
        ("head", {"200": content(record(a=TEXT))}, {}),
        ("post", {"201": {}}, {}),
    ],
)
def test_the_kind_of_answer_decides_the_success(method, responses, success):
    result = Result({"/a": {method: operation("a", responses=responses)}})
    assert result.actions["a"]["success"] == success


def test_types_that_all_refer_to_each_other_stay_small():
    links = {f"t{n}": ref(f"T{n}") for n in range(60)}
    schemas = {f"T{n}": record(**{f"own{n}": TEXT}, **links) for n in range(60)}
    page = record(data={"type": "array", "items": ref("T0")})
    paths = {"/a": {"post": operation("a", body=record(t=ref("T1")), answer=page)}}
    result = Result(paths, schemas)
    action = result.contract.actions["a"]
    assert action.output["properties"]["data"]["items"]["properties"]["own0"] == TEXT
    assert len(json.dumps(action.output)) < 15_000
    assert len(json.dumps(action.input)) < 250_000
    assert "its largest fields take any object" in result.notes[0]


KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}
CLIENT = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}}


@pytest.mark.parametrize(
    ("scheme", "settings", "keys"),
    [
        (BEARER, ["token"], {"headers": {"Authorization": "Bearer {settings.token}"}}),
        (KEY, ["token"], {"headers": {"X-Key": "{settings.token}"}}),
        (KEY | {"in": "cookie"}, ["token"], {"cookies": {"X-Key": "{settings.token}"}}),
        (
            {"type": "http", "scheme": "Basic"},
            ["username", "password"],
            {
                "auth": {
                    "basic": {"username": "{settings.username}", "password": "{settings.password}"}
                }
            },
        ),
        (
            CLIENT,
            ["client_id", "client_secret"],
            {
                "auth": {
                    "clientCredentials": {
                        "tokenUrl": "/token",
                        "clientId": "{settings.client_id}",
                        "clientSecret": "{settings.client_secret}",
                        "scopes": ["read"],
                    }
                }
            },
        ),
    ],
)
def test_a_security_scheme_becomes_optional_settings_of_which_the_last_is_secret(
    scheme, settings, keys
):
    schemes = {"unused": KEY | {"name": "X-Other"}, "used": scheme}
    spec = Result({"/a": {"get": operation()}}, {}, schemes, security=[{"used": ["read"]}]).spec
    assert list(spec["settings"]) == ["base_url", *(f"{name}?" for name in settings)]
    assert [name for name, keys in spec["settings"].items() if keys.get("secret")] == [
        f"{settings[-1]}?"
    ]
    assert spec["upstreams"] == {"api": {"url": "{settings.base_url}"} | keys}


def test_security_chooses_a_scheme_and_brings_those_that_go_with_it():
    schemes = {"bearer": BEARER, "key": KEY, "appKey": KEY | {"name": "X-App"}}
    parts = (
        {"/a": {"get": operation(security=[{"bearer": []}, {"key": [], "appKey": []}])}},
        {},
        schemes,
    )
    headers = Result(*parts, choices={"security": "key"}).spec["upstreams"]["api"]["headers"]
    assert headers == {"X-Key": "{settings.token}", "X-App": "{settings.app_key}"}
    with pytest.raises(SourceError, match="choose from bearer, key, appKey"):
        Result(*parts, choices={"security": "oauth"})


def test_servers_are_only_examples_and_another_scheme_gets_another_token():
    own = operation("b", servers=[{"url": "https://files.shop.example"}], security=[{"key": []}])
    servers = [
        {"url": "https://{region}.shop.example/", "variables": {"region": {"default": "eu"}}}
    ]
    paths = {"/a": {"get": operation("a")}, "/b": {"get": own}}
    schemes = {"bearer": BEARER, "key": KEY}
    result = Result(paths, {}, schemes, servers=servers, security=[{"bearer": []}])
    settings = result.spec["settings"]
    assert list(settings) == ["base_url", "token?", "files_url?", "files_token?"]
    assert settings["base_url"]["examples"] == ["https://eu.shop.example"]
    assert not any("default" in setting for setting in settings.values())
    assert result.spec["upstreams"][result.actions["b"]["http"]["upstream"]] == {
        "url": "{settings.files_url}",
        "headers": {"X-Key": "{settings.files_token}"},
    }


@pytest.mark.parametrize(("count", "search"), [(128, None), (129, True)])
def test_results_are_limited_and_a_large_server_gets_search(count, search):
    paths = {f"/{n}": {"get": operation(f"a{n}" if n else "read_action")} for n in range(count)}
    server = Result(paths).spec["server"]
    assert (server["maxResultBytes"], server.get("search")) == (100_000, search)


def test_an_operation_that_cannot_be_expressed_is_named_and_the_rest_import():
    paths = {
        "/a": {"get": operation("a", parameters=[{"$ref": "#/nowhere"}]), "put": operation("fine")},
        "/b": {"get": operation("b", parameters=[{"name": "a b", "in": "header", "schema": TEXT}])},
    }
    result = Result(paths)
    assert list(result.actions) == ["fine"]
    assert result.notes[0] == "a (GET /a): left out: the reference #/nowhere names nothing"
    assert result.notes[1].startswith("b (GET /b): left out: ") and "a b" in result.notes[1]


def test_drift_gets_each_request_and_answer_as_the_document_states_it():
    pet = record(id=WHOLE | {"readOnly": True}, tag=TEXT | {"nullable": True, "maxLength": 3})
    query = [{"name": "dry", "in": "query", "required": True, "schema": {"type": "boolean"}}]
    paths = {
        "/pets/{id}": {"put": operation("a", body=ref("Pet"), answer=ref("Pet"), parameters=query)}
    }
    stated = stated_operations(describe(paths, {"Pet": pet | {"required": ["id"]}}))
    (put,) = stated.operations
    assert (put.id, put.method, put.path) == ("a", "PUT", "/pets/{id}")
    takes, gives = judge(stated.alone(put.request)), judge(stated.alone(put.answer))
    request = {"path": {"id": "1"}, "query": {"dry": True}}
    assert takes(request | {"body": {"tag": None}}) and not takes(
        request | {"body": {"tag": "long"}}
    )
    assert not takes({"path": {"id": "1"}})
    assert gives({"id": 1, "more": 2}) and not gives({"tag": "a"})
