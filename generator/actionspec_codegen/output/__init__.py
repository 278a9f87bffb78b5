"""Rendered packages against the disk: `plan` finds what differs, `write` makes it so."""

from .plan import Change, Plan, plan
from .write import write

__all__ = ["Change", "Plan", "plan", "write"]
