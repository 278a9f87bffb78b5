"""A Redis that fails over, or that is wrong from the start."""

import asyncio
import datetime
import itertools
from contextlib import asynccontextmanager, suppress

import pytest
from actionspec.pipeline.stages import idempotency
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.approvals import CAN_RETURN, yes_to
from support.redis import SECRET, RedisServer
from support.serving import free_port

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


@asynccontextmanager
async def address_of(primary):
    """One URL, whose new connections go to whichever server `primary()` gives."""

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        back_reader, back_writer = await asyncio.open_connection("127.0.0.1", primary().port)
        await asyncio.gather(pipe(reader, back_writer), pipe(back_reader, writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as listener:
        yield f"redis://127.0.0.1:{listener.sockets[0].getsockname()[1]}"


async def test_after_a_failover_calls_go_on_and_no_approval_comes_back(serve, counter, tmp_path):
    with (
        RedisServer(tmp_path, "--repl-diskless-sync-delay", 0) as old,
        RedisServer(tmp_path, "--replicaof", "127.0.0.1", old.port) as new,
    ):
        primary = old
        while new.command("INFO", "replication")["master_link_status"] != "up":
            await asyncio.sleep(0.02)
        async with address_of(lambda: primary) as url, serve(counter, store=url) as call:
            yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
            while not new.command("KEYS", "*approval*"):
                await asyncio.sleep(0.02)
            new.command("REPLICAOF", "NO", "ONE")
            assert (await call("pay_asked", PAY, approval=yes)).value == 1
            old.command("REPLICAOF", "127.0.0.1", new.port)
            primary = new
            assert (await call("pay_asked", PAY, approval=yes)).tag == "ApprovalDenied"
            yes = yes_to(await call("pay_asked", PAY, approval=CAN_RETURN))
            assert (await call("pay_asked", PAY, approval=yes)).value == 2


async def test_a_key_outlasts_its_lease_while_its_replica_lives(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(idempotency, "_LEASE_SECONDS", 1)
    pay, runs = PAY | {"key": "a"}, []

    async def slow(input, ctx):
        runs.append(1)
        await asyncio.sleep(1.3)

    with RedisServer(tmp_path) as redis:
        async with serve(slow, store=redis.url) as one, serve(slow, store=redis.url) as other:
            outcomes = await asyncio.gather(one("pay", pay), other("pay", pay))
            assert [outcome.text for outcome in outcomes] == ["null"] * 2
            # This is what a replica leaves that dies during the run.
            redis.command("SET", *redis.command("KEYS", "*run/*"), "running", "PX", 50)
            assert "may have taken effect" in (await other("pay", pay)).text
    assert runs == [1]


def self_signed(folder):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (file := folder / "redis.pem").write_bytes(
        certificate.sign(key, None).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return ["--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no"]


@pytest.mark.parametrize("fault", ["Cluster", "password", "certificate", "INFO"])
async def test_a_store_that_can_never_work_stops_the_start(serve, counter, tmp_path, fault):
    tls = free_port()
    options, url = {
        "Cluster": (["--cluster-enabled", "yes", "--cluster-port", tls], None),
        "password": (["--requirepass", "right"], "redis://:hunter2@127.0.0.1:{}"),
        "certificate": (["--tls-port", tls, *self_signed(tmp_path)], f"rediss://localhost:{tls}"),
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
