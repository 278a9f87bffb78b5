import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from support.issuer import Issuer, new_key
from support.serving import free_port, served

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as running:
        yield running


@pytest.fixture(scope="module")
def server(vault, issuer):
    port = free_port()
    flags = ["--port", port, "--issuer", issuer.url, "--resource", f"http://127.0.0.1:{port}/mcp"]
    with served(vault.http(*flags), cwd=vault.root) as running:
        yield running


def status(server, token, action="member_never"):
    headers = {"authorization": f"Bearer {token}"}
    return httpx2.post(
        f"{server.root}/api/{action}", json={"mark": "-"}, headers=headers
    ).status_code


class Browser:
    """Follows the sign-in link, and keeps what the client is given."""

    tokens = client = None

    async def open(self, url):
        async with httpx2.AsyncClient() as http:
            self.back = (await http.get(url)).headers["location"]

    async def result(self):
        return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(self.back).query)))

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_signs_in_once_for_every_action(server, issuer, mode):
    issuer.grants.clear()
    browser = Browser()
    metadata = OAuthClientMetadata(
        redirect_uris=["http://127.0.0.1:1/back"], token_endpoint_auth_method="none"
    )
    auth = OAuthClientProvider(server.url, metadata, browser, browser.open, browser.result)
    async with Client(server.url, auth=auth, mode=mode) as client:
        for action, caller, grants in [
            ("open_never", None, []),
            ("member_never", "ada", ["a b"]),
            ("scoped_never", "ada", ["a b"]),
        ]:
            result = await client.call_tool(action, {"mark": "-"})
            assert result.structured_content == {"caller": caller}
            assert [grant.get("scope") for grant in issuer.grants.values()] == grants


@pytest.mark.slow
def test_only_a_current_token_of_this_issuer_for_this_server_verifies(server, issuer):
    here, claims = server.url, issuer.claims(server.url)
    good = [issuer.token(here), issuer.token(["https://other.example", here], nbf=time.time() + 5)]
    bad = {
        "expired": issuer.token(here, exp=time.time() - 1),
        "never expires": issuer.token(here, exp=None),
        "not yet valid": issuer.token(here, nbf=time.time() + 300),
        "wrong audience": issuer.token("https://other.example/mcp"),
        "no audience": issuer.token(None),
        "wrong issuer": issuer.token(here, iss="https://other.example"),
        "nobody's": issuer.token(here, sub=None),
        "wrong key": issuer.token(here, key=new_key()),
        "unknown key": issuer.token(here, kid="made-up", key=new_key()),
        "unsigned": jwt.encode(claims, None, "none", {"kid": "first"}),
        "symmetric": jwt.encode(claims, "s" * 32, "HS256", {"kid": "first"}),
        "not a JWT": "opaque",
    }
    assert [status(server, token) for token in good] == [200, 200]
    for action in ("member_never", "open_never"):
        assert {n: status(server, token, action) for n, token in bad.items()} == dict.fromkeys(
            bad, 401
        )
    assert status(server, issuer.token(here, scp=["a", "b"]), "scoped_never") == 200


def test_keys_are_cached_and_rotate_and_an_issuer_that_is_down_is_503(server, issuer):
    known = issuer.token(server.url)
    assert status(server, known) == 200
    fetches = issuer.key_fetches
    assert [status(server, known) for _ in range(5)] == [200] * 5
    assert issuer.key_fetches == fetches

    issuer.keys["second"], issuer.down = new_key(), True
    rotated = issuer.token(server.url, kid="second")
    assert (status(server, known), status(server, rotated)) == (200, 503)
    issuer.down = False
    assert status(server, rotated) == 200
