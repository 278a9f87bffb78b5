import base64
import json

import httpx2
import pytest
from actionspec.testing import REVISIONS

from support.serving import OverHttp, served

pytestmark = pytest.mark.anyio

SESSIONS = REVISIONS[1:]


@pytest.mark.parametrize("revision", REVISIONS)
async def test_signed_out_a_client_lists_everything_and_reaches_nothing_else(
    vault_server, revision
):
    async with OverHttp(vault_server.url, revision=revision) as host:
        assert {"scoped_never", "open_never", "whoami"} <= set(await host.list_tools())
        for method, params in [
            ("tools/call", {"name": "scoped_never", "arguments": {"not": "valid"}}),
            ("tools/call", {"name": "whoami"}),
            ("tools/call", {"name": "no_such_tool"}),
            ("resources/read", {"uri": "vault://notes"}),
            ("resources/list", {}),
            ("no/such/method", {}),
        ]:
            assert (await host.request(method, params)).error["_tag"] == "Unauthenticated"
            assert host.response.status_code == 401
        host.token = "bare"
        assert (await host.call("whoami")).text == "bea"


async def test_a_challenge_names_the_metadata_and_every_scope(vault_server):
    metadata = f"{vault_server.root}/.well-known/oauth-protected-resource/mcp"
    where = f'resource_metadata="{metadata}"'
    async with OverHttp(vault_server.url) as host:
        for host.token, challenge in [
            (None, f'Bearer scope="a b", {where}'),
            ("forged", f'Bearer error="invalid_token", scope="a b", {where}'),
            ("half", f'Bearer error="insufficient_scope", scope="a b", {where}'),
        ]:
            await host.call("scoped_never", {"mark": "-"})
            assert host.response.headers["www-authenticate"] == challenge
    assert httpx2.get(metadata).json()["resource"] == vault_server.url


ENCODED = f"=?base64?{base64.b64encode(b'scoped_never').decode()}?="


@pytest.mark.parametrize(
    "headers",
    [
        {"mcp-name": "open_never"},
        {"mcp-name": ENCODED},
        {"mcp-name": None},
        {"mcp-method": "tools/list"},
        {"mcp-method": None, "mcp-name": None},
        {"mcp-protocol-version": "2025-11-25"},
        {"mcp-protocol-version": None},
        {"authorization": "Basic ZnVsbA=="},
        {"authorization": "Bearer"},
        {"authorization": "Bearer forged, Bearer full"},
    ],
)
def test_no_header_opens_a_protected_action(vault, vault_server, mark, headers):
    session = OverHttp(vault_server.url)
    message = session.message("tools/call", {"name": "scoped_never", "arguments": {"mark": mark}})
    headers = {k: v for k, v in (session.headers(message) | headers).items() if v is not None}
    assert httpx2.post(vault_server.url, json=message, headers=headers).status_code == 401
    assert vault.runs(mark) == 0


def test_no_body_shape_opens_a_protected_action(vault, vault_server, mark):
    session = OverHttp(vault_server.url)
    message = session.message("tools/call", {"name": "scoped_never", "arguments": {"mark": mark}})
    text = json.dumps(message)
    headers = session.headers(message) | {"content-type": "application/json"}
    for body in [
        f"[{text}]",
        text.replace('"name": "scoped', '"name": "open_never", "name": "scoped'),
        text.replace('"method"', '"method": "tools/list", "method"'),
        text.replace('"method"', '"result": {}, "method"'),
        text.replace("scoped_never", "scoped\\u005fnever"),
    ]:
        assert httpx2.post(vault_server.url, content=body, headers=headers).status_code == 401
    assert vault.runs(mark) == 0


