"""`check`."""

import importlib
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import click

from ..logs import redact_any
from ..pipeline.in_flight import DRAIN_SECONDS
from .options import WithSettings
from .package import GeneratedPackage
from .supervisor import Supervisor


@click.command(cls=WithSettings)
@click.pass_obj
def check(package: GeneratedPackage, /, settings: dict[str, Any]) -> None:
    """Say what would keep an action from working, and run none; exit 1 if anything would."""
    supervisor = Supervisor("warning", DRAIN_SECONDS)

    def prepare() -> Callable[[], Awaitable[None]]:
        if problems := list(_failed_imports(package)):
            return lambda: report(problems)
        server = package.create_server(settings=settings or None, store="memory")

        async def work() -> None:
            await report(await server.check())

        return work

    async def report(problems: list[str]) -> None:
        click.echo(redact_any("\n".join(problems)) or f"{package.name}: no problems")
        supervisor.status = int(bool(problems))

    supervisor.run(prepare)


def _failed_imports(package: GeneratedPackage) -> Iterator[str]:
    """Importing the server would stop at the first handler that fails, so each is tried alone."""
    bound = set(re.findall(r"\w+", (package.folder / "server.py").read_text("utf-8")))
    for file in sorted((package.folder / "handlers").glob("*.py")):
        if file.stem in bound:
            try:
                importlib.import_module(f"{package.name}.handlers.{file.stem}")
            except Exception as error:  # noqa: BLE001
                yield f"handlers/{file.name} cannot be imported: {type(error).__name__}: {error}"
