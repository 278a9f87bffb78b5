import asyncio
import os
import sys

import anyio
import httpx2
import pytest
from actionspec import ApprovalRequired
from actionspec.client import McpStdio
from actionspec.testing import Spawned

from support.approval_page import (
    ADA_FLAGS,
    Desktop,
    chromium,
    decide,
    form_token,
    lines_of,
)

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform == "win32", reason="the browser here is a shell script"),
]
ORDER = {"order": "a"}
MARKUP = '</dd><script>document.title="x"</script><img src=x>{{ 7 * 7 }}\u202e'


@pytest.fixture
def desktop(tmp_path):
    return Desktop(tmp_path)


@pytest.fixture
def stdio(refunds, tmp_path):
    def stdio(*flags, env, **options):
        own = ["--ledger", tmp_path / "ledger", "--audit", tmp_path / "audit", *ADA_FLAGS]
        command = refunds.command("stdio", *own, *flags)
        return Spawned(command, cwd=refunds.root, env=env, **options)

    return stdio


@pytest.fixture
async def http():
    async with httpx2.AsyncClient(trust_env=False) as client:
        yield client


async def test_a_host_with_no_form_waits_for_the_page(stdio, desktop, http, tmp_path):
    async with stdio("--log-level=debug", env=desktop.env, revision="2025-11-25") as host:
        calls = asyncio.gather(host.call("refund", ORDER), host.call("refund", ORDER))
        url = await desktop.page()
        page = await http.get(url)
        policy = page.headers["content-security-policy"]
        assert ("frame-ancestors 'none'" in policy, "default-src 'none'" in policy) == (True, True)
        form = {"token": form_token(page), "decision": "approve"}
        root, secret, id = url.rsplit("/", 2)
        refused = [
            await http.get(url, headers={"Host": "rebound.example"}),
            await http.get(f"{root}/{'0' * len(secret)}/{id}"),
            await http.get(f"{root}/{id}"),
            await http.post(url, data=form | {"token": "é"}),
            await http.post(url, data=form, headers={"Origin": "http://127.0.0.1:1"}),
            await http.post(url, data=form | {"reason": "x" * 20_000}),
            await http.post(url, data=form | {"decision": "maybe"}),
        ]
        assert [response.status_code for response in refused] == [404] * 3 + [403] * 3 + [400]
        assert not any("Refund $" in response.text for response in refused)
        assert (await http.get(url, params=form)).status_code == 200
        assert (calls.done(), lines_of(tmp_path / "ledger")) == (False, [])
        assert "Approved" in (await http.post(url, data=form)).text
        assert [reply.value for reply in await calls] == [{"refunded": "a"}] * 2
        assert "already approved" in (await http.post(url, data=form)).text

        again = asyncio.create_task(host.call("refund", ORDER))
        assert "runs it again" not in page.text
        assert "runs it again" in (await http.get(await desktop.page(1))).text
        await decide(http, await desktop.page(1), "decline", "Paid già.")
        assert (await again).error["reason"] == "Paid già."
    assert (lines_of(tmp_path / "ledger"), len(desktop.opened)) == (["a"], 2)
    assert "the local user declined a call of refund by ada" in host.stderr
    assert secret not in host.stderr + (tmp_path / "audit").read_text()


