"""What is known of particular MCP hosts. Serving, `config` and lint all read this table.

`make hosts` runs the hosts that have a quirk. A client names itself and nothing verifies that,
so a quirk may change the form of an answer, and never what a caller is allowed.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, eq=False)
class Host:
    """One host. The defaults describe a client that follows the protocol."""

    client_name: str | None = None
    """Its `clientInfo.name`, if serving has to recognize it."""
    model_api: str | None = None
    """The API that it sends its tools to, whose lint rules then apply too."""

    added_arguments: tuple[str, ...] = ()
    """Keys that it adds to every tool's input schema, and then passes on to the server."""
    parses_text_as_json: bool = False
    """It takes a first text block that is JSON for `structuredContent`, and then refuses that."""
    drops_constraints: bool = False
    """Its model sees no bounds, patterns, formats, defaults or `dependentSchemas`."""
    drops_content_beside_structured: bool = False
    """If a result has `structuredContent`, its model sees no image or audio."""
    repeats_error_data: bool = False
    """Its model sees both the message and the data of a JSON-RPC error."""

    blocks_pythonpath: bool = False
    hides_desktop: bool = False
    """It cannot show a form, and starts a server without the variables that lead to a browser."""
    needs_plain_name: bool = False
    """A server's name must be letters, digits, `_` and `-`, or has to be typed in its commands."""
    signs_in_at_connect: bool = False
    """It signs in only if connecting is challenged, and not when a call is."""


HOSTS = {
    "claude-code": Host(model_api="claude-api", needs_plain_name=True),
    "claude-desktop": Host(model_api="claude-api"),
    "codex": Host(
        client_name="codex-mcp-client",
        model_api="openai",
        drops_constraints=True,
        drops_content_beside_structured=True,
        repeats_error_data=True,
        needs_plain_name=True,
    ),
    "cursor": Host(),
    "gemini": Host(
        client_name="gemini-cli-mcp-client",
        added_arguments=("wait_for_previous",),
        parses_text_as_json=True,
        blocks_pythonpath=True,
        needs_plain_name=True,
    ),
    "openai-agents": Host(model_api="openai", hides_desktop=True),
    "opencode": Host(needs_plain_name=True, signs_in_at_connect=True),
    "vscode": Host(),
}
"""By the name that `config --host` and `lint --host` take."""

STANDARD = Host()
ADDED_ARGUMENTS = frozenset(key for host in HOSTS.values() for key in host.added_arguments)

_BY_CLIENT_NAME = {host.client_name: host for host in HOSTS.values() if host.client_name}


def host_of(client_name: str) -> Host:
    return _BY_CLIENT_NAME.get(client_name, STANDARD)
