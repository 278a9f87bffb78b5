"""What the pipeline calls: every upstream of a contract, and the actions that use them."""

from collections.abc import Mapping
from typing import Any

import anyio.to_thread
import httpx2

from ...context import Caller
from ...contract import Action, Contract
from ...contract.placeholders import Values
from ...schema.node import SchemaNode
from ...schema.redact import secret_texts
from .answer import AnswerReader
from .api import Api
from .client import HandlerClient
from .credentials import CredentialsHook
from .exchange import Exchange
from .request import RequestTemplate

# Reading a larger answer on the event loop would hold up other calls.
_LARGEST_READ_INLINE = 2**18


class Upstreams:
    """A server's connections to its upstreams, which open at first use and end with `aclose`.

    Args:
        settings: The settings as JSON, with their defaults.
        credentials: Given an upstream's name and the caller, returns more headers to send.

    Raises:
        ValueError: A setting makes an upstream unusable, or would expose its credentials.
    """

    def __init__(
        self,
        contract: Contract,
        settings: Mapping[str, Any],
        credentials: CredentialsHook | None = None,
    ) -> None:
        self._contract = contract
        self._settings = dict(settings)
        schema = SchemaNode(contract.settings or {})
        self._secrets = secret_texts(schema, self._settings)
        self._secret_settings = {
            f"settings.{name}" for name, part in schema.fields.items() if part.reaches_secret
        }
        self._apis = {
            name: Api(name, upstream, self._settings, self._secret_settings, credentials)
            for name, upstream in contract.upstreams.items()
        }
        self._prepared: dict[str, tuple[RequestTemplate, AnswerReader]] = {}

    async def aclose(self) -> None:
        for api in self._apis.values():
            await api.aclose()

    def check(
        self, name: str, action: Action, arguments: Mapping[str, Any], caller: Caller | None
    ) -> None:
        """Raise the error that `call` would raise before sending anything, if there is one."""
        template, _ = self._prepare(name, action)
        exchange = self._exchange(template.upstream, action, arguments, caller, None)
        self._apis[template.upstream].check(template.fill(exchange), exchange)

    async def call(
        self,
        name: str,
        action: Action,
        arguments: Mapping[str, Any],
        caller: Caller | None,
        token: str | None = None,
    ) -> Any:
        """Make an `http` action's request, and return JSON that fits its success.

        Raises DeclaredFailure for a status that the action lists, and else a built-in error.
        """
        template, reader = self._prepare(name, action)
        exchange = self._exchange(template.upstream, action, arguments, caller, token)
        exchange.follows_redirects &= not reader.wants_redirect
        answer = await self._apis[template.upstream].send(template.fill(exchange), exchange)
        if len(answer.content) > _LARGEST_READ_INLINE:
            return await anyio.to_thread.run_sync(reader.read, answer, exchange)
        return reader.read(answer, exchange)

    def client(
        self,
        upstream: str,
        action: Action,
        arguments: Mapping[str, Any],
        caller: Caller | None,
        token: str | None = None,
    ) -> httpx2.AsyncClient:
        """The client that a handler gets from `ctx.upstream`, for one call of `action`."""
        if upstream not in self._apis:
            known = ", ".join(self._apis)
            raise LookupError(f"no upstream is named {upstream!r}; the spec declares {known}")
        return HandlerClient(
            self._apis[upstream], lambda: self._exchange(upstream, action, arguments, caller, token)
        )

    def _prepare(self, name: str, action: Action) -> tuple[RequestTemplate, AnswerReader]:
        if name not in self._prepared:
            assert action.http is not None
            upstream = self._contract.upstreams[action.http.upstream]
            reader = AnswerReader(action.http, action.output, self._contract.errors)
            template = RequestTemplate(
                action.http,
                SchemaNode(action.input),
                upstream,
                self._secret_settings,
                reader.accept,
            )
            self._prepared[name] = template, reader
        return self._prepared[name]

    def _exchange(
        self,
        upstream: str,
        action: Action,
        arguments: Mapping[str, Any],
        caller: Caller | None,
        token: str | None,
    ) -> Exchange:
        values = Values(action.input.get("properties", ()), arguments, self._settings, caller)
        return Exchange(upstream, action, values, token, self._secrets)
