import os
import subprocess

import pytest

from support.needs import ROOT
from support.project import BIN


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a POSIX terminal")
def test_a_build_shows_its_stages_on_a_terminal_and_nowhere_else(project):
    screen, terminal = os.openpty()
    command = [BIN / "codegen", "build", ROOT / "specs/hello.yaml"]
    subprocess.run(command, cwd=project.root, stderr=terminal, timeout=60, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"rendering 1 action" in shown
    assert project.run(*command).stderr == ""
