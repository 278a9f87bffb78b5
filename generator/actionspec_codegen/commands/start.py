"""`codegen init` and `codegen schema`."""

import re
from pathlib import Path

import click

_SPECS = Path("specs")


@click.command()
@click.argument("name", default="hello")
def init(name: str) -> None:
    """Write a commented starter spec, specs/NAME.yaml."""
    from ..names import EDITOR_SCHEMA, package_name
    from ..render.package import template

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise click.BadParameter(
            "start with a letter; use letters, digits, _ and -", param_hint="NAME"
        )
    spec = _SPECS / f"{name}.yaml"
    for taken in (spec, spec.with_suffix(".yml"), spec.with_suffix("")):
        if taken.exists():
            raise click.ClickException(f"{taken.as_posix()} exists; choose another name")
    try:
        _SPECS.mkdir(exist_ok=True)
        spec.write_bytes(template("starter.yaml", name=name, schema=EDITOR_SCHEMA).encode())
        if not (_SPECS / EDITOR_SCHEMA).exists():
            (_SPECS / EDITOR_SCHEMA).write_bytes(editor_schema_file().encode())
    except OSError as error:
        raise click.ClickException(str(error)) from None
    package = package_name(name)
    click.echo(
        f"Wrote {spec.as_posix()}. Next:\n"
        "  codegen build specs/\n"
        f"  edit generated/{package}/handlers/greet.py\n"
        f"  python -m generated.{package} call greet --name Ada"
    )


@click.command()
def schema() -> None:
    """Print the JSON Schema of the spec language, for editors."""
    click.echo(editor_schema_file(), nl=False)


def editor_schema_file() -> str:
    """The text of `spec.schema.json`."""
    from ..render.package import json_file
    from ..spec.keys import editor_schema

    return json_file(editor_schema())
