"""An input schema as a model API's strict mode can take it.

What a mode cannot express goes into the description. The pipeline enforces the real schema.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import jsontext
from ..schema.decimals import DECIMAL
from ..schema.node import SchemaNode, json_type
from ..schema.walk import ANNOTATIONS, Schema, assertions, closed_object, descendants

AS_JSON = "_json"
"""`{"_json": text}` stands for a value of a shape that the mode cannot express."""
OMIT = "_omit"
"""`{"_omit": true}` leaves a field out, where every field is required and null means null."""

_SHAPE = {"type", "enum", "const", "properties", "required", "additionalProperties", "items"}
_SHAPE |= {"anyOf", "oneOf", "$ref", "$defs", "definitions"} | (ANNOTATIONS - {"default"})
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_UNSUPPORTED_REGEX = re.compile(r"\(\?[=!<]|\\[1-9bBpPk]")


@dataclass(frozen=True)
class Mode:
    """What one API's strict mode can express, and how much of it the API takes."""

    keywords: frozenset[str]
    formats: frozenset[str]
    requires_everything: bool = False
    recursion: bool = False
    max_repeats: float = math.inf
    """The most that the `{n,m}` quantifiers of a pattern may repeat."""
    levels: int = 1000
    properties: int = 1_000_000
    per_tool: Mapping[str, int] = field(default_factory=dict)
    """The most that one strict tool may have of each measure of `size`."""
    per_request: Mapping[str, int] = field(default_factory=dict)
    """The most that all strict tools of a request may have together."""


