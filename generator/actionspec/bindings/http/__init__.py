"""Calls to the HTTP APIs that a contract names, for `http` actions and for handlers."""

from .answer import DeclaredFailure
from .upstreams import Upstreams

__all__ = ["DeclaredFailure", "Upstreams"]
