"""The pieces that the editor schema, which `codegen schema` prints, is built from."""

from actionspec.schema.walk import Schema


def ref(name: str, description: str) -> Schema:
    """One of the editor schema's `$defs`: text, flag, icon, expression, definition and so on."""
    return {"$ref": f"#/$defs/{name}", "description": description}


def text(description: str) -> Schema:
    return ref("text", description)


def flag(description: str) -> Schema:
    return ref("flag", description)


def count(description: str, minimum: int = 0) -> Schema:
    return {"type": "integer", "minimum": minimum, "description": description}


def number(description: str) -> Schema:
    return {"type": "number", "description": description}


def listed(item: str, description: str) -> Schema:
    """A list whose items are the `$defs` entry named `item`."""
    return {"type": "array", "items": {"$ref": f"#/$defs/{item}"}, "description": description}


def mapping(values: Schema, description: str) -> Schema:
    """A mapping that takes any key."""
    return {"type": "object", "additionalProperties": values, "description": description}


def closed(keys: dict[str, Schema], *required: str) -> Schema:
    """A mapping that takes these keys and no others."""
    schema = {"type": "object", "properties": keys, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def named(pattern: str, value: Schema, description: str) -> Schema:
    """A mapping whose keys are names that the user chooses."""
    return {
        "type": "object",
        "propertyNames": {"pattern": f"^{pattern}$"},
        "additionalProperties": value,
        "description": description,
    }
