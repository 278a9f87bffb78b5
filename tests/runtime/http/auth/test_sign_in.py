"""Only access tokens sign in, with flags alone for the common issuers. All of them are mocks."""

import re
import time

import pytest
from actionspec.http import HttpApp
from actionspec.http.auth import issuer as verification
from actionspec.http.auth import keys
from actionspec.http.auth.challenges import Resource
from actionspec.http.auth.claims import AccessRules, InvalidToken

from support.issuer import DISCOVERY, Issuer, new_key
from support.serving import OverHttp, free_port, served_here

pytestmark = pytest.mark.anyio

HERE = "https://mcp.example.com/mcp"
APP = "6e74172b-be56-4843-9ff4-e66a39bb12e3"
ENTRA = {"audience": APP, "scope_prefix": f"api://{APP}/", "scope_claims": ["scp", "roles"]}
COGNITO = {"audience": APP, "scope_prefix": "bank/"}


@pytest.fixture(scope="module")
def running():
    with Issuer() as issuer:
        issuer.spare_key = new_key()
        yield issuer


@pytest.fixture
def issuer(running, monkeypatch):
    monkeypatch.setattr(verification, "_SECONDS_BETWEEN_FETCHES", 0)
    running.odd, running.down, running.keys = {}, False, {"first": running.keys["first"]}
    return running


async def statuses(teller, issuer, flags, *tokens):
    app = teller.app(issuer=issuer.url, resource=HERE, **flags)
    found = []
    async with served_here(app) as url, OverHttp(url) as host:
        for host.token in tokens:
            await host.call("statement", {"code": "pass"})
            found.append(host.response.status_code)
    return found


@pytest.mark.parametrize(
    ("flags", "audience", "claims"),
    [
        pytest.param(ENTRA, APP, {"scp": "read", "name": "Ada", "azp": "host"}, id="Entra user"),
        pytest.param(ENTRA, APP, {"roles": ["read"], "azp": "robot"}, id="Entra app"),
        pytest.param(
            {"scope_claims": ["permissions"]},
            [HERE, "https://tenant.example.com/userinfo"],
            {"scope": "openid", "permissions": ["read"]},
            id="Auth0",
        ),
        pytest.param({"audience": "api://default"}, "api://default", {"scp": ["read"]}, id="Okta"),
        pytest.param({}, [HERE, "account"], {"typ": "Bearer", "scope": "read"}, id="Keycloak"),
        pytest.param(
            {"scope_claims": ["realm_access.roles"]},
            HERE,
            {"typ": "Bearer", "realm_access": {"roles": ["read"]}},
            id="Keycloak roles",
        ),
        pytest.param(
            COGNITO,
            None,
            {"token_use": "access", "client_id": APP, "scope": "bank/read"},
            id="Cognito",
        ),
    ],
)
async def test_an_issuers_access_token_signs_in_with_its_scopes(
    teller, issuer, flags, audience, claims
):
    other = {name: str(value).replace("read", "other") for name, value in claims.items()}
    tokens = issuer.token(audience, **claims), issuer.token(audience, **other)
    assert await statuses(teller, issuer, flags, *tokens) == [200, 403]


async def test_no_other_kind_of_token_signs_in_and_the_log_says_why(teller, issuer, caplog):
    read = {"scp": "read"}
    refused = [
        ('`token_use` is "id"', issuer.token(APP, token_use="id", **read)),
        ('`typ` is "ID"', issuer.token(APP, typ="ID", **read)),
        ('`typ` is "Refresh"', issuer.token(APP, typ="Refresh", **read)),
        ("logout+jwt", issuer.token(APP, header={"typ": "logout+jwt"}, **read)),
        ("`events`", issuer.token(APP, events={}, **read)),
        ("`cnf`", issuer.token(APP, cnf={"jkt": "x"}, **read)),
        ("no scopes or roles", issuer.token(APP)),
        ("`nonce`", issuer.token(APP, roles=["read"], nonce="n")),
        ("user's profile", issuer.token(APP, roles=["read"], name="Ada")),
        ('audience is "other\\n"', issuer.token("other\n", **read)),
        ('audience is "other"', issuer.token(None, token_use="access", client_id="other")),
        ("audience is null", issuer.token(None, client_id=APP, **read)),
        ('issuer is "elsewhere"', issuer.token(APP, iss="elsewhere", **read)),
        ("expired", issuer.token(APP, exp=time.time() - 5, **read)),
        ("not valid yet", issuer.token(APP, iat=time.time() + 300, **read)),
        ("signature", issuer.token(APP, key=issuer.spare_key, **read)),
    ]
    reasons, tokens = zip(*refused, strict=True)
    assert set(await statuses(teller, issuer, ENTRA, *tokens)) == {401}
    logged = [line for line in caplog.messages if line.startswith("refused a token")]
    assert [(r, line) for r, line in zip(reasons, logged, strict=True) if r not in line] == []
    assert not any(token in caplog.text for token in tokens)


async def told_to_ask_for(app):
    """The scopes of the metadata, and of the challenges for no action and for `statement`."""
    async with served_here(app) as url, OverHttp(url) as host:
        metadata = await host.http.get(url.replace("mcp", ".well-known/oauth-protected-resource"))
        found = [" ".join(metadata.json()["scopes_supported"])]
        for method, params in [("resources/list", {}), ("tools/call", {"name": "statement"})]:
            await host.request(method, params)
            found += re.findall('scope="(.*?)"', host.response.headers["www-authenticate"])
    return found


