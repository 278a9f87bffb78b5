"""Spec files to checked specs: `files` finds and parses them, and `check` compiles them."""

from .check import Spec
from .files import SUFFIXES, check_not_a_server, load_specs, read_spec, servers_beside, spec_files

__all__ = [
    "SUFFIXES",
    "Spec",
    "check_not_a_server",
    "load_specs",
    "read_spec",
    "servers_beside",
    "spec_files",
]
