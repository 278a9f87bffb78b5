"""Search on real APIs and MCP servers, as `codegen import` gives them."""

import json
import re
import unicodedata
from pathlib import Path

import pytest
import yaml
from actionspec.mcp.search import Search

from actionspec_codegen.importing.mcp.convert import import_tools
from actionspec_codegen.spec import load_specs
from support.catalogues import catalogue
from support.needs import shared
from support.node import npm_package
from support.project import Project

OURS = yaml.safe_load(Path(__file__).with_name("queries.yaml").read_bytes())


def imported(project, description):
    done = project.codegen("import", description, "--out", "specs/api.yaml")
    assert done.returncode == 0, done.stderr
    [spec] = load_specs(project.root / "specs")
    return spec.contract.actions


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    description = npm_package("@octokit/openapi") / "generated" / "api.github.com.json"
    return imported(Project(tmp_path_factory.mktemp("github")), description)


def misses(actions, queries):
    """The queries with no right operation among their results."""
    search, missed = Search(actions, ()), []
    for query, right in queries.items():
        answer = search.answer("search_actions", {"query": query}, None, actions)
        assert len(answer["actions"]) <= 10
        assert len(json.dumps(answer)) < 4000
        found = {unnamed(actions[each["name"]].http.request) for each in answer["actions"]}
        missed += [] if found.intersection(map(unnamed, right)) else [query]
    return missed


def unnamed(request):
    return re.sub(r"\{.*?\}", "{}", request)


@pytest.mark.slow
def test_25_of_the_30_shared_queries_find_their_github_operation(github):
    queries = json.loads(shared("openapi/github-queries.json").read_bytes())
    assert len(queries) == 30
    assert len(misses(github, {each["query"]: each["requests"] for each in queries})) <= 5


def test_other_queries_find_their_github_operation(github):
    assert len(misses(github, OURS["github"])) <= 2


@pytest.mark.parametrize(
    ("api", "file"), [("airflow", "v2-rest-api-generated.yaml"), ("kratos", "api.json")]
)
@pytest.mark.slow
def test_queries_find_their_operation_in_other_apis(project, api, file):
    assert len(misses(imported(project, shared(f"openapi/{api}/{file}")), OURS[api])) <= 1


@pytest.mark.parametrize("server", ["atlassian", "chrome"])
def test_queries_find_their_tool_in_real_mcp_servers(server):
    actions = import_tools(catalogue(server), name="demo").spec.contract.actions
    search = Search(actions, ())
    for query, right in OURS[server].items():
        answer = search.answer("search_actions", {"query": query}, None, actions)
        assert {each["name"] for each in answer["actions"]}.intersection(right), query


def test_an_actions_own_name_finds_it_first(github):
    search = Search(github, ())
    for name in list(github)[::50]:
        answer = search.answer("search_actions", {"query": name}, None, github)
        assert answer["actions"][0]["name"] == name


@pytest.mark.parametrize(
    ("query", "name"),
    [
        *[
            ("주문", "a"),
            ("취소", "a"),
            ("주문의 취소", "a"),
            (unicodedata.normalize("NFD", "주문"), "a"),
        ],
        *[("고객", "b"), ("정보", "b"), ("책", "c"), ("ยกเลิก", "d"), ("订单", "e"), ("заказ", "f")],
    ],
)
def test_a_stem_finds_its_action_in_any_script(query, name):
    texts = ["주문을 취소합니다.", "고객정보를 조회합니다.", "책을 빌립니다.", "ขอยกเลิกคำสั่งซื้อ"]
    texts += ["取消订单。", "Список заказов."]
    tools = [{"name": n, "description": text} for n, text in zip("abcdef", texts, strict=True)]
    actions = import_tools(tools, name="shop").spec.contract.actions
    answer = Search(actions, ()).answer("search_actions", {"query": query}, None, actions)
    assert answer["actions"][0]["name"] == name
