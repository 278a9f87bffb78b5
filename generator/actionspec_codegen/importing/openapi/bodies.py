"""A request's body as fields of an action's input, and the keys of `http` that send them."""

import re
from typing import Any

from actionspec.contract.upstreams import Encoding, encoding_of
from actionspec.schema.walk import Schema, assertions

from ...foreign.document import NULL, is_nothing
from ...keywords import annotations
from ...sources.errors import SourceError
from ..draft import literal
from ..normalise.simplify import union
from ..normalise.unions import discriminator, leaves
from . import media
from .contents import Content, Part
from .naming import field_name
from .prose import IN_BASE64, sentences, with_sentences
from .request import Request, shortest, styled

_FLAT = {"type", "properties", "required", "additionalProperties"}
_IS_NEEDED = "It is needed if any other field of the body is given."


def add_body(request: Request, body: Content, schema: Schema) -> None:
    """Adds a body to a request that has its parameters. `schema` is the body's, as an input."""
    writer = _BodyWriter(request)
    writer.add(body, schema)
    request.body_keys = writer.keys


class _BodyWriter:
    def __init__(self, request: Request) -> None:
        self.request, self.types = request, request.types
        self.keys: dict[str, Any] = {}

    def add(self, body: Content, schema: Schema) -> None:
        shape = self.types.target(self.request.without_null(self.types.target(schema)))
        if body.encoding in ("text", "binary"):
            self._add_raw_body(body, schema)
            return
        if _is_flat(shape) and not body.has_subtypes:
            if shape.get("additionalProperties") == {}:
                self.request.note("its body takes undeclared keys too, which the input does not")
            is_needed = body.required and self.request.operation.method not in ("GET", "HEAD")
            if shape.get("properties") or is_needed:
                self._add_body_fields(body, {"properties": {}} | shape)
        elif any(part.is_file for part in body.parts.values()):
            self.request.note(
                "a file needs a field of its own, so only each field of the body is checked"
            )
            self._add_body_fields(body, self._merged(shape))
        elif body.encoding == "json" and self._can_be_the_input(shape):
            self.request.union = schema if shape is self.types.target(schema) else shape
            self.keys = {"body": _keys(leaves(shape, self.types))}
        else:
            self._add_whole_body(body, schema, shape)
        if not self.keys:
            return
        if body.json_type:
            is_plain = "*" in body.json_type or media.is_standard(body.json_type, "json")
            first = "json" if is_plain else media.trimmed(body.json_type)
            self.keys = {"encoding": [first, "multipart"]} | self.keys
        elif not media.is_standard(body.media_type, body.encoding):
            self.keys = {"encoding": media.trimmed(body.media_type)} | self.keys
        elif body.encoding != "json":
            self.keys = {"encoding": body.encoding} | self.keys
        self._say_if_optional(body)

    def _field(self, wanted: str, schema: Schema, *, required: bool) -> str:
        return self.request.add_field(wanted, "body", schema, required=required)

    def _say_if_optional(self, body: Content) -> None:
        if not body.required or self.request.operation.method == "DELETE":
            self.keys["optionalBody"] = not body.required

    def _merged(self, shape: Schema) -> Schema:
        """Returns an object with the fields of all the members of a union, and nothing else."""
        members = [shape]
        for each in members:
            inner = (m for key in ("allOf", "anyOf", "oneOf") for m in each.get(key, ()))
            members += [m for m in map(self.types.target, inner) if m not in members]
        declared: dict[str, list[Schema]] = {}
        for name, schema in (item for m in members for item in m.get("properties", {}).items()):
            declared.setdefault(name, []).extend([schema] if schema else [])
        fields = {name: union("anyOf", own or [{}], {}) for name, own in declared.items()}
        return {"properties": fields, "required": shape.get("required", [])}

    def _add_raw_body(self, body: Content, schema: Schema) -> None:
        """Takes a body that is not JSON or a form as one string: its text, or its base64."""
        shape = self.types.target(schema)
        is_plain = media.is_standard(body.media_type, body.encoding)
        if body.encoding == "binary":
            shape = {"type": "string", "description": f"The {body.media_type} bytes, in base64."}
        elif shape.get("type") != "string" or shape.get("format") == "binary":
            shape = {"type": "string", "description": f"The body, as {body.media_type} text."}
        elif not is_plain:
            said = sentences(shape.get("description", ""), f"It is sent as {body.media_type}.")
            shape = shape | {"description": said}
        name = self._field("body", shape, required=bool(body.required))
        self.keys = {"encoding": body.encoding, "body": f"{{{name}}}"}
        if "*" in body.media_type:
            said = f"The body's media type, which must be some {body.media_type}."
            own = self._field("content_type", _text(said), required=bool(body.required))
            self.request.places.setdefault("header", {})["Content-Type"] = f"{{{own}}}"
        elif not is_plain and encoding_of(body.media_type) == body.encoding:
            self.keys["encoding"] = body.media_type
        elif not is_plain:
            self.request.add_header("Content-Type", body.media_type)
        self._say_if_optional(body)

    def _add_whole_body(self, body: Content, schema: Schema, shape: Schema) -> None:
        """Takes a list, a map, a union or an object with rules across its fields as one field."""
        if body.encoding != "json" and shape.get("type", "object") != "object":
            raise SourceError(f"its {body.encoding} body is not an object")
        if body.encoding != "json" and not assertions(shape):
            schema = schema | {"type": "object"}
        required = body.required
        if required is None:
            required = all(member.get("required") for member in leaves(shape, self.types))
        name = self._field("body", self.request.without_null(schema), required=required)
        self.keys = {"body": f"{{{name}}}"}

    def _can_be_the_input(self, shape: Schema) -> bool:
        """Whether a body is a union with a discriminator, and needs no other field or name."""
        members = leaves(shape, self.types)
        return (
            not self.request.fields
            and all(_is_flat(m) and is_nothing(m.get("additionalProperties", {})) for m in members)
            and all(field_name(key, "body", ()) == key for key in _keys(members))
            and discriminator(shape, self.types) is not None
        )

    def _add_body_fields(self, body: Content, shape: Schema) -> None:
        entries: dict[str, Any] = {}
        for key, schema in shape["properties"].items():
            required, part = key in shape.get("required", ()), body.parts.get(key, Part())
            if ("body", key.lower()) in self.request.credentials:
                template = self.request.credential_for(key, required=required)
                entries |= {key: template} if template else {}
                continue
            if required and body.required is False:
                schema, required = with_sentences(schema, self.types, _IS_NEEDED), False
            if part.is_file:
                entries[key] = self._add_file(key, schema, body, required=required)
            elif body.json_type:
                style = self._part_style(body, part, self.request.without_null(schema))
                entries[key] = styled(self._field(key, schema, required=required), style)
            elif body.encoding != "json":
                schema = self.request.without_null(schema)
                style = self._part_style(body, part, schema)
                item = self.types.target(schema).get("items", {})
                if style.get("style") not in ("json", "deepObject") and self.request.is_scalar(
                    item
                ):
                    schema = self.request.not_empty(schema)
                entries[key] = styled(self._field(key, schema, required=required), style)
            elif not (body.required or required) and (mirrored := self._mirrored(key, schema)):
                entries[key] = mirrored
            else:
                entries[key] = f"{{{self._field(key, schema, required=required)}}}"
        nested = [key for key, entry in entries.items() if _style_of(entry) == "deepObject"]
        others = [shape["properties"][key] for key in entries if key not in nested]
        if nested and body.encoding == "form" and all(map(self.request.is_scalar, others)):
            self.keys = {"bodyStyle": "deepObject"}
            entries = {k: e["value"] if isinstance(e, dict) else e for k, e in entries.items()}
        self.keys["body"] = shortest(entries)

    def _mirrored(self, key: str, schema: Schema) -> Any:
        """Returns the template that repeats a DELETE's query parameter in its body, if it has one.

        Kubernetes reads its options from the body if there is one, and then ignores `?dryRun`.
        """
        entry = self.request.places.get("query", {}).get(key)
        if self.request.operation.method != "DELETE" or not isinstance(entry, str):
            return None
        name = entry.strip("{}")
        if (given := self.request.fields.get(name)) is None or name in self.request.required:
            return None
        kind = self.types.target(given).get("type", "string")
        shape = self.types.target(self.request.without_null(schema))
        if shape.get("type", "string") == kind:
            return entry
        item = self.types.target(shape.get("items", shape))
        return [entry] if item.get("type", "string") == kind else None

    def _add_file(
        self, key: str, schema: Schema, body: Content, *, required: bool
    ) -> dict[str, Any]:
        """Adds a field for a file's bytes, and optional ones for its name and its media type."""
        part, present = body.parts[key], self.request.without_null(schema)
        shape = self.types.target(present)
        said = (schema.get("description") or shape.get("description", "")).removesuffix(IN_BASE64)

        def field(text: str) -> Schema:
            listed = {"type": "array", "items": {"type": "string"}, "description": text}
            return listed if part.is_list else _text(text)

        limits = {k: shape[k] for k in ("minItems", "maxItems") if k in shape}
        bytes_ = field(sentences(said.strip(), IN_BASE64)) | limits
        if body.json_type and present is not schema:
            # A null is how a caller removes the file.
            bytes_ = union("anyOf", [assertions(bytes_), NULL], annotations(bytes_))
        name = self._field(key, bytes_, required=required)
        whose = f"each of `{name}`, in order" if part.is_list else f"`{name}`"
        filename = field(f"The file name to give {whose}.")
        own = {"filename": self._field(f"{name}_filename", filename, required=False)}
        entry = styled(name, {"style": "file"})
        if re.search("[,*]", part.content_type):
            text = f"The media type of {whose}: {part.content_type}. By default, its name tells."
            own["contentType"] = self._field(f"{name}_type", field(text), required=False)
        elif part.content_type not in ("", media.STANDARD_TYPES["binary"]):
            entry["contentType"] = literal(part.content_type)
        return {**entry, **{k: f"{{{each}}}" for k, each in own.items()}}

    def _part_style(self, body: Content, part: Part, schema: Schema) -> dict[str, Any]:
        if part.style:
            return self.request.style(part.style, "query", schema)
        content_type = media.trimmed(part.content_type.partition(",")[0])
        is_json = media.encoding_of(content_type) == "json"
        if body.encoding == "form":
            return {"style": "json"} if is_json else {}
        # A field that takes any JSON would lose its type as text, and its list as several parts.
        is_json |= bool(body.json_type) and not assertions(self.types.target(schema))
        keys: dict[str, Any] = {"style": "json"} if is_json else {}
        item = self.types.target(self.types.target(schema).get("items", {}))
        if any(member.get("type") == "object" for member in leaves(item, self.types)):
            keys = {"style": "json", "explode": True}
        implied: Encoding = "json" if keys else "text"
        is_specific = content_type and "*" not in content_type
        if is_specific and not media.is_standard(content_type, implied):
            keys["contentType"] = literal(content_type)
        return keys


def _is_flat(shape: Schema) -> bool:
    """Whether a body is an object whose fields can stand in the input, each by itself."""
    rest = shape.get("additionalProperties", {})
    return (
        assertions(shape).keys() <= _FLAT
        and (is_nothing(rest) or ("properties" in shape and not assertions(rest)))
        and set(shape.get("required", ())) <= shape.get("properties", {}).keys()
    )


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}


def _keys(objects: list[Schema]) -> list[str]:
    return list({key: None for each in objects for key in each.get("properties", ())})


def _style_of(entry: Any) -> str | None:
    return entry.get("style") if isinstance(entry, dict) else None
