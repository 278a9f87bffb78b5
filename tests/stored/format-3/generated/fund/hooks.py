"""What handlers share, and your own rules. This file is yours: no build changes it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass
class Services:
    """Connections and clients. Handlers reach them as `ctx.services`."""


@asynccontextmanager
async def lifespan() -> AsyncIterator[Services]:
    """Open the services before the first call, and close them after the last.

    If the spec has `settings`, this may take them as its argument.
    """
    yield Services()


# Your own access rules. Runs after `caller` is checked and the input is validated, on
# every surface. For a public action, `caller` is None.
#
# async def authorize(
#     caller: actionspec.Caller | None, action: str, input: object, services: Services
# ) -> bool: ...
authorize = None

# Runs around every action, after approval. `await proceed()` runs it and gives its result.
# `proceed(services=...)` gives the call its own services, such as with a transaction.
#
# async def around(call: actionspec.ActionCall[Services], proceed: actionspec.Proceed) -> object:
#     return await proceed()
around = None

# `GET /ready` is 503 if this raises or returns False.
#
# async def ready(services: Services) -> bool: ...
ready = None

# Tells someone, by chat or mail, that a call waits for approval at `request.url`.
#
# async def approval_requested(request: actionspec.ApprovalRequest, services: Services) -> None: ...
approval_requested = None

# Gives the headers with which this caller reaches one of the spec's `upstreams`.
#
# async def credentials(
#     upstream: str, caller: actionspec.Caller | None, services: Services
# ) -> dict[str, str]: ...
credentials = None

# Checks a bearer token over HTTP, in place of --issuer or --tokens. None refuses it.
#
# async def verify_token(token: str, services: Services) -> actionspec.Caller | None: ...
verify_token = None

# Adds the MCP SDK's own resources, prompts and tools beside the actions.
#
# def features(server: mcp.server.MCPServer[Services]) -> None: ...
features = None
