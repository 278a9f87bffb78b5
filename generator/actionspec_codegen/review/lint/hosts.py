"""What hosts and model APIs are reported to do with a tool. An `error` is a rejection."""

import re
from collections.abc import Collection, Iterator

from actionspec.hosts import HOSTS as KNOWN_HOSTS
from actionspec.schema.patterns import has_lookaround
from actionspec.schema.walk import resolve

from ...keywords import Steps
from ...quoting import series
from .served import ServedTool, ToolRules, Violation, at, has_type, size

HOSTS = ToolRules()
MAX_TOOLS = 128

_NO_ROOT = "has no `type: object` at its root"
_TYPING = {"type", "enum", "const", "$ref", "$dynamicRef", "anyOf", "oneOf", "allOf", "not"}


def reported(behaviour: str, source: str = "") -> str:
    # As code, a reference makes no link, so a comment does not show up in that project's thread.
    return f"Reported, not reproduced: {behaviour}" + (f" (`{source}`)" if source else "")


def is_asked_for(hosts: Collection[str], asked: Collection[str]) -> bool:
    families = {"claude" if host.startswith("claude") else host for host in hosts}
    clients = {name for name, host in KNOWN_HOSTS.items() if host.model_api in hosts}
    return not {"all", *hosts, *families, *clients}.isdisjoint(asked)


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
def _root_combinator(served: ServedTool) -> Violation | None:
    found = [f"`{key}`" for key in ("oneOf", "anyOf", "allOf") if key in served.input]
    return Violation(f"has {series(found)} at its root", ((),)) if found else None


@HOSTS.rule(
    "tool-name",
    "error",
    "action",
    reported("OpenAI and Claude Desktop refuse it", "openai/codex#8174"),
)
def _tool_name(served: ServedTool) -> Violation | None:
    fits = re.fullmatch("[a-zA-Z0-9_-]{1,64}", served.name)
    return None if fits else Violation("has a name outside `[a-zA-Z0-9_-]{1,64}`")


@HOSTS.rule(
    "name-length",
    "error",
    "action",
    reported("Cursor allows under 60", "ComposioHQ/composio#2788"),
    hosts=("cursor",),
)
def _name_length(served: ServedTool) -> Violation | None:
    length = len(served.server) + len(served.name)
    whose = "together with its server's" if served.server else "even without its server's"
    return Violation(f"has a name of {length} characters, {whose}") if length >= 60 else None


@HOSTS.rule(
    "property-name",
    "error",
    "input",
    reported("the Claude API fails the whole request", "anthropics/claude-code#79418"),
    hosts=("claude-api",),
)
def _property_name(served: ServedTool) -> Violation | None:
    found = (
        s for s, _, _ in served.fields() if not re.fullmatch(r"[\w.-]{1,64}", str(s[-1]), re.ASCII)
    )
    return at("is named outside `[a-zA-Z0-9_.-]{1,64}`", found)


@HOSTS.rule(
    "array-without-items",
    "error",
    "input",
    reported("VS Code fails the chat request", "microsoft/vscode#257537"),
    hosts=("vscode",),
)
def _array_without_items(served: ServedTool) -> Violation | None:
    found = (steps for steps, s in served.inputs if has_type(s, "array") and "items" not in s)
    return at("is an array without `items`", found)


@HOSTS.rule(
    "type-array",
    "error",
    "input",
    reported("Gemini's `parameters` refuses it, and Cursor mishandled it", "cursor/cursor#3778"),
    hosts=("gemini", "cursor"),
)
def _type_array(served: ServedTool) -> Violation | None:
    found = (steps for steps, s in served.inputs if isinstance(s.get("type"), list))
    return at("has a list as its `type`, where `anyOf` would do", found)


@HOSTS.rule(
    "draft-07",
    "error",
    "action",
    reported("Claude Desktop refuses the tool", "anthropics/claude-code#86142"),
    hosts=("claude-desktop",),
)
def _draft_07(served: ServedTool) -> Violation | None:
    found = [
        f"`{key}`"
        for key in ("inputSchema", "outputSchema")
        if isinstance(schema := served.tool.get(key), dict)
        and "draft-07" in str(schema.get("$schema"))
    ]
    return Violation(f"names draft-07 as the `$schema` of its {series(found)}") if found else None


@HOSTS.rule(
    "pattern-colon",
    "error",
    "input",
    reported("hosts with a JavaScript validator throw", "langchain-ai/langchainjs#11351"),
)
def _pattern_colon(served: ServedTool) -> Violation | None:
    return at("has `\\:` in a pattern", _escaping(served, ":"))


@HOSTS.rule(
    "pattern-property",
    "error",
    "input",
    reported("OpenAI refuses it", "router-for-me/CLIProxyAPI#5644"),
    hosts=("openai",),
)
def _pattern_property(served: ServedTool) -> Violation | None:
    return at("has `\\p{…}` in a pattern", _escaping(served, "pP"))


