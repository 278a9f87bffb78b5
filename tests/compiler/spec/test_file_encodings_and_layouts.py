import pytest

from actionspec_codegen.render import render
from actionspec_codegen.spec import read_spec

CLEAN = """\
server:
  name: café
actions:
  one:
    description: |
      First line.
      Second line.
    caller: anyone
    readOnly: true
    input:
      page: {type: integer, default: 1}
      size: integer
  two:
    description: Other.
    caller: anyone
    readOnly: false
    input:
      page: {type: integer, default: 1}
      size: string
      more: boolean
"""
WITH_ANCHORS = """\
%YAML 1.2
---
# Shared parts.
x-public: &public {caller: anyone, readOnly: YES}
x-paging: &paging
  page: {default: 1, type: "integer"}  # from one
  size: integer

actions:
    two:
        <<: [*public]
        readOnly: off
        description: 'Other.'
        input: {<<: *paging, size: string, more: boolean}
    one:
        description: "First line.\\nSecond line."
        <<: *public
        input: *paging
server: {name: "caf\\xe9"}
...
"""


def built(*files):
    return render(read_spec("demo", {f"{n}.yaml": data for n, data in enumerate(files)})).generated


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.rstrip().encode(),
        (CLEAN + "---\n").encode(),
        WITH_ANCHORS.encode(),
    ],
    ids=[
        "bom",
        "crlf",
        "cr",
        "utf-16",
        "utf-16-be",
        "no-final-newline",
        "empty-document",
        "anchors",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_bytes(saved):
    assert built(saved) == built(CLEAN.encode())


def test_a_server_split_over_files_gives_the_same_bytes():
    first, second = CLEAN.split("  two:\n")
    assert built(f"actions:\n  two:\n{second}".encode(), b"# soon", first.encode()) == built(
        CLEAN.encode()
    )
