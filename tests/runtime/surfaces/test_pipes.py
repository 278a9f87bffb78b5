import asyncio

import pytest
from actionspec.surfaces.pipes import LineReader

pytestmark = pytest.mark.anyio


async def test_a_file_is_read_to_its_end_on_a_loop_that_would_never_report_that(
    tmp_path, monkeypatch
):
    # kqueue takes a file without complaint, and then says nothing once it is exhausted.
    monkeypatch.setattr(asyncio.get_running_loop(), "add_reader", lambda *_: None)
    (tmp_path / "input").write_bytes(b"one\ntwo")
    with (tmp_path / "input").open("rb") as file:
        reader = LineReader(file.fileno(), 100)
        async with asyncio.timeout(30):
            assert [await reader.read() for _ in range(3)] == [b"one", b"two", None]
