"""A small MCP client that speaks one revision, and keeps every message as it came."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ..mcp import protocol
from .reply import Message, Reply

Approve: TypeAlias = bool | Mapping[str, Any] | None
"""Yes, no, the very elicitation result to send, or None for a host that cannot ask."""

_META = "io.modelcontextprotocol/"


class Session:
    """A host's side of one MCP connection, which `Harness` and `Spawned` give a transport.

    A transport implements `send`, calls `received` for each message that comes, and calls `ended`
    once no more can.
    """

    def __init__(self, *, revision: str, approve: Approve, timeout: float) -> None:
        if revision not in protocol.REVISIONS:
            raise ValueError("the revisions are " + ", ".join(protocol.REVISIONS))
        self.revision, self.approve, self.timeout = revision, approve, timeout
        self.client_info = {"name": "actionspec.testing", "version": "1"}
        """What the session says it is. Set it before the session opens."""
        self.questions: list[str] = []
        """Each approval that was asked for."""
        self.notifications: list[Message] = []
        """Each message that answered no request of this session."""
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self._problem: Callable[[], str] | None = None

    async def send(self, message: Message) -> None:
        raise NotImplementedError

    def diagnosis(self) -> str:
        """What else might explain a failure."""
        return ""

    async def handshake(self) -> Message:
        """`initialize` on the revisions that have it, `server/discover` on the others."""
        if protocol.is_modern(self.revision):
            return (await self.request("server/discover")).result
        hello = {"protocolVersion": self.revision, "capabilities": self._capabilities()}
        reply = await self.request("initialize", hello | {"clientInfo": self.client_info})
        await self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return reply.result

    async def list_tools(self) -> dict[str, Message]:
        return {tool["name"]: tool for tool in (await self.request("tools/list")).result["tools"]}

    async def call(self, action: str, arguments: Any = None, **params: Any) -> Reply:
        """Call it, and answer as `approve` says if asked. `params` join the request's own."""
        params = {"name": action, "arguments": {} if arguments is None else arguments, **params}
        reply = await self.request("tools/call", params)
        if reply.result.get("resultType") == "input_required":
            asked = reply.result["inputRequests"]
            answers = {key: self._answer(request) for key, request in asked.items()}
            state = reply.result.get("requestState")
            reply = await self.request(
                "tools/call", params | {"inputResponses": answers, "requestState": state}
            )
        return Reply(reply.message, is_text=self._gives_text(action))

    async def read_resource(self, uri: str) -> Reply:
        return await self.request("resources/read", {"uri": uri})

    async def get_prompt(self, name: str, arguments: Mapping[str, str] | None = None) -> Reply:
        return await self.request("prompts/get", {"name": name, "arguments": dict(arguments or {})})

    async def request(self, method: str, params: Message | None = None) -> Reply:
        message = self.message(method, params)
        waiting = self._waiting[message["id"]] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self.timeout):
                if self._problem:
                    raise AssertionError(self._problem())
                await self.send(message)
                return Reply(await waiting)
        except TimeoutError:
            problem = f"no answer to {method} within {self.timeout} seconds{self.diagnosis()}"
            raise AssertionError(problem) from None
        finally:
            del self._waiting[message["id"]]

    def message(self, method: str, params: Message | None = None) -> Message:
        """A request as this revision writes it."""
        params = dict(params or {})
        if protocol.is_modern(self.revision):
            params["_meta"] = {
                f"{_META}protocolVersion": self.revision,
                f"{_META}clientCapabilities": self._capabilities(),
                f"{_META}clientInfo": self.client_info,
                **params.get("_meta", {}),
            }
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    async def received(self, message: Message) -> None:
        if message.get("method") == "elicitation/create":
            await self.send(
                {"jsonrpc": "2.0", "id": message["id"], "result": self._answer(message)}
            )
        elif "method" not in message and (waiting := self._waiting.get(message.get("id", 0))):
            if not waiting.done():
                waiting.set_result(message)
        else:
            self.notifications.append(message)

    def ended(self, problem: str) -> None:
        self._problem = self._problem or (lambda: problem + self.diagnosis())
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_exception(AssertionError(self._problem()))

    def _gives_text(self, action: str) -> bool:
        """Whether this action's success is known to be a string, even if it reads as JSON."""
        return False

    def _capabilities(self) -> Message:
        return {} if self.approve is None else {"elicitation": {}}

    def _answer(self, request: Message) -> Message:
        self.questions.append(request["params"]["message"])
        if isinstance(self.approve, Mapping):
            return dict(self.approve)
        return protocol.answer(bool(self.approve))
