"""JSON-RPC messages as a server reads and writes them, on any transport."""

import json
from contextlib import suppress
from typing import Any, TypeAlias

import pydantic_core
from mcp import MCPError, types
from mcp.shared.dispatcher import as_request_id

from ...jsontext import MAX_LEVELS
from ...logs import log

Message: TypeAlias = dict[str, Any]


def parse(text: bytes) -> Message:
    """One request, notification or response. Raises MCPError for anything else."""
    try:
        data = pydantic_core.from_json(text)
    except ValueError:
        problem = f"Parse error: send UTF-8 JSON, at most {MAX_LEVELS} levels deep."
        raise MCPError(types.PARSE_ERROR, problem) from None
    match data:
        case {"id": None, "method": str(method)} if method.startswith("notifications/"):
            # Some clients write a notification's absent id as null.
            del data["id"]
    if not _is_message(data):
        problem = "Invalid request: this is not one JSON-RPC 2.0 message."
        raise MCPError(types.INVALID_REQUEST, problem)
    message: Message = data
    return message


def _is_message(data: Any) -> bool:
    if isinstance(data, dict) and "method" in data:
        # Left to the adapter, a request with a bad id would pass for a notification.
        return (
            data.get("jsonrpc") == "2.0"
            and isinstance(data["method"], str)
            and isinstance(data.get("params"), dict | None)
            and ("id" not in data or as_request_id(data["id"]) is not None)
        )
    try:
        types.jsonrpc_message_adapter.validate_python(data, by_name=False)
    except ValueError:
        return False
    return True


def is_request(message: Message) -> bool:
    return "method" in message and "id" in message


def recover_id(text: bytes) -> types.RequestId | None:
    """A malformed request's id, if a laxer reading finds one, so that its sender stops waiting."""
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"result": _} | {"error": _}:
                pass
            case {"id": found}:
                # This raises for an unpaired surrogate, which could not be sent back.
                str(found).encode()
                return as_request_id(found)
    return None


def error_response(request_id: types.RequestId | None, error: types.ErrorData) -> Message:
    fields = error.model_dump(by_alias=True, exclude_none=True)
    return {"jsonrpc": "2.0", "id": request_id, "error": fields}


def encode(message: Message, *, ensure_ascii: bool = False) -> bytes:
    """One line of JSON. A response that has no such form becomes an internal error."""
    try:
        return pydantic_core.to_json(message, inf_nan_mode="null", ensure_ascii=ensure_ascii)
    except ValueError:
        if "method" in message:
            raise
        log.exception("a response could not be written as JSON")
        error = types.ErrorData(code=types.INTERNAL_ERROR, message="Internal server error")
        return encode(error_response(message["id"], error))
