"""Findings as people and programs read them."""

from .printers import PRINTERS
from .summary import ACCEPTED_FILE, Report, cause_of, sentence

__all__ = ["ACCEPTED_FILE", "PRINTERS", "Report", "cause_of", "sentence"]
