"""A checked spec as the text of each file of its package."""

from .package import Package, render

__all__ = ["Package", "render"]
