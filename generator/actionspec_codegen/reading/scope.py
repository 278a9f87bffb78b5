"""What the reader of a key knows of the rest of its server."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from actionspec.schema.walk import Schema, as_object

from .yaml.read import Reader, Section


@dataclass
class Scope:
    """The server, action or error that is being read, and what it may refer to.

    All schemas here are published ones.
    """

    reader: Reader
    settings: Schema
    """A closed object with a field for each setting."""
    errors: Mapping[str, Schema]
    """The fields of each of the server's declared errors."""
    sections: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """The entries of each top-level key of a binding, such as `upstreams`. All scopes share it."""
    actions: "Mapping[str, Scope]" = field(default_factory=dict)
    """The actions that have been read: all of them, by the time that errors are."""
    name: str = ""
    binding: str = "handler"
    """An action's kind of binding."""
    keys: Section = field(default_factory=Section)
    """Its keys as they are written."""
    server_keys: Section = field(default_factory=Section)
    """For an action, the keys under `server`."""
    values: dict[str, Any] = field(default_factory=dict)
    """Its contract fields that have been read so far, by their names in `contract.json`."""
    lint: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The lists under its `lint`, which are no part of the contract."""
    shape: Schema | None = field(default_factory=dict)
    """The object whose fields its placeholders name: an action's input, or an error's fields.

    None if that has been reported as wrong, so that nothing more is said of it.
    """
    public: bool | None = False
    """Whether a call may have no caller. None if `caller` has been reported as wrong."""

    @property
    def fields(self) -> dict[str, Schema] | None:
        """The schema of each field of `shape`."""
        if self.shape is None:
            return None
        return {name: as_object(own) for name, own in self.shape.get("properties", {}).items()}
