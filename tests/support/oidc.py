"""A real OAuth issuer on loopback: oidc-provider, with registration and JWT access tokens.

    accounts = {"ada": {"claims": {"org": "acme"}, "scopes": ["notes:write"]}}
    page = {"client_id": "page", "redirect_uris": [...], "token_endpoint_auth_method": "none"}
    with oidc_provider(resource, accounts=accounts, clients=[page]) as issuer:
        token = issuer.token("ada")

Its sign-in page has a field "User" and a button "Sign in". It asks for no password or consent.
"""

import base64
import hashlib
import json
import secrets
from contextlib import contextmanager
from pathlib import Path

import httpx2

from .node import node, npm_package
from .serving import served

_CALLBACK = "http://127.0.0.1/callback"
"""Only ever read from a redirect, and never opened."""
_OWN_CLIENT = {
    "client_id": "tests",
    "redirect_uris": [_CALLBACK],
    "token_endpoint_auth_method": "none",
}


@contextmanager
def oidc_provider(*resources, accounts, clients=(), scopes=()):
    """The issuer knows the scopes of its accounts, and any others in `scopes`."""
    accounts = {name: {"claims": {}, "scopes": []} | given for name, given in accounts.items()}
    known = sorted({*scopes, *(s for account in accounts.values() for s in account["scopes"])})
    options = {
        "resources": resources,
        "scopes": known,
        "accounts": accounts,
        "clients": [_OWN_CLIENT, *clients],
    }
    script = Path(__file__).with_name("oidc_provider.mjs")
    command = [node(), script, npm_package("oidc-provider"), json.dumps(options)]
    with served(command, cwd=script.parent) as process:
        yield OidcProvider(process, resources[0], known)


class OidcProvider:
    def __init__(self, process, resource, scopes):
        self.url, self._process = process.url, process
        self._resource, self._scopes = resource, scopes

    @property
    def log(self):
        """Each request that the issuer refused, with its reason."""
        return self._process.log

    def sign_in(self, browser, url, user):
        """Follow an authorization URL with this httpx2 client. Gives the redirect to the client."""
        while url.startswith(self.url + "/"):
            response = browser.get(url, follow_redirects=False)
            if response.status_code == 200:
                response = browser.post(url, data={"login": user}, follow_redirects=False)
            assert response.next_request, response.text
            url = str(response.next_request.url)
        return url

    def token(self, user, scopes=None):
        """An access token for the first resource, by default with every scope that the user has."""
        verifier = secrets.token_urlsafe(32)
        digest = hashlib.sha256(verifier.encode()).digest()
        client = {"client_id": "tests", "redirect_uri": _CALLBACK, "resource": self._resource}
        request = client | {
            "response_type": "code",
            "scope": " ".join(["openid", *(self._scopes if scopes is None else scopes)]),
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        with httpx2.Client(trust_env=False, timeout=30) as browser:
            back = self.sign_in(browser, str(httpx2.URL(f"{self.url}/auth", params=request)), user)
            grant = {"grant_type": "authorization_code", "code": httpx2.URL(back).params["code"]}
            form = client | grant | {"code_verifier": verifier}
            return browser.post(f"{self.url}/token", data=form).json()["access_token"]
