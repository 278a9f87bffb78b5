"""A fixture that runs a test on each kind of store."""

import pytest

from .redis import SECRET, RedisServer

KINDS = ["memory", "sqlite", pytest.param("redis", marks=pytest.mark.slow)]
DURABLE = pytest.mark.parametrize("location", KINDS[1:], indirect=True)


@pytest.fixture(params=KINDS)
def location(request, tmp_path, monkeypatch):
    """What `--store` is given."""
    if request.param != "redis":
        yield "memory" if request.param == "memory" else str(tmp_path / "store.sqlite")
        return
    for name, value in SECRET.items():
        monkeypatch.setenv(name, value)
    with RedisServer(tmp_path) as redis:
        yield redis.url
