"""Rendered packages against the disk: `plan` finds what differs, `write` makes it so."""

from .plan import MANIFEST, Change, Plan, plan
from .write import write

__all__ = ["MANIFEST", "Change", "Plan", "plan", "write"]
