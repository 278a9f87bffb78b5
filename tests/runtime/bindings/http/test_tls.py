"""`tls`: a private CA and a client certificate, and what is said when either is wrong."""

from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from support.certificates import Certificates
from support.upstream import MockUpstream

pytestmark = pytest.mark.anyio

SPEC = """
settings: {base_url: string, "ca?": string, "cert?": string, "key?": string}
upstreams:
  api:
    url: "{settings.base_url}"
    tls: {ca: "{settings.ca}", cert: "{settings.cert}", key: "{settings.key}"}
actions:
  read: {success: any, http: {request: GET /x}}
  write: {http: {request: POST /x}}
"""


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("theirs"))


@pytest.fixture(scope="module")
def listening(ours):
    with MockUpstream(ours.server_context()) as mock:
        yield mock


@pytest.fixture
def files(ours):
    return {"ca": ours.ca, "cert": ours.cert, "key": ours.key}


async def test_a_private_ca_and_a_client_certificate(connect, files):
    async with connect(**files) as calls:
        assert await calls.ok("read") == {}


async def test_one_file_in_the_home_folder_may_hold_certificate_and_key(
    connect, ours, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    both = Path(ours.key).read_text() + Path(ours.cert).read_text()
    (tmp_path / "both.pem").write_text(both, newline="\r\n")
    async with connect(ca=ours.ca, cert="~/both.pem") as calls:
        assert await calls.ok("read") == {}


async def test_a_server_that_another_ca_signed_is_not_called(connect, api, files, theirs):
    for settings in (files | {"ca": theirs.ca}, {}):
        async with connect(**settings) as calls:
            message = (await calls.error("UpstreamFailed", "write"))["message"]
        assert "not trusted" in message and "did not take effect" in message
    assert api.requests == []


async def test_a_missing_or_refused_client_certificate_is_named(connect, ours, theirs, caplog):
    for settings in ({}, {"cert": theirs.cert, "key": theirs.key}):
        caplog.clear()
        async with connect(ca=ours.ca, **settings) as calls:
            await calls.error("UpstreamFailed", "read")
        assert "client certificate" in caplog.text


def test_a_missing_or_wrong_file_stops_the_start_and_is_named(
    connect, files, ours, theirs, tmp_path
):
    locked = tmp_path / "locked.key"
    key = serialization.load_pem_private_key(Path(ours.key).read_bytes(), None)
    encryption = serialization.BestAvailableEncryption(b"password")
    locked.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption))  # fmt: skip
    wrong = [(name, str(path)) for name in files for path in (tmp_path / "gone.pem", tmp_path, __file__)]  # fmt: skip
    for name, path in [*wrong, ("key", theirs.key), ("key", str(locked)), ("cert", ours.key)]:
        with pytest.raises(ValueError, match=f"`tls.{name}`") as raised:
            connect(**files | {name: path})
        assert path in str(raised.value)
    with pytest.raises(ValueError, match=r"without a `tls\.cert`"):
        connect(key=ours.key)
    with pytest.raises(ValueError, match="path of a file") as raised:
        connect(**files | {"key": Path(ours.key).read_text()})
    assert "BEGIN" not in str(raised.value)


async def test_ssl_cert_file_is_trusted_and_named_if_it_is_wrong(connect, ours, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", ours.ca)
    async with connect(cert=ours.cert, key=ours.key) as calls:
        await calls.ok("read")
    monkeypatch.setenv("SSL_CERT_FILE", ours.ca + ".gone")
    with pytest.raises(ValueError, match=r"SSL_CERT_FILE, .*\.gone, cannot be read"):
        connect()
