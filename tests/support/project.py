"""A user's project in a scratch folder."""

import importlib
import itertools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from actionspec_codegen.output import plan, write
from actionspec_codegen.render import render
from actionspec_codegen.spec import load_specs, read_spec

BIN = Path(sys.executable).parent

_numbers = itertools.count()


def spec_of(text):
    """The checked spec of some YAML. Raises SpecError."""
    return read_spec("demo", {"specs/demo.yaml": textwrap.dedent(text).lstrip("\n").encode()})


class Project:
    def __init__(self, root):
        self.root = root
        # Each project's packages import under a name of their own, so tests share no modules.
        self._namespace = f"project_{next(_numbers)}"

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        )
        return file

    def json(self, path):
        return json.loads((self.root / path).read_bytes())

    def build(self, spec=None, *, name="demo", handlers=None, hooks=None):
        """Build `specs/` in this process. `handlers` holds whole files; `hooks` is appended."""
        if spec is not None:
            self.write(f"specs/{name}.yaml", spec)
        out = self.root / "generated"
        found = plan([render(spec) for spec in load_specs(self.root / "specs")], out, whole=True)
        write(found.changes, out)
        for action, source in (handlers or {}).items():
            self.write(f"generated/{name}/handlers/{action}.py", source)
        if hooks:
            with (out / name / "hooks.py").open("a", encoding="utf-8") as file:
                file.write(textwrap.dedent(hooks))
        return self

    def module(self, name):
        """Import `generated.<name>`, such as "demo.server"."""
        if self._namespace not in sys.modules:
            spec = importlib.machinery.ModuleSpec(self._namespace, None, is_package=True)
            spec.submodule_search_locations = [str(self.root / "generated")]
            sys.modules[self._namespace] = importlib.util.module_from_spec(spec)
        importlib.invalidate_caches()
        return importlib.import_module(f"{self._namespace}.{name}")

    def server(self, name="demo", **options):
        return self.module(f"{name}.server").create_server(**options)

    def run(self, *command, input=None, env=None, timeout=300):
        return subprocess.run(
            [str(part) for part in command],
            cwd=self.root,
            input=input or "",
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            check=False,
        )

    def codegen(self, *arguments, **options):
        return self.run(BIN / "codegen", *arguments, **options)

    def command(self, *arguments, name="demo"):
        """The command line of a generated package, to be run in `root`."""
        return [sys.executable, "-m", f"generated.{name}", *map(str, arguments)]

    def complaints(self, *, mypy=True):
        """What ruff and `mypy --strict`, as they come, say against the generated code."""
        checks = [
            [BIN / "ruff", "check", "--isolated", "--no-cache", "--target-version=py311"],
            [BIN / "ruff", "format", "--isolated", "--no-cache", "--diff"],
        ]
        if mypy:
            cache = self.root.parent / "mypy-cache"
            checks.append(
                [BIN / "mypy", "--strict", "--explicit-package-bases", f"--cache-dir={cache}"]
            )
        results = [self.run(*check, "generated") for check in checks]
        return "".join(r.stdout + r.stderr for r in results if r.returncode)
