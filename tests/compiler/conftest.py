import gc
import signal

import pytest
from click.testing import CliRunner

from actionspec_codegen.commands import main


@pytest.fixture
def build(project, monkeypatch):
    """Runs `codegen build` in this process, in the project's folder."""
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    monkeypatch.setattr(gc, "set_threshold", lambda *thresholds: None)

    def run(*options, specs="specs"):
        return CliRunner().invoke(main, ["build", specs, *options], catch_exceptions=False)

    return run
