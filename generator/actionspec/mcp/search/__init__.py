"""The four tools that stand in for the actions of a large server."""

from .answers import Forwarded, Search, forwarded

__all__ = ["Forwarded", "Search", "forwarded"]
