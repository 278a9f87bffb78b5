"""`codegen lint`: what hosts refuse in one version of a server, and what to question in it."""

from .rules import RULES, lint, rejections

__all__ = ["RULES", "lint", "rejections"]