OPENAI = Mode(
    keywords=frozenset(
        {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
        | {"minItems", "maxItems"}
    ),
    formats=frozenset(_FORMATS),
    requires_everything=True,
    recursion=True,
    levels=10,
    properties=5000,
    per_tool={"enum values": 1000, "characters": 120_000, "characters of a long enum": 15_000},
)
ANTHROPIC = Mode(
    keywords=frozenset({"default"}),
    formats=frozenset(_FORMATS | {"uri"}),
    # Its documentation rules out "large ranges", and gives no number.
    max_repeats=100,
    per_request={"tools": 20, "optional fields": 24, "unions": 16},
)
_LONG_ENUM = 250


def strict_schemas(schemas: Iterable[Schema], mode: Mode) -> Iterator[Schema | None]:
    """The strict form of each schema in turn, or None for one that is past the API's limits."""
    used: Counter[str] = Counter()
    for schema in schemas:
        written = strict_schema(schema, mode)
        own = size(written)
        fits = all(own[measure] <= most for measure, most in mode.per_tool.items()) and all(
            used[measure] + own[measure] <= most for measure, most in mode.per_request.items()
        )
        if fits:
            used += own
        yield written if fits else None


def size(written: Schema) -> Counter[str]:
    """How much a strict schema has of each thing that an API limits."""
    found = Counter(tools=1)
    for _, part in descendants(written):
        fields, values = part.get("properties", {}), part.get("enum", ())
        characters = sum(len(str(value)) for value in values)
        found["optional fields"] += len(fields) - len(part.get("required", ()))
        found["unions"] += "anyOf" in part
        found["enum values"] += len(values)
        found["characters"] += characters + sum(map(len, [*fields, *part.get("$defs", ())]))
        if len(values) > _LONG_ENUM:
            found["characters of a long enum"] = max(found["characters of a long enum"], characters)
    return found


def strict_schema(schema: Schema, mode: Mode) -> Schema:
    """An input schema in the forms that the mode can express."""
    writer = _Writer(mode)
    root = SchemaNode(schema)
    if not _has_fields(root):
        return _as_json(root)
    written = writer.object(root, 1)
    if writer.properties > mode.properties:
        return _as_json(root)
    written = _with_glossary(written, writer.definitions, schema)
    return written | ({"$defs": writer.definitions} if writer.definitions else {})


def _with_glossary(written: Schema, definitions: dict[str, Schema], schema: Schema) -> Schema:
    """A schema that is quoted in a description may refer to parts that are written nowhere."""
    parts = (part for each in (written, *definitions.values()) for _, part in descendants(each))
    named = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    if not named or not any('"$ref":"#/' in part.get("description", "") for part in parts):
        return written
    note = f"In descriptions, a $ref points into this: {jsontext.dumps(named)}"
    return written | {"description": f"{written.get('description', '')} {note}".strip()}


class _Writer:
    """Writes the strict form of each part of one schema, and collects the types that it names."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self.properties = 0
        self.definitions: dict[str, Schema] = {}
        self._names: dict[SchemaNode, str] = {}
        self._unrolling = False

    def value(self, part: SchemaNode, level: int) -> Schema:
        """`level` is that of the object or array that holds it."""
        if part.target and not part.fields:
            return self.reference(part, part.target, level)
        if part.members:
            return self.annotated(part, _any_of([self.value(m, level) for m in part.members]))
        if part.constants and not part.types & {"object", "array"}:
            kinds = dict.fromkeys(map(json_type, part.constants))
            forms = [
                {"type": k, "enum": [c for c in part.constants if json_type(c) == k]} for k in kinds
            ]
            return self.annotated(part, _any_of(forms))
        if not part.types:
            scalars = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
            return self.annotated(part, _any_of([*scalars, _as_json(SchemaNode({}))]))
        return _any_of([self.of_kind(part, kind, level + 1) for kind in sorted(part.types)])

    def of_kind(self, part: SchemaNode, kind: str, level: int) -> Schema:
        # The last level is kept free for the object that carries JSON text.
        deep = level >= self.mode.levels
        if kind == "object":
            return self.object(part, level) if _has_fields(part) and not deep else _as_json(part)
        if kind == "array":
            if part.items is None or deep:
                return _as_json(part)
            return self.annotated(part, {"type": kind, "items": self.value(part.items, level)})
        return {"type": kind} if kind == "null" else self.annotated(part, {"type": kind})

    def reference(self, part: SchemaNode, target: SchemaNode, level: int) -> Schema:
        if self.mode.recursion:
            if target not in self._names:
                name = self._names[target] = f"type{len(self._names) + 1}"
                self.definitions[name] = self.value(target, level)
            # Nothing may stand beside a `$ref`.
            return self.annotated(part, {"anyOf": [{"$ref": f"#/$defs/{self._names[target]}"}]})
        if self._unrolling:
            return _as_json(target)
        self._unrolling = True
        written = self.annotated(part, self.value(target, level))
        self._unrolling = False
        return written

    def object(self, part: SchemaNode, level: int) -> Schema:
        required = [name for name in part.schema.get("required", ()) if name in part.fields]
        fields = {name: self.value(inner, level) for name, inner in part.fields.items()}
        self.properties += len(fields)
        if self.mode.requires_everything:
            for name in fields.keys() - required:
                fields[name] = _optional(part.fields[name], fields[name])
            required = list(fields)
        return self.annotated(part, closed_object(fields, required))

    def annotated(self, part: SchemaNode, written: Schema) -> Schema:
        """`written` with each constraint of the part: as a keyword, or else in its description."""
        in_words = {}
        for key, value in part.schema.items():
            if (
                key in _SHAPE
                or (key.startswith("x-") and not (key == DECIMAL and value))
                or (key == "dependentSchemas" and part.members)
            ):
                continue
            if "type" in written and self.expresses(key, value, written["type"]):
                written = written | {key: value}
            else:
                in_words[key] = value
        if part.fields and not part.members:
            in_words |= {key: part.schema[key] for key in ("anyOf", "oneOf") if key in part.schema}
        notes = [part.schema.get("description") or written.get("description")]
        notes += [_forms(part)] if part.fields and part.members else []
        notes += [f"Schema rules: {jsontext.dumps(in_words)}"] if in_words else []
        description = " ".join(filter(None, notes))
        return written | ({"description": description} if description else {})

    def expresses(self, key: str, value: Any, kind: str) -> bool:
        if key == "format":
            return kind == "string" and value in self.mode.formats
        if key == "pattern":
            is_simple = not _UNSUPPORTED_REGEX.search(value)
            return kind == "string" and is_simple and _repeats(value) <= self.mode.max_repeats
        return key in self.mode.keywords


def _repeats(pattern: str) -> int:
    """At least the largest count in a pattern. The count of a group multiplies those inside it."""
    counts = [int(most) for most in re.findall(r"[{,](\d+),?}", pattern)]
    return math.prod(counts) if "){" in pattern else max(counts, default=0)


def _has_fields(part: SchemaNode) -> bool:
    closed = part.schema.get("additionalProperties") is False
    declared = part.fields.keys() >= set(part.schema.get("required", ()))
    return (bool(part.fields) or closed) and declared and "patternProperties" not in part.schema


def _forms(union: SchemaNode) -> str:
    """A whole input that is a union is shown merged, so say which fields go together."""
    forms = [assertions(member.schema) for member in union.alternatives]
    return f"Send the fields of exactly one of these forms: {jsontext.dumps(forms)}"


def _any_of(forms: list[Schema]) -> Schema:
    flat = [m for form in forms for m in (form["anyOf"] if form.keys() == {"anyOf"} else [form])]
    return flat[0] if len(flat) == 1 and "$ref" not in flat[0] else {"anyOf": flat}


def _as_json(part: SchemaNode) -> Schema:
    rules = assertions(part.schema)
    about = "The value, as JSON text." + (f" Its schema: {jsontext.dumps(rules)}" if rules else "")
    carrier = closed_object({AS_JSON: {"type": "string", "description": about}}, [AS_JSON])
    return carrier | {key: part.schema[key] for key in ("description",) if key in part.schema}


def _optional(part: SchemaNode, written: Schema) -> Schema:
    """An optional field, for a mode in which every field is required."""
    if not part.accepts(None):
        how, extra = "Send null to leave it out.", {"type": "null"}
    elif part.schema.get("default", "") is None:
        return written
    else:
        # Forced to send null, a model would clear a field that it meant to leave alone.
        how = f'Null is a value here; send {{"{OMIT}": true}} to leave it out.'
        extra = closed_object({OMIT: {"type": "boolean", "enum": [True]}}, [OMIT])
    bare = {key: value for key, value in written.items() if key != "description"}
    return _any_of([bare, extra]) | {
        "description": f"{written.get('description', '')} {how}".strip()
    }
