"""Notes on what keeps a tool out of the strict modes of model APIs."""

from actionspec.schema.walk import resolve

from ...graph import cyclic
from ...quoting import series
from ..paths import keywords
from .hosts import reported
from .served import ServedTool, ToolRules, Violation, has_type

STRICT_MODES = ToolRules()

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_BOUNDS |= {"minLength", "maxLength"}


@STRICT_MODES.rule(
    "openai-strict", "note", "input", reported("OpenAI's strict mode does not take that")
)
def _openai_strict(served: ServedTool) -> Violation | None:
    objects = [schema for _, schema in served.inputs if has_type(schema, "object")]
    fields = list(served.fields())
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


@STRICT_MODES.rule(
    "claude-strict", "note", "input", reported("Claude's strict mode does not take that")
)
def _claude_strict(served: ServedTool) -> Violation | None:
    return _has(
        {
            "`oneOf`": any("oneOf" in schema for _, schema in served.inputs),
            "recursion": _recursive(served),
            "numeric or length bounds": any(s.keys() & _BOUNDS for _, s in served.inputs),
        }
    )


def _has(traits: dict[str, bool]) -> Violation | None:
    found = [trait for trait, present in traits.items() if present]
    return Violation(f"has {series(found)}", ((),)) if found else None


def _recursive(served: ServedTool) -> bool:
    schemas = dict(served.inputs)
    edges: dict[str, list[str]] = {str(id(schema)): [] for schema in schemas.values()}
    for steps, schema in schemas.items():
        if steps and not (len(steps) > 1 and steps[-2] in ("$defs", "definitions")):
            parent = schemas.get(steps[:-1], schemas.get(steps[:-2]))
            edges[str(id(parent))].append(str(id(schema)))
        if (target := str(id(resolve(served.input, str(schema.get("$ref")))))) in edges:
            edges[str(id(schema))].append(target)
    return bool(cyclic(edges))
