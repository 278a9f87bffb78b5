import asyncio
import re
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import httpx2
import pytest
from actionspec import ApprovalRequired
from actionspec.client import McpHttp, Rest
from actionspec.http import HttpApp, serve_http
from actionspec.mcp.protocol import NEWEST

from support.approval_page import (
    APPROVE,
    SPEC,
    WRITE,
    chromium,
    decide,
    form_token,
    lines_of,
)
from support.issuer import Issuer
from support.oidc import oidc_provider
from support.redis import SECRET, RedisServer
from support.serving import OverHttp, free_port, served

pytestmark = pytest.mark.anyio
ORDER = {"order": "A-1042"}
PEOPLE = {
    "ada": {"claims": {"org": "acme"}, "scopes": [WRITE, APPROVE]},
    "bob": {"claims": {"org": "acme"}, "scopes": [APPROVE]},
    "cy": {"claims": {"org": "acme"}, "scopes": [WRITE]},
    "eve": {"claims": {"org": "beta"}, "scopes": [WRITE, APPROVE]},
}


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


class Site:
    """The refunds over HTTP, and browsers that have signed in to its page."""

    def __init__(self, issuer, root, browsers):
        self.issuer, self.root, self._browsers = issuer, root, browsers
        self.mcp, self.page = f"{root}/mcp", f"{root}/approvals"

    def claims(self, name):
        person = PEOPLE[name]
        return {"sub": name, "scope": " ".join(person["scopes"]), **person["claims"]}

    def token(self, name="ada"):
        return self.issuer.token(self.mcp, client_id="agent", **self.claims(name))

    async def browser(self, name=None, **claims):
        browser = await self._browsers.enter_async_context(httpx2.AsyncClient(trust_env=False))
        if name:
            self.issuer.person = self.claims(name) | {"client_id": "page"} | claims
            browser.landed = await browser.get(self.page, follow_redirects=True)
        return browser


@pytest.fixture
def serve(refunds, issuer, tmp_path):
    @asynccontextmanager
    async def serve(project=refunds, store=None, **options):
        port, ready = free_port(), asyncio.Event()
        root = f"http://127.0.0.1:{port}"
        server = project.server(
            settings={"ledger": str(tmp_path / "ledger")}, wait_seconds=20, store=store
        )
        options = {"approval_client_id": "page", "rest": True} | options
        app = HttpApp(server, issuer=issuer.url, resource=f"{root}/mcp", **options)
        serving = asyncio.create_task(serve_http(app, port=port, ready=lambda _: ready.set()))
        try:
            await asyncio.wait_for(ready.wait(), 30)
            async with AsyncExitStack() as browsers:
                yield Site(issuer, root, browsers)
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    return serve


class OpensLinks(OverHttp):
    """A host with URL elicitation and no form. `visit` is given each link."""

    def __init__(self, url, visit, action="accept", **options):
        super().__init__(url, **options)
        self.visit, self.action, self.visits = visit, action, []

    def _capabilities(self):
        return {"elicitation": {"url": {}}}

    def _answer(self, request):
        assert request["params"]["mode"] == "url"
        self.visits.append(asyncio.ensure_future(self.visit(request["params"]["url"])))
        return {"action": self.action}


async def test_only_the_caller_decides_and_only_after_signing_in(serve, tmp_path):
    async with (
        serve(allow_origins=["https://app.example"]) as site,
        OverHttp(site.mcp, token=site.token()) as host,
    ):
        url, again = [(await host.call("refund", ORDER)).error["url"] for _ in range(2)]
        assert url == again
        agent, bearer = await site.browser(), {"Authorization": f"Bearer {site.token()}"}
        asked = (await agent.get(url, headers=bearer)).next_request.url.params
        assert (asked["code_challenge_method"], asked["resource"]) == ("S256", site.mcp)
        assert (await agent.post(url, headers=bearer)).status_code == 403
        for other in (await site.browser("bob"), await site.browser("ada", org="beta")):
            page = await other.get(url)
            assert (page.status_code, "not for you" in page.text) == (403, True)
            assert "A-1042" not in page.text + other.landed.text
        ada, stranger = await site.browser("ada"), await site.browser("ada")
        assert url in ada.landed.text
        foreign = {"Origin": "https://app.example"}
        page = await ada.get(url, headers=foreign)
        assert "access-control-allow-origin" not in page.headers
        form = {"token": form_token(page), "decision": "approve"}
        assert (await ada.post(url, data=form, headers=foreign)).status_code == 403
        assert (await stranger.post(url, data=form)).status_code == 403
        assert (await ada.get(url, headers={"Host": "rebound.example"})).status_code == 421
        assert (await ada.get(f"{site.page}/<b>")).status_code == 404
        assert "Approved" in (await ada.post(url, data=form)).text
        assert (await host.call("refund", ORDER)).ok
        assert "already approved" in (await ada.get(url)).text
    assert lines_of(tmp_path / "ledger") == ["A-1042"]


