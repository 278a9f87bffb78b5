"""Signing a person in at the issuer, in their browser: the authorization code flow with PKCE.

All state is in sealed cookies, so any replica can serve any step.
"""

import hashlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...pipeline.store import Store
from ...urls import may_get_credentials
from .claims import quoted
from .keys import SECONDS_TO_ANSWER, FetchFailed, fetch_metadata, issuer_transport

_SECONDS_TO_SIGN_IN = 900
_MAX_SIGN_INS = 8
"""At once, in one browser. Each has a cookie, and proxies refuse long headers."""


class SignInFailed(Exception):
    """The message tells the log why, and holds no token."""


class Cookies:
    """Cookies that no script can read, and that only this deployment can write."""

    def __init__(self, store: Store, url: str) -> None:
        self._store = store
        self._secure = urlsplit(url).scheme == "https"
        # The prefix keeps a sibling domain from planting a cookie, and the suffix keeps apart
        # the servers that share a host.
        prefix = "__Host-" if self._secure else ""
        self._stem = f"{prefix}actionspec-{hashlib.sha256(url.encode()).hexdigest()[:8]}"

    def read(self, http: Request, name: str, key: str = "") -> Any:
        """The value, or None if the cookie is absent, forged or out of date."""
        text = http.cookies.get(f"{self._stem}-{name}{key}", "")
        expires, value = self._store.seal(f"{self._stem} {name}").unseal(text) or (0, None)
        return value if time.time() < expires else None

    def write(self, response: Response, name: str, value: Any, seconds: int, key: str = "") -> None:
        """`key` tells apart several cookies of one name."""
        text = self._store.seal(f"{self._stem} {name}").seal([time.time() + seconds, value])
        response.set_cookie(
            f"{self._stem}-{name}{key}", text, seconds, secure=self._secure, httponly=True
        )

    def keep_newest(self, http: Request, response: Response, name: str, count: int) -> None:
        """Delete all the other cookies of this name."""
        # A browser sends the oldest first.
        held = [cookie for cookie in http.cookies if cookie.startswith(f"{self._stem}-{name}")]
        for cookie in held[:-count]:
            response.delete_cookie(cookie, secure=self._secure, httponly=True)


@dataclass
class CodeFlow:
    """This server as a client of its issuer."""

    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    redirect_uri: str
    scope: str
    target: Mapping[str, Any]
    """The parameters that tell the issuer whom the token is for, such as `resource`."""
    cookies: Cookies
    _metadata: dict[str, Any] = field(default_factory=dict)

    async def start(self, http: Request, return_to: str, **parameters: str) -> Response:
        """Send the browser to the issuer. Raises SignInFailed."""
        verifier = secrets.token_urlsafe(48)
        endpoint = await self._endpoint("authorization_endpoint")
        async with self._client(endpoint) as client:
            url, state = client.create_authorization_url(
                endpoint, code_verifier=verifier, **self.target, **parameters
            )
        response = RedirectResponse(url, 303)
        # Several tabs may sign in at once, as when two calls each send a link.
        self.cookies.keep_newest(http, response, "sign-in", _MAX_SIGN_INS - 1)
        started = [state, verifier, return_to]
        self.cookies.write(response, "sign-in", started, _SECONDS_TO_SIGN_IN, key=state)
        return response

    def return_to(self, http: Request) -> str:
        """What `start` was given for the sign-in that this redirect ends, or "" if unknown."""
        return self._started(http)[1]

    async def finish(self, http: Request) -> tuple[str, str]:
        """The access token that the issuer's redirect stands for, and `start`'s `return_to`.

        Raises SignInFailed.
        """
        answer = http.query_params
        verifier, return_to = self._started(http)
        if not verifier:
            raise SignInFailed("this browser did not start it, or took too long")
        if "code" not in answer:
            raise SignInFailed(f"the issuer answered {quoted(answer.get('error'))}")
        endpoint = await self._endpoint("token_endpoint")
        try:
            async with self._client(endpoint) as client:
                token = await client.fetch_token(
                    endpoint,
                    grant_type="authorization_code",
                    code=answer["code"],
                    code_verifier=verifier,
                    **self.target,
                )
            return str(token["access_token"]), return_to
        except AuthlibBaseError as error:
            raise SignInFailed(f"the token endpoint answered {quoted(error.error)}") from None
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            raise SignInFailed(f"the token endpoint failed with {type(error).__name__}") from None

    def _started(self, http: Request) -> tuple[str, str]:
        key = http.query_params.get("state", "")
        state, verifier, return_to = self.cookies.read(http, "sign-in", key) or (None, "", "")
        return (verifier, return_to) if state == key else ("", "")

    def _client(self, endpoint: str) -> AsyncOAuth2Client:
        methods = self._metadata.get("token_endpoint_auth_methods_supported", [])
        only_post = "client_secret_post" in methods and "client_secret_basic" not in methods
        try:
            transport = issuer_transport(endpoint)
        except FetchFailed as problem:
            raise SignInFailed(str(problem)) from None
        return AsyncOAuth2Client(
            self.client_id,
            self.client_secret,
            "client_secret_post" if self.client_secret and only_post else None,
            scope=self.scope,
            redirect_uri=self.redirect_uri,
            code_challenge_method="S256",
            timeout=SECONDS_TO_ANSWER,
            transport=transport,
        )

    async def _endpoint(self, name: str) -> str:
        if not self._metadata:
            try:
                self._metadata.update(await fetch_metadata(self.issuer))
            except FetchFailed as problem:
                raise SignInFailed(str(problem)) from None
        if not (isinstance(url := self._metadata.get(name), str) and may_get_credentials(url)):
            raise SignInFailed(f"the issuer's `{name}` is {quoted(url)}, not an https URL")
        return url
