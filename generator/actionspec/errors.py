"""The errors of a call: the base of declared ones, and those that every server has."""

import json
import math
from collections.abc import Mapping, Sequence
from enum import Enum
from types import ModuleType
from typing import Any, ClassVar, Self

RESERVED_FIELDS = ("_tag", "message", "remediation")
MAY_HAVE_TAKEN_EFFECT = "The action may have taken effect, so check before you repeat it."


class Effect(Enum):
    """What a write has done. It decides what an error says, and whether a retry may run."""

    NOT_STARTED = "not started"
    """It has not begun. A read-only call never leaves this state."""
    NONE = "no effect"
    """It began, and certainly changed nothing: it was never sent, refused, or rolled back."""
    UNKNOWN = "unknown"
    """It began, and has not ended in a way that shows what it did."""
    DONE = "done"

    @property
    def possible(self) -> bool:
        """Whether something may have changed, so that running it again could do it twice."""
        return self in (Effect.UNKNOWN, Effect.DONE)

    def explain(self, message: str) -> str:
        """An error's message, followed by what its reader must know before trying again."""
        if self is Effect.NONE:
            return f"{message} The action did not take effect."
        if self.possible:
            return f"{message} {MAY_HAVE_TAKEN_EFFECT}"
        return message


class ActionError(Exception):
    """A failure that the caller is meant to read. Every declared and built-in error is one."""

    _tag: ClassVar[str]
    _received: bool = False
    """True if a client received it from a server, and False if this process raised it."""

    message: str = ""
    remediation: Mapping[str, Any] = {}

    def __str__(self) -> str:
        return self.message or self._tag


class BuiltInError(ActionError):
    """An error that a server can answer with although no spec declares it."""

    status: ClassVar[int]
    carries: ClassVar[Mapping[str, str]] = {}
    """The attribute of each field, by its wire name."""

    def __init_subclass__(cls) -> None:
        if BuiltInError in cls.__bases__:
            cls._tag = cls.__name__

    def __init__(
        self,
        message: str | None = None,
        *,
        hint: str | None = None,
        suggested_tool: str | None = None,
        suggested_args: Mapping[str, Any] | None = None,
    ) -> None:
        self.message = message or self.message
        self.remediation = remediation(hint, suggested_tool, suggested_args)

    def body(self) -> dict[str, Any]:
        fields = {wire: getattr(self, name) for wire, name in self.carries.items()}
        return error_body(self._tag, self.message, _present(fields), self.remediation)


class InvalidInput(BuiltInError):
    """The arguments do not fit the input schema. `issues` gives each path and its problem."""

    status = 400
    carries: ClassVar = {"issues": "issues"}
    issues: Sequence[Mapping[str, Any]] = ()

    def __init__(self, issues: Sequence[Mapping[str, Any]], more: str = "") -> None:
        rest = f" {more} more issues are not listed." if more else ""
        super().__init__(f"The arguments do not fit the schema. Fix each issue and retry.{rest}")
        self.issues = issues

    def __str__(self) -> str:
        lines = (f"{json.dumps(issue['path'])} {issue['message']}" for issue in self.issues)
        return "\n".join([self.message, *lines])

    @classmethod
    def as_a_whole(cls, problem: str) -> Self:
        return cls([{"path": [], "message": problem}])


class _NeedsScopes:
    carries: ClassVar[Mapping[str, str]] = {"scopes": "scopes"}
    scopes: Sequence[str] = ()