async def test_without_a_tenant_other_claims_are_another_person(serve, project):
    spec = """
    settings: {ledger: string}
    actions: {act: {description: Act., caller: authenticated, readOnly: false, approval: always}}
    """
    async with serve(project.build(spec)) as site, OverHttp(site.mcp, token=site.token()) as host:
        url = (await host.call("act")).error["url"]
        assert (await (await site.browser("ada", org="beta")).get(url)).status_code == 403
        assert (await (await site.browser("ada")).get(url)).status_code == 200


async def test_a_sign_in_that_this_browser_did_not_start_or_that_fails_opens_nothing(serve):
    async with serve() as site:
        starter, victim = await site.browser(), await site.browser()
        site.issuer.person = site.claims("ada")
        callback = (await starter.send((await starter.get(site.page)).next_request)).next_request
        await victim.get(site.page)
        assert (await victim.get(callback.url)).status_code == 403
        refusal = callback.url.copy_remove_param("code").copy_add_param("error", "access_denied")
        assert (await starter.get(refusal)).status_code == 403
        for claims in ({"org": None}, {"aud": "https://other.example"}):
            assert "could not be signed in" in (await site.browser("ada", **claims)).landed.text


async def test_a_request_for_an_action_that_has_changed_cannot_be_approved(
    serve, project, tmp_path
):
    store = tmp_path / "store"
    async with serve(store=store) as site, OverHttp(site.mcp, token=site.token()) as host:
        calls = [await host.call(name, ORDER) for name in ("refund", "large_refund")]
        changed, same = (call.error["url"].rpartition("/")[2] for call in calls)
    project.build(SPEC.replace("Refund ${amount}", "Pay back ${amount}"))
    async with serve(project, store=store) as site:
        ada, bob = await site.browser("ada"), await site.browser("bob")
        assert "out of date" in (await ada.get(f"{site.page}/{changed}")).text
        assert (changed in ada.landed.text, same in bob.landed.text) == (False, True)


async def test_several_tabs_sign_in_at_once_and_each_returns_to_its_own_page(serve):
    async with serve() as site:
        browser, site.issuer.person = await site.browser(), site.claims("ada")
        pages = [f"{site.page}/{number}" for number in range(12)]
        redirects = [(await browser.get(page)).next_request.url for page in pages]
        assert len(browser.cookies) == 8
        for page, redirect in list(zip(pages, redirects, strict=True))[-3:]:
            assert (await browser.get(redirect, follow_redirects=True)).url == page


async def test_a_failed_sign_in_leads_back_to_the_request_and_to_another_account(serve):
    async with serve() as site:
        site.issuer.person = site.claims("bob") | {"org": None}
        url = f"{site.page}/some-request"
        page = await (await site.browser()).get(url, follow_redirects=True)
        assert re.findall('href="([^"]+)"', page.text) == [url, f"{url}?switch-account"]


@pytest.mark.parametrize(
    ("decision", "to_approver", "to_caller"),
    [("approve", "Tell ada", "try again"), ("decline", "will not run", "Paid &lt;twice&gt;")],
)
async def test_the_caller_sees_what_the_second_person_decided(
    serve, decision, to_approver, to_caller
):
    async with serve() as site, OverHttp(site.mcp, token=site.token()) as host:
        url = (await host.call("large_refund", ORDER)).error["url"]
        decided = await decide(await site.browser("bob"), url, decision, "Paid <twice>")
        assert to_approver in decided.text
        assert to_caller in (await (await site.browser("ada")).get(url)).text
        assert "not for you" in (await (await site.browser("eve")).get(url)).text


@pytest.mark.parametrize("revision", [NEWEST, "2025-11-25"])
async def test_the_link_goes_by_url_elicitation_and_the_call_waits(serve, tmp_path, revision):
    async with serve() as site:
        ada, options = await site.browser("ada"), {"token": site.token(), "revision": revision}
        async with OpensLinks(site.mcp, lambda url: decide(ada, url), **options) as host:
            assert (await host.call("refund", ORDER)).ok
            await asyncio.gather(*host.visits)
        for action, tag in (("decline", "ApprovalDenied"), ("cancel", "ApprovalRequired")):
            async with OpensLinks(site.mcp, ada.get, action, **options) as host:
                assert (await host.call("refund", ORDER)).error["_tag"] == tag
                await asyncio.gather(*host.visits)
    assert lines_of(tmp_path / "ledger") == ["A-1042"]


