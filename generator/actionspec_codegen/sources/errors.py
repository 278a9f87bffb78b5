"""The error that every source raises."""

from ..diagnostics import printable


class SourceError(Exception):
    """Says in one line why a list of tools or an API description cannot be read or used."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))
