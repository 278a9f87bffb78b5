"""What `--forward` changes in the spec of a list of tools: its upstream, `mcp` keys and types."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from actionspec.models.settings import variable_name
from actionspec.schema.walk import Schema, descendants, is_secret
from actionspec.spelling import names_a_credential, words

from ... import names
from ...bindings.mcp.lint import unpinned
from ...foreign.document import Document
from ...keywords import Steps
from ...sources.errors import SourceError
from ...sources.tool_list import Listing, Tool
from ...spec import Spec
from ..draft import Draft, literal
from ..openapi.prose import with_sentences, without_default
from ..save import build_commands

_UPSTREAM = "server"
_LOOSE_FORMATS = {"date-time", "time", "duration"}
"""Python's servers take and return these with no offset, or with a sign or a fraction."""
_EQUALS = r"=(?!=\d+\.)"
"""The sign before a value, but not that of a version, as in `mcp-token==1.2`."""


@dataclass(frozen=True)
class Origin:
    """Where the tools were listed: at `url`, or else by `command`."""

    url: str | None
    command: Sequence[str]
    variables: Sequence[str]
    """Those of the environment that the command needs."""
    has_token: bool


def add_forwarding(draft: Draft, listing: Listing, origin: Origin) -> None:
    """No credential is written into the spec. Each becomes a secret setting."""
    settings = _Settings()
    upstream = _at_url(origin, settings) if origin.url else _as_child(origin, settings)
    draft.sections |= {"settings": settings.declared, "upstreams": {_UPSTREAM: upstream}}
    for package in unpinned(upstream.get("command", ())):
        draft.note(f"`{package}` has no exact version; add one, as in `name@1.2.3`")
    for word in upstream.get("command", ())[:2]:
        if not os.path.isabs(word) and os.path.isfile(word):
            draft.note(f"`{word}` is found only if the server starts in this folder")
    tools = {tool["name"]: tool for tool in listing.tools}
    for name, action in list(draft.actions.items()):
        tool = tools[draft.labels[name]]
        match tool:
            case {"execution": {"taskSupport": "required"}}:
                draft.leave_out(name, "it runs only as a task, which is not forwarded")
                continue
        if _describes_media_blocks(tool):
            action["success"] = "any"
            draft.note(f"{tool['name']}: has `success: any`, so that its media stay content blocks")
        approval = {} if action["readOnly"] else {"approval": "always"}
        needs_hint = {"requireReadOnlyHint": True} if action["readOnly"] else {}
        shapes = {key: action.pop(key) for key in ("input", "success") if key in action}
        action |= approval | shapes | {"mcp": {"tool": tool["name"]} | needs_hint}


def _describes_media_blocks(tool: Tool) -> bool:
    """Whether its structured result only repeats its blocks, as which a model must get an image."""
    match tool:
        case {"outputSchema": {"properties": {"content": dict(content), **others}}} if not others:
            fields = (part.get("properties") for _, part in descendants(content))
            return any(isinstance(f, dict) and {"type", "mimeType"} <= f.keys() for f in fields)
    return False


def defaults_in_words(document: Document) -> Document:
    """A default in a spec is filled in, so a partial update would overwrite what it leaves out."""

    def change(whole: Schema, _: Steps) -> Schema:
        schema, default = without_default(whole)
        return with_sentences(schema, document, *default)

    return document.changed(change)


def formats_in_words(document: Document, *, arguments: bool) -> Document:
    """Servers seldom check the formats that they publish, and a result must not fail for that."""

    def is_loose(schema: Schema) -> bool:
        if arguments:
            return schema.get("format") in _LOOSE_FORMATS
        return "format" in schema and not is_secret(schema)

    def describe(schema: Schema, path: Steps) -> Schema:
        if (
            "oneOf" in schema
            and "anyOf" not in schema
            and any(map(is_loose, document.walk(schema)))
        ):
            # Without their formats, its members may overlap.
            schema = {"anyOf" if key == "oneOf" else key: part for key, part in schema.items()}
        is_member = path[-2:-1] in (("anyOf",), ("oneOf",))
        members = () if is_member else (schema, *schema.get("anyOf", ()))
        formats = " or ".join(dict.fromkeys(each["format"] for each in members if is_loose(each)))
        return with_sentences(schema, document, f"Format: {formats}.") if formats else schema

    def drop(schema: Schema, _: Steps) -> Schema:
        return {k: v for k, v in schema.items() if k != "format"} if is_loose(schema) else schema

    return document.changed(describe).changed(drop)


