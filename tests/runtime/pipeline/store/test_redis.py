"""A Redis that fails over, or that is wrong from the start."""

import asyncio
import hashlib
import itertools
import json

import anyio
import pytest
from actionspec import Caller
from actionspec.pipeline.store import lease

from support.approvals import CAN_RETURN, yes_to
from support.certificates import Certificates
from support.needs import program
from support.redis import SECRET, RedisServer, failing_over
from support.serving import free_port, until

pytestmark = pytest.mark.anyio

PAY = {"amount": 1}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    for name, value in SECRET.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def counter():
    runs = itertools.count(1)

    async def handler(input, ctx):
        return next(runs)

    return handler


async def test_after_a_failover_calls_go_on_and_no_approval_comes_back(serve, counter, tmp_path):
    async with failing_over(tmp_path) as pair, serve(counter, store=pair.url) as call:
        yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
        await until(lambda: pair.new.command("KEYS", "*approval*"))
        pair.promote()
        assert (await call("pay_asked", PAY, approval=yes)).value == 1
        pair.demote()
        assert (await call("pay_asked", PAY, approval=yes)).tag == "ApprovalDenied"
        yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
        assert (await call("pay_asked", PAY, approval=yes)).value == 2


async def test_an_approval_outlasts_a_backup(serve, counter, tmp_path):
    with RedisServer(tmp_path, "--repl-diskless-sync-delay", 0) as redis:
        async with serve(counter, store=redis.url) as call:
            yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
            backup = [program("redis-cli"), "-p", str(redis.port), "--rdb", tmp_path / "backup"]
            await anyio.run_process(backup)
            assert (await call("pay_asked", PAY, approval=yes)).value == 1


@pytest.mark.parametrize("command", ["redis-server", "valkey-server"])
async def test_a_retry_after_redis_is_killed_gets_the_first_outcome(
    serve, counter, tmp_path, command
):
    with RedisServer(tmp_path, "--appendfsync", "everysec", command=command) as redis:
        async with serve(counter, store=redis.url) as call:
            keyed = [PAY | {"key": str(number)} for number in range(50)]
            first = await asyncio.gather(*(call("pay", pay) for pay in keyed))
            waits = redis.command("INFO", "commandstats").get("cmdstat_waitaof", {"calls": 0})
            # Debian's Redis is too old to say when a key is on disk.
            assert command == "redis-server" or 0 < waits["calls"] < 10
            await anyio.to_thread.run_sync(redis.restart)
            assert [await call("pay", pay) for pay in keyed] == first


async def test_an_outcome_is_kept_although_redis_was_down_as_the_call_ended(serve, tmp_path):
    async def handler(input, ctx):
        redis.kill()
        return "paid"

    with RedisServer(tmp_path) as redis:
        async with serve(handler, store=redis.url) as call:
            assert (await call("pay", PAY | {"key": "a"})).value == "paid"
            redis.start()
            assert (await call("pay", PAY | {"key": "a"})).value == "paid"


