"""Validating a call's arguments, result and errors against their schemas."""

from decimal import Decimal
from functools import cached_property
from typing import Any

from .. import jsontext
from ..contract import Action, DeclaredError, ServerInfo
from ..errors import ActionError, Effect, InvalidInput, ResultTooLarge
from ..models import MISSING, media_kinds, wire_fields
from ..models.decode import Decode, decoder
from ..models.encode import ContractViolation, Encoder
from ..redaction import Secrets
from ..schema import decimals
from ..schema.explain import MAX_COUNTED, Reporter
from ..schema.node import Nodes, SchemaNode
from ..schema.redact import schema_literals
from ..schema.rewrite import Rewriter, repaired
from ..schema.walk import descendants
from .calls import Refused, Success
from .overflow import cut_to_fit, fields_advice

_NO_SUCCESS = "the result of an action that declares no `success`"


class ActionShapes:
    """An action's input and output. Each part is compiled by the first call that needs it."""

    def __init__(self, action: Action, input_type: Any, server: ServerInfo) -> None:
        self.input = SchemaNode(action.input)
        self.output = SchemaNode({"type": "null"} if action.output is None else action.output)
        self._action, self._input_type = action, input_type
        self._repairs = server.repair_arguments
        self._max_bytes = action.max_result_bytes or server.max_result_bytes
        self._encoder = Encoder(
            self.output, "the result" if action.output is not None else _NO_SUCCESS
        )
        self._ignored = {
            key for key in server.ignore_arguments if key not in self.input.declared_keys
        }

    def accept(self, arguments: Any, *, is_json: bool) -> dict[str, Any]:
        """The arguments, repaired and less the ignored ones. Raises Refused unless they fit."""
        if self._ignored and isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if key not in self._ignored}
        if not is_json and (problem := jsontext.why_not_json(arguments)):
            raise Refused(InvalidInput.as_a_whole(problem))
        fits = self.input.accepts(arguments)
        if not fits and self._repairs:
            arguments = repaired(self.input, arguments, read_only=self._action.read_only)
            fits = self.input.accepts(arguments)
        if not fits:
            issues, more = self._reporter.issues(arguments)
            count = f"At least {more}" if more == MAX_COUNTED else str(more or "")
            raise Refused(InvalidInput(issues, count))
        accepted: dict[str, Any] = arguments
        return accepted

    @cached_property
    def typed(self) -> Decode:
        return _refusing(decoder(self.input, self._input_type, exact=True))

    @cached_property
    def with_defaults(self) -> Decode:
        return _refusing(decoder(self.input, Any, exact=True))

    def comparable(self, arguments: dict[str, Any]) -> Any:
        """Valid arguments with one spelling for each decimal, so that "5" equals "5.00"."""
        if not self._takes_decimals:
            return arguments
        return _ShortestDecimals().rewrite((self.input,), arguments)

    @cached_property
    def _takes_decimals(self) -> bool:
        return any(decimals.is_decimal(part) for _, part in descendants(self.input.schema))

    @cached_property
    def _schema_literals(self) -> set[Any]:
        return schema_literals(self.output)

    @cached_property
    def _reporter(self) -> Reporter:
        return Reporter(self.input)

    def success(
        self, result: Any, effect: Effect, secrets: Secrets, *, is_valid: bool = False
    ) -> Success:
        """Raises ContractViolation, or Refused if the result is too large."""
        value, text = (result, jsontext.dumps(result)) if is_valid else self._encoder.encode(result)
        if secrets.credentials.texts:
            clean = secrets.credentials.redact_json(value, text, self._schema_literals)
            if clean is not value and clean != value:
                value, text = _encode_masked(self._encoder, clean)
        if self._max_bytes is not None:
            size = len((value if isinstance(value, str) else text).encode())
            if size > self._max_bytes:
                value = self._overflowing(value, ResultTooLarge(size, self._max_bytes, effect))
                text = jsontext.dumps(value)
        return Success(value, text, None if self.output.types else media_kinds(result))

    def _overflowing(self, value: Any, error: ResultTooLarge) -> str:
        """What `overflow` keeps of a result that is too large. Without that, raises Refused."""
        if end := self._action.overflow:
            kept = cut_to_fit(value, error.limit, end)
            if kept is not None and self.output.accepts(kept):
                return kept
        if self._action.takes_fields:
            error.message += fields_advice(value)
        raise Refused(error)


class _ShortestDecimals(Rewriter):
    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not isinstance(value, str):
            return super().rewrite(nodes, value)
        if any(decimals.is_decimal(node.schema) for node in self.applicable(nodes, value)):
            return decimals.as_text(Decimal(value), scale=0) or value
        return value

    def choose(self, members: Nodes, value: Any) -> Nodes:
        return tuple(member for member in members if member.accepts(value))[:1]


def _refusing(decode: Decode) -> Decode:
    def decode_or_refuse(arguments: Any) -> Any:
        try:
            return decode(arguments)
        except InvalidInput as error:
            raise Refused(error) from None

    return decode_or_refuse


class ErrorShape:
    """The fields of a declared error."""

    def __init__(self, name: str, declared: DeclaredError) -> None:
        self.schema = SchemaNode(declared.fields)
        self._encoder = Encoder(self.schema, f"the error {name}")
        self._with_defaults = decoder(self.schema, Any)
        self._schema_literals = schema_literals(self.schema)

    def fields(self, error: ActionError, declaring: type, secrets: Secrets) -> Any:
        """A raised error's fields as JSON, with secrets masked. Raises ContractViolation."""
        given = {wire: getattr(error, name) for wire, (name, _) in wire_fields(declaring).items()}
        fields, text = self._encoder.encode({k: v for k, v in given.items() if v is not MISSING})
        if (clean := secrets.all.redact_json(fields, text, self._schema_literals)) != fields:
            fields, _ = _encode_masked(self._encoder, clean)
        return self._with_defaults(fields)


def _encode_masked(encoder: Encoder, value: Any) -> tuple[Any, str]:
    try:
        return encoder.encode(value)
    except ContractViolation as violation:
        raise ContractViolation(f"a secret was masked, after which {violation}") from None