class _Settings:
    def __init__(self) -> None:
        self.declared: dict[str, Any] = {}

    def add(self, wanted: str, description: str, **keys: Any) -> str:
        """Returns the new setting's placeholder."""
        name = "_".join(words(wanted)).lower()
        name = names.unused(name if name[:1].isalpha() else f"value_{name}", self.declared)
        self.declared[name] = {"type": "string", "description": description} | keys
        return f"{{settings.{name}}}"

    def secret(self, wanted: str, description: str) -> str:
        return self.add(wanted, description, secret=True)


def _as_child(origin: Origin, settings: _Settings) -> dict[str, Any]:
    command = list(_without_credentials(origin.command, settings))
    env = {
        name: settings.secret(name, f"The upstream's variable {name}.")
        if names_a_credential(name) or name.upper().endswith(("KEY", "URL", "URI", "DSN"))
        else settings.add(name, f"The upstream's variable {name}.")
        for name in dict.fromkeys(origin.variables)
    }
    return {"command": command} | ({"env": env} if env else {})


def _without_credentials(command: Sequence[str], settings: _Settings) -> Iterator[str]:
    for before, word in zip(["", *command], command, strict=False):
        has_credential = any(map(_is_credential, _keys(word)))
        if re.search(r"://[^/@]*:[^/@]*@", word) or (has_credential and "://" in word):
            yield settings.secret("url", "The argument that holds a URL with a credential.")
        elif re.fullmatch(r"--?[\w-]+", before) and _is_credential(before) and word[:1] != "-":
            yield settings.secret(before, f"The value of the upstream's {before}.")
        elif named := _named_credential(word):
            yield named[1] + settings.secret(named[2], f"The value of the upstream's {named[2]}.")
        elif has_credential:
            yield settings.secret("argument", "The whole argument that holds a credential.")
        else:
            yield literal(word)


def _named_credential(word: str) -> re.Match[str] | None:
    """Matches `--token=x` or `--env=TOKEN=x`. The groups are all before the value, and its name."""
    for option in ("", r"--?[\w-]+="):
        named = re.fullmatch(rf"({option}-*([\w-]+)(?:{_EQUALS}|: *)).+", word)
        if named and _is_credential(named[2]):
            return named
    return None


def _is_credential(name: str) -> bool:
    return names_a_credential(name) or name.strip("-").lower() in ("key", "authorization")


def _keys(word: str) -> list[str]:
    """The names that are given values inside a query, a connection string or a JSON object."""
    return re.findall(rf"""(?<![\w-])([\w-]+)(?: *{_EQUALS}|["'] *:)""", word)


def _at_url(origin: Origin, settings: _Settings) -> dict[str, Any]:
    parts = urlsplit(origin.url or "")
    if parts.path.rstrip("/").endswith("/sse"):
        raise SourceError("--forward needs Streamable HTTP, which is usually at /mcp and not /sse")
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    upstream: dict[str, Any] = {
        "url": settings.add("base_url", "Where the MCP server is.", type="uri", default=url)
    }
    if query := parse_qsl(parts.query, keep_blank_values=True):
        upstream["query"] = {
            name: settings.secret(name, f"The upstream's query parameter {name}.")
            if _is_credential(name)
            else literal(value)
            for name, value in query
        }
    if origin.has_token:
        token = settings.secret("token", "The bearer token for the upstream.")
        upstream["headers"] = {"Authorization": f"Bearer {token}"}
    elif parts.username is not None:
        user = settings.add("username", "The user to sign in as.")
        password = settings.secret("password", "That user's password.")
        upstream["auth"] = {"basic": {"username": user, "password": password}}
    return upstream


def next_steps(spec: Spec, out: Path, caller: str) -> str:
    """Returns the commands from a spec that has been saved as `out` to a running server."""
    commands, run = build_commands(out), f"python -m generated.{spec.package}"
    for name in (spec.contract.settings or {}).get("required", ()):
        commands.append(f"export {variable_name(spec.package, name)}=...")
    commands += [f"{run} check", f"{run} stdio{'' if caller == 'anyone' else ' --caller me'}"]
    lead = "Delete the actions that you do not want, and review the rest. Then:"
    if any(each.command and not each.env for each in spec.contract.upstreams.values()):
        lead = (
            "The command will get no variable but PATH, HOME and the like; --env adds one.\n" + lead
        )
    return "\n  ".join([lead, *commands])
