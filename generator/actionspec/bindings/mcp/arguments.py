"""The arguments that an action gives its tool, and whether the live tool takes them."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import jsonschema_rs

from ... import jsontext
from ...contract import Action, placeholders
from ...contract.placeholders import Lookup, Values
from ...models import MISSING
from ...schema import paths
from ...schema.node import SchemaNode
from ...schema.samples.values import samples
from ..http.parameters import BadValue, check_claims
from ..http.paths import has_dot_segment
from .connection import Tool

_MAX_SAMPLES = 500


class ArgumentsTemplate:
    """An action's `arguments`, or for lack of them, its whole input."""

    def __init__(self, action: Action) -> None:
        assert action.mcp is not None
        self._action, self._template = action, action.mcp.arguments
        self._claims = placeholders.claims(self._template)

    def fill(self, values: Values) -> dict[str, Any]:
        """Raises BadValue for an empty claim, or a value that would leave its place in a path."""
        if self._template is None:
            return dict(values.fields)
        check_claims(self._claims, values)
        filled = placeholders.fill(self._template, values, _fill_text)
        return {} if filled is MISSING or filled is None else dict(filled)

    def for_tool(self, arguments: dict[str, Any], tool: Tool) -> dict[str, Any]:
        """Without the idempotency key, which is this server's affair unless the tool takes it."""
        key = self._action.idempotency_key
        if self._template is None and key in arguments and key not in _declared(tool):
            return {name: value for name, value in arguments.items() if name != key}
        return arguments

    def mismatches(self, tool: Tool, settings: Mapping[str, Any]) -> Iterator[str]:
        """How the tool's input schema refuses or ignores what valid calls of the action send."""
        try:
            validator = jsonschema_rs.validator_for(
                tool.get("inputSchema", {}), offline=True, validate_formats=False
            )
        except ValueError as flaw:
            yield f"has an input schema that cannot be read: {str(flaw).splitlines()[0]}"
            return
        found: dict[object, str] = {}
        theirs, unknown = SchemaNode(tool.get("inputSchema", {})), self._from_callers()
        for arguments in self._samples(tool, settings):
            for name in _undeclared([theirs], arguments):
                found[name] = f"has no input `{name}`"
            for error in validator.iter_errors(arguments):
                path = error.instance_path
                is_repeat = found and list(error.schema_path)[-1:] == ["additionalProperties"]
                if not is_repeat and unknown.isdisjoint(path[:1]):
                    place = f" at `{'.'.join(map(str, path))}`" if path else ""
                    problem = f"refuses a valid call{place}: {jsontext.cut(error.message)}"
                    found.setdefault(tuple(error.schema_path) if path else problem, problem)
        yield from sorted(found.values())

    def _from_callers(self) -> set[str]:
        """The arguments whose values cannot be known without a caller."""
        return {
            name
            for name, part in (self._template.items() if isinstance(self._template, dict) else ())
            if any(used.startswith("caller.") for used in placeholders.names(part))
        }

    def _samples(self, tool: Tool, settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        fields = self._action.input.get("properties", {})
        defaults = {
            name: field["default"]
            for name, field in fields.items()
            if isinstance(field, dict) and "default" in field
        }
        for sample in islice(samples(self._action.input), _MAX_SAMPLES):
            values = Values(fields, defaults | sample, settings)
            if self._template is None:
                yield self.for_tool(defaults | sample, tool)
            else:
                filled = placeholders.fill(self._template, _with_any_caller(values))
                yield filled if isinstance(filled, dict) else {}


def _with_any_caller(values: Values) -> Lookup:
    return lambda name: "someone" if name.startswith("caller.") else values(name)


def _declared(tool: Tool) -> set[str]:
    match tool:
        case {"inputSchema": {"properties": dict(fields)}}:
            return set(fields)
    return set()


def _undeclared(nodes: list[SchemaNode], value: Any) -> Iterator[str]:
    """The paths in a value that a tool has no field for. Most tools would ignore them."""
    nodes = paths.holders(nodes)
    if isinstance(value, list):
        for item in value:
            yield from _undeclared(nodes, item)
    elif isinstance(value, dict) and any(node.fields for node in nodes):
        for name, item in value.items():
            if inner := [node.fields[name] for node in nodes if name in node.fields]:
                yield from (f"{name}.{path}" for path in _undeclared(inner, item))
            elif not any(node.rest and not node.rest.refuses_all for node in nodes):
                yield name


def _fill_text(template: str, lookup: Lookup) -> Any:
    """In a path or URL, such as `{settings.root}/{name}.md`, a caller cannot climb with `..`."""
    filled = placeholders.fill_text(template, lookup)
    given = [name for name in placeholders.names(template) if not name.startswith("settings.")]
    if given and filled is not MISSING and "/" in template and len(template.split()) == 1:
        # The spec and the settings may hold dots of their own.
        own_part = template[template.rfind("/", 0, template.index(f"{{{given[0]}}}")) + 1 :]
        rest = placeholders.fill_text(own_part, lambda n: lookup(n) if n in given else "x")
        if has_dot_segment(rest):
            climbing = [n for n in given if has_dot_segment(placeholders.as_text(lookup(n)))]
            problem = "cannot be, or hold, a path segment that is `.` or `..`"
            raise BadValue(problem, climbing or given)
    return filled
