"""The generated package that a command runs."""

import importlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from .. import jsontext
from ..contract import Contract
from ..pipeline.server import Server
from ..schema.node import SchemaNode


@dataclass
class GeneratedPackage:
    """A package that `codegen build` wrote, by its import name and its folder."""

    name: str
    folder: Path

    @cached_property
    def contract(self) -> Contract:
        try:
            return Contract.from_json((self.folder / "contract.json").read_bytes())
        except (OSError, ValueError) as error:
            raise click.ClickException(f"cannot read the contract: {error}") from None

    @cached_property
    def settings(self) -> SchemaNode:
        """The schema of the settings. Every start needs it, so it does not load the contract."""
        # Starting the server is what reports a contract that cannot be read.
        with suppress(OSError, ValueError):
            text = (self.folder / "contract.json").read_bytes()
            match b'"settings"' in text and jsontext.loads(text):
                case {"settings": dict(schema)}:
                    return SchemaNode(schema)
        return SchemaNode({})

    def create_server(self, **options: Any) -> Server[Any]:
        """Import the user's code, and make its server."""
        module = importlib.import_module(f"{self.name}.server")
        server: Server[Any] = module.create_server(**options)
        return server
