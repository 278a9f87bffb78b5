"""MCP and REST over HTTP: an ASGI app to mount, and a way to run it alone."""

from .app import HttpApp
from .standalone import serve_http

__all__ = ["HttpApp", "serve_http"]