@pytest.mark.slow
async def test_a_request_outlives_the_wait_and_then_expires(stdio, desktop, http):
    async with stdio("--wait-seconds=0", env=desktop.env) as host:
        replies = [await host.call("refund", ORDER) for _ in range(2)]
        assert [reply.error["_tag"] for reply in replies] == ["ApprovalRequired"] * 2
        assert "127.0.0.1" not in replies[0].text
        await decide(http, await desktop.page())
        assert (await host.call("refund", ORDER)).ok
        assert (await host.call("large_refund", ORDER)).error["_tag"] == "ApprovalRequired"
    assert len(desktop.opened) == 1
    async with stdio("--approval-seconds=1", env=desktop.env) as host:
        assert (await host.call("refund", ORDER)).error["_tag"] == "ApprovalRequired"
        page = await http.get(await desktop.page(1))
        assert (page.status_code, "expired" in page.text) == (410, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a desktop")
@pytest.mark.parametrize("browser", ["", "false"], ids=["no desktop", "the browser fails"])
async def test_with_no_page_the_call_ends_at_once(stdio, desktop, browser):
    env = desktop.env | {"BROWSER": browser, "DISPLAY": "", "WAYLAND_DISPLAY": "", "TERM": ""}
    async with stdio("--wait-seconds=3600", env=env) as host:
        assert "can ask" in (await host.call("refund", ORDER)).error["remediation"]["hint"]


@pytest.mark.slow
async def test_the_test_kit_and_the_client_open_no_page(refunds, stdio, desktop):
    env = {"BROWSER": desktop.env["BROWSER"]}
    async with stdio(env=env) as host:
        assert (await host.call("refund", ORDER)).error["_tag"] == "ApprovalRequired"
    command = refunds.command("stdio", "--store=memory", *ADA_FLAGS)
    connection = McpStdio(command, cwd=refunds.root, env=env, timeout=30)
    async with refunds.module("demo.client").Client(connection) as client:
        with pytest.raises(ApprovalRequired):
            await client.refund(order="a")
    assert desktop.opened == []


@pytest.mark.slow
async def test_a_host_that_approves_covers_all_but_a_second_person(stdio, desktop, tmp_path):
    async with stdio("--host-approves", env=desktop.env, approve=False) as host:
        assert (await host.call("refund", ORDER)).ok
        assert (await host.call("refund", {"order": "b", "amount": "1"})).ok
        assert (await host.call("large_refund", ORDER)).error["_tag"] == "ApprovalRequired"
    finished = [r["approval"] for r in lines_of(tmp_path / "audit") if r["event"] == "finished"]
    assert (finished, host.questions, desktop.opened) == (["host", "none", "asked"], [], [])


@pytest.mark.slow
async def test_the_caller_decides_in_a_real_browser(stdio, desktop, tmp_path):
    """With SCREENSHOT set to a path, this also takes the manual's picture."""
    async with stdio(env=desktop.env) as host, chromium() as browser:
        page, fetched = await browser.new_page(viewport={"width": 360, "height": 740}), []
        page.on("request", lambda request: fetched.append(request.url))
        hostile = {"order": MARKUP, "note": {"k" * 500: MARKUP}, "pin": "hunter2"}
        call = asyncio.create_task(host.call("refund", hostile))
        await page.goto(url := await desktop.page())
        text = await page.inner_text("main")
        assert text.count(MARKUP.replace("\u202e", "\\u202e")) == 2
        assert ("hunter2" in text, "ada" in text, "10 minutes" in text) == (False, True, True)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360
        assert (await page.title(), fetched) == ("Approval needed", [url])
        assert (await page.get_by_role("button", name="Decline").bounding_box())["y"] < 740
        await page.get_by_label("Reason").fill("Not mine")
        await page.keyboard.press("Enter")
        assert (await call).error["reason"] == "Not mine"
        await page.get_by_role("heading", name="Declined").wait_for()

        arguments = {"order": "A-1042", "amount": "129.00", "note": "The lamp arrived broken."}
        call = asyncio.create_task(host.call("refund", arguments))
        await page.goto(await desktop.page(1))
        backgrounds = set()
        for scheme in ("dark", "light"):
            await page.emulate_media(color_scheme=scheme)
            backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        if path := os.environ.get("SCREENSHOT"):
            await page.set_viewport_size({"width": 640, "height": 614})
            await page.screenshot(path=path)
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_role("heading", name="Approved", exact=True).wait_for()
        assert (await call).ok
    assert lines_of(tmp_path / "ledger") == ["A-1042"]


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="it takes root to be another user"
)
async def test_another_user_who_has_read_the_address_is_not_shown_the_page(stdio, desktop, http):
    async with stdio(env=desktop.env) as host:
        call = asyncio.create_task(host.call("refund", ORDER))
        url = await desktop.page()
        # The socket is made after the interpreter has loaded, since its files may be root's alone.
        script = f"import os, encodings.idna, urllib.request as web; os.setuid(65534); web.urlopen({url!r})"
        stranger = await anyio.run_process([sys.executable, "-c", script], check=False, env={})
        assert b"HTTP Error 404" in stranger.stderr, stranger.stderr
        await decide(http, url, "approve")
        assert (await call).ok
