"""`codegen diff` on two releases of an API description: what the new one breaks.

`operations` pairs and compares their operations, `slices` cuts each one's schemas out of its
document, and `uses` keeps only what matters to an action that calls it.
"""

from .operations import RULES, drift

__all__ = ["RULES", "drift"]
