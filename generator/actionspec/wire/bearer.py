"""A bearer token that we are given to send."""

import re

TOKEN = "ACTIONSPEC_TOKEN"
"""The variable in which commands look for one."""


def sendable(token: str | None, what: str = "a bearer token") -> str:
    """Without the line break that a file leaves. An HTTP library would quote a bad one in full."""
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError(f"{what} must be the token alone, in ASCII and without spaces")
    return token


def authorization(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if (token := sendable(token)) else {}
