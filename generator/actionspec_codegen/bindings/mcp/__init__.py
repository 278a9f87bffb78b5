"""The `mcp` binding: an action that calls a tool of an MCP server named under `upstreams`."""

from actionspec.contract import Action
from actionspec.jsontext import dumps

from ...markdown import code, codes
from ..http import UPSTREAMS
from ..protocol import ActionKey, Binding
from . import diff
from .keys import MCP_SCHEMA, read_mcp
from .lint import UNPINNED_COMMAND, unpinned_commands


def _describe(name: str, action: Action) -> str:
    mcp = action.mcp
    assert mcp is not None
    facts = [f"Forwarded to the tool {code(mcp.tool)} of the upstream {code(mcp.upstream)}"]
    if mcp.arguments is not None:
        facts.append(f"with the arguments {code(dumps(mcp.arguments))}")
    if mcp.omit:
        facts.append(f"omits {codes(mcp.omit)}")
    return "; ".join(facts)


MCP = Binding(
    describe=_describe,
    key=ActionKey(MCP_SCHEMA, read_mcp),
    sections=(UPSTREAMS,),
    has_default_timeout=True,
    changes=diff.call_changes,
    destination=diff.destination,
    as_written=diff.as_written,
    routing_templates=diff.routing_templates,
    lint_rules=[UNPINNED_COMMAND],
    lint=unpinned_commands,
)
