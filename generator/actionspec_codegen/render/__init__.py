"""A checked spec as the text of each file of its package."""

from .package import PackageFiles, render

__all__ = ["PackageFiles", "render"]
