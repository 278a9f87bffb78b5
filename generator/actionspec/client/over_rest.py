"""Reaching a server through `POST /api/<action>`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import jsontext
from ..contract import Action
from ..contract.rest import APPROVAL_HEADER, PREFIX, QUESTION
from ..errors import ApprovalDenied, ApprovalRequired
from ..pipeline.calls import Ask, Failure, Success
from .connection import Send, approval_request, error_in, http_options, unsendable

if TYPE_CHECKING:
    import httpx2


@dataclass
class Rest:
    """A connection to a running server that has `--rest`."""

    url: str
    """The server's root, without `/api`."""
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    timeout: float = 300

    @asynccontextmanager
    async def open(self, *, can_ask: bool) -> AsyncIterator[Send]:
        import httpx2

        async with httpx2.AsyncClient(**http_options(self.url, self.token, self.timeout)) as http:
            yield partial(self._send, http)

    async def _send(
        self, http: "httpx2.AsyncClient", name: str, action: Action, arguments: Any, ask: Ask | None
    ) -> Success | Failure:
        import httpx2

        async def post(headers: dict[str, str]) -> httpx2.Response:
            try:
                return await http.post(
                    self.url.rstrip("/") + PREFIX + name, json=arguments, headers=headers
                )
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                raise ConnectionError(f"no answer from {self.url}: {error!r}") from error

        if failure := unsendable(arguments):
            return failure
        response = await post({})
        token = response.headers.get(APPROVAL_HEADER)
        if ask and token and (waiting := error_in(response.content)):
            question = waiting.get(QUESTION, waiting["message"])
            if not await ask(approval_request(name, action, arguments, question)):
                return Failure.of(ApprovalDenied())
            response = await post({APPROVAL_HEADER: token})
        if response.status_code == 204:
            return Success(None, "null")
        if response.status_code == 200 and "json" in response.headers.get("content-type", ""):
            return Success(response.json(), response.text)
        if body := error_in(response.content):
            if token and not ask:
                body = _without_arguments(body, action)
            return Failure(body, response.status_code)
        raise ConnectionError(
            f"{self.url} answered {response.status_code}: {jsontext.cut(response.text)}"
        )


def _without_arguments(waiting: dict[str, Any], action: Action) -> dict[str, Any]:
    """ApprovalRequired as on other connections: with the action's own question, or with none."""
    first_line = waiting.get(QUESTION, "").partition("\n")[0]
    return ApprovalRequired(first_line if action.question else None).body()
