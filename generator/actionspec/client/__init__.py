"""The runtime of generated clients, and the four ways for one to reach a server."""

from ..contract.results import UnknownError
from .base import BaseClient, Connection
from .connections import InProcess, McpHttp, McpStdio, Rest

__all__ = ["BaseClient", "Connection", "InProcess", "McpHttp", "McpStdio", "Rest", "UnknownError"]
