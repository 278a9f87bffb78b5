import json

import pytest
import yaml
from actionspec import Caller

from support.project import Project
from support.upstream import MockUpstream, calling

ADA = Caller("ada", claims={"org": "acme"})
PLAINEST = {
    "settings": {"base_url": "string", "token?": {"type": "string", "secret": True}},
    "upstreams": {
        "api": {
            "url": "{settings.base_url}",
            "headers": {"Authorization": "token {settings.token}"},
        }
    },
}


@pytest.fixture(scope="session")
def listening():
    with MockUpstream() as mock:
        yield mock


@pytest.fixture
def api(listening):
    listening.reset()
    return listening


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    """The module's `SPEC`, with what every action and the plainest server would repeat filled in."""
    spec = PLAINEST | yaml.safe_load(request.module.SPEC)
    for action in spec["actions"].values():
        reads = action.get("http", {}).get("request", "").startswith(("GET", "HEAD"))
        for key, value in {
            "description": "Acts.",
            "caller": "authenticated",
            "readOnly": reads,
        }.items():
            action.setdefault(key, value)
    files = {name: getattr(request.module, name.upper(), None) for name in ("handlers", "hooks")}
    return Project(tmp_path_factory.mktemp("project")).build(json.dumps(spec), **files)


@pytest.fixture
def connect(built, api):
    def connect(caller=ADA, bearer=None, **settings):
        server = built.server(settings={"base_url": api.url} | settings)
        return calling(server, caller, bearer)

    return connect


@pytest.fixture
async def calls(connect):
    async with connect(token="s3cr3t/t0ken") as calls:
        yield calls