class Unauthenticated(_NeedsScopes, BuiltInError):
    """The action is protected, and the call has no verified caller."""

    status = 401
    message = "This action needs a signed-in caller."

    def __init__(self, message: str | None = None, *, scopes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.scopes = list(scopes)


class Forbidden(_NeedsScopes, BuiltInError):
    """The caller may not make this call. `scopes` names the scopes that would allow it."""

    status = 403
    message = "This caller may not do that."

    def __init__(
        self, message: str | None = None, *, scopes: Sequence[str] = (), hint: str | None = None
    ) -> None:
        super().__init__(message, hint=hint)
        self.scopes = list(scopes)


ASK_IN_A_CLIENT = (
    "Tell the user, who can approve it in a client that can ask (in MCP, by elicitation)."
)


class ApprovalRequired(BuiltInError):
    """The call needs a person's approval, which nobody has given yet."""

    status = 428
    message = "This action needs approval, and has not run."
    carries: ClassVar = {"question": "question", "url": "url"}
    question: str | None = None
    """The action's own `question`, filled in, if it has one."""
    url: str | None = None
    """The page on which a signed-in person decides."""

    def __init__(
        self,
        question: str | None = None,
        *,
        url: str | None = None,
        message: str | None = None,
        hint: str = ASK_IN_A_CLIENT,
    ) -> None:
        super().__init__(message, hint=f"{hint} Once it is approved, make the same call again.")
        self.question, self.url = question, url


class ApprovalDenied(BuiltInError):
    """The answer to the approval question was no, or was used, expired or for another call."""

    status = 403
    # A host may decline without asking anyone, so this does not say who refused.
    message = "Approval was not given, so the action did not run."
    carries: ClassVar = {"reason": "reason"}
    reason: str | None = None
    """What the person who declined wrote."""

    def __init__(self, message: str | None = None, *, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class Refusal(BuiltInError):
    """A ready-made "fix this and retry" that any handler may raise."""

    status = 422
    message = "The action refused this call."


class RateLimited(BuiltInError):
    """The call did not run, and may be sent again in `retry_after` seconds."""

    status = 429
    message = "Too many calls. Wait `retryAfter` seconds, then retry."
    carries: ClassVar = {"retryAfter": "retry_after"}
    retry_after: int = 0

    def __init__(self, retry_after: float, message: str | None = None) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


class Timeout(BuiltInError):
    """The action was stopped before it finished, by its `timeout` or by a shutdown."""

    status = 504
    message = "The action ran out of time."


class Unimplemented(BuiltInError):
    """What a handler's stub raises until someone writes the handler."""

    status = 501
    message = "This action has no handler yet."


class InternalError(BuiltInError):
    """A fault in the server. The caller gets only an `id`, under which the log has the details."""

    status = 500
    message = "The server failed. Its log has the details under this id."
    carries: ClassVar = {"id": "id"}
    id: str = ""

    def __init__(self, id: str, effect: Effect = Effect.NOT_STARTED) -> None:
        super().__init__(effect.explain(self.message))
        self.id = id


class ResultTooLarge(BuiltInError):
    """The result had `size` bytes, and the action's `maxResultBytes` allows `limit`."""

    status = 422
    message = "The result is too large to send."
    carries: ClassVar = {"size": "size", "limit": "limit"}
    size: int = 0
    limit: int = 0

    def __init__(self, size: int, limit: int, effect: Effect = Effect.NOT_STARTED) -> None:
        sizes = f"has {size} bytes, and at most {limit} can be sent."
        message = f"The result {sizes} Ask for less, such as a smaller page or a narrower filter."
        if effect is Effect.DONE:
            message = f"The action ran, so do not repeat it. Its result {sizes}"
        elif effect is not Effect.NOT_STARTED:
            message = effect.explain(f"The result {sizes}")
        super().__init__(message)
        self.size, self.limit = size, limit

    @classmethod
    def of_rows(cls, limit: int, effect: Effect) -> Self:
        """For a statement past its `maxRows`. It has no `size`, since reading stops there."""
        error = cls(0, limit)
        error.message = effect.explain(f"More than {limit} rows match. Use a narrower filter.")
        return error


class UpstreamFailed(BuiltInError):
    """The API behind the action gave no answer that the action could use."""

    status = 502
    message = "The API behind this action failed."


class Unavailable(BuiltInError):
    """What a handler raises if something that it needs is down, and it has done nothing."""

    status = 503
    message = "The action is unavailable for now, and did nothing. Try again later."


class StillRunning(BuiltInError):
    """The call goes on in the background, as the task `id`."""

    status = 504
    message = "The action is still running. Do not repeat the call; wait for its task."
    carries: ClassVar = {"id": "id"}
    id: str = ""

    def __init__(self, id: str) -> None:
        super().__init__(suggested_tool="wait_for_task", suggested_args={"id": id})
        self.id = id


OPTIONAL: dict[str, type[BuiltInError]] = {
    error._tag: error for error in (ResultTooLarge, UpstreamFailed, Unavailable, StillRunning)
}
"""The errors of optional features, by tag. A spec may declare such a name, and then it wins."""

BUILT_IN = {e._tag: e for e in BuiltInError.__subclasses__() if e._tag not in OPTIONAL}
"""The errors that every server has, by tag. A spec cannot declare these names."""


def invites_retry(error: ActionError) -> bool:
    """Whether this process raised an error which says that nothing was done, so call again."""
    lacks_scopes = isinstance(error, Forbidden) and bool(error.scopes)
    says_so = lacks_scopes or isinstance(error, RateLimited | Unavailable | Unimplemented)
    return says_so and not error._received


def declared_in(module: ModuleType) -> dict[str, type[ActionError]]:
    """The classes of a generated `errors.py`, by tag."""
    classes = (value for value in vars(module).values() if isinstance(value, type))
    return {c._tag: c for c in classes if issubclass(c, ActionError) and c is not ActionError}


def remediation(
    hint: str | None, tool: str | None, arguments: Mapping[str, Any] | None
) -> dict[str, Any]:
    return _present({"hint": hint, "suggestedTool": tool, "suggestedArgs": arguments})


def error_body(
    tag: str, message: str, fields: Mapping[str, Any], remediation: Mapping[str, Any]
) -> dict[str, Any]:
    """The one JSON object that an error is on every surface."""
    return {"_tag": tag, "message": message, **fields, **_present({"remediation": remediation})}


def _present(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}
