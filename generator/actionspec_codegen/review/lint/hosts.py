"""What hosts and model APIs are reported to do with a tool. An `error` is a rejection."""

import re
from collections.abc import Iterator

from actionspec.schema.walk import Schema, Subschema, resolve

from ...graph import cyclic
from ..quoting import series
from .served import Remark, Served, Steps, ToolRules, at, keywords, size

HOSTS = ToolRules()
MAX_TOOLS = 128

_NO_ROOT = "has no `type: object` at its root"
_TYPING = {"type", "enum", "const", "$ref", "$dynamicRef", "anyOf", "oneOf", "allOf", "not"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_BOUNDS |= {"minLength", "maxLength"}


def reported(behaviour: str, source: str = "") -> str:
    # As code, a reference makes no link, so a comment does not show up in that project's thread.
    return f"Reported, not reproduced: {behaviour}" + f" (`{source}`)" * bool(source)


def _is(schema: Subschema | None, kind: str) -> bool:
    stated = schema.get("type") if isinstance(schema, dict) else None
    return stated == kind or (isinstance(stated, list) and kind in stated)


@HOSTS.rule(
    "root-combinator",
    "error",
    "input",
    reported(
        "the Claude and OpenAI APIs answer 400, Claude Code drops the tool, and VS Code deletes "
        "the keyword",
        "anthropics/claude-code#95504",
    ),
)
def _root_combinator(served: Served) -> Remark | None:
    found = [f"`{key}`" for key in ("oneOf", "anyOf", "allOf") if key in served.input]
    return Remark(f"has {series(found)} at its root", ((),)) if found else None


@HOSTS.rule(
    "tool-name",
    "error",
    "action",
    reported("OpenAI and Claude Desktop refuse it", "openai/codex#8174"),
)
def _tool_name(served: Served) -> Remark | None:
    fits = re.fullmatch("[a-zA-Z0-9_-]{1,64}", served.name)
    return None if fits else Remark("has a name outside `[a-zA-Z0-9_-]{1,64}`")


@HOSTS.rule(
    "name-length",
    "error",
    "action",
    reported("Cursor allows under 60", "ComposioHQ/composio#2788"),
)
def _name_length(served: Served) -> Remark | None:
    length = len(served.server) + len(served.name)
    whose = "together with its server's" if served.server else "even without its server's"
    return Remark(f"has a name of {length} characters, {whose}") if length >= 60 else None


@HOSTS.rule(
    "property-name",
    "error",
    "input",
    reported("the Claude API fails the whole request", "anthropics/claude-code#79418"),
)
def _property_name(served: Served) -> Remark | None:
    found = (
        s for s, _, _ in _fields(served) if not re.fullmatch(r"[\w.-]{1,64}", str(s[-1]), re.ASCII)
    )
    return at("is named outside `[a-zA-Z0-9_.-]{1,64}`", found)


@HOSTS.rule(
    "array-without-items",
    "error",
    "input",
    reported("VS Code fails the chat request", "microsoft/vscode#257537"),
)
def _array_without_items(served: Served) -> Remark | None:
    found = (steps for steps, s in served.inputs if _is(s, "array") and "items" not in s)
    return at("is an array without `items`", found)


@HOSTS.rule(
    "type-array",
    "error",
    "input",
    reported("Gemini's `parameters` refuses it, and Cursor mishandled it", "cursor/cursor#3778"),
)
def _type_array(served: Served) -> Remark | None:
    found = (steps for steps, s in served.inputs if isinstance(s.get("type"), list))
    return at("has a list as its `type`, where `anyOf` would do", found)


@HOSTS.rule(
    "draft-07",
    "error",
    "action",
    reported("Claude Desktop refuses the tool", "anthropics/claude-code#86142"),
)
def _draft_07(served: Served) -> Remark | None:
    found = [
        f"`{key}`"
        for key in ("inputSchema", "outputSchema")
        if isinstance(schema := served.tool.get(key), dict)
        and "draft-07" in str(schema.get("$schema"))
    ]
    return Remark(f"names draft-07 as the `$schema` of its {series(found)}") if found else None


@HOSTS.rule(
    "pattern-colon",
    "error",
    "input",
    reported("hosts with a JavaScript validator throw", "langchain-ai/langchainjs#11351"),
)
def _pattern_colon(served: Served) -> Remark | None:
    return at("has `\\:` in a pattern", _escaping(served, ":"))


@HOSTS.rule(
    "pattern-property",
    "error",
    "input",
    reported("OpenAI refuses it", "router-for-me/CLIProxyAPI#5644"),
)
def _pattern_property(served: Served) -> Remark | None:
    return at("has `\\p{…}` in a pattern", _escaping(served, "pP"))


def _escaping(served: Served, letters: str) -> Iterator[Steps]:
    for steps, schema in served.inputs:
        patterns = [schema.get("pattern", ""), *schema.get("patternProperties", ())]
        if any(c in letters for p in patterns for c in re.findall(r"\\(.)", str(p))):
            yield steps


@HOSTS.rule(
    "output-root",
    "error",
    "output",
    reported("version 1 of the TypeScript SDK refuses the whole list", "opentokenz/mcpx#28"),
)
def _output_root(served: Served) -> Remark | None:
    schema = served.tool.get("outputSchema")
    flawed = isinstance(schema, dict) and schema.get("type") != "object"
    return Remark(_NO_ROOT, ((),)) if flawed and not served.action else None


@HOSTS.rule(
    "output-withheld",
    "warning",
    "output",
    "Older clients are therefore sent no schema for it; wrap it in a field. "
    + reported("version 1 of the TypeScript SDK would refuse it", "opentokenz/mcpx#28"),
)
def _output_withheld(served: Served) -> Remark | None:
    schema = served.action and served.action.structured_output
    return Remark(_NO_ROOT, ((),)) if schema and schema.get("type") != "object" else None


@HOSTS.rule(
    "input-size",
    "warning",
    "input",
    reported(
        "over 5,000, Codex strips descriptions, then `$defs`, then deep structure",
        "openai/codex#23904",
    ),
)
def _input_size(served: Served) -> Remark | None:
    used = size(served.tool.get("inputSchema"))
    return Remark(f"has a schema of {used:,} bytes", ((),)) if used > 5000 else None


_AS_TEXT = "from Claude Code it may arrive as a string of JSON"


@HOSTS.rule("object-ref", "warning", "input", reported(_AS_TEXT, "anthropics/claude-code#81477"))
def _object_ref(served: Served) -> Remark | None:
    found = (
        steps
        for steps, schema in served.inputs
        if "$ref" in schema and _is(resolve(served.input, str(schema["$ref"])), "object")
    )
    return at("is a `$ref` to an object", found)


@HOSTS.rule("untyped-value", "warning", "input", reported(_AS_TEXT, "anthropics/claude-code#82652"))
def _untyped_value(served: Served) -> Remark | None:
    held = [(s, inner) for s, outer, inner in _fields(served) if _is(outer, "object")]
    held += [((*s, "items"), a.get("items", False)) for s, a in served.inputs if _is(a, "array")]
    found = (s for s, v in held if v is True or (isinstance(v, dict) and not v.keys() & _TYPING))
    return at("has no type", found)


@HOSTS.rule(
    "description-length",
    "warning",
    "action",
    reported("Claude Code cuts it at 2 KB", "RedHatInsights/insights-mcp#340"),
    key="description",
)
def _description_length(served: Served) -> Remark | None:
    used = len(str(served.tool.get("description", "")).encode(errors="replace"))
    return Remark(f"has a description of {used:,} bytes") if used > 2048 else None


@HOSTS.rule("openai-strict", "note", "input", reported("OpenAI's strict mode does not take that"))
def _openai_strict(served: Served) -> Remark | None:
    objects = [schema for _, schema in served.inputs if _is(schema, "object")]
    fields = list(_fields(served))
    nesting = ("properties", "items", "additionalProperties")
    return _has(
        {
            "optional fields": any(
                s[-1] not in outer.get("required", ()) for s, outer, _ in fields
            ),
            "open objects": any(s.get("additionalProperties") is not False for s in objects),
            "over 10 levels": any(
                sum(keyword in nesting for keyword, _ in keywords(s)) > 10 for s, _, _ in fields
            ),
            "over 5,000 properties": len(fields) > 5000,
        }
    )


@HOSTS.rule("claude-strict", "note", "input", reported("Claude's strict mode does not take that"))
def _claude_strict(served: Served) -> Remark | None:
    return _has(
        {
            "`oneOf`": any("oneOf" in schema for _, schema in served.inputs),
            "recursion": _recursive(served),
            "numeric or length bounds": any(s.keys() & _BOUNDS for _, s in served.inputs),
        }
    )


def _has(traits: dict[str, bool]) -> Remark | None:
    found = [trait for trait, present in traits.items() if present]
    return Remark(f"has {series(found)}", ((),)) if found else None


def _recursive(served: Served) -> bool:
    schemas = dict(served.inputs)
    edges: dict[str, list[str]] = {str(id(schema)): [] for schema in schemas.values()}
    for steps, schema in schemas.items():
        if steps and not (len(steps) > 1 and steps[-2] in ("$defs", "definitions")):
            parent = schemas.get(steps[:-1], schemas.get(steps[:-2]))
            edges[str(id(parent))].append(str(id(schema)))
        if (target := str(id(resolve(served.input, str(schema.get("$ref")))))) in edges:
            edges[str(id(schema))].append(target)
    return bool(cyclic(edges))


def _fields(served: Served) -> Iterator[tuple[Steps, Schema, Subschema]]:
    """Each declared field, with the schema that declares it and its own."""
    for steps, schema in served.inputs:
        for name, inner in schema.get("properties", {}).items():
            yield (*steps, "properties", name), schema, inner
