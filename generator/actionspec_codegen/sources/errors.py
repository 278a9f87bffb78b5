"""The error that every source raises."""

from typing import Any

from ..diagnostics import printable
from ..foreign.data import parse_data


class SourceError(Exception):
    """Says in one line why a list of tools or an API description cannot be read or used."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def parse_source(data: bytes, origin: str) -> Any:
    """Returns the value of a JSON or YAML file, or raises SourceError."""
    try:
        return parse_data(data, origin)
    except ValueError as error:
        raise SourceError(str(error)) from None
