"""The server that a test tool works on."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ..pipeline.server import Server

ServerSource: TypeAlias = Callable[..., Server[Any]] | Server[Any]
"""A generated package's `create_server`, or a server that it has made."""


def server_from(source: ServerSource, **options: Any) -> Server[Any]:
    """Raises TypeError for options that come too late, since the server is made already."""
    if not isinstance(source, Server):
        return source(**options)
    if given := [name for name, value in options.items() if value is not None]:
        raise TypeError(f"this server is made already, so give `{given[0]}` to `create_server`")
    return source
