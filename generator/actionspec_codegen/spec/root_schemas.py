"""Publishes inputs, successes, errors' fields and settings, and checks what each may hold."""

from collections.abc import Callable

from actionspec.schema.walk import DISCRIMINATOR, MEDIA, SECRET, Schema, descendants, union_members

from ..diagnostics import Place
from ..reading.secrets import holds_secret
from .definitions import Definitions
from .expression import REPORTED
from .publish import Publisher, TooLarge, aliased

_HEADER = "x-mcp-header"


class RootSchemas:
    """Publishes a server's declared schemas. A method gives None for one that it has reported."""

    def __init__(self, definitions: Definitions, publisher: Publisher) -> None:
        self.definitions, self.publisher = definitions, publisher
        self.reader = definitions.reader

    def input(self, declared: Schema, place: Place) -> Schema | None:
        published = self._within_limits(lambda: self._input(declared, place), place)
        if published and _HEADER in self.definitions.keywords:
            self._check_headers(published, place)
        return published

    def success(self, declared: Schema, place: Place) -> Schema | None:
        published = self._within_limits(lambda: self.publisher.output(declared), place)
        self._check_media(published, place, in_success=True)
        return published

    def settings(self, declared: Schema, place: Place) -> Schema | None:
        published = self._fields(declared, place)
        for name, field in published["properties"].items() if published else ():
            if field.get("format") == "password" and field.get("default"):
                message = f"`{name}` is a password, and its default would be published"
                self.reader.report(place, "secret-shown", message, "give it in its variable")
        return published

    def error_fields(self, declared: Schema, place: Place) -> Schema | None:
        if (published := self._fields(declared, place)) is not None:
            for name, field in published["properties"].items():
                if holds_secret(field, published):
                    message = f"`{name}` holds a secret, and an error's fields go to the caller"
                    self.reader.report(place, "secret-shown", message, "leave it out of the error")
        return published

    def _fields(self, declared: Schema, place: Place) -> Schema | None:
        published = self._within_limits(lambda: self.publisher.publish(declared), place)
        self._check_media(published, place)
        return published

    def _within_limits(self, publish: Callable[[], Schema | None], place: Place) -> Schema | None:
        try:
            return publish()
        except TooLarge as limit:
            message = f"a published schema may hold {limit}, with its named types inlined"
            self.reader.report(place, "limit", message, "use fewer or smaller types here")
            return None

    def _input(self, declared: Schema, place: Place) -> Schema | None:
        root = aliased(declared, self.definitions.types)[-1]
        published = self.publisher.publish(declared)
        self._check_media(published, place)
        members = self.publisher.alternatives(declared) if union_members(root) else [published]
        if REPORTED in members[0]:
            return None
        if (written := self.definitions.written.get(id(root))) and written.get("type") == "object":
            return written | ({SECRET: True} if published.get(SECRET) else {})
        if (by := root.get(DISCRIMINATOR)) and "anyOf" in root:
            tagged = all(by in member.get("properties", {}) for member in members)
            return self.publisher.union_input(declared, by) if tagged else None
        if published.get("type") == "object":
            return published
        fix = "wrap it in a field, as in `input: {value: ...}`"
        if written:
            fix = f"give the schema `type: object`, or {fix}"
        elif all(member.get("type") == "object" for member in members):
            fix = f"name the union's discriminator with `by`, or {fix}"
        self.reader.report(place, "input-root", "an input must be an object", fix)
        return None

    def _check_media(self, schema: Schema | None, place: Place, in_success: bool = False) -> None:
        if schema is None or MEDIA not in self.definitions.keywords:
            return
        for path, inner in descendants(schema):
            at_top = not path or path[:-1] == ("properties",)
            if MEDIA in inner and not (in_success and at_top):
                message = (
                    f"`{inner[MEDIA]}` can only be a whole success, or a top-level field of one"
                )
                fix = "move it there, or use a `string` of base64"
                self.reader.report(place, "media-place", message, fix)

    def _check_headers(self, schema: Schema, place: Place) -> None:
        marked = [(path, inner) for path, inner in descendants(schema) if _HEADER in inner]
        if not marked:
            return
        # The SDK is slow to import. Its clients drop a tool for whatever this function finds.
        from mcp.shared.inbound import find_invalid_x_mcp_header

        if problem := find_invalid_x_mcp_header(schema):
            fix = "clients would drop this tool; put it on a string, integer or boolean field"
            self.reader.report(place, "bad-header", problem, fix)
        hidden = [path for path, inner in descendants(schema) if inner.get(SECRET)]
        for path, _ in marked:
            if any(path[: len(start)] == start for start in hidden):
                message = f"`{path[-1]}` is secret, and proxies log what `{_HEADER}` sends"
                self.reader.report(place, "secret-shown", message, f"remove `{_HEADER}`")
