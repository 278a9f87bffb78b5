"""What carries an action out: a handler, or something that the contract declares."""

from collections.abc import Callable
from importlib import import_module

from ..contract import Contract
from .protocol import Binding, BindingServer

_KINDS: dict[str, Callable[[Contract], object]] = {
    "handler": lambda contract: True,
    "http": lambda contract: any(upstream.url for upstream in contract.upstreams.values()),
    "sql": lambda contract: contract.databases,
    "mcp": lambda contract: any(action.mcp for action in contract.actions.values()),
}
"""Whether a contract uses each kind. A kind is the folder of its name, which exports `BINDING`."""


def bindings_of(server: BindingServer) -> dict[str, Binding]:
    """The server's bindings by kind. One that it does not use is not even imported."""
    return {
        kind: import_module(f".{kind}", __name__).BINDING(server)
        for kind, is_used in _KINDS.items()
        if is_used(server.contract)
    }
