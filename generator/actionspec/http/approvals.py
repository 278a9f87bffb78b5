"""`/approvals`: the approval page behind the issuer's sign-in.

Only the page's own cookie says who is there. A bearer token counts for nothing, since the agent
whose call waits holds one.
"""

import logging
import math
import os
import re
import secrets
import time
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..context import Caller
from ..logs import log_fault
from ..pipeline.approvals import WaitingRequest
from ..pipeline.question import display_name
from ..pipeline.server import Server
from ..surfaces.approval_page import (
    HEADERS,
    Link,
    Viewer,
    already_decided,
    not_found,
    notice,
    show_or_decide,
)
from ..urls import may_get_credentials
from .asgi import address
from .auth.browser import CodeFlow, Cookies, SignInFailed
from .auth.claims import InvalidToken
from .auth.gate import Gate

_PATH = re.compile(r"/approvals(?:/([^/]+))?/?")
_CALLBACK = "callback"
_SWITCH = "switch-account"
_SESSION_SECONDS = 600
_MAX_ID = 80
_MAX_LISTED = 200
_log = logging.getLogger("actionspec.http")


class _Person(NamedTuple):
    """What the session cookie holds of someone who has signed in."""

    id: str
    name: str
    tenant: str | None
    identity: str
    scopes: list[str]
    """Only those that some action's `by` names, since a cookie is small."""
    csrf_token: str

    def may_decide(self, request: WaitingRequest) -> bool:
        if not request.approver_scopes:
            return self.identity == request.identity
        qualified = set(request.approver_scopes) <= set(self.scopes)
        return qualified and self.tenant == request.tenant and self.id != request.caller


