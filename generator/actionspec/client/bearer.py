"""A bearer token that we are given to send."""

import re

from ..urls import may_get_credentials

TOKEN = "ACTIONSPEC_TOKEN"
"""The variable in which commands look for one."""


def sendable(token: str | None, what: str = "a bearer token") -> str:
    """The token without the line break that a file leaves. Raises ValueError for a malformed one.

    An HTTP library would refuse it too, but would quote it in full.
    """
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError(f"{what} must be the token alone, in ASCII and without spaces")
    return token


def authorization(token: str | None, url: str) -> dict[str, str]:
    """The header that sends a token to this URL. Raises ValueError if others could read it."""
    if not (token := sendable(token)):
        return {}
    if not may_get_credentials(url):
        raise ValueError("a bearer token is sent only over https://, or to this machine")
    return {"Authorization": f"Bearer {token}"}