@pytest.mark.parametrize(
    ("flags", "scopes"),
    [
        ({}, ["admin read"] * 3),
        (COGNITO, ["bank/admin bank/read"] * 3),
        ({"first_scopes": ["mcp"]}, ["mcp", "mcp", "mcp read"]),
    ],
)
async def test_clients_are_told_from_the_start_which_scopes_to_ask_for(
    teller, issuer, flags, scopes
):
    assert await told_to_ask_for(teller.app(issuer=issuer.url, resource=HERE, **flags)) == scopes


@pytest.mark.parametrize(
    ("issuer_url", "flags", "scope"),
    [
        ("https://auth.example.com", {}, "openid"),
        ("https://cognito.example.com/pool", COGNITO, "openid"),
        ("https://entra.example.com/tenant/v2.0", ENTRA, f"api://{APP}/.default"),
    ],
)
def test_a_server_that_needs_no_scope_still_names_one(project, issuer_url, flags, scope):
    project.build("actions: {a: {description: D., caller: authenticated, readOnly: true}}")
    resource = Resource(
        project.server(), "/mcp", HERE, issuer_url, flags.get("scope_prefix", ""), ()
    )
    assert resource.metadata({})["scopes_supported"] == [scope]


async def test_require_sign_in_challenges_a_connection_and_a_public_action(teller, issuer):
    app = teller.app(issuer=issuer.url, resource=HERE, require_sign_in=True, rest=True)
    async with served_here(app) as url, OverHttp(url) as host:
        assert host.response.status_code == 401
        for host.token, status in [(None, 401), (issuer.token(HERE), 200)]:
            await host.call("look", {"code": "pass"})
            assert host.response.status_code == status
        assert (await host.http.post(url.replace("mcp", "api/look"), json={})).status_code == 401
        assert (await host.http.get(url.replace("mcp", "health"))).status_code == 200


def test_require_sign_in_needs_a_way_to_sign_in(project):
    project.build("actions: {a: {description: D., caller: anyone, readOnly: true}}")
    with pytest.raises(
        ValueError, match="--require-sign-in is given, and nothing here could verify"
    ):
        HttpApp(project.server(), require_sign_in=True)


async def test_a_wrong_issuer_stops_the_start_and_one_that_is_down_is_logged(
    teller, issuer, caplog
):
    for url, words in [(issuer.url + "/", "pass exactly that"), (issuer.url + "/x", "404")]:
        with pytest.raises(ValueError, match=f"--issuer {url} cannot be used.*{words}"):
            async with served_here(teller.app(issuer=url, resource=HERE)):
                pass
    async with served_here(teller.app(issuer=f"http://127.0.0.1:{free_port()}", resource=HERE)):
        assert "nobody can sign in until the issuer" in caplog.text


async def test_an_issuer_that_misbehaves(issuer, monkeypatch):
    verifier, token = verification.Issuer(issuer.url, AccessRules([HERE])), issuer.token(HERE)

    issuer.odd = {DISCOVERY[0]: b"<html>"}
    assert (await verifier.verify(token)).id == "ada", "the next address is tried"

    unknown = issuer.token(HERE, kid="new", key=issuer.spare_key)
    with monkeypatch.context() as hurried:
        hurried.setattr(keys, "SECONDS_TO_ANSWER", 0.3)
        for issuer.odd in ({"/keys": b'{"keys": []}'}, {"/keys": "trickle"}):
            with pytest.raises(verification.IssuerDown):
                await verifier.verify(unknown)
            assert (await verifier.verify(token)).id == "ada", "the good keys stay"

    issuer.odd = {}
    monkeypatch.setitem(issuer.keys, "first", issuer.spare_key)
    assert (await verifier.verify(issuer.token(HERE))).id == "ada", "a key id may be used again"
    with pytest.raises(InvalidToken):
        await verifier.verify(token)


async def test_a_token_that_was_verified_before_still_expires(issuer, monkeypatch):
    verifier, token = verification.Issuer(issuer.url, AccessRules([HERE])), issuer.token(HERE)
    first = await verifier.verify(token)
    first.claims["sub"] = "changed by a handler"
    assert (await verifier.verify(token)).id == "ada"
    monkeypatch.setattr(verification.time, "time", lambda: first.claims["exp"])
    with pytest.raises(InvalidToken, match="expired"):
        await verifier.verify(token)


async def test_old_keys_are_dropped_or_else_distrusted(issuer, monkeypatch):
    verifier, token = verification.Issuer(issuer.url, AccessRules([HERE])), issuer.token(HERE)
    assert (await verifier.verify(token)).id == "ada"
    monkeypatch.setattr(verification, "USABLE_SECONDS", 0)
    issuer.down = True
    with pytest.raises(verification.IssuerDown):
        await verifier.verify(token)
    issuer.down = False
    with monkeypatch.context() as rotated, pytest.raises(InvalidToken):
        rotated.setattr(issuer, "keys", {"second": issuer.spare_key})
        await verifier.verify(token)
