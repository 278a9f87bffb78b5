import pytest

from support.project import Project

pytest_plugins = [f"support.servers.{name}" for name in ("lab", "shop", "teller", "vault")]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
