"""The generated package that a command runs."""

import importlib
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from .. import jsontext
from ..contract import Contract
from ..pipeline.server import Server
from ..pipeline.store import default_path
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
        """The schema of the settings. Even `--help` needs it, so a faulty contract gives none."""
        # Starting the server is what reports a contract that cannot be read.
        with suppress(OSError, ValueError):
            match jsontext.loads((self.folder / "contract.json").read_bytes()):
                case {"settings": dict(schema)}:
                    return SchemaNode(schema)
        return SchemaNode({})

    def create_server(self, *, store: str | None = None, **options: Any) -> Server[Any]:
        """Import the user's code, and make its server, by default on this package's own store."""
        try:
            module = importlib.import_module(f"{self.name}.server")
        except (ImportError, AttributeError) as error:
            if not _asks_for_removed_name(error, self.folder / "server.py"):
                raise
            problem = f"another release of actionspec built {self.folder}; run `codegen build`"
            raise ValueError(problem) from None
        server: Server[Any] = module.create_server(
            store=store or default_path(self.folder), **options
        )
        return server


def _asks_for_removed_name(error: ImportError | AttributeError, generated: Path) -> bool:
    """Whether that file failed on a name of the runtime's, and not on one of the user's."""
    owner = error.name if isinstance(error, ImportError) else type(error.obj).__module__
    raised_in = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    return raised_in == generated and (owner or "").partition(".")[0] == "actionspec"
