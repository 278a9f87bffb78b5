"""Spec files to checked specs: `files` finds them, `load` reads YAML, `check` judges it."""

from .checked import Spec
from .files import SUFFIXES, load_specs, read_spec, spec_files

__all__ = ["SUFFIXES", "Spec", "load_specs", "read_spec", "spec_files"]
