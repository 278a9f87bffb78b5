"""The one rule for which requests pass the environment's proxy."""

import os
import sys

import pytest
from actionspec.client import Rest
from actionspec.http.auth.keys import FetchFailed, fetch_keys
from actionspec.urls import proxy_for

from support.issuer import Issuer
from support.serving import free_port

pytestmark = pytest.mark.anyio


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://a.example/x", "http://secure.example:1"),
        ("http://a.example/x", "http://any.example:2"),
        ("https://user@inside.example:8443/x", None),
        ("http://localhost:8000", None),
        ("https://127.0.0.2", None),
        ("http://[::1]:8000", None),
    ],
)
def test_the_variables_apply_to_all_but_this_machine(environment, url, proxy):
    environment("HTTPS_PROXY", "secure.example:1")
    environment("ALL_PROXY", "http://any.example:2")
    environment("NO_PROXY", "inside.example")
    assert proxy_for(url) == proxy


@pytest.mark.parametrize("name", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_keys_on_loopback_are_fetched_directly(environment, name, scheme):
    environment(name, f"{scheme}://127.0.0.1:{free_port()}")
    with Issuer() as issuer:
        assert [key.id for key in await fetch_keys(issuer.url)] == ["first"]


@pytest.mark.parametrize(
    ("scheme", "words"), [("socks5", "pip install socksio"), ("socks4", "must be")]
)
async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(
    environment, monkeypatch, scheme, words
):
    monkeypatch.setitem(sys.modules, "socksio", None)
    environment("ALL_PROXY", f"{scheme}://ada:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(FetchFailed, match=f"ALL_PROXY .*{words}") as raised:
        await fetch_keys("https://issuer.localhost")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(ValueError, match=f"ALL_PROXY .*{words}"):
        async with Rest("https://api.localhost").open(can_ask=False):
            pass


async def test_a_missing_certificate_file_is_named(environment, tmp_path):
    environment("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(FetchFailed, match="SSL_CERT_FILE"):
        await fetch_keys(f"https://127.0.0.1:{free_port()}")
