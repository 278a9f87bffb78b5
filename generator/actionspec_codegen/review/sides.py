"""What `diff` and `lint` read: specs, a `contract.json`, or the tools of a file or a server."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actionspec.contract import Contract
from actionspec.schema.validate import validator
from pydantic import ValidationError

from ..diagnostics import Place, SourceFile
from ..spec import SUFFIXES, Spec, load_specs
from ..spec.language import RATE
from .finding import ReviewError

Tool = dict[str, Any]


@dataclass(frozen=True)
class Side:
    """One server. A list of tools has no contract, and says nothing of its server's name."""

    name: str
    tools: list[Tool]
    contract: Contract | None = None
    spec: Spec | None = None
    file: Place | None = None
    """Where to point if there is no spec."""


def of_spec(spec: Spec) -> Side:
    return _of_contract(spec.contract, spec, None)


def read_sides(source: str | None, command: str | None, timeout: float) -> list[Side]:
    """From a path or a URL, or else from the server that `command` starts."""
    if source is not None and not is_url(source):
        return read_path(Path(source))
    from ..importing import SourceError, fetch_tools

    try:
        return [
            Side("", fetch_tools(url=source, command=None if source else command, timeout=timeout))
        ]
    except SourceError as error:
        raise ReviewError(str(error)) from None


def is_url(source: str) -> bool:
    return bool(re.match("https?://", source, re.IGNORECASE))


def read_path(path: Path) -> list[Side]:
    try:
        if path.is_dir() or path.suffix.lower() in SUFFIXES:
            return [of_spec(spec) for spec in load_specs(path, or_one=True)]
        return [_of_json(path.read_bytes(), path.as_posix())]
    except OSError as error:
        raise ReviewError(f"cannot read {path.as_posix()}: {error.strerror}") from None


def _of_json(data: bytes, origin: str) -> Side:
    file = Place(SourceFile(origin, []), 1, 1)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and "actions" in document:
        return _of_contract(_contract(data, origin), None, file)
    from ..importing import SourceError, parse_tools

    try:
        return Side("", parse_tools(data, origin), file=file)
    except SourceError as error:
        raise ReviewError(str(error)) from None


def _of_contract(contract: Contract, spec: Spec | None, file: Place | None) -> Side:
    tools = [action.as_tool(name) for name, action in contract.actions.items()]
    return Side(contract.server.name, tools, contract, spec, file)


def _contract(data: bytes, origin: str) -> Contract:
    """A build checks all of this, but a file may have been edited since."""
    try:
        contract = Contract.from_json(data)
        for error in contract.errors.values():
            validator(error.fields)
        for name, action in contract.actions.items():
            validator(action.input)
            validator(action.output or {})
            if unknown := sorted(set(action.errors) - contract.errors.keys()):
                raise ValueError(f"`{name}` lists the unknown error `{unknown[0]}`")
            rate = re.fullmatch(RATE, action.rate_limit or "1/day")
            if not rate or rate[0] != f"{rate[1]}/{rate[2]}":
                raise ValueError(f"`{name}` has a `rateLimit` that is not a rate")
    except ValidationError as error:
        first = error.errors()[0]
        flaw = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise ReviewError(f"{origin} is not a contract: {flaw}") from None
    except ValueError as error:
        raise ReviewError(f"{origin} is not a contract: {str(error).splitlines()[0]}") from None
    return contract
