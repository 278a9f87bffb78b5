"""The `failWhen` of APIs that answer 200 and report a failure in the body."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from ...sources.descriptions import Description
from .operations import Operation

_FLAGS = ("ok", "success", "succeeded", "isSuccess", "Success")
_STATUSES = ("status", "stat", "result")
_GOOD, _BAD = {"ok", "success"}, {"error", "fail", "failure"}
_REASONS = ("error", "errors", "error_message", "errorMessage", "message", "msg", "reason")
_RPC_ENVELOPE = {"result", "error", "id", "jsonrpc"}


class FailureFlags:
    """Finds such flags in an API's operations.

    A flag can also be data, such as whether a job succeeded. So it counts only where most answers
    have it, its schema allows nothing but success, or a reason stands beside it.
    """

    def __init__(self, api: Description, operations: Collection[Operation]) -> None:
        self.api = api
        answers = [self._fields(o) for o in operations if o.json_answers]
        uses = Counter(name for fields in answers for name in _FLAGS if name in fields)
        self._usual = {
            name for name, n in uses.items() if 2 * n > len(answers) and (n > 1 or name == "ok")
        }
        flags = [flag for o in operations if (flag := self.of(o))]
        best = max(flags[:50], key=flags.count, default=None)
        shared = best and sum(flag["field"] == best["field"] for flag in flags) > len(answers) / 2
        self.shared = best if shared and len(flags) > 1 else None
        """The `failWhen` that most operations have, which then goes on the upstream."""

    def of(self, operation: Operation) -> dict[str, Any] | None:
        fields = self._fields(operation)
        if {"result", "error"} <= fields.keys() <= _RPC_ENVELOPE:
            return {"field": "{body.error}", "reason": "{body.error}"}
        for name in (name for name in (*_FLAGS, *_STATUSES) if name in fields):
            shape = self.api.shape(fields[name])
            values = [shape["const"]] if "const" in shape else self.api.items(shape.get("enum"))
            reason = self._reason(operation, name, fields)
            is_envelope = reason is not None and (name == "ok" or "id" not in fields)
            if name in _FLAGS and (shape.get("type") == "boolean" or values == [True]):
                if is_envelope or values == [True] or name in self._usual:
                    return _fail_when(name, False, reason or "error")
            elif is_envelope and len(values) == 2 and _GOOD & {str(v).lower() for v in values}:
                for value in (value for value in values if str(value).lower() in _BAD):
                    return _fail_when(name, value, str(reason))
        return None

    def _fields(self, operation: Operation) -> dict[str, Any]:
        return {n: f for c in operation.json_answers for n, f in self.api.fields(c.schema).items()}

    def _reason(self, operation: Operation, flag: str, fields: dict[str, Any]) -> str | None:
        """Returns the field that explains a failure, in any of its answers that has the flag."""
        responses = list(map(self.api.shape, operation.failures))
        contents = [c for r in responses for c in self.api.shape(r.get("content")).values()]
        others = (self.api.fields(self.api.shape(h).get("schema")) for h in responses + contents)
        names = {*fields, *(name for each in others if flag in each for name in each)}
        return next((name for name in _REASONS if name in names), None)


def _fail_when(field: str, value: Any, reason: str) -> dict[str, Any]:
    return {"field": f"{{body.{field}}}", "is": value, "reason": f"{{body.{reason}}}"}
