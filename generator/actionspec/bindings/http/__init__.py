"""Calls to the HTTP APIs that a contract names, for `http` actions and for handlers."""

from .binding import HttpBinding

BINDING = HttpBinding
