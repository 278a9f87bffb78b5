"""What some tests need beyond Python. Its absence skips them, except under `.ci/run`."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def program(name):
    """The path of a program, from `.tools/bin` or the PATH."""
    folders = [str(ROOT / ".tools" / "bin"), os.environ.get("PATH", ""), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or lacking(f"{name} is not installed")


def lacking(reason):
    if os.environ.get("REQUIRE_TOOLS"):
        pytest.fail(f"{reason}, and CI skips nothing")
    pytest.skip(reason)


def shared(name):
    """A file of third-party data, which is kept beside the repository and not in it."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name
