import signal
from uuid import uuid4

import pytest

from support.project import Project

pytest_plugins = [f"support.servers.{name}" for name in ("lab", "shop", "teller", "vault")]
pytest_plugins += ["support.approval_page", "support.databases", "support.stores"]


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the processes that tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _own_state_folder(tmp_path_factory):
    """So that a server's default store is neither in the real home, nor that of an earlier test.

    Nor does a server open its approval page on the real desktop.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / uuid4().hex))
        patch.setenv("ACTIONSPEC_NO_BROWSER", "1")
        yield


session_state, module_state, state_folder = (
    pytest.fixture(_own_state_folder, scope=scope, autouse=True, name=f"state_of_{scope}")
    for scope in ("session", "module", "function")
)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
