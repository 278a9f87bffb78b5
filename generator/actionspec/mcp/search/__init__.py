"""The four tools that stand in for the actions of a large server."""

from .dispatch import Search, target_call

__all__ = ["Search", "target_call"]