async def test_no_keyed_write_runs_once_redis_may_forget(serve, counter, tmp_path, caplog):
    with RedisServer(tmp_path) as redis:
        async with serve(counter, store=redis.url) as call:
            redis.command("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
            assert (await call("pay", PAY | {"key": "a"})).tag == "InternalError"
            assert "noeviction" in caplog.text
            assert (await call("pay", PAY)).value == 1


async def test_what_needs_no_durability_or_is_trusted_starts_on_any_redis(serve, counter, tmp_path):
    with RedisServer(tmp_path, "--appendonly", "no") as redis:
        async with serve(counter, store=redis.url, actions=["plain"]) as call:
            plain = {"body": 1, "last": ""}
            yes = yes_to(await call("plain", plain, approval=CAN_RETURN))
            assert (await call("plain", plain, approval=yes)).value == 1
        redis.command("ACL", "SETUSER", "default", "-info")
        async with serve(counter, store=redis.url, trust_store=True) as call:
            yes = yes_to(await call("pay_asked", keyed := PAY | {"key": "a"}, approval=CAN_RETURN))
            assert [(await call("pay_asked", keyed, approval=yes)).value for _ in "ab"] == [2, 2]


async def test_a_server_starts_on_a_full_redis_and_runs_no_write_unrecorded(
    serve, counter, tmp_path
):
    with RedisServer(tmp_path) as redis:
        redis.command("SET", "other", "x" * 20_000_000)
        redis.command("CONFIG", "SET", "maxmemory", 10_000_000)
        async with serve(counter, store=redis.url) as call:
            assert (await call("pay", PAY | {"key": "a"})).tag == "InternalError"
            redis.command("DEL", "other")
            assert (await call("pay", PAY | {"key": "a"})).value == 1


async def test_outcomes_stay_within_a_part_of_redis_memory(serve, tmp_path):
    async def large(input, ctx):
        return "x" * 1900

    with RedisServer(tmp_path, "--maxmemory", 8_000_000, "--appendfsync", "no") as redis:
        async with serve(large, store=redis.url) as call:
            first = await call("pay", PAY | {"key": "a"}, Caller("bob"))
            for number in range(500):
                assert (await call("pay", PAY | {"key": str(number)})).value
            assert len(redis.command("KEYS", "actionspec:outcome/*")) < 350
            assert await call("pay", PAY | {"key": "a"}, Caller("bob")) == first


@pytest.mark.parametrize(("action", "holder"), [("pay", ["ada"]), ("pay_tenant", ["ada", "acme"])])
async def test_a_key_that_release_0_2_0_stored_does_not_run_again(
    serve, counter, tmp_path, action, holder
):
    name = hashlib.sha256(json.dumps(["demo", action, holder, "a"]).encode()).hexdigest()[:32]
    with RedisServer(tmp_path) as redis:
        redis.command("SET", f"actionspec:key/{name}", f"{'f' * 32} {'0' * 24}")
        async with serve(counter, store=redis.url) as call:
            assert "may have taken effect" in (await call(action, PAY | {"key": "a"})).text


async def test_a_key_outlasts_its_lease_while_its_replica_lives(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    pay, runs = PAY | {"key": "a"}, []

    async def slow(input, ctx):
        runs.append(1)
        await asyncio.sleep(1.3)

    with RedisServer(tmp_path) as redis:
        async with serve(slow, store=redis.url) as one, serve(slow, store=redis.url) as other:
            outcomes = await asyncio.gather(one("pay", pay), other("pay", pay))
            assert [outcome.text for outcome in outcomes] == ["null"] * 2
    assert runs == [1]


def untrusted_tls(folder):
    pem = Certificates(folder)
    files = ["--tls-cert-file", pem.server_cert, "--tls-key-file", pem.server_key]
    return [*files, "--tls-auth-clients", "no"]


@pytest.mark.parametrize(
    "fault", ["Cluster", "password", "certificate", "INFO", "info", "appendonly", "noeviction"]
)
async def test_a_store_that_can_never_work_stops_the_start(serve, counter, tmp_path, fault):
    tls = free_port()
    options, url = {
        "Cluster": (["--cluster-enabled", "yes", "--cluster-port", tls], None),
        "password": (["--requirepass", "right"], "redis://:hunter2@127.0.0.1:{}"),
        "certificate": (["--tls-port", tls, *untrusted_tls(tmp_path)], f"rediss://localhost:{tls}"),
        "appendonly": (["--appendonly", "no"], None),
        "noeviction": (["--maxmemory-policy", "volatile-lru"], None),
        "info": (["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info"], None),
        "INFO": (["--rename-command", "INFO", ""], None),
    }[fault]
    with RedisServer(tmp_path, *options) as redis, pytest.raises(ValueError, match=fault) as raised:
        async with serve(counter, store=(url or redis.url).format(redis.port)):
            pass
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "hunter2?x", "1234/x"])
def test_a_password_that_breaks_the_url_is_not_quoted(bank, password):
    with pytest.raises(ValueError, match=r"^the store's URL is malformed; percent-encode its pass"):
        bank.server(store=f"redis://me:{password}@127.0.0.1:6379")


async def test_a_store_that_is_down_at_start_is_named_and_used_once_it_is_up(
    serve, counter, tmp_path, caplog
):
    redis = RedisServer(tmp_path)
    async with serve(counter, store=redis.url) as call:
        assert "the store is unreachable" in caplog.text
        assert (await call("pay", PAY)).value == 1
        assert (await call("pay", PAY | {"key": "a"})).tag == "InternalError"
        with redis:
            assert (await call("pay", PAY | {"key": "a"})).value == 2
