"""An action's answer on the wire, as the typed value or error that a Python caller gets."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ..errors import BUILT_IN, OPTIONAL, RESERVED_FIELDS, ActionError
from ..models import MISSING
from ..models.decode import Decode, decoder, field_decoders
from ..schema.node import SchemaNode
from . import Contract


class UnknownError(ActionError):
    """An error that the server declared after this code was generated."""

    _tag = "UnknownError"
    tag: str
    fields: Mapping[str, Any]


class Results:
    """Decodes the successes and errors of one contract. `errors` has its classes by tag."""

    def __init__(self, contract: Contract, errors: Mapping[str, type[ActionError]]) -> None:
        self._contract = contract
        self._errors = errors
        self._successes: dict[str, Decode] = {}
        self._error_fields = cache(self._plan_error)

    def success(self, action: str, annotation: Any, value: Any) -> Any:
        output = self._contract.actions[action].output
        if output is None:
            return None
        if action not in self._successes:
            self._successes[action] = decoder(SchemaNode(output), annotation)
        return self._successes[action](value)

    def error(self, body: Mapping[str, Any]) -> ActionError:
        tag = body["_tag"]
        given = {key: value for key, value in body.items() if key not in RESERVED_FIELDS}
        kind: type[ActionError]
        built_in = BUILT_IN.get(tag) or OPTIONAL.get(tag)
        if built_in and not self._is_declared(tag, given):
            kind, carried = built_in, built_in.carries.items()
            values = {name: given[wire] for wire, name in carried if wire in given}
        elif tag in self._errors:
            kind = self._errors[tag]
            values = {
                name: decode(given[wire]) if wire in given else MISSING
                for wire, (name, decode) in self._error_fields(tag).items()
            }
        else:
            kind, values = UnknownError, {"tag": tag, "fields": given}
        error = kind.__new__(kind)
        vars(error).update(values, message=body["message"], remediation=body.get("remediation", {}))
        error._received = True
        return error

    def _is_declared(self, tag: str, fields: Mapping[str, Any]) -> bool:
        """A spec's error may share its name with a built-in one. Their fields tell them apart."""
        return tag in self._errors and SchemaNode(self._contract.errors[tag].fields).accepts(fields)

    def _plan_error(self, tag: str) -> dict[str, tuple[str, Decode]]:
        return field_decoders(SchemaNode(self._contract.errors[tag].fields), self._errors[tag])
