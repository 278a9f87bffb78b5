"""What the operations, answers, servers and security of an API description become in a spec."""

import json

import pytest

from actionspec_codegen.importing.openapi.exact import exact_schemas
from actionspec_codegen.sources.errors import SourceError
from support.catalogues import judge
from support.descriptions import (
    BEARER,
    TEXT,
    WHOLE,
    Result,
    answered,
    content,
    describe,
    operation,
    record,
    ref,
)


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


@pytest.mark.parametrize(
    ("route", "keys", "asks"),
    [
        ("post /v3/kv", {"operationId": "KV_DeleteRange"}, True),
        ("post /v3/kv/deleterange", {}, True),
        ("post /flows/bulk", {"operationId": "bulk_delete_flows"}, True),
        ("post /files/{id}:purge", {}, True),
        ("put /members", {"summary": "Removes a member."}, True),
        ("get /items/{id}/delete", {}, True),
        ("post /files/{id}:undelete", {}, False),
        ("post /trash/restore", {"operationId": "restoreDeletedFile"}, False),
        ("post /flows", {"summary": "Create a flow that no one can delete."}, False),
    ],
)
def test_approve_deletes_asks_for_any_write_that_is_named_like_one(route, keys, asks):
    method, path = route.split()
    result = Result({path: {method: operation(**keys)}}, choices={"approve": "deletes"})
    ((name, action),) = result.contract.actions.items()
    is_noted = f"{name}: is named like a delete, so it needs approval" in result.notes
    assert (action.approval == "always", is_noted) == (asks, asks)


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
        ("get", {"204": {}, "default": content(record(error=TEXT))}, {"body?": "any"}),
        ("get", {"default": content(record(a=TEXT))}, {"a?": "string"}),
        (
            "get",
            {"2XX": content({"type": "object", "additionalProperties": WHOLE})},
            "map<integer>",
        ),
        ("head", {"200": content(record(a=TEXT))}, {}),
        ("post", {"201": {}}, "any"),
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


TLS = ["ca_file?", "cert_file?", "key_file?"]
USUAL = {
    "tls": {key: f"{{settings.{key}_file}}" for key in ("ca", "cert", "key")},
    "lenient": True,
    "selectFields": True,
}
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
    assert list(spec["settings"]) == ["base_url", *(f"{name}?" for name in settings), *TLS]
    assert [name for name, keys in spec["settings"].items() if keys.get("secret")] == [
        f"{settings[-1]}?"
    ]
    assert spec["upstreams"] == {"api": {"url": "{settings.base_url}"} | keys | USUAL}


@pytest.mark.parametrize("url", ["http://id.example/token", "https://{tenant}.id.example/token"])
def test_a_token_endpoint_that_cannot_get_a_secret_becomes_a_setting(url):
    scheme = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": url}}}
    spec = Result({"/a": {"get": operation()}}, {}, {"client": scheme}).spec
    grant = spec["upstreams"]["api"]["auth"]["clientCredentials"]
    assert grant["tokenUrl"] == "{settings.token_url}"
    assert url in str(spec["settings"]["token_url?"])


def test_of_equally_common_schemes_a_token_beats_a_password():
    schemes = {"basic": {"type": "http", "scheme": "basic"}, "own": KEY | {"name": "Authorization"}}
    result = Result(
        {"/a": {"get": operation()}}, {}, schemes, security=[{"basic": []}, {"own": []}]
    )
    assert list(result.spec["settings"]) == ["base_url", "token?", *TLS]


def test_a_key_that_http_cannot_carry_is_passed_over():
    schemes = {"key": KEY | {"name": "API Key"}, "bearer": BEARER}
    spec = Result({"/a": {"get": operation(security=[{"key": []}])}}, {}, schemes).spec
    assert list(spec["upstreams"]["api"]["headers"]) == ["Authorization"]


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
    assert list(settings) == ["base_url", "token?", "files_url?", "files_token?", *TLS]
    assert settings["base_url"]["examples"] == ["https://eu.shop.example"]
    assert not any("default" in setting for setting in settings.values())
    assert (
        result.spec["upstreams"][result.actions["b"]["http"]["upstream"]]
        == {
            "url": "{settings.files_url}",
            "headers": {"X-Key": "{settings.files_token}"},
        }
        | USUAL
    )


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
    stated = exact_schemas(describe(paths, {"Pet": pet | {"required": ["id"]}}))
    (put,) = stated.operations
    assert (put.operation.id, put.operation.route) == ("a", "PUT /pets/{id}")
    takes, gives = (judge(schema | {"$defs": stated.defs}) for schema in (put.request, put.answer))
    request = {"path": {"id": "1"}, "query": {"dry": True}}
    assert takes(request | {"body": {"tag": None}}) and not takes(
        request | {"body": {"tag": "long"}}
    )
    assert not takes({"path": {"id": "1"}})
    assert gives({"id": 1, "more": 2}) and not gives({"tag": "a"})
