import asyncio
import re
import socket
import subprocess
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from actionspec.testing import REVISIONS

from support.approvals import ask, retry
from support.needs import ROOT, program
from support.serving import OverHttp, free_port, served

pytestmark = pytest.mark.anyio


@contextmanager
def listening(command, port):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            assert process.poll() is None
            yield process
        finally:
            process.terminate()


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


@pytest.fixture
def cluster(vault, tmp_path):
    redis, nginx, store, front = program("redis-server"), program("nginx"), free_port(), free_port()
    start_redis = [redis, "--bind", "127.0.0.1", "--port", store, "--save", "", "--dir", tmp_path]
    flags = ["--tokens", "tokens.json", "--store", f"redis://127.0.0.1:{store}"]
    command = vault.http(*flags, "--trust-proxy", "127.0.0.1")
    with ExitStack() as stack:
        found = SimpleNamespace(url=f"http://127.0.0.1:{front}/mcp")
        found.start_redis = lambda: stack.enter_context(listening(start_redis, store))
        found.redis = found.start_redis()
        found.replicas = [
            stack.enter_context(
                served(command, cwd=vault.root, env={"ACTIONSPEC_SECRET": "s" * 32})
            )
            for _ in range(2)
        ]
        config = nginx_config(tmp_path, front, found.replicas)
        stack.enter_context(listening([nginx, "-e", "stderr", "-c", config], front))
        yield found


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


async def test_a_store_that_is_down_refuses_only_what_needs_it(vault, cluster, mark):
    async with OverHttp(cluster.url, token="full", approve=True) as host:
        call = host, "scoped_always", {"mark": mark}
        asked = await ask(*call)
        assert await retry(*call, asked) == "ok"
        cluster.redis.kill()
        cluster.redis.wait()
        assert await retry(*call, asked) == "InternalError"
        assert (await host.call("limited", {"mark": mark})).error["_tag"] == "InternalError"
        assert (await host.call("scoped_conditional", {"mark": "-", "mode": "skip"})).ok

        cluster.start_redis()
        assert [await retry(*call, asked) for _ in range(4)] == ["ApprovalDenied"] * 4
        assert vault.runs(mark) == 1
        assert (await host.call(*call[1:])).ok
