"""The body of a request or a response, in the one of its media types that an action uses."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from actionspec.contract.upstreams import Encoding

from ...sources.descriptions import Description
from . import media
from .discriminators import is_base

_JSON_PATCH = "application/json-patch+json"
_PATCH_STEPS = {"type": "array", "items": {"type": "object"}}


@dataclass(frozen=True)
class Part:
    """How one field of a form or a multipart body is written."""

    style: dict[str, Any] = field(default_factory=dict)
    """Its `style` and `explode`, where the document states them."""
    content_type: str = ""
    is_file: bool = False
    is_list: bool = False


@dataclass(frozen=True)
class Content:
    """A body, in the media type that was chosen for it."""

    media_type: str
    encoding: Encoding
    schema: Any
    required: bool | None = None
    """None if the document does not say. That means optional, but is often an oversight."""
    parts: dict[str, Part] = field(default_factory=dict)
    json_type: str = ""
    """For a multipart body, the JSON media type that takes the same fields without a file."""
    has_subtypes: bool = False
    """Whether its schema is a base, so that it may hold the fields of any subtype."""
    others: tuple[str, ...] = ()
    """The other media types that a response may have."""


def request_content(
    api: Description,
    offered: dict[str, dict[str, Any]],
    holder: dict[str, Any],
    note: Callable[[str], None],
) -> Content:
    """Chooses among the media types of a request body or a parameter, which is `holder`."""
    fitting = {name: keys for name, keys in offered.items() if _fits(api, name, keys)} or offered
    media_type = media.preferred(fitting)
    is_json, json_type = media.encoding_of(media_type) == "json", ""
    in_json = api.fields(fitting[media_type].get("schema")) if is_json else {}
    for name in (name for name in fitting if media.encoding_of(name) == "multipart"):
        parts = _parts(api, fitting[name], "multipart", in_json)
        if name == media_type or not (files := [key for key in parts if parts[key].is_file]):
            continue
        members = api.members(fitting[name].get("schema"), "allOf")
        is_optional = not any(key in files for m in members for key in api.items(m.get("required")))
        if is_optional and _is_better_as_json(api, fitting[media_type].get("schema"), files):
            note(f"its body is sent as {media_type}, which has no place for the file `{files[0]}`")
            break
        is_alike = in_json.keys() - files == parts.keys() - files
        if is_json and is_optional and is_alike and media.is_standard(name, "multipart"):
            json_type = media_type
        elif is_json:
            note(f"its body is sent as {name} for `{files[0]}`, so it takes no null or empty list")
        media_type = name
        break
    keys = offered[media_type]
    if not _fits(api, media_type, keys) and media.essence(media_type) == _JSON_PATCH:
        keys = {"schema": _PATCH_STEPS}
    content = _typed(api, media_type, keys.get("schema"))
    parts = {}
    if content.encoding in ("form", "multipart"):
        parts = _parts(api, keys | {"schema": content.schema}, content.encoding, in_json)
    schema = annotated(api, annotated(api, content.schema, keys), holder)
    required = is_required(holder) if "required" in holder else None
    if required is None and _can_be_absent(api, content.schema):
        required = False
    content = replace(content, has_subtypes=is_base(api.shape(content.schema)))
    return replace(content, schema=schema, required=required, parts=parts, json_type=json_type)


def response_content(api: Description, offered: dict[str, dict[str, Any]]) -> Content:
    first, keys = next(iter(offered.items()))
    is_text = api.shape(keys.get("schema")).get("type") == "string"
    wants_text = is_text and media.essence(first) == "text/plain" and "text/json" not in offered
    media_type = first if wants_text else media.preferred(offered)
    keys = offered[media_type]
    content = _typed(api, media_type, keys.get("schema"))
    if content.encoding == "multipart" or "itemSchema" in keys:
        content = replace(content, encoding="text" if "itemSchema" in keys else "binary")
    # ASP.NET offers the same JSON under three names, of which `text/plain` is one.
    aliases = ("*/*", "text/plain") if "text/json" in offered else ("*/*",)
    others = (name for name in offered if name != media_type and name not in aliases)
    return replace(content, others=tuple(n for n in others if media.encoding_of(n) != "json"))


def annotated(api: Description, schema: Any, holder: dict[str, Any]) -> Any:
    """Returns the schema with what its parameter, media type or request body says about it."""
    said = {key: holder[key] for key in ("description", "deprecated") if holder.get(key)}
    own = schema if isinstance(schema, dict) else {}
    named = map(api.shape, api.shape(holder.get("examples")).values())
    examples = [each[key] for each in named for key in ("value", "dataValue") if key in each]
    if examples := examples + ([holder["example"]] if holder.get("example") else []):
        examples += api.items(own.get("examples")) + ([own["example"]] if "example" in own else [])
        said["examples"] = [e for n, e in enumerate(examples) if e not in examples[:n]]
    return own | said if said else schema if isinstance(schema, dict) else {}


def is_required(keys: dict[str, Any]) -> bool:
    return keys.get("required") in (True, "true")


def style_of(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: keys[key] for key in ("style", "explode") if key in keys}


def _can_be_absent(api: Description, schema: Any) -> bool:
    """Whether a body has a default or may be null, which is how FastAPI writes an optional one."""
    own = schema if isinstance(schema, dict) else {}
    members = map(api.shape, api.items(own.get("anyOf")))
    return "default" in own or any(member.get("type") == "null" for member in members)


def _fits(api: Description, media_type: str, keys: dict[str, Any]) -> bool:
    """Whether values of the schema can be of the media type. Swagger gives them all one schema."""
    name = media.essence(media_type)
    if "patch" not in name:
        return True
    shape = api.shape(keys.get("schema"))
    kind = shape.get("type", "object" if "properties" in shape else None)
    # ASP.NET calls any JSON a JSON Patch, so there the schema is what counts.
    if name == _JSON_PATCH:
        return kind != "object" or bool(shape.get("properties"))
    return kind != "array"


def _typed(api: Description, media_type: str, schema: Any) -> Content:
    """Decides how a body is written. Where the media type is a range, its schema tells."""
    encoding, shape = media.encoding_of(media_type), api.shape(schema)
    is_bytes = shape.get("type") == "file" or shape.get("format") == "binary"
    if media.essence(media_type) in ("*/*", "application/*") and not is_bytes:
        encoding = "json"
    elif is_bytes and encoding == "json":
        encoding, media_type = "binary", media.STANDARD_TYPES["binary"]
    elif is_bytes and encoding == "multipart":
        # The document names no part, and this is the name that servers usually want.
        schema = {"type": "object", "properties": {"file": schema}, "required": ["file"]}
    elif encoding in ("form", "multipart") and shape.get("type") == "string":
        encoding = "text"
    if "*" in media.essence(media_type) and not re.match("image/|audio/", media_type):
        media_type = media.STANDARD_TYPES[encoding]
    return Content(media_type, encoding, schema)


def _is_better_as_json(api: Description, schema: Any, files: list[str]) -> bool:
    """Whether the files are extras beside nested values, which servers read best so."""
    fields = api.fields(schema)
    shapes = (_sole_member(api, each) for each in fields.values())
    is_nested = any(api.fields(shape.get("items", shape)) for shape in shapes)
    return is_nested and not any(name in fields for name in files)


def _parts(
    api: Description, keys: dict[str, Any], encoding: Encoding, in_json: Collection[str]
) -> dict[str, Part]:
    """`in_json` names the fields that the same body has as JSON."""
    stated = {name: api.mapping(each) for name, each in api.mapping(keys.get("encoding")).items()}
    parts = {name: Part(style_of(e), api.text(e.get("contentType"))) for name, e in stated.items()}
    if encoding == "multipart":
        for name, schema in api.fields(keys.get("schema")).items():
            parts[name] = _multipart_field(api, schema, parts.get(name, Part()), name in in_json)
    return parts


def _multipart_field(api: Description, schema: Any, part: Part, is_in_json: bool) -> Part:
    """Tells a file from text. Since OpenAPI 3.1, a file is a value that has no JSON type."""
    shape = _sole_member(api, schema)
    is_list = shape.get("type") == "array" or "items" in shape
    item = _sole_member(api, shape.get("items")) if is_list else shape
    content_type = part.content_type or api.text(item.get("contentMediaType"))
    is_untyped = not item.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf"}
    is_encoded = item.get("format") in ("byte", "base64")
    is_encoded |= item.get("contentEncoding", "binary") != "binary"
    stated = media.encoding_of(content_type) if content_type else None
    if any(each.get("readOnly") is True for each in (api.shape(schema), shape)):
        is_file = False
    elif item.get("type") == "file" or "binary" in (
        item.get("format"),
        item.get("contentEncoding"),
    ):
        is_file = True
    elif is_untyped:
        is_file = stated != "json" if stated else api.version == "3.1" and not is_in_json
    else:
        is_file = stated == "binary" and "string" in str(item.get("type"))
    return Part(part.style, content_type, is_file and not is_encoded and not part.style, is_list)


def _sole_member(api: Description, schema: Any) -> dict[str, Any]:
    """Returns a schema without the `allOf` or the nullable union that only wraps it."""
    shape = api.shape(schema)
    wrapped = [api.shape(m) for key in ("allOf", "anyOf") for m in api.items(shape.get(key))]
    present = [member for member in wrapped if member.get("type") != "null"]
    if len(present) == 1:
        return present[0]
    return {"type": "object"} | shape if "allOf" in shape else shape
