"""The errors of a call: the base of declared ones, and those that every server has."""

import json
import math
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar, Self

RESERVED_FIELDS = ("_tag", "message", "remediation")


class ActionError(Exception):
    """A failure that the caller is meant to read."""

    _tag: ClassVar[str]
    _received: bool = False
    """It came from a server, as opposed to being raised here."""

    message: str = ""
    remediation: Mapping[str, Any] = {}

    def __str__(self) -> str:
        return self.message or self._tag


class BuiltInError(ActionError):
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
    status = 401
    message = "This action needs a signed-in caller."

    def __init__(self, message: str | None = None, *, scopes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.scopes = list(scopes)


class Forbidden(_NeedsScopes, BuiltInError):
    status = 403
    message = "This caller may not do that."

    def __init__(
        self, message: str | None = None, *, scopes: Sequence[str] = (), hint: str | None = None
    ) -> None:
        super().__init__(message, hint=hint)
        self.scopes = list(scopes)


class ApprovalRequired(BuiltInError):
    status = 428
    message = "This action needs approval, and has not run."


class ApprovalDenied(BuiltInError):
    status = 403
    # A host may decline without asking anyone, so this does not say who refused.
    message = "Approval was not given, so the action did not run."


class Refusal(BuiltInError):
    """A ready-made "fix this and retry" that any handler may raise."""

    status = 422
    message = "The action refused this call."


class RateLimited(BuiltInError):
    status = 429
    message = "Too many calls. Wait `retryAfter` seconds, then retry."
    carries: ClassVar = {"retryAfter": "retry_after"}
    retry_after: int = 0

    def __init__(self, retry_after: float) -> None:
        super().__init__()
        self.retry_after = max(1, math.ceil(retry_after))


class Timeout(BuiltInError):
    status = 504
    message = "The action ran out of time. It may have done part of its work."


class Unimplemented(BuiltInError):
    status = 501
    message = "This action has no handler yet."


class InternalError(BuiltInError):
    status = 500
    message = "The server failed. Its log has the details under this id."
    carries: ClassVar = {"id": "id"}
    id: str = ""

    def __init__(self, id: str) -> None:
        super().__init__()
        self.id = id


BUILT_IN = {error._tag: error for error in BuiltInError.__subclasses__()}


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
