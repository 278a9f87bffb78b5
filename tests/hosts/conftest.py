import socket
from pathlib import Path

import pytest

from support.project import Project

HANDLERS = {
    "get_note": """
    if input.id != 1:
        raise NoSuchNote(id=input.id)
    return {"title": f"Shopping, in {input.language}"}""",
    "list_tags": 'return ["home", "work"]',
    "get_chart": 'return {"caption": "Notes by day", "picture": Image(data=PNG, mime_type="image/png")}',
    "quote_payment": 'return {"fee": f"none by {input.method}"}',
    "check_key": 'return {"report": f"the key ends in {ctx.settings.api_key[-3:]}"}',
    "add_note": 'record(ctx, "added", input.title)',
    "delete_note": """
    record(ctx, "deleted", input.title)
    return {"report": f"{input.title} is gone"}""",
}
HANDLER = """
import base64

from actionspec import Image

from ..errors import NoSuchNote

PNG = base64.b64decode("{png}")


def record(ctx, *words):
    with open(ctx.settings.journal, "a") as journal:
        print(ctx.caller.id, *words, file=journal)


async def {name}(input, ctx):
    {body}
"""
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """The hosts are other people's programs, which must not reach their makers from a test."""
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run these tests with `make hosts`, which isolates them"


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    spec = Path(__file__).with_name("notes.yaml").read_text(encoding="utf-8")
    handlers = {n: HANDLER.format(name=n, body=b.strip(), png=PNG) for n, b in HANDLERS.items()}
    return Project(tmp_path_factory.mktemp("notes")).build(spec, name="notes", handlers=handlers)