@HOSTS.rule(
    "pattern-lookaround",
    "error",
    "input",
    reported("OpenAI refuses the whole request", "Dokploy/mcp#45"),
    hosts=("openai",),
)
def _pattern_lookaround(served: ServedTool) -> Violation | None:
    found = (steps for steps, pattern in _patterns(served) if has_lookaround(pattern))
    return at("has a lookaround in a pattern", found)


def _patterns(served: ServedTool) -> Iterator[tuple[Steps, str]]:
    for steps, schema in served.inputs:
        for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
            yield steps, str(pattern)


def _escaping(served: ServedTool, letters: str) -> Iterator[Steps]:
    for steps, pattern in _patterns(served):
        if any(escaped in letters for escaped in re.findall(r"\\(.)", pattern)):
            yield steps


@HOSTS.rule(
    "integer-enum",
    "error",
    "input",
    reported("Gemini takes an `enum` of strings only", "google-gemini/gemini-cli#4127"),
    hosts=("gemini",),
)
def _integer_enum(served: ServedTool) -> Violation | None:
    listing = ((steps, s["enum"]) for steps, s in served.inputs if isinstance(s.get("enum"), list))
    found = (steps for steps, values in listing if {int, float} & set(map(type, values)))
    return at("has numbers in its `enum`", found)


@HOSTS.rule("root-not", "error", "input", reported("OpenAI answers 400"), hosts=("openai",))
def _root_not(served: ServedTool) -> Violation | None:
    return Violation("has `not` at its root", ((),)) if "not" in served.input else None


@HOSTS.rule(
    "image-beside-structured",
    "warning",
    "output",
    "Codex would drop the image, so it is sent the other fields as text, with no output schema. "
    "Return the image alone, or with a `text` field, for every host to get the same",
    hosts=tuple(name for name, host in KNOWN_HOSTS.items() if host.drops_content_beside_structured),
)
def _image_beside_structured(served: ServedTool) -> Violation | None:
    media = served.action.media_fields if served.action and served.action.structured_output else {}
    images = (("properties", name) for name, kind in media.items() if kind == "image")
    return at("is an image that is sent beside `structuredContent`", images)


@HOSTS.rule(
    "output-root",
    "error",
    "output",
    reported("version 1 of the TypeScript SDK refuses the whole list", "opentokenz/mcpx#28"),
    hosts=("typescript-sdk",),
)
def _output_root(served: ServedTool) -> Violation | None:
    schema = served.tool.get("outputSchema")
    flawed = isinstance(schema, dict) and schema.get("type") != "object"
    return Violation(_NO_ROOT, ((),)) if flawed and not served.action else None


@HOSTS.rule(
    "output-withheld",
    "warning",
    "output",
    "Older clients are therefore sent no schema for it; wrap it in a field. "
    + reported("version 1 of the TypeScript SDK would refuse it", "opentokenz/mcpx#28"),
    hosts=("typescript-sdk",),
)
def _output_withheld(served: ServedTool) -> Violation | None:
    schema = served.action and served.action.structured_output
    return Violation(_NO_ROOT, ((),)) if schema and schema.get("type") != "object" else None


@HOSTS.rule(
    "input-size",
    "warning",
    "input",
    reported(
        "over 5,000, Codex strips descriptions, then `$defs`, then deep structure",
        "openai/codex#23904",
    ),
    hosts=("codex",),
)
def _input_size(served: ServedTool) -> Violation | None:
    used = size(served.tool.get("inputSchema"))
    return Violation(f"has a schema of {used:,} bytes", ((),)) if used > 5000 else None


_AS_TEXT = "from Claude Code it may arrive as a string of JSON"


@HOSTS.rule(
    "object-ref",
    "warning",
    "input",
    reported(_AS_TEXT, "anthropics/claude-code#81477"),
    hosts=("claude-code",),
)
def _object_ref(served: ServedTool) -> Violation | None:
    found = (
        steps
        for steps, schema in served.inputs
        if "$ref" in schema and has_type(resolve(served.input, str(schema["$ref"])), "object")
    )
    return at("is a `$ref` to an object", found)


@HOSTS.rule(
    "untyped-value",
    "warning",
    "input",
    reported(_AS_TEXT, "anthropics/claude-code#82652"),
    hosts=("claude-code",),
)
def _untyped_value(served: ServedTool) -> Violation | None:
    held = [(s, inner) for s, outer, inner in served.fields() if has_type(outer, "object")]
    held += [
        ((*s, "items"), a.get("items", False)) for s, a in served.inputs if has_type(a, "array")
    ]
    found = (s for s, v in held if v is True or (isinstance(v, dict) and not v.keys() & _TYPING))
    return at("has no type", found)


@HOSTS.rule(
    "description-length",
    "warning",
    "action",
    reported("Claude Code cuts it at 2 KB", "RedHatInsights/insights-mcp#340"),
    key="description",
    hosts=("claude-code",),
)
def _description_length(served: ServedTool) -> Violation | None:
    used = len(str(served.tool.get("description", "")).encode(errors="replace"))
    return Violation(f"has a description of {used:,} bytes") if used > 2048 else None
