"""Finding and fetching the signing keys that an OAuth issuer publishes."""

import json
import ssl
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
import jwt

from ...bindings.tls import tls_context
from ...logs import log
from ...urls import may_get_credentials, proxy_for
from .claims import quoted

SECONDS_TO_ANSWER = 5.0
"""For the whole of each answer. A fetch takes at most four."""

_MAX_ANSWER_BYTES = 2**20


class FetchFailed(Exception):
    """The issuer answered, and its answer is no use. Most likely its URL is wrong."""


class Unreachable(FetchFailed):
    """The issuer is down, or cannot be reached from here."""


@dataclass(frozen=True)
class Key:
    """One published signing key."""

    id: str | None
    algorithm: str | None
    """The only one that it may be used with, if the issuer says so."""
    public_key: Any


def require_tls(url: str) -> None:
    """Whoever can change the keys on their way can sign in as anyone."""
    if not may_get_credentials(url):
        raise ValueError(f"{url} must be an https URL, unless it is on this machine")


async def fetch_keys(issuer: str) -> list[Key]:
    """At least one key. Raises FetchFailed, with the reason."""
    url = (await fetch_metadata(issuer))["jwks_uri"]
    published = (await _get(url)).get("keys")
    keys = []
    for entry in published if isinstance(published, list) else ():
        if isinstance(entry, dict) and entry.get("use", "sig") == "sig":
            try:
                keys.append(Key(entry.get("kid"), entry.get("alg"), jwt.PyJWK(entry).key))
            except (jwt.PyJWTError, ValueError, TypeError, LookupError) as error:
                name = quoted(entry.get("kid"))
                log.warning("skipping the key %s of %s: %s", name, issuer, type(error).__name__)
    if not keys:
        raise Unreachable(f"{url} lists no signing key")
    return keys


async def fetch_metadata(issuer: str) -> dict[str, Any]:
    """What the issuer says of itself, with a safe `jwks_uri`. Raises FetchFailed."""
    failures: list[FetchFailed] = []
    misnamed = None
    for url in _metadata_urls(issuer):
        try:
            metadata = await _get(url)
        except FetchFailed as failure:
            failures.append(failure)
            continue
        keys_url = metadata.get("jwks_uri")
        if not isinstance(keys_url, str):
            failures.append(FetchFailed(f"{url} has no `jwks_uri`"))
        elif metadata.get("issuer") != issuer:
            misnamed = f"it calls itself {quoted(metadata.get('issuer'))}; pass exactly that"
        elif not may_get_credentials(keys_url):
            raise FetchFailed(f"its keys are at {quoted(keys_url)}, which is not an https URL")
        else:
            return metadata
    if misnamed:
        raise FetchFailed(misnamed)
    kind = Unreachable if any(isinstance(f, Unreachable) for f in failures) else FetchFailed
    raise kind("no metadata was found: " + "; ".join(dict.fromkeys(map(str, failures))))


def _metadata_urls(issuer: str) -> list[str]:
    """RFC 8414's place and OpenID Connect's two, in the order that MCP gives."""
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    places = [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]
    return list(dict.fromkeys(places))


async def _get(url: str) -> dict[str, Any]:
    try:
        with anyio.fail_after(SECONDS_TO_ANSWER):
            document = json.loads(await _download(url))
    except TimeoutError:
        raise Unreachable(f"{url} did not answer in {SECONDS_TO_ANSWER:g} seconds") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        kind = FetchFailed if _is_bad_certificate(error) else Unreachable
        raise kind(f"{url} cannot be reached ({error})") from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise FetchFailed(f"{url} is not a JSON object")
    return document


def issuer_transport(url: str) -> httpx2.AsyncHTTPTransport:
    """Raises FetchFailed if the environment names a CA file or a proxy that cannot be used."""
    try:
        return httpx2.AsyncHTTPTransport(verify=tls_context(None, {}) or True, proxy=proxy_for(url))
    except ValueError as problem:
        raise FetchFailed(str(problem)) from None


async def _download(url: str) -> bytearray:
    http = httpx2.AsyncClient(transport=issuer_transport(url), timeout=None)
    async with http, http.stream("GET", url) as response:
        if not response.is_success:
            down = response.is_server_error or response.status_code == 429
            raise (Unreachable if down else FetchFailed)(f"{url} answered {response.status_code}")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_ANSWER_BYTES:
                raise FetchFailed(f"{url} holds more than {_MAX_ANSWER_BYTES} bytes")
    return body


def _is_bad_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
