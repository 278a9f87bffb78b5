"""The page on which a person decides a waiting request. Its callers check who that person is."""

import hmac
import secrets
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import anyio
import jinja2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse

from .. import jsontext
from ..logs import log
from ..pipeline.approvals import MAX_REASON, Approvals, WaitingRequest, has_expired
from ..pipeline.question import one_line

_MAX_FORM_BYTES = 16_384
_SECONDS_TO_SEND_FORM = 10
_MAY_RUN = (
    "The action can now run, once. If the assistant or app that asked has stopped waiting, "
    "tell it to try again."
)
_POLICY = (
    "default-src 'none'; style-src 'nonce-{}'; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    # With `no-referrer`, a browser would send the form with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Link(NamedTuple):
    """An item of the list below a notice."""

    url: str
    text: str
    note: str = ""


class Viewer(NamedTuple):
    """Someone who may decide a request."""

    origin: str
    """Where they see the page. A form from any other origin is refused."""
    form_token: str
    """A secret that only this person's page holds."""
    id: str | None = None
    """Who they signed in as. The page on loopback has no sign-in."""
    name: str | None = None


async def show_or_decide(
    http: Request, approvals: Approvals, request: WaitingRequest, viewer: Viewer
) -> HTMLResponse:
    """Answer a GET with the form, and a POST by recording its decision."""
    if request.state != "waiting":
        return already_decided(request)
    if http.method != "POST":
        return _render(200, request=request, form_token=viewer.form_token, person=viewer.name)
    form = await _read_form(http)
    genuine = hmac.compare_digest(form.get("token", "").encode(), viewer.form_token.encode())
    if not genuine or http.headers.get("origin", viewer.origin) != viewer.origin:
        text = "This answer did not come from the approval page. Open that page again."
        return notice(403, "Nothing was decided", text)
    if form.get("decision") not in ("approve", "decline"):
        return notice(400, "Nothing was decided", "Go back, and press Approve or Decline.")
    approved = form["decision"] == "approve"
    if not await approvals.decide(request.id, approved, viewer.id, form.get("reason", "")):
        latest = await approvals.find(request.id)
        return already_decided(latest) if latest else not_found(request.id)
    # The audit trail has a decision only once a call takes it, and the caller may never call again.
    decision, who = "approved" if approved else "declined", viewer.id or "the local user"
    log.info("%s %s a call of %s by %s", one_line(who), decision, request.action, request.asked_by)
    if not approved:
        return notice(200, "Declined", "The action will not run. You can close this page.")
    if request.approver_scopes:
        text = f"The action can now run, once. Tell {request.asked_by}, who may have to try again."
    else:
        text = _MAY_RUN
    return notice(200, "Approved", f"{text} You can close this page.")


def not_found(id: str) -> HTMLResponse:
    """The page for an id that the store does not hold."""
    if has_expired(id):
        return notice(410, "This request has expired", "It can no longer be decided. Ask again.")
    text = "The link may be incomplete, or its request was decided a while ago."
    return notice(404, "This request is not known", text)


def notice(
    status: int, title: str, text: str, links: Sequence[Link] = (), person: str | None = None
) -> HTMLResponse:
    """A page with no form."""
    return _render(status, title=title, text=text, links=links, person=person, form_token=None)


def already_decided(request: WaitingRequest) -> HTMLResponse:
    """The page for a request that no longer waits."""
    text = "There is nothing left to do."
    if request.state == "approved" and not request.closed:
        text = _MAY_RUN
    elif request.state == "declined" and request.reason:
        text = f"The reason given: {one_line(request.reason)}"
    return notice(409, f"This request was already {request.state}", text)


async def _read_form(http: Request) -> dict[str, str]:
    """The form's fields, or none if it is too large or does not arrive."""
    body = b""
    try:
        with anyio.fail_after(_SECONDS_TO_SEND_FORM):
            async for chunk in http.stream():
                if len(body := body + chunk) > _MAX_FORM_BYTES:
                    return {}
    except (TimeoutError, ClientDisconnect):
        return {}
    return dict(parse_qsl(body.decode("latin-1")))


def _render(status: int, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe(16)
    html = _template().render(nonce=nonce, max_reason=MAX_REASON, **values)
    return HTMLResponse(html, status, HEADERS | {"Content-Security-Policy": _POLICY.format(nonce)})


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("actionspec.surfaces", ""),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"argument": _argument, "one_line": one_line}
    return environment.get_template("approval_page.html")


def _argument(value: Any) -> str:
    """A value as JSON, but text without quotes unless only they would show its blank ends."""
    bare = isinstance(value, str) and value and value == value.strip()
    return jsontext.visible(value) if bare else jsontext.shown(value)
