"""`--env-file`: the variables of a dotenv file, for settings and for the server's own options."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import click

from ..models.settings import file_variable, read_settings_file, variable_name
from .package import GeneratedPackage

_NAME = re.compile(r"[\w.-]+")


def load_env_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    """Put the file's variables in the environment, but for those that have a value there."""
    if path is None:
        return
    given, names = _given_variables(ctx.obj), set()
    try:
        for line, name, value, is_literal in list(_assignments(read_settings_file(path))):
            names.add(name)
            if name not in given:
                _assign(line, name, value if is_literal else _expanded(line, value))
    except ValueError as error:
        raise click.ClickException(f"cannot read {path}: {error}") from None
    ctx.meta["env_file"] = path, names


def _given_variables(package: GeneratedPackage) -> set[str]:
    """Those that have a value. A setting's variable and its `_FILE` count as one."""
    given = {name for name, value in os.environ.items() if value}
    for setting in package.settings.fields:
        if pointer := file_variable(package.settings, package.name, setting):
            both = {variable_name(package.name, setting), pointer}
            if given & both:
                given |= both
    return given


def _assignments(text: str) -> Iterator[tuple[int, str, str, bool]]:
    """Each one's line, name and value, and whether that is in single quotes."""
    from dotenv.parser import parse_stream

    # Files that were joined each keep their byte order mark.
    lines = io.StringIO(re.sub(r"(?m)^\ufeff", "", text), newline=None)
    for name, value, (source, line), is_faulty in parse_stream(lines):
        line += source[: -len(source.lstrip())].count("\n")
        # No message quotes a line, which may hold a secret.
        if "\ufeff" in source:
            raise ValueError(f"line {line} has a byte order mark inside it; break the line there")
        if is_faulty or "\0" in source or (name and (value is None or not _NAME.fullmatch(name))):
            raise ValueError(f"line {line} is not NAME=value; {_advice(source.strip())}")
        if name and value is not None:
            opening = re.match(r"""[^=]*=[^\S\r\n]*(['"])""", source)
            quote = opening[1] if opening else ""
            # Readers agree on no escape but that of the quote. A PEM key's `\n` is in no doubt.
            written = source.replace("\\n", "\n") if "-----BEGIN " in value else source
            literal = quote + value.replace(quote, "\\" + quote) + quote
            if quote and literal not in source and literal not in written:
                raise ValueError(
                    f"line {line} has a backslash in quotes that may be an escape; write the value "
                    "with no quotes to keep its backslashes, or with real line breaks for \\n"
                )
            yield line, name, value, quote == "'"


def _advice(source: str) -> str:
    if prefix := re.match(r"(?i)set(?=\s)|\$env:", source):
        return f"remove `{prefix[0]}`"
    if re.match(rf"{_NAME.pattern}\s*:", source):
        return "write `=` in place of `:`"
    if re.match(rf"(export\s+)?{_NAME.pattern}\s*=", source):
        return "check its quotes"
    return "a name has only letters, digits and `_`" if "=" in source else "it has no `=`"


def _expanded(line: int, value: str) -> str:
    """The library would drop a `${NAME}` that is not set, and so cut a password that holds one."""
    from dotenv.variables import Variable, parse_variables

    parts = list(parse_variables(value))
    variables = [part for part in parts if isinstance(part, Variable)]
    if any(part.default is None and part.name not in os.environ for part in variables):
        raise ValueError(
            f"line {line} uses a variable that is not set; give it a default, as in "
            "${NAME:-}, or put the value in single quotes to keep it as it is"
        )
    # As in a shell, an empty variable takes the default too.
    values = {part.name: text for part in variables if (text := os.environ.get(part.name))}
    return "".join(part.resolve(values) for part in parts)


def _assign(line: int, name: str, value: str) -> None:
    try:
        os.environ[name] = value
    except UnicodeEncodeError:
        problem = f"line {line} has a character that this locale lacks; set PYTHONUTF8=1"
        raise ValueError(problem) from None