async def test_every_remote_client_gets_the_link_for_a_second_person(serve, refunds):
    client, urls = refunds.module("demo.client").Client, set()
    async with serve() as site:
        for connection in (
            McpHttp(site.mcp, token=site.token()),
            Rest(site.root, token=site.token()),
        ):
            async with client(connection, approve=lambda _: True) as typed:
                with pytest.raises(ApprovalRequired) as raised:
                    await typed.large_refund(**ORDER)
                urls.add(raised.value.url)
        [url] = urls
        assert refunds.module("demo.hooks").requested[-1].url == url
        for name in ("ada", "cy", "eve"):
            other = await site.browser(name)
            page = await other.get(url)
            assert (page.status_code, "A-1042" in page.text, url in other.landed.text) == (
                403,
                False,
                False,
            )
        await decide(await site.browser("bob"), url)
        async with client(Rest(site.root, token=site.token())) as typed:
            assert (await typed.large_refund(**ORDER)).refunded == "A-1042"


@pytest.mark.parametrize("client_id", ["page", None])
async def test_a_2025_client_with_no_session_gets_the_page_or_the_real_cause(serve, client_id):
    async with serve(sessions=False, approval_client_id=client_id) as site:
        options = {"token": site.token(), "revision": "2025-11-25", "approve": True}
        async with OverHttp(site.mcp, **options) as host:
            error = (await host.call("refund", ORDER)).error
    assert "url" in error if client_id else "no session" in error["remediation"]["hint"]
    assert "client that can ask" not in error["remediation"]["hint"]


async def test_behind_https_and_a_prefix_the_cookie_and_the_callback_follow(refunds, issuer):
    options = {"issuer": issuer.url, "approval_client_id": "page"}
    app = HttpApp(refunds.server(), resource="https://example.com/shop/mcp", **options)
    async with app.lifespan(), httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http:
        response = await http.get("https://example.com/approvals")
    callback = response.next_request.url.params["redirect_uri"]
    assert callback == "https://example.com/shop/approvals/callback"
    cookie = response.headers["set-cookie"]
    assert all(part in cookie for part in ("__Host-", "Secure", "HttpOnly", "SameSite=lax"))
    with pytest.raises(ValueError, match="https"):
        HttpApp(refunds.server(), resource="http://example.com/mcp", **options)
    with pytest.raises(ValueError, match="needs --issuer"):
        HttpApp(refunds.server(), tokens={}, approval_client_id="page")


@pytest.mark.slow
async def test_a_second_person_approves_in_a_real_browser_on_another_replica(refunds, tmp_path):
    ports, secret = [free_port(), free_port()], "a secret: with+signs"
    root = f"http://127.0.0.1:{ports[0]}"
    client = {"client_id": "page", "client_secret": secret}
    client["redirect_uris"] = [f"{root}/approvals/callback"]
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path, "--appendonly", "yes"))
        issuer = stack.enter_context(
            oidc_provider(f"{root}/mcp", accounts=PEOPLE, clients=[client])
        )
        flags = ["--issuer", issuer.url, "--resource", f"{root}/mcp", "--approval-client-id=page"]
        flags += [
            "--store",
            redis.url,
            "--ledger",
            tmp_path / "ledger",
            "--audit",
            tmp_path / "audit",
        ]
        env = SECRET | {"ACTIONSPEC_APPROVAL_CLIENT_SECRET": secret}
        replicas = [
            stack.enter_context(
                served(refunds.command("http", "--port", port, *flags), cwd=refunds.root, env=env)
            )
            for port in ports
        ]
        async with (
            OverHttp(replicas[1].url, token=issuer.token("ada")) as host,
            chromium() as browser,
        ):
            url = (await host.call("large_refund", ORDER)).error["url"]

            async def signed_in(name, address=url):
                page = await (await browser.new_context()).new_page()
                await page.goto(address)
                await page.get_by_label("User").fill(name)
                await page.get_by_role("button", name="Sign in").click()
                await page.wait_for_url(address)
                return page

            titles = {"ada": "Someone else must decide this", "eve": "This request is not for you"}
            for name, title in (titles | {"cy": titles["eve"]}).items():
                page = await signed_in(name)
                assert await page.inner_text("h1") == title
                assert "A-1042" not in await page.content()
            bearer = {"Authorization": f"Bearer {issuer.token('bob')}"}
            page = await (await browser.new_context(extra_http_headers=bearer)).new_page()
            await page.goto(url)
            assert page.url.startswith(issuer.url)
            assert (await host.call("large_refund", ORDER)).error["url"] == url

            page = await signed_in("bob", f"{root}/approvals")
            await page.get_by_role("link", name="large_refund").click()
            assert "A-1042" in await page.inner_text("main")
            await page.get_by_role("button", name="Approve").click()
            assert await page.inner_text("h1") == "Approved"
            assert lines_of(tmp_path / "ledger") == []
            # The session is a sealed cookie, so the other replica knows it too.
            await page.goto(url.replace(root, replicas[1].root))
            assert await page.inner_text("h1") == "This request was already approved"
            assert (await host.call("large_refund", ORDER)).ok
            host.url = replicas[0].url
            assert (await host.call("large_refund", ORDER)).error["url"] != url
    assert lines_of(tmp_path / "ledger") == ["A-1042"]
    assert [r["approver"] for r in lines_of(tmp_path / "audit") if r["event"] == "started"] == [
        "bob"
    ]
