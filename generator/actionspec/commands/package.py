"""The generated package that a command runs."""

import importlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from ..context import Caller
from ..contract import Contract
from ..pipeline.server import Server


@dataclass
class Package:
    name: str
    folder: Path

    @cached_property
    def contract(self) -> Contract:
        try:
            return Contract.from_json((self.folder / "contract.json").read_bytes())
        except (OSError, ValueError) as error:
            raise click.ClickException(f"cannot read the contract: {error}") from None

    def create_server(self, **options: Any) -> Server[Any]:
        """This is what imports the user's code."""
        server: Server[Any] = importlib.import_module(f"{self.name}.server").create_server(
            **options
        )
        return server


def caller_from(identity: str | None, scopes: tuple[str, ...]) -> Caller | None:
    if scopes and not identity:
        raise click.UsageError("--scope needs --caller")
    return Caller(identity, scopes) if identity else None
