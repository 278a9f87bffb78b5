"""Seeded JSON values for a schema: ones that aim to fit it, and ones that narrowly miss.

Neither kind is a promise. A test lets a validator say which each value is.
"""

import copy
import math
import random
import re
from urllib.parse import unquote

import jsonschema

_FORMATS = {
    "date": "2026-02-28",
    "date-time": "2026-02-28T12:30:00Z",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "uri": "https://example.com/a?b=c",
    "email": "ada@example.com",
}
_TEXTS = ["a", "ab", "abc", "a=b", "Zoë 日本", "1", "true", "null", "x y", ""]
_STRANGERS = [None, True, False, 0, 1, -1, 1.0, 2.5, 10**6, "", "a", "1", "?!", [], ["a"], [1], {}]
_STRANGERS += [{"a": 1}, '{"a": 1}', "2026-02-30"]
_SHALLOW = 5


def format_checker():
    """The formats of `jsonschema`, which by itself takes any text with an @ for an address."""
    checker = jsonschema.FormatChecker()
    checker.checks("email")(
        lambda v: not isinstance(v, str) or re.fullmatch(r"(?a)[\w.]+@[\w.]+\w", v)
    )
    return checker


class Values:
    def __init__(self, schema, seed):
        self.root = schema
        self.random = random.Random(seed)

    def mixed(self, count):
        """`count` values that aim to fit, each followed by two near misses."""
        for _ in range(count):
            value = self.fitting()
            yield from (value, self.near_miss(value), self.near_miss(value))

    def fitting(self):
        return self._of(self.root, 0)

    def near_miss(self, value):
        """A copy with one thing changed, at any depth. An object stays an object."""
        holder = [copy.deepcopy(value)]
        parent, key = self.random.choice(list(_places(holder)))
        stays = parent is holder and isinstance(value, dict)
        if stays or self.random.random() < 0.6:
            parent[key] = self._nudged(parent[key])
        else:
            parent[key] = self._stranger()
        return holder[0]

    def _stranger(self):
        return copy.deepcopy(self.random.choice(_STRANGERS))

    def _nudged(self, value):
        pick = self.random.choice
        if isinstance(value, dict):
            if value and self.random.random() < 0.5:
                gone = pick(list(value))
                return {key: item for key, item in value.items() if key != gone}
            return value | {pick(["extra", "a", "b", "c"]): self._stranger()}
        if isinstance(value, list):
            return pick([value[1:], value + value[:1], [*value, self._stranger()]])
        if isinstance(value, str):
            return pick([value + "x", value[:-1], value.upper(), value + "é" * 300])
        if isinstance(value, bool) or value is None:
            return pick([int(bool(value)), str(value).lower()])
        return pick([value + 1, value - 1, value + 0.5, float(value), str(value)])

    def _of(self, schema, depth):
        schema = self._flat(schema, 0)
        if depth > 2 * _SHALLOW:
            return None
        if "const" in schema or schema.get("enum"):
            return copy.deepcopy(self.random.choice(schema.get("enum") or [schema["const"]]))
        kind = schema.get("type", "object" if schema.keys() & {"properties", "required"} else None)
        match self.random.choice(kind) if isinstance(kind, list) else kind:
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, depth)
            case "string":
                return self._string(schema)
            case "integer":
                return math.ceil(self._number(schema, 1))
            case "number":
                return self._number(schema, self.random.choice([1, 0.5]))
            case "boolean":
                return self.random.random() < 0.5
            case "null":
                return None
        return self._stranger()

    def _flat(self, schema, hops):
        """One way through the references and combinators, as a single schema."""
        if not isinstance(schema, dict) or hops > 2 * _SHALLOW:
            return {}
        inner = list(schema.get("allOf", []))
        inner += [self.random.choice(schema[key]) for key in ("anyOf", "oneOf") if key in schema]
        inner += [self.random.choice([s, {}]) for s in schema.get("dependentSchemas", {}).values()]
        if "$ref" in schema:
            inner.append(self._target(schema["$ref"]))
        for part in (self._flat(each, hops + 1) for each in inner):
            joined = {}
            if "properties" in schema and "properties" in part:
                joined["properties"] = schema["properties"] | part["properties"]
            if "required" in schema and "required" in part:
                joined["required"] = schema["required"] + part["required"]
            schema = schema | part | joined
        return schema

    def _target(self, reference):
        target = self.root
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target[int(key) if isinstance(target, list) else key]
        return target

    def _object(self, schema, depth):
        fields, rest = schema.get("properties", {}), schema.get("additionalProperties", {})
        eager = self.random.random() if depth < _SHALLOW else 0
        names = [name for name in fields if self.random.random() < eager]
        names += schema.get("required", [])
        if not fields and rest is not False and self.random.random() < eager:
            names.append(self._of({"type": "string"} | schema.get("propertyNames", {}), depth))
        return {name: self._of(fields.get(name, rest), depth + 1) for name in names}

    def _array(self, schema, depth):
        first, rest = schema.get("prefixItems", []), schema.get("items", {})
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems", {})
        count = schema.get("minItems", 0) + self.random.randint(0, 2 if depth < _SHALLOW else 0)
        count = min(count, schema.get("maxItems", count))
        return [self._of(first[n] if n < len(first) else rest, depth + 1) for n in range(count)]

    def _string(self, schema):
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        text = self.random.choice(_TEXTS).ljust(schema.get("minLength", 0), "a")
        longest = schema.get("maxLength")
        return text.ljust(self.random.choice([0, min(longest or 0, 1000)]), "a")[:longest]

    def _number(self, schema, step):
        inward = {"minimum": 0, "maximum": 0, "exclusiveMinimum": step, "exclusiveMaximum": -step}
        edges = [schema[k] + by for k, by in inward.items() if type(schema.get(k)) in (int, float)]
        number = self.random.choice(edges or [0, step, 7, -3])
        return number - number % schema["multipleOf"] if "multipleOf" in schema else number


def _places(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _places(container[key])
