"""HTTP on 2026-07-28, where each request carries its client's details and repeats some in headers.

The rules are the SDK's, in `mcp.shared.inbound`.
"""

from typing import Any

from mcp import MCPError, types
from mcp.server import Server as SdkServer
from mcp.server.connection import Connection
from mcp.shared import inbound
from mcp.types.methods import validate_client_request
from pydantic import ValidationError
from starlette.datastructures import Headers

from ..mcp.protocol import NEWEST
from ..mcp.server.dispatch import connection_from_envelope, sessionless
from ..mcp.server.jsonrpc import Message

_GENERIC_ERRORS = (types.PARSE_ERROR, types.INVALID_REQUEST, types.INVALID_PARAMS)


def connection(sdk: SdkServer[Any], message: Message, headers: Headers) -> Connection:
    """The client of one message. Raises MCPError if its envelope or its headers are wrong."""
    if "method" not in message:
        raise MCPError(types.INVALID_REQUEST, "Body must be one JSON-RPC request or notification")
    if "id" not in message:
        revision = headers[inbound.MCP_PROTOCOL_VERSION_HEADER]
        _refuse(inbound.unsupported_protocol_version_rejection(revision))
        return sessionless(revision)
    lines = headers.items()
    if repeated := inbound.find_duplicated_routing_header(lines):
        raise MCPError(types.HEADER_MISMATCH, f"{repeated} header appears more than once")
    declared = sdk.get_method(message["method"])
    name_param = declared.name_param if declared else None
    client = connection_from_envelope(message, headers=dict(lines), name_param=name_param)
    if message["method"] == "tools/call":
        _check_mirrored_arguments(sdk, message["params"], headers)
    return client


def _check_mirrored_arguments(sdk: SdkServer[Any], params: Message, headers: Headers) -> None:
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not (isinstance(name, str) and isinstance(arguments, dict) and sdk.get_tool_input_schema):
        return
    if schema := sdk.get_tool_input_schema(name):
        _refuse(inbound.validate_mcp_param_headers(schema, arguments, headers))


def _refuse(rejection: inbound.InboundLadderRejection | None) -> None:
    if rejection:
        raise MCPError(rejection.code, rejection.message, rejection.data)


def delivers(sdk: SdkServer[Any], notification: Message, headers: Headers) -> bool:
    """Whether to run a notification's handler. This revision defines none, but `features` may."""
    method = notification["method"]
    # A gateway may have let the request through for the method in its header.
    agrees = all(named == method for named in headers.getlist(inbound.MCP_METHOD_HEADER))
    return agrees and sdk.get_method(method) is not None


def status(request: Message, response: Message | None) -> int:
    """The HTTP status of a response. There is none if the client has gone."""
    if response is None:
        return 400
    if "error" not in response:
        return 200
    code = response["error"]["code"]
    # These mean 400 only for a malformed envelope. Handlers use them too.
    if code in _GENERIC_ERRORS and _is_well_formed(request["params"]):
        return 200
    return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)


def _is_well_formed(params: Message) -> bool:
    try:
        # This method has no params but the envelope.
        validate_client_request("server/discover", NEWEST, params)
        types.RequestParams.model_validate(params, by_name=False)
    except ValidationError:
        return False
    return True
