"""The keys of the spec language, for the checker and for `codegen schema` alike."""

from actionspec.schema.walk import Schema

ACTION_NAME = r"[A-Za-z0-9_.-]{1,128}"
TYPE_NAME = r"[A-Za-z][A-Za-z0-9_]{0,127}"
SCOPE = r"[!#-\[\]-~]+"
RATE = r"([1-9][0-9]{0,8}) *(?:/| per ) *(second|minute|hour|day)s?"


def _ref(name: str, description: str) -> Schema:
    return {"$ref": f"#/$defs/{name}", "description": description}


def _text(description: str) -> Schema:
    return _ref("text", description)


def _flag(description: str) -> Schema:
    return _ref("flag", description)


def _count(description: str) -> Schema:
    return {"type": "integer", "minimum": 0, "description": description}


def _number(description: str) -> Schema:
    return {"type": "number", "description": description}


def _list(item: str, description: str) -> Schema:
    return {"type": "array", "items": {"$ref": f"#/$defs/{item}"}, "description": description}


def _closed(keys: dict[str, Schema], *required: str) -> Schema:
    schema = {"type": "object", "properties": keys, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def _named(pattern: str, value: Schema, description: str) -> Schema:
    return {
        "type": "object",
        "propertyNames": {"pattern": f"^{pattern}$"},
        "additionalProperties": value,
        "description": description,
    }


KINDS = {
    "type": _ref(
        "expression", "A type expression; or `list` with `items`; or `map` with `values`."
    ),
    "fields": _ref("fields", "An object with these fields. Closed unless `open: true`."),
    "enum": {"type": "array", "minItems": 1, "description": "The allowed values."},
    "union": _list("definition", "Any one of these types."),
    "schema": {"type": ["object", "boolean"], "description": "A JSON Schema 2020-12."},
}
CONSTRAINTS = {
    "format": _text("A JSON Schema format. Those that the standard defines are enforced."),
    "pattern": _text("A regular expression that a string must contain a match for."),
    "minLength": _count("The fewest characters."),
    "maxLength": _count("The most characters."),
    "minimum": _number("The lowest value."),
    "exclusiveMinimum": _number("Values are above this."),
    "maximum": _number("The highest value."),
    "exclusiveMaximum": _number("Values are below this."),
    "multipleOf": _number("Values are multiples of this."),
    "minItems": _count("The fewest items."),
    "maxItems": _count("The most items."),
    "uniqueItems": _flag("No item may repeat."),
}
DEFINITION = {
    **KINDS,
    "items": _ref("definition", "With `type: list`: the type of each item."),
    "values": _ref("definition", "With `type: map`: the type of each value."),
    "open": _flag("With `fields`: accept other keys too."),
    "by": _text("With `union`: the field whose value tells the members apart."),
    "title": _text("A short label."),
    "description": _text("What the value means. Models read it."),
    "default": {"description": "The value of a field that is left out. Makes it optional."},
    "examples": {"type": "array", "description": "Values that fit."},
    "deprecated": _flag("Still accepted, but on its way out."),
    "nullable": _flag("Accept null too."),
    **CONSTRAINTS,
}
ICON = {
    "src": _text("An https: or data: URI."),
    "mimeType": _text("Such as image/png."),
    "sizes": _list("text", "Such as 48x48, or any."),
    "theme": {"enum": ["light", "dark"]},
}
LINT = {"ignore": _list("text", "Ids of `codegen lint` rules that do not apply here.")}
CALLER = {"scopes": _list("text", "A caller needs all of these.")}
ACTION = {
    "description": _text("What the action does. Models choose by it."),
    "caller": {
        "anyOf": [{"enum": ["anyone", "authenticated"]}, _closed(CALLER, "scopes")],
        "description": "Who may call.",
    },
    "readOnly": _flag("Whether the action leaves everything as it was."),
    "approval": {"enum": ["never", "always", "conditional"], "description": "When to ask first."},
    "input": _ref("shape", "A field map, or a type expression."),
    "success": _ref("shape", "A field map, or a type expression."),
    "errors": _list("text", "Names from `errors` that the handler may raise."),
    "title": _text("A short label."),
    "destructive": _flag("Whether it may delete or overwrite. MCP's default is true."),
    "idempotent": _flag("Whether a repeat changes nothing more. MCP's default is false."),
    "openWorld": _flag("Whether it reaches outside systems. MCP's default is true."),
    "deprecated": _flag("Still served, but on its way out."),
    "icons": _list("icon", "Icons for hosts to show."),
    "meta": {"type": "object", "description": "Served as the tool's `_meta`."},
    "rateLimit": {"type": "string", "pattern": f"^{RATE}$", "description": "Such as 30/minute."},
    "timeout": _number("Seconds that the handler may take."),
    "lint": _closed(LINT),
}
ERROR = {
    "message": _text("What the caller reads. `{field}` stands for a field's value."),
    "description": _text("When it is raised."),
    "hint": _text("What the caller should do next."),
    "suggestedTool": _text("An action that would help."),
    "suggestedArgs": {"type": "object", "description": "Arguments for `suggestedTool`."},
    "status": {"type": "integer", "minimum": 400, "maximum": 599, "default": 422},
    "fields": _ref("fields", "What the error carries."),
}
SERVER = {
    "name": _text("The name that clients see. By default, the file's or folder's."),
    "version": _text("Your server's version."),
    "title": _text("A short label."),
    "description": _text("What the server is for."),
    "instructions": _text("Guidance for the model."),
    "websiteUrl": _text("The server's website."),
    "icons": _list("icon", "Icons for hosts to show."),
    "extensions": {"type": "object", "description": "MCP extension ids, with their settings."},
    "ignoreArguments": _list("text", "Root keys that a host adds to every call, to be dropped."),
    "lint": _closed(LINT),
}
REQUIRED_OF_ACTION = ("description", "caller", "readOnly")
DOCUMENT = {
    "server": _closed(SERVER),
    "types": _named(TYPE_NAME, {"$ref": "#/$defs/definition"}, "Types that have a name."),
    "errors": _named(TYPE_NAME, _closed(ERROR, "message"), "Errors that actions may list."),
    "actions": _named(ACTION_NAME, _closed(ACTION, *REQUIRED_OF_ACTION), "What callers can do."),
}


def editor_schema() -> Schema:
    """A JSON Schema of one spec file, for completion and hints. A build checks more."""
    exactly_one_kind = {"oneOf": [{"required": [kind]} for kind in KINDS]}
    flag_word = "^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Actionspec",
        **_closed(DOCUMENT),
        "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
        "$defs": {
            "text": {"type": ["string", "number", "boolean"]},
            "flag": {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": flag_word}]},
            "icon": _closed(ICON, "src"),
            "expression": {"type": ["string", "null"]},
            "definition": {
                "anyOf": [{"$ref": "#/$defs/expression"}, _closed(DEFINITION) | exactly_one_kind]
            },
            "fields": {"type": "object", "additionalProperties": {"$ref": "#/$defs/definition"}},
            "shape": {"anyOf": [{"$ref": "#/$defs/expression"}, {"$ref": "#/$defs/fields"}]},
        },
    }