def routed(pages: ASGIApp, others: ASGIApp) -> ASGIApp:
    """An app that gives `/approvals` and what is below it to `pages`."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (pages if _match(scope) else others)(scope, receive, send)

    return app


class ApprovalPages:
    """The ASGI app of the list, of each request's page, and of the sign-in's callback."""

    def __init__(
        self,
        server: Server[Any],
        gate: Gate,
        mcp_path: str,
        issuer: str,
        resource: str,
        audience: str | None,
        client_id: str,
    ) -> None:
        if not may_get_credentials(resource):
            raise ValueError("the approval page needs an https --resource, or one on this machine")
        self._server, self._gate = server, gate
        parts = urlsplit(resource)
        host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
        self._origin = f"{parts.scheme}://{host}"
        # What precedes the MCP path in the public URL is a mount, or a proxy's prefix.
        path, own = parts.path.rstrip("/"), mcp_path.rstrip("/")
        mount = path.removesuffix(own) if path.endswith(own) else ""
        self._url = server.approvals.page_url = f"{self._origin}{mount}/approvals"
        self._by = {s for action in server.actions.values() for s in action.approver_scopes}
        self._cookies = Cookies(server.store, self._url)
        target = {"resource": resource} | ({"audience": audience} if audience else {})
        callback, scope = f"{self._url}/{_CALLBACK}", gate.resource.sign_in_scope(self._by)
        client_secret = os.environ.get("ACTIONSPEC_APPROVAL_CLIENT_SECRET") or None
        self._flow = CodeFlow(
            issuer, client_id, client_secret, callback, scope, target, self._cookies
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = _match(scope)
        assert path is not None
        http, id = Request(scope, receive), path[1]
        try:
            response = await self._respond(http, id)
        except (SignInFailed, InvalidToken) as reason:
            _log.warning("no sign-in to the approval page from %s: %s", address(scope), reason)
            wanted = (
                (self._flow.return_to(http) or self._url) if id == _CALLBACK else self._page(id)
            )
            text = "Nothing was decided. If this happens again, tell whoever runs this server."
            links = [Link(wanted, "Try again"), _switch_account(wanted)]
            response = notice(403, "You could not be signed in", text, links)
        except Exception as error:  # noqa: BLE001
            log_fault(logging.ERROR, "the approval page failed", error)
            response = notice(503, "This page is not available", "Try again in a moment.")
        response.headers.update(HEADERS)
        await response(scope, receive, send)

    async def _respond(self, http: Request, id: str | None) -> Response:
        if id == _CALLBACK:
            return await self._sign_in(http)
        own_url = self._page(id)
        if _SWITCH in http.query_params:
            return await self._flow.start(http, own_url, prompt="login")
        if (session := self._cookies.read(http, "session")) is None:
            if http.method == "GET":
                return await self._flow.start(http, own_url)
            again = Link(own_url, "Sign in again")
            return notice(403, "Nothing was decided", "You are not signed in.", [again])
        person = _Person(*session)
        if id is None:
            return await self._list(person)
        request = await self._server.approvals.find(id)
        if request is None or request.deployment != self._server.deployment:
            return not_found(id)
        if not person.may_decide(request):
            return _not_yours(person, request, own_url)
        if request.state == "waiting" and self._is_outdated(request):
            text = "The server has changed since, so approving it would have no effect. Ask again."
            return notice(410, "This request is out of date", text, person=person.name)
        viewer = Viewer(self._origin, person.csrf_token, person.id, person.name)
        return await show_or_decide(http, self._server.approvals, request, viewer)

    def _is_outdated(self, request: WaitingRequest) -> bool:
        server, action = self._server, request.action
        if action not in server.actions:
            # Another process on this store may serve it.
            return action not in server.contract.actions
        return server.action_digest(action) != request.action_digest

    def _page(self, id: str | None) -> str:
        return f"{self._url}/{quote(id[:_MAX_ID])}" if id else self._url

    async def _sign_in(self, http: Request) -> Response:
        token, return_to = await self._flow.finish(http)
        owner = self._server.owners.of(await self._gate.verify(token))
        if error := self._server.owners.tenant_error(owner):
            raise SignInFailed(error.message)
        caller = owner.caller
        assert caller is not None
        person = _Person(
            caller.id,
            display_name(caller),
            caller.tenant,
            owner.identity_in_any_client,
            sorted(caller.scopes & self._by),
            secrets.token_urlsafe(16),
        )
        response = RedirectResponse(return_to, 303)
        self._cookies.write(response, "session", person, _session_seconds(caller))
        return response

    async def _list(self, person: _Person) -> Response:
        links = [
            Link(self._page(r.id), r.question.heading, f"{r.asked_by}, {r.time_left} left")
            for r in await self._server.approvals.waiting()
            if r.deployment == self._server.deployment
            and person.may_decide(r)
            and not self._is_outdated(r)
        ]
        text = "Open a request to see it and decide." if links else "Nothing waits for you."
        if len(links) > _MAX_LISTED:
            text += f" These are the {_MAX_LISTED} of {len(links):,} that expire first."
        return notice(200, "Approvals", text, links[:_MAX_LISTED], person.name)


def _match(scope: Scope) -> re.Match[str] | None:
    return _PATH.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))


def _not_yours(person: _Person, request: WaitingRequest, url: str) -> Response:
    if person.identity == request.identity:
        if request.state != "waiting":
            return already_decided(request)
        title = "Someone else must decide this"
        text = "You asked for it, so it needs a second person. Send them the address of this page."
    else:
        title, text = "This request is not for you", "Your account cannot see or decide it."
        if person.id == request.caller and request.tenant is None:
            _log.warning(
                "a caller signed in to the approval page with other claims than their call had; "
                "if they should be let in, name the claim that matters in `server.tenant`"
            )
    return notice(403, title, text, [_switch_account(url)], person.name)


def _switch_account(url: str) -> Link:
    return Link(f"{url}?{_SWITCH}", "Sign in as someone else")


def _session_seconds(caller: Caller) -> int:
    """A session ends no later than the token that opened it."""
    expires = caller.claims.get("exp")
    left = expires - time.time() if isinstance(expires, int | float) else math.inf
    return math.ceil(min(left, _SESSION_SECONDS))
