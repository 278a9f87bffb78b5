"""The contract: what `contract.json` holds, a reviewer reads and a server enforces.

Every schema in it is in published form and stands alone.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from ..jsontext import cut
from ..schema.node import SchemaNode
from ..schema.walk import MEDIA, Schema, assertions
from ..spelling import nearest
from . import placeholders
from .databases import Database, Sql
from .frozen import BindingSpec, Frozen
from .unless import unless_schema
from .upstreams import FIELDS, Http, Mcp, Upstream

FORMAT = 3
"""The version of `contract.json`. It rises with any change to the fields of these models."""


SEARCH_TOOLS = ("search_actions", "describe_action", "read_action", "write_action")
"""What a server with `search` lists in place of its actions."""

WAIT_TOOL = "wait_for_task"
"""What a server with a task lists beside its actions."""

_BINDING = object()
"""Marks each field of an action that says how it is carried out without a handler."""


class Scopes(Frozen):
    """The OAuth scopes that an action's caller or approver needs, all of them."""

    scopes: tuple[str, ...]


class ApprovalRules(Frozen):
    """An `approval` that spares some calls, or that only a second person can give."""

    unless: dict[str, Any] = {}
    """By input field, the value to equal or the constraints to meet. All of them must hold."""
    by: Scopes | None = None


class FromHandler(Frozen):
    """Says that a function in the handler's file writes the approval question."""

    source: Literal["handler"] = Field(alias="from")


class ServerInfo(Frozen):
    """What clients are told of a server, and the options that hold for all its actions."""

    name: str
    version: str
    title: str | None = None
    description: str | None = None
    instructions: str | None = None
    website_url: str | None = None
    icons: tuple[dict[str, Any], ...] = ()
    extensions: dict[str, dict[str, Any]] = {}
    ignore_arguments: tuple[str, ...] = ()
    list_tools: Literal["all", "permitted"] = "all"
    repair_arguments: bool = False
    max_result_bytes: int | None = None
    search: bool = False
    tenant: str | None = None
    """A placeholder of the caller, or a constant."""


class DeclaredError(Frozen):
    """An error that a spec declares. Its texts may hold placeholders."""

    message: str
    hint: str | None = None
    suggested_tool: str | None = None
    suggested_args: dict[str, Any] | None = None
    description: str | None = None
    status: int
    fields: Schema
    """A closed object schema of what stands beside `_tag` and `message` on the wire."""


class Action(Frozen):
    """Something that callers can do: who may, with what input, and with what result."""

    title: str | None = None
    description: str
    caller: Literal["anyone", "authenticated"] | Scopes
    read_only: bool
    approval: Literal["never", "always", "conditional"] | ApprovalRules
    question: str | FromHandler | None = None
    idempotency_key: str | None = None
    # A hint that is None is not served, so MCP's default for it applies.
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool | None = None
    deprecated: bool | str = False
    rate_limit: str | None = None
    """`<count>/<second|minute|hour|day>`."""
    timeout: int | float | None = None
    max_result_bytes: int | None = None
    overflow: Literal["head", "tail"] | None = None
    """The end that is kept of a text that is too large. With None, such a text is refused."""
    tool: bool = True
    resource: str | None = None
    prompt: bool = False
    task: bool | Literal["required"] = False
    http: Annotated[Http | None, _BINDING] = None
    sql: Annotated[Sql | None, _BINDING] = None
    mcp: Annotated[Mcp | None, _BINDING] = None
    icons: tuple[dict[str, Any], ...] = ()
    meta: dict[str, Any] = {}
    errors: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Its former names, which can be called and are not listed."""
    input: Schema
    output: Schema | None = None
    """None when the action returns nothing, `{}` when it returns any JSON value."""

    @property
    def binding(self) -> str:
        """What carries the action out: the name of its field for that, or else `handler`."""
        return next((kind for kind in _BINDINGS if getattr(self, kind) is not None), "handler")

    @property
    def binding_spec(self) -> BindingSpec:
        """Its keys for that binding. A handler has none."""
        return getattr(self, self.binding, None) or BindingSpec()

    @property
    def public(self) -> bool:
        return self.caller == "anyone"

    @property
    def scopes(self) -> tuple[str, ...]:
        return self.caller.scopes if isinstance(self.caller, Scopes) else ()

    @property
    def unless(self) -> dict[str, Any]:
        return {} if isinstance(self.approval, str) else self.approval.unless

    @cached_property
    def exempt_arguments(self) -> SchemaNode:
        """Accepts the arguments, with their defaults, for which all of `unless` holds."""
        return SchemaNode(unless_schema(self.unless, SchemaNode(self.input)))

    @property
    def approver_scopes(self) -> tuple[str, ...]:
        """The scopes of `approval.by`. Without any, the caller approves."""
        by = None if isinstance(self.approval, str) else self.approval.by
        return by.scopes if by else ()

    @property
    def takes_fields(self) -> bool:
        """Whether `selectFields` gave it `_fields`. An input that the spec declares is sent."""
        if self.http is None or FIELDS not in self.input.get("properties", ()):
            return False
        return FIELDS not in placeholders.names(self.http.model_dump())

    @cached_property
    def media_fields(self) -> dict[str, str]:
        """The success's top-level fields that travel as content blocks, each with its kind."""
        fields = (self.output or {}).get("properties", {})
        return {name: s[MEDIA] for name, s in fields.items() if isinstance(s, dict) and MEDIA in s}

    @property
    def structured_output(self) -> Schema | None:
        """MCP's `outputSchema`: the output less what travels in content blocks.

        An action with `text` or a `file` has none, since some hosts would then show nothing else.
        """
        if not self.output or MEDIA in self.output or not assertions(self.output):
            return None
        if not (media := self.media_fields):
            return self.output
        if {"text", "file"}.intersection(media.values()):
            return None
        return self.output | {
            "properties": {k: v for k, v in self.output["properties"].items() if k not in media},
            "required": [name for name in self.output.get("required", []) if name not in media],
        }

    @property
    def served_description(self) -> str:
        """The description, followed by what `deprecated` says if that is text."""
        if isinstance(self.deprecated, str):
            return f"{self.description}\n\nDeprecated: {self.deprecated}"
        return self.description

    def as_tool(self, name: str) -> dict[str, Any]:
        """The entry of a `tools/list` answer on the newest MCP revision."""
        hints = {
            "readOnlyHint": self.read_only,
            "destructiveHint": self.destructive,
            "idempotentHint": self.idempotent,
            "openWorldHint": self.open_world,
        }
        meta = self.meta | ({"actionspec/deprecated": True} if self.deprecated else {})
        tool = {
            "name": name,
            "title": self.title,
            "description": self.served_description,
            "inputSchema": self.input,
            "outputSchema": self.structured_output,
            "annotations": {hint: value for hint, value in hints.items() if value is not None},
            "icons": list(self.icons) or None,
            "_meta": meta or None,
        }
        return {key: value for key, value in tool.items() if value is not None}


