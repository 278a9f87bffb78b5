"""Runs a generated package's commands in real processes that share one start-up."""

import json
import os
import runpy
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_SLOW_IMPORTS = ("actionspec.commands", "actionspec.commands.call", "httpx2", "mcp")


@contextmanager
def forking(root, package):
    """Gives `run(arguments, env)`, which returns a command's exit status, stdout and stderr."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, "-P", __file__, package], cwd=root, **options) as parent:

        def run(arguments, env):
            print(json.dumps([list(map(str, arguments)), env]), file=parent.stdin, flush=True)
            status = int(parent.stdout.readline())
            return status, *((root / name).read_text("utf-8") for name in ("stdout", "stderr"))

        yield run


def _fork_for_each_line(package):
    for module in _SLOW_IMPORTS:
        __import__(module)
    sys.path.insert(0, str(Path.cwd()))
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], env = json.loads(line)
        os.environ.update(env)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for number, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
        runpy.run_module(package, run_name="__main__", alter_sys=True)
        return


if __name__ == "__main__":
    _fork_for_each_line(sys.argv[1])
