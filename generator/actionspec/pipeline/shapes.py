"""Holding a call to its schemas: arguments on the way in, results and errors on the way out."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from ..contract import Action, DeclaredError
from ..errors import ActionError, InvalidInput, error_body, remediation
from ..models import MISSING, wire_fields
from ..schema.explain import MAX_COUNTED, Reporter
from ..schema.part import Part
from ..text import jsontext
from ..text.placeholders import Values, fill, fill_message
from ..typed.decode import Decode, decoder
from .calls import Failure, Refused, Success


class Misfit(Exception):
    """What a handler gave does not fit the contract. The message holds paths, never values."""


class ActionShapes:
    """Each part is compiled by the first call that needs it, so that starting stays quick."""

    def __init__(self, action: Action, input_type: Any, ignored: Collection[str]) -> None:
        self._input = Part(action.input)
        self._output = Part({"type": "null"} if action.output is None else action.output)
        self._input_type = input_type
        self._ignored = ignored

    def accept(self, arguments: Any) -> dict[str, Any]:
        """The arguments, less those that the server ignores. Raises Refused unless they fit."""
        if self._ignored and isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if key not in self._ignored}
        if flaw := jsontext.flaw(arguments):
            raise Refused(InvalidInput.as_a_whole(flaw))
        if not self._input.accepts(arguments):
            issues, more = self._reporter.issues(arguments)
            count = f"At least {more}" if more == MAX_COUNTED else str(more or "")
            raise Refused(InvalidInput(issues, count))
        accepted: dict[str, Any] = arguments
        return accepted

    @cached_property
    def typed(self) -> Decode:
        return decoder(self._input, self._input_type)

    @cached_property
    def with_defaults(self) -> Decode:
        return decoder(self._input, Any)

    @cached_property
    def _reporter(self) -> Reporter:
        return Reporter(self._input)

    def success(self, result: Any) -> Success:
        return Success(*_fitted(result, self._output, "the result"))


class ErrorShape:
    def __init__(self, name: str, declared: DeclaredError, served: Collection[str]) -> None:
        self._name, self._declared = name, declared
        self._fields = Part(declared.fields)
        self._suggests = declared.suggested_tool in served

    def failure(self, error: ActionError, declaring: type) -> Failure:
        declared = self._declared
        given = {wire: getattr(error, name) for wire, (name, _) in wire_fields(declaring).items()}
        given = {wire: value for wire, value in given.items() if value is not MISSING}
        fields, _ = _fitted(given, self._fields, f"the error {self._name}")
        fields = self._with_defaults(fields)
        values = Values(self._fields.fields, fields)
        advice = remediation(
            declared.hint and fill_message(declared.hint, values),
            declared.suggested_tool if self._suggests else None,
            fill(declared.suggested_args, values, fill_message) if self._suggests else None,
        )
        body = error_body(self._name, fill_message(declared.message, values), fields, advice)
        return Failure(body, declared.status)

    @cached_property
    def _with_defaults(self) -> Decode:
        return decoder(self._fields, Any)


def _fitted(value: Any, schema: Part, what: str) -> tuple[Any, str]:
    try:
        text = jsontext.dumps(value)
        data = jsontext.loads(text)
    except (ValueError, TypeError):
        causes = "NaN, infinity, an unpaired surrogate, a cycle or an object of another class"
        raise Misfit(f"{what} is not JSON: look for {causes}") from None
    # Of two keys with one spelling, the schema would see the last and the text would hold both.
    if len(jsontext.dumps(data)) != len(text):
        raise Misfit(f'{what} has two keys that are the same in JSON, such as 1 and "1"')
    if not schema.accepts(data):
        issues, _ = Reporter(schema).issues(data)
        listed = "; ".join(f"{jsontext.dumps(i['path'])} {i['message']}" for i in issues)
        raise Misfit(f"{what} does not fit its schema: {listed}")
    return data, text
