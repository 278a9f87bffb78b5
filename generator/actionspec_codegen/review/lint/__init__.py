"""`codegen lint`: what hosts refuse in one version of a server, and what to question in it."""

from .servers import RULES, lint, only_new, rejections

__all__ = ["RULES", "lint", "only_new", "rejections"]