@pytest.mark.parametrize("revision", SESSIONS)
async def test_a_session_belongs_to_the_first_caller_who_uses_it(
    vault, vault_server, mark, revision
):
    async with OverHttp(vault_server.url, revision=revision) as host:
        host.token = "full"
        assert (await host.call("scoped_never", {"mark": "-"})).value == {"caller": "flo"}
        for host.token, status in [("other", 404), (None, 401)]:
            await host.call("open_never", {"mark": mark})
            assert host.response.status_code == status
            for method in ("GET", "DELETE"):
                response = await host.http.request(method, host.url, headers=host.headers({}))
                assert response.status_code == status
        host.token = "full"
        assert (await host.call("open_never", {"mark": "-"})).ok
    assert vault.runs(mark) == 0


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_server_with_no_public_action_authenticates_every_request(vault, revision):
    command = vault.http("--tokens", "tokens.json", "--action", "member_never")
    with served(command, cwd=vault.root) as server:
        async with OverHttp(server.url, revision=revision) as host:
            await host.request("tools/list")
            assert host.response.status_code == 401
        assert httpx2.get(f"{server.root}/openapi.json").status_code == 401
        assert httpx2.get(f"{server.root}/health").status_code == 200
        async with OverHttp(server.url, revision=revision, token="bare") as host:
            assert "member_never" in await host.list_tools()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Pass --issuer URL --resource URL, or --tokens FILE"),
        (["--issuer", "https://issuer.example"], "--issuer needs --resource"),
        (["--issuer", "http://issuer.example", "--resource", "https://a.example"], "https URL"),
        (["--tokens", "generated/demo/contract.json"], "must look like"),
        (["--tokens", "tokens.json", "--store", "redis://127.0.0.1:1"], "ACTIONSPEC_SECRET"),
    ],
)
@pytest.mark.slow
def test_an_unsafe_setup_does_not_start(vault, flags, words):
    done = vault.run(*vault.http(*flags))
    assert done.returncode == 1
    reason = done.stderr.splitlines()[-1]
    assert reason.startswith("startup failed: ")
    assert words in reason


async def test_the_verify_token_hook_decides_and_its_failure_is_not_a_bad_token(vault):
    with served(vault.http(), cwd=vault.root, env={"VAULT_HOOK": "1"}) as server:
        async with OverHttp(server.url) as host:
            for host.token, status in [("good", 200), ("bad", 401), ("raises", 503), ("odd", 503)]:
                await host.call("member_never", {"mark": "-"})
                assert host.response.status_code == status


async def test_authorize_sees_the_call_and_only_true_lets_it_on(vault, vault_server, mark):
    async with OverHttp(vault_server.url, token="full", approve=True) as host:

        async def error(action, mode):
            return (await host.call(action, {"mark": mark, "mode": mode})).error

        assert (await error("scoped_always", "echo"))["message"] == f"flo scoped_always {mark}"
        assert (await error("open_never", "echo"))["message"].startswith("None open_never")
        assert (await error("scoped_always", "deny"))["_tag"] == "Forbidden"
        assert (await error("scoped_always", "forget"))["_tag"] == "InternalError"
    assert (vault.runs(mark), host.questions) == (0, [])


def test_a_rate_limit_counts_per_caller_and_per_address_when_signed_out(vault):
    with served(vault.http("--tokens", "tokens.json"), cwd=vault.root) as server:

        def call(**headers):
            return httpx2.post(f"{server.root}/api/limited", json={"mark": "-"}, headers=headers)

        spoofing = [call(**{"x-forwarded-for": f"192.0.2.{n}"}) for n in range(4)]
        assert [response.status_code for response in spoofing] == [200, 200, 200, 429]
        assert 3500 < spoofing[-1].json()["retryAfter"] == int(spoofing[-1].headers["retry-after"])
        for token in ("bare", "full"):
            statuses = [call(authorization=f"Bearer {token}").status_code for _ in range(4)]
            assert statuses == [200, 200, 200, 429]
        with httpx2.Client(transport=httpx2.HTTPTransport(local_address="127.0.0.2")) as neighbour:
            assert (
                neighbour.post(f"{server.root}/api/limited", json={"mark": "-"}).status_code == 200
            )
