"""What `diff` and `lint` read: specs, a `contract.json`, or the tools of a file or a server."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from actionspec.contract import SEARCH_TOOLS, Contract
from actionspec.contract.rates import parse_rate
from actionspec.mcp.tools import listed_tools
from actionspec.schema.validate import validator
from pydantic import ValidationError

from ..diagnostics import Place, SpecError, start_of
from ..findings import ReviewError
from ..foreign.data import without_surrogates
from ..foreign.files import read_file
from ..sources.descriptions import Description, is_description, read_description
from ..sources.errors import SourceError, parse_source
from ..sources.git import Commit
from ..sources.tool_list import Tool, is_server_url, tools_in
from ..spec import SUFFIXES, Spec, load_specs, servers_beside

if TYPE_CHECKING:
    from ..importing.openapi.exact import ApiSchemas

_API_KEY = re.compile(r"""^(\{\s*)?["']?(openapi|swagger)["']?\s*:""", re.MULTILINE)


class UnreadableCommit(ReviewError):
    """What a commit holds at the path to review is not a valid side."""


@dataclass(frozen=True)
class Side:
    """One version of one server. A list of tools has no contract, and no name."""

    name: str
    tools: list[Tool]
    """What `tools/list` answers to a caller who may see everything."""
    contract: Contract | None = None
    spec: Spec | None = None
    file: Place | None = None
    """Where to point if there is no spec."""
    api: "ApiSchemas | None" = None
    """The operations, if this side is an API description and no server."""
    in_folder: bool = False
    """Whether its package is named for an entry of a specs folder, and not for the path given."""

    def as_listed_by(self, other: "Side") -> list[Tool]:
        """Its tools, with search off if the other side was served with `--no-search`."""
        searches = any(tool["name"] == SEARCH_TOOLS[0] for tool in other.tools)
        if self.contract and self.contract.server.search and not searches:
            return listed_tools(self.contract.actions, search=False)
        return self.tools


def of_spec(spec: Spec) -> Side:
    return _of_contract(spec.contract, spec, None)


def read_sides(source: str | None, command: str | None, timeout: float) -> list[Side]:
    """The servers at a path or a URL, or else the one that `command` starts."""
    if source is not None and not is_server_url(source):
        return read_path(Path(source))
    # The SDK is slow to import, and reading a file does not need it.
    from ..sources.live import fetch_listing

    listing = fetch_listing(url=source, command=None if source else command, timeout=timeout)
    return [Side("", without_surrogates(listing.tools))]


def read_path(path: Path, read: Callable[[Path], bytes] = read_file) -> list[Side]:
    """The servers in a file or a folder. `read` gives the other files that specs name."""
    try:
        if not path.is_dir() and (side := _of_file(path)):
            return [side]
        specs = load_specs(path, or_one=True, read=read)
        entries = servers_beside(path / "any.yaml") if path.is_dir() else {}
        return [replace(of_spec(spec), in_folder=spec.package in entries) for spec in specs]
    except OSError as error:
        raise ReviewError(f"cannot read {path.as_posix()}: {error.strerror}") from None


def read_at(commit: Commit, path: Path) -> list[Side]:
    """The servers that a path of the work tree held in a commit; none if it was not there."""
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder, commit.top.name)
        if (copy := commit.copy(path, top)) is None:
            return []
        try:
            return read_path(
                copy, lambda file: commit.read(commit.top / os.path.relpath(file, top))
            )
        except (SpecError, SourceError, ReviewError) as error:
            first = str(error).partition("\n")[0].replace(copy.as_posix(), path.as_posix())
            raise UnreadableCommit(
                f"the old side, at {commit.ref}, cannot be read: {first}"
            ) from None


def _of_file(path: Path) -> Side | None:
    """The side in an API description, a contract or a list of tools. None for a spec."""
    data, origin = path.read_bytes(), path.as_posix()
    file = start_of(origin)
    if path.suffix.lower() in SUFFIXES:
        says_so = _API_KEY.search(data.decode(json.detect_encoding(data), errors="replace"))
        description = read_description(data, origin, path.parent) if says_so else None
        return _of_api(description, file) if description else None
    document = parse_source(data, origin)
    if is_description(document):
        return _of_api(Description(document, origin, path.parent), file)
    if isinstance(document, dict) and "actions" in document:
        return _of_contract(_contract(data, origin), None, file)
    return Side("", tools_in(document, origin), file=file)


def _of_api(description: Description, file: Place) -> Side:
    from ..importing.openapi.exact import exact_schemas

    return Side("", [], file=file, api=exact_schemas(description))


def _of_contract(contract: Contract, spec: Spec | None, file: Place | None) -> Side:
    tools = listed_tools(contract.actions, search=contract.server.search)
    return Side(contract.server.name, tools, contract, spec, file)


def _contract(data: bytes, origin: str) -> Contract:
    """A build checks all of this, but a file may have been edited since."""
    try:
        contract = Contract.from_json(data)
        validator(contract.settings or {})
        for error in contract.errors.values():
            validator(error.fields)
        for name, action in contract.actions.items():
            validator(action.input)
            validator(action.output or {})
            if unknown := sorted(set(action.errors) - contract.errors.keys()):
                raise ValueError(f"`{name}` lists the unknown error `{unknown[0]}`")
            parse_rate(action.rate_limit or "1/day")
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise ReviewError(f"{origin} is not a contract: {reason}") from None
    except ValueError as error:
        raise ReviewError(f"{origin} is not a contract: {str(error).splitlines()[0]}") from None
    return contract
