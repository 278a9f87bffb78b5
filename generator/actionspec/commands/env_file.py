"""`--env-file`: the variables of a dotenv file, for settings and for the server's own options."""

import io
import os
import re
from pathlib import Path

import click

from ..models.settings import read_settings_file


def load_env_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    """Put the file's variables in the environment, but for those that have a value there."""
    if path is None:
        return
    try:
        variables = _variables(read_settings_file(path))
    except ValueError as error:
        raise click.ClickException(f"cannot read {path}: {error}") from None
    ctx.meta["env_file"] = path, set(variables)
    os.environ.update({name: text for name, text in variables.items() if not os.environ.get(name)})


def _variables(text: str) -> dict[str, str]:
    """Raises ValueError for a line that is not `NAME=value`. It never quotes one."""
    import dotenv.parser

    expanded = dotenv.dotenv_values(stream=io.StringIO(text))
    variables = {}
    for key, value, (source, line), is_faulty in dotenv.parser.parse_stream(io.StringIO(text)):
        if is_faulty or "\0" in source or (key and (value is None or "=" in key)):
            line += source[: -len(source.lstrip())].count("\n")
            raise ValueError(f"line {line} is not NAME=value; check its quotes")
        if key and value is not None:
            # The library would expand `${NAME}` in single quotes too, as no shell does.
            is_literal = re.match(r"[^=]*=\s*'", source)
            variables[key] = value if is_literal else expanded[key] or ""
    return variables
