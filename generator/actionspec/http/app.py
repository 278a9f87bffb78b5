"""The HTTP server as an ASGI app: its routes, its options and its lifetime."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ..context import Caller
from ..contract.rest import PREFIX
from ..errors import Refusal
from ..jsontext import MAX_REQUEST_BYTES
from ..logs import log
from ..pipeline.in_flight import DRAIN_SECONDS
from ..pipeline.server import Server
from ..pipeline.telemetry import internal_error
from ..surfaces.shutdown import WritesCut, drain, reopen_for_others
from .asgi import Disconnected, Rejected, allow, json_response
from .auth.challenges import METADATA_PATH, Challenge, Resource
from .auth.claims import AccessRules
from .auth.gate import Gate, log_refusal
from .bodies import Bodies
from .mcp import McpEndpoint
from .origins import cors, preflights, trusted_hosts
from .rest import RestEndpoints

_ROUTINE = (404, 405)
"""Clients meet these as they probe for what the server has, so they are not logged."""


class HttpApp:
    """An ASGI app. To mount it, give `app.lifespan` to the app around it too.

    Each option is the `http` command's flag of the same name.
    """

    def __init__(
        self,
        server: Server[Any],
        *,
        path: str = "/mcp",
        allow_origins: Iterable[str] = (),
        allow_hosts: Iterable[str] = (),
        tokens: Mapping[str, Caller] | None = None,
        issuer: str | None = None,
        resource: str | None = None,
        audience: str | None = None,
        scope_claims: Iterable[str] = (),
        scope_prefix: str = "",
        first_scopes: Iterable[str] = (),
        require_sign_in: bool = False,
        approval_client_id: str | None = None,
        rest: bool = False,
        sessions: bool | None = None,
        max_request_bytes: int = MAX_REQUEST_BYTES,
        drain_seconds: float = DRAIN_SECONDS,
    ) -> None:
        if issuer and not resource:
            raise ValueError(
                "--issuer needs --resource, the URL at which clients reach this server"
            )
        audiences = [name for name in (resource, audience) if name]
        rules = AccessRules(audiences, tuple(scope_claims), scope_prefix)
        if (rules.scope_claims or scope_prefix) and not issuer:
            raise ValueError("--scope-claim and --scope-prefix need --issuer")
        self._server = server
        self.path = "/" + path.strip("/")
        self.drain_seconds = drain_seconds
        about = Resource(server, self.path, resource, issuer, scope_prefix, tuple(first_scopes))
        self._gate = Gate(server, about, tokens, issuer, rules, require_sign_in=require_sign_in)
        own_host = [urlsplit(resource).netloc] if resource else []
        check_host = partial(trusted_hosts, hosts=[*allow_hosts, *own_host])
        self._stack = _wrap(
            self._route,
            partial(cors, origins=allow_origins),
            _error_responses,
            check_host,
            preflights,
        )
        if approval_client_id:
            if not (issuer and resource):
                raise ValueError("--approval-client-id needs --issuer and --resource")
            # Imported late, so that only a server with the page loads Authlib and jinja2.
            from .approvals import ApprovalPages, routed

            pages = ApprovalPages(
                server, self._gate, self.path, issuer, resource, audience, approval_client_id
            )
            # They stand outside CORS: no other page may call them, whatever --allow-origin says.
            self._stack = routed(_wrap(pages, _error_responses, check_host), self._stack)
        elif waiting := [name for name, a in server.actions.items() if a.approver_scopes]:
            log.warning("without --approval-client-id, nobody can approve `%s` here", waiting[0])
        bodies = Bodies(max_request_bytes)
        # A session lives in one process, and a store means that there are several.
        sessions = not server.store.shared if sessions is None else sessions
        self._mcp = McpEndpoint(server, self._gate, bodies, sessions=sessions)
        self._rest = RestEndpoints(server, self._gate, bodies) if rest else None
        self._running = False
        self._cut: WritesCut | None = None

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Keep the services open. At the end, raises TimeoutError if a write had to be cut."""
        await self._gate.check()
        try:
            async with self._mcp.running():
                self._running, self._cut = True, None
                try:
                    yield
                finally:
                    await self.drain()
                    self._running = False
        finally:
            await reopen_for_others(self._server)
        if self._cut:
            raise self._cut

    async def drain(self) -> None:
        """Refuse new calls, end idle streams, and give writes in flight `drain_seconds`."""
        self._mcp.stop_listening()
        self._cut = self._cut or await drain(self._server, self.drain_seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await Router(lifespan=self.lifespan)(scope, receive, send)
        else:
            await self._stack(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._running:
            problem = "the app is not running; give `app.lifespan` to the app that mounts it"
            raise Rejected(internal_error(problem), 503)
        path = "/" + scope["path"].removeprefix(scope.get("root_path", "")).strip("/")
        if path == self.path:
            await self._mcp(scope, receive, send)
        else:
            response = await self._respond(path, scope, receive)
            await response(scope, receive, send)

    async def _respond(self, path: str, scope: Scope, receive: Receive) -> Response:
        """Every route but MCP's, which may stream."""
        if self._rest and path.startswith(PREFIX):
            return await self._rest.call(path.removeprefix(PREFIX), scope, receive)
        if self._rest and path == "/openapi.json":
            return await self._rest.document(scope)
        if path == "/health":
            allow(scope, "GET", "HEAD")
            if not self._server.has_services:
                return json_response({"status": "failed"}, 503)
            return json_response({"status": "ok"})
        if path == "/ready":
            allow(scope, "GET", "HEAD")
            if not await self._server.is_ready():
                return json_response({"status": "not ready"}, 503)
            return json_response({"status": "ok"})
        if self._gate.active and (path + "/").startswith(METADATA_PATH + "/"):
            allow(scope, "GET")
            return json_response(self._gate.resource.metadata(scope))
        raise Rejected(Refusal(f"Nothing is at this path. MCP is at {self.path}."), 404)


def _wrap(app: ASGIApp, *middleware: Callable[[ASGIApp], ASGIApp]) -> ASGIApp:
    """The app inside these layers, the outermost first."""
    for layer in reversed(middleware):
        app = layer(app)
    return app


def _error_responses(app: ASGIApp) -> ASGIApp:
    """Answer and log the refusals that inner layers raise."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            return await app(scope, receive, send)
        except Challenge as challenge:
            response = challenge.response
        except Rejected as rejected:
            if rejected.response.status_code not in _ROUTINE:
                log_refusal(scope, rejected)
            response = rejected.response
        except Disconnected:
            # Nobody reads it, but middleware around a mount treats a missing reply as a fault.
            response = Response(status_code=400)
        await response(scope, receive, send)

    return middleware
