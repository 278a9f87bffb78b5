"""Node, and the npm packages that `make tools` installs."""

import subprocess

from .needs import ROOT, lacking, program

MODULES = ROOT / ".tools" / "node_modules"


def node():
    path = program("node")
    version = subprocess.check_output([path, "--version"], encoding="utf-8").strip()
    if int(version.removeprefix("v").partition(".")[0]) < 22:
        lacking(f"Node is {version}, not 22 or later")
    return path


def npm_package(name):
    if not (MODULES / name).is_dir():
        lacking(f"{name} is not installed; `make tools` installs it")
    return MODULES / name
