"""A spec that release 0.2.0 imported, exactly as that release wrote it."""

from functools import partial
from pathlib import Path

import pytest
from actionspec import Caller
from actionspec.testing import Harness

from support.upstream import MockUpstream

SPEC = Path(__file__).with_name("imported-by-0.2.0.yaml")


@pytest.mark.anyio
async def test_only_the_empty_body_of_its_deletes_is_gone(project):
    with MockUpstream() as api:
        create = partial(project.build(SPEC.read_bytes()).server, settings={"base_url": api.url})
        async with Harness(create, caller=Caller("ada"), approve=True) as host:
            api.answer({"id": 1, "more": 2})
            await host.call("drop", {"id": "a", "dryRun": "All"})
            await host.call("drop", {"id": "a", "seconds": 5})
            assert (await host.call("edit", {"id": "a"})).value == {"id": 1}
            await host.call("upload", {"id": "a", "rows": [{"n": 1}, {"n": 2}]})
    dry_run, filled, edit, upload = api.requests
    assert (dry_run.target, dry_run.body) == ("/things/a?dryRun=All", b"")
    assert "content-type" not in dry_run.headers
    assert (filled.json, edit.json) == ({"seconds": 5}, {})
    assert [part.content for part in upload.parts] == [b'[{"n":1},{"n":2}]']