_BINDINGS = [name for name, field in Action.model_fields.items() if _BINDING in field.metadata]


class Contract(Frozen):
    """All that one server promises and enforces."""

    format: int
    server: ServerInfo
    settings: Schema | None = None
    """A closed object schema with a field for each setting."""
    upstreams: dict[str, Upstream] = {}
    databases: dict[str, Database] = {}
    errors: dict[str, DeclaredError] = {}
    actions: dict[str, Action]

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read `contract.json`. Raises ValueError if it is not one that this release knows."""
        document = json.loads(text)
        stated = document.get("format", FORMAT) if isinstance(document, dict) else FORMAT
        if stated in (1, 2):
            # Later formats only add keys, and without them a contract means what it did.
            document["format"] = FORMAT
        elif stated != FORMAT:
            raise ValueError(
                f"this contract has format {stated!r}, and this release of "
                f"actionspec reads formats up to {FORMAT}; upgrade actionspec"
            )
        return cls.model_validate(document)

    def select(self, names: Iterable[str] | None, *, read_only: bool = False) -> list[str]:
        """These actions, or all, in the contract's order. Raises ValueError for an unknown one."""
        names = names and [current_name(self.actions, name) for name in names]
        selects = selector(self.actions, names, read_only=read_only)
        return [name for name, action in self.actions.items() if selects(name, action)]

    def to_json(self) -> str:
        """The text of `contract.json`, which leaves out each key that has its default."""
        return self.model_dump_json(indent=2, by_alias=True, exclude_defaults=True)

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def current_name(actions: Mapping[str, Action], name: str) -> str:
    """The name of the action that has this alias. Any other name is given back as it is."""
    if name in actions:
        return name
    return next((own for own, action in actions.items() if name in action.aliases), name)


def selector(
    known: Collection[str], names: Iterable[str] | None, *, read_only: bool
) -> Callable[[str, Action], bool]:
    """A test of whether an action is among `names`, or with None, among the `known` ones.

    Raises ValueError for a name that is not known.
    """
    wanted = set(known if names is None else names)
    if unknown := sorted(wanted.difference(known)):
        raise ValueError(no_such_action(unknown[0], known))
    return lambda name, action: name in wanted and (action.read_only or not read_only)


def digest(text: bytes) -> str:
    """What identifies the text of a `contract.json`, whichever line endings git gave it."""
    return hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()[:32]


def no_such_action(name: str, known: Iterable[str]) -> str:
    guess = nearest(name, known)
    return f"No action is named `{cut(name)}`." + (f" Did you mean `{guess}`?" if guess else "")
