import itertools
import json

from actionspec.mcp.server import jsonrpc
from mcp import MCPError, types

ABSENT = object()
VALUES = [ABSENT, None, True, 1, 1.0, 2.0, 10**30, "2.0", "", [], {}, {"a": 1}]


def passes(check, value):
    try:
        check(value)
    except (MCPError, ValueError):
        return False
    return True


def test_requests_and_notifications_are_judged_as_the_sdk_judges_them():
    verdicts = set()
    for values in itertools.product(VALUES, VALUES[1:], VALUES, VALUES):
        fields = zip(["jsonrpc", "method", "id", "params"], values, strict=True)
        message = {key: value for key, value in fields if value is not ABSENT}
        model = types.JSONRPCRequest if "id" in message else types.JSONRPCNotification
        verdict = passes(jsonrpc.parse, json.dumps(message).encode())
        assert verdict == passes(model.model_validate, message), message
        verdicts.add(verdict)
    assert verdicts == {True, False}
