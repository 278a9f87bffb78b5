"""The part of a contract that says which HTTP request an action makes, and to which API."""

from typing import Any

from .frozen import Frozen


class Upstream(Frozen):
    """An HTTP API that actions call. Its texts may hold placeholders."""

    url: str
    headers: dict[str, Any] = {}
    query: dict[str, Any] = {}


class Http(Frozen):
    """The request that an action makes in place of running a handler."""

    upstream: str
    request: str
