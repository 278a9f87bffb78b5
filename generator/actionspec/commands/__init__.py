"""`python -m <generated package>`. No command imports the user's code until it needs to."""

from pathlib import Path

import click

from .call import call
from .package import Package
from .serve import config, http, stdio


def main(name: str | None, folder: Path) -> None:
    if not name:
        raise SystemExit("run this package with `python -m`, as in `python -m generated.tracker`")
    commands = click.Group(
        help="Serve or call the actions of this package.",
        commands=[stdio, http, call, config],
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands(obj=Package(name, folder), prog_name=f"python -m {name}")
