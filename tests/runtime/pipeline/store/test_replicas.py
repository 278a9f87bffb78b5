import asyncio
import re
from contextlib import AsyncExitStack, ExitStack
from types import SimpleNamespace

import pytest
from actionspec.testing import REVISIONS

from support.approvals import ask, retry
from support.daemons import listening
from support.needs import ROOT, program
from support.redis import SECRET, RedisServer
from support.serving import OverHttp, free_port, served

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def nginx_config(folder, port, replicas):
    """The manual's own configuration, moved to loopback and without its TLS."""
    site = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    site = re.sub(r" *ssl_cert.*\n", "", site).replace("443 ssl", f"127.0.0.1:{port}")
    for number, replica in enumerate(replicas, 1):
        site = site.replace(f"127.0.0.1:800{number}", replica.root.removeprefix("http://"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{site} }}"
    )
    return folder / "nginx.conf"


@pytest.fixture(scope="module")
def cluster(vault, tmp_path_factory):
    """Two replicas behind nginx. The last test here kills the first of them."""
    folder, nginx, front = tmp_path_factory.mktemp("cluster"), program("nginx"), free_port()
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        flags = ["--tokens", "tokens.json", "--store", redis.url, "--trust-proxy", "127.0.0.1"]
        replicas = [
            stack.enter_context(served(vault.http(*flags), cwd=vault.root, env=SECRET))
            for _ in range(2)
        ]
        config = nginx_config(folder, front, replicas)
        stack.enter_context(listening([nginx, "-e", "stderr", "-c", config], front))
        yield SimpleNamespace(url=f"http://127.0.0.1:{front}/mcp", redis=redis, replicas=replicas)


async def test_an_approval_crosses_replicas_and_runs_once(vault, cluster, mark):
    one, other = cluster.replicas
    async with OverHttp(one.url, token="full", approve=True) as host:
        call = host, "scoped_always", {"mark": mark}
        asked = await ask(*call)
        host.url = other.url
        assert await retry(*call, asked) == "ok"

        host.url = cluster.url
        asked = await ask(*call)
        outcomes = await asyncio.gather(*(retry(*call, asked) for _ in range(50)))
    assert sorted(outcomes) == ["ApprovalDenied"] * 49 + ["ok"]
    assert vault.runs(mark) == 2
    assert all(replica.wait_for("outcome=ApprovalDenied") for replica in cluster.replicas)


async def test_a_rate_limit_holds_across_replicas(vault, cluster, mark):
    async with OverHttp(cluster.url) as host:
        replies = await asyncio.gather(*(host.call("limited", {"mark": mark}) for _ in range(20)))
    assert {reply.error["_tag"] for reply in replies if not reply.ok} == {"RateLimited"}
    assert vault.runs(mark) == 3
    assert all(replica.wait_for("outcome=RateLimited") for replica in cluster.replicas)


async def test_a_store_that_is_down_refuses_only_what_needs_it(vault, cluster, mark):
    async with OverHttp(cluster.url, token="full", approve=True) as host:
        call = host, "scoped_always", {"mark": mark}
        asked = await ask(*call)
        assert await retry(*call, asked) == "ok"
        cluster.redis.kill()
        assert await retry(*call, asked) == "InternalError"
        assert (await host.call("limited", {"mark": mark})).error["_tag"] == "InternalError"
        assert (await host.call("scoped_conditional", {"mark": "-", "mode": "skip"})).ok

        cluster.redis.start()
        assert [await retry(*call, asked) for _ in range(4)] == ["ApprovalDenied"] * 4
        assert vault.runs(mark) == 1
        assert (await host.call(*call[1:])).ok


async def test_a_redis_that_restarts_from_a_snapshot_brings_no_approval_back(vault, cluster, mark):
    one, other = cluster.replicas
    async with OverHttp(one.url, token="full", approve=True) as host:
        call = host, "scoped_always", {"mark": mark}
        asked = await ask(*call)
        restore = cluster.redis.back_up()
        assert await retry(*call, asked) == "ok"
        restore()
        assert cluster.redis.command("KEYS", "*approval*")
        for host.url in (other.url, one.url):
            assert await retry(*call, asked) == "ApprovalDenied"
        assert vault.runs(mark) == 1
        assert (await host.call(*call[1:])).ok


async def test_fifty_retries_of_one_key_run_once_and_get_one_answer(vault, cluster, mark):
    async with OverHttp(cluster.url, token="full", approve=True) as host:
        slow = {"mark": mark, "mode": "slow"}
        replies = await asyncio.gather(*(host.call("keyed", slow) for _ in range(50)))
        assert {reply.text for reply in replies} == {'{"caller":"flo"}'}

        call = host, "keyed", {"mark": f"{mark} asked"}
        asked = await ask(*call)
        assert set(await asyncio.gather(*(retry(*call, asked) for _ in range(50)))) == {"ok"}
    assert (vault.runs(mark), vault.runs(f"{mark} asked")) == (1, 1)
    assert all(replica.wait_for("action=keyed.*outcome=ok") for replica in cluster.replicas)


async def test_a_retry_after_the_client_gave_up_does_not_run_again(vault, cluster, mark):
    one, other = cluster.replicas
    hang = {"mark": mark, "mode": "hang"}
    async with OverHttp(one.url, token="full") as host:
        first = asyncio.create_task(host.call("keyed", hang))
        while not vault.runs(mark):
            await asyncio.sleep(0.01)
        first.cancel()
    async with OverHttp(other.url, token="full") as host:
        assert "may have taken effect" in (await host.call("keyed", hang)).error["message"]
    assert vault.runs(mark) == 1


async def test_every_revision_works_without_affinity_and_after_a_replica_dies(vault, cluster, mark):
    async with AsyncExitStack() as stack:
        hosts = [
            await stack.enter_async_context(
                OverHttp(cluster.url, revision=r, token="full", approve=True)
            )
            for r in REVISIONS
        ]
        for host in hosts[1:]:
            reply = await host.call("scoped_always", {"mark": mark})
            assert reply.error["_tag"] == "ApprovalRequired"
        for _ in range(2):
            for host in hosts * 4:
                assert (await host.call("scoped_never", {"mark": "-"})).ok
            cluster.replicas[0].process.kill()
            cluster.replicas[0].wait()
        assert (await hosts[0].call("scoped_always", {"mark": mark})).ok
    assert vault.runs(mark) == 1
