"""Rendered packages against the disk: `plan` finds what differs, `write` makes it so."""

from .plan import Change, Plan, plan
from .write import locked, write

__all__ = ["Change", "Plan", "locked", "plan", "write"]
