"""What the MCP and REST connections share."""

from typing import Any

import httpx2

from .. import jsontext
from ..contract import Action
from ..errors import InvalidInput
from ..models.decode import decoder
from ..pipeline.calls import ApprovalRequest, Failure
from ..schema.node import SchemaNode
from ..schema.redact import redact_fields
from ..schema.rewrite import repaired
from ..urls import proxy_for
from .bearer import authorization


def http_options(url: str, token: str | None, timeout: float) -> dict[str, Any]:
    """The arguments of an HTTP client. Raises ValueError if others could read the token."""
    headers = authorization(token, url)
    transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(url))
    return {"headers": headers, "timeout": timeout, "transport": transport}


def serialization_error(arguments: Any) -> Failure | None:
    """InvalidInput, as the server would give it, for arguments that JSON cannot carry."""
    problem = jsontext.why_not_json(arguments)
    if problem is None and not isinstance(arguments, dict):
        problem = "must be an object"
    return Failure.of(InvalidInput.as_a_whole(problem)) if problem else None


def approval_request(name: str, action: Action, arguments: Any, question: str) -> ApprovalRequest:
    """A remote server's question, with the arguments as they will run and their secrets masked."""
    input = SchemaNode(action.input)
    if not input.accepts(arguments):
        # The server would not have asked about these, had it not repaired them.
        arguments = repaired(input, arguments, read_only=action.read_only)
    if input.accepts(arguments):
        arguments = decoder(input, Any)(arguments)
    return ApprovalRequest(name, redact_fields(input, arguments), question)


def error_in(text: str | bytes) -> dict[str, Any] | None:
    """The error object in a reply, unless something else, such as a proxy, wrote the reply."""
    try:
        body = jsontext.loads(text)
    except ValueError:
        return None
    return body if isinstance(body, dict) and {"_tag", "message"} <= body.keys() else None
