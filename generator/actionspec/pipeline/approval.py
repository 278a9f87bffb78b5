"""Asking for approval, and sealing a question so that its answer counts once, for one call."""

import hashlib
import json
import secrets
import time
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..contract import Action
from ..errors import ApprovalDenied, ApprovalRequired
from .calls import Answer, ApprovalRequest, Call, Pending, Refused
from .store import Store

if TYPE_CHECKING:
    from mcp.server.request_state import RequestStateCodec

_STALE = "This approval is used, expired or for another call. The action did not run again."


class Approvals:
    def __init__(self, server: str, store: Store, seconds: int) -> None:
        self._server, self._store, self.seconds = server, store, seconds

    async def ask(
        self, call: Call, action: Action, sent: dict[str, Any], arguments: dict[str, Any]
    ) -> None:
        """Returns only on a yes. `arguments` is `sent` with its defaults filled."""
        request = ApprovalRequest.about(self._server, call.action, action, arguments)
        if call.approval.ask is not None:
            if await call.approval.ask(request) is not True:
                raise Refused(ApprovalDenied())
        elif call.approval.can_return:
            ticket = f"approval/{secrets.token_urlsafe(16)}"
            await self._store.issue(ticket, self.seconds)
            state = [ticket, self._subject(call, arguments), time.time() + self.seconds]
            token = self._codec.seal(json.dumps(state).encode())
            raise Refused(Pending(replace(request, token=token, sent=sent)))
        else:
            raise Refused(ApprovalRequired())

    async def redeem(self, call: Call, answer: Answer, arguments: dict[str, Any]) -> None:
        """Returns only on the first answer to this very call, and only if that is a yes."""
        from mcp.server.request_state import InvalidRequestState

        try:
            ticket, subject, expiry = json.loads(self._codec.unseal(answer.token))
        except (InvalidRequestState, ValueError):
            raise Refused(ApprovalDenied(_STALE)) from None
        current = subject == self._subject(call, arguments) and time.time() < expiry
        if not (current and await self._store.spend(ticket, self.seconds)):
            raise Refused(ApprovalDenied(_STALE))
        if answer.approved is not True:
            raise Refused(ApprovalDenied())

    def _subject(self, call: Call, arguments: dict[str, Any]) -> str:
        subject = [self._server, call.caller and call.caller.id, call.action, arguments]
        return hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()

    @cached_property
    def _codec(self) -> "RequestStateCodec":
        # The SDK takes most of a second to import, which a toolkit without approvals is spared.
        from mcp.server.request_state import AESGCMRequestStateCodec

        return AESGCMRequestStateCodec([self._store.secret])
