"""Rendered packages against the disk: `plan` finds what differs, `write` makes it so."""

from .lock import locked
from .plan import Change, Plan, plan
from .write import write

__all__ = ["Change", "Plan", "locked", "plan", "write"]
