"""Reaching a server through `POST /api/<action>`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2

from .. import jsontext
from ..contract import Action
from ..contract.rest import APPROVAL_HEADER, PREFIX, QUESTION
from ..errors import ApprovalDenied, ApprovalRequired
from ..pipeline.calls import Ask, Failure, Success
from .base import Send
from .remote import approval_request, error_in, http_options, serialization_error


@asynccontextmanager
async def open_rest(url: str, token: str | None, timeout: float) -> AsyncIterator[Send]:
    async with httpx2.AsyncClient(**http_options(url, token, timeout)) as http:
        yield partial(_send, http, url)


async def _send(
    http: httpx2.AsyncClient, url: str, name: str, action: Action, arguments: Any, ask: Ask | None
) -> Success | Failure:
    async def post(headers: dict[str, str]) -> httpx2.Response:
        try:
            return await http.post(url.rstrip("/") + PREFIX + name, json=arguments, headers=headers)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ConnectionError(f"no answer from {url}: {error!r}") from error

    if failure := serialization_error(arguments):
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
    raise ConnectionError(f"{url} answered {response.status_code}: {jsontext.cut(response.text)}")


def _without_arguments(waiting: dict[str, Any], action: Action) -> dict[str, Any]:
    """ApprovalRequired as on other connections: with the action's own question, or with none."""
    first_line = waiting.get(QUESTION, "").partition("\n")[0]
    return ApprovalRequired(first_line if action.question else None).body()
