"""Every upstream of a contract, and the actions that call them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio.to_thread
import httpx2

from ...contract import Action, Contract
from ...contract.results import Results
from ...contract.upstreams import DEFAULT_TIMEOUT
from ...errors import ActionError, Effect, InvalidInput, Unauthenticated, UpstreamFailed
from ...invoke import Threads, invoke
from ...logs import filter_records
from ...schema.node import SchemaNode
from ..handler.binding import note_failure
from ..protocol import Binding, BindingCall, BindingServer, BoundAction, values_of
from .answer import AnswerReader, DeclaredFailure
from .api import Api
from .client import HandlerClient
from .exchange import Exchange
from .request import RequestTemplate

# Reading a larger answer on the event loop would hold up other calls.
_LARGEST_READ_INLINE = 2**18


def secret_settings(contract: Contract) -> set[str]:
    """The names of the placeholders that stand for secret settings."""
    fields = SchemaNode(contract.settings or {}).fields
    return {f"settings.{name}" for name, field in fields.items() if field.reaches_secret}


class HttpBinding(Binding):
    """A server's connections to its upstreams, which open at first use."""

    raises = (InvalidInput, Unauthenticated)

    def __init__(self, server: BindingServer) -> None:
        super().__init__(server)
        settings, self.secret_settings = server.plain_settings, secret_settings(server.contract)
        filter_records()
        self._hook_threads = Threads("the `credentials` hook")
        hook = None if server.hooks.credentials is None else self._credentials
        self.apis = {
            name: Api(name, upstream, settings, self.secret_settings, hook)
            for name, upstream in server.contract.upstreams.items()
            if upstream.url
        }

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            for api in self.apis.values():
                await api.aclose()

    async def verify(self) -> list[str]:
        return [
            f"the upstream `{name}` has no URL, since `{setting}` is not set"
            for name, api in self.apis.items()
            for setting in api.unset
        ]

    def bind(self, name: str) -> BoundAction:
        return _Request(self, self.server.contract.actions[name])

    def context_fields(self, action: Action, call: BindingCall) -> dict[str, Any]:
        exchanges = self.exchanges(action, call)
        return {"_upstream": partial(self._client, exchanges, call.accepted_writes)}

    def exchanges(self, action: Action, call: BindingCall) -> Callable[[str], Exchange]:
        """What starts an exchange of this call with an upstream. It does not refer to `call`."""
        values = values_of(self.server, action, call)
        token, secrets, owner = call.token, call.secrets, call.owner.name
        return lambda upstream: Exchange(upstream, action, values, token, secrets, owner)

    def _client(
        self, exchanges: Callable[[str], Exchange], accepted_writes: list[str], upstream: str
    ) -> httpx2.AsyncClient:
        if upstream not in self.apis:
            known = ", ".join(self.apis)
            raise LookupError(f"no upstream is named {upstream!r}; the spec declares {known}")
        return HandlerClient(self.apis[upstream], partial(exchanges, upstream), accepted_writes)

    async def _credentials(self, exchange: Exchange) -> Any:
        hook, services = self.server.hooks.credentials, self.server.services
        assert hook is not None
        arguments = exchange.upstream, exchange.values.caller, services
        return await invoke(hook, *arguments, threads=self._hook_threads, owner=exchange.owner)


class _Request(BoundAction):
    """The request of one `http` action, and the reading of its answer."""

    def __init__(self, binding: HttpBinding, action: Action) -> None:
        contract, http = binding.server.contract, action.http
        assert http is not None
        self._binding, self._action, self._upstream = binding, action, http.upstream
        self._api = binding.apis[http.upstream]
        self.destination = contract.upstreams[http.upstream]
        self._results = Results(contract, binding.server.errors)
        self._reader = AnswerReader(action, contract)
        self._template = RequestTemplate(
            action, self.destination, binding.secret_settings, self._reader.accept
        )
        # Only the request can tell whether a write was sent by the time that it ran out.
        self.own_timeout = action.timeout or DEFAULT_TIMEOUT

    def check(self, call: BindingCall) -> None:
        exchange = self._exchange(call)
        self._api.check(self._template.fill(exchange), exchange)

    async def run(self, call: BindingCall) -> Any:
        exchange = self._exchange(call)
        exchange.follows_redirects &= not self._reader.wants_redirect
        try:
            answer = await self._api.send(self._template.fill(exchange), exchange)
            if len(answer.content) > _LARGEST_READ_INLINE:
                return await anyio.to_thread.run_sync(self._reader.read, answer, exchange)
            return self._reader.read(answer, exchange)
        except DeclaredFailure as failure:
            # As the generated class, so that `around` can catch it.
            body = {**failure.fields, "_tag": failure.name, "message": ""}
            raise self._results.error(body) from None
        except UpstreamFailed:
            if call.effect is Effect.UNKNOWN:
                call.effect = exchange.effect
            raise
        except ActionError as error:
            note_failure(call, error)
            raise

    def _exchange(self, call: BindingCall) -> Exchange:
        exchange = self._binding.exchanges(self._action, call)(self._upstream)
        self._reader.check(exchange)
        return exchange
