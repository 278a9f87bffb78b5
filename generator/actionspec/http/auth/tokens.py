"""Fixed tokens from a file, for development."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ...context import Caller
from .claims import InvalidToken


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    id: str = Field(min_length=1)
    scopes: list[str] = []
    claims: dict[str, Any] = {}


def read_tokens(path: Path) -> dict[str, Caller]:
    """The callers in a `--tokens` file, by token. Raises ValueError for any other file."""
    try:
        entries = TypeAdapter(dict[str, _Entry]).validate_python(json.loads(path.read_bytes()))
    except ValidationError:
        # pydantic's message would print the tokens.
        shape = '{"<token>": {"id": "alice", "scopes": ["issues:write"]}}'
        raise ValueError(f"{path} must look like {shape}") from None
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    return {token: Caller(entry.id, entry.scopes, entry.claims) for token, entry in entries.items()}


class FixedTokens:
    """Verifies tokens against a fixed table."""

    def __init__(self, callers: Mapping[str, Caller]) -> None:
        # Looking a digest up takes no longer for a guess that is nearly right.
        self._callers = {_digest(token): caller for token, caller in callers.items()}

    async def verify(self, token: str) -> Caller:
        if caller := self._callers.get(_digest(token)):
            return caller
        raise InvalidToken("it is not one of the fixed tokens")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
