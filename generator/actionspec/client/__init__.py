"""The runtime of generated clients, and the four ways for one to reach a server."""

from ..contract.results import UnknownError
from .base import BaseClient
from .connection import Connection, InProcess
from .over_mcp import McpHttp, McpStdio
from .over_rest import Rest

__all__ = ["BaseClient", "Connection", "InProcess", "McpHttp", "McpStdio", "Rest", "UnknownError"]
