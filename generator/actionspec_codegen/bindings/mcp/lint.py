"""Finds the commands that fetch whichever release of a server is the newest."""

import re
from collections.abc import Iterator, Sequence

from actionspec.contract import Contract

from ...findings import Finding, Rule
from ...quoting import code
from ..protocol import ReadPackageFile

UNPINNED_COMMAND = Rule("unpinned-command", "warning")

_NPM_RUNNERS = (["npx"], ["bunx"], ["pnpx"], ["npm", "exec"], ["pnpm", "dlx"], ["yarn", "dlx"])
_PYTHON_RUNNERS = (["uvx"], ["uv", "tool", "run"], ["pipx", "run"])
_NAMES_A_PACKAGE = {"npm": ("-p", "--package"), "python": ("--from", "--spec")}
_TAKES_A_VALUE = {"-p", "-w", "-c", "-i", "-f", "--python", "--with", "--with-requirements"}
_TAKES_A_VALUE |= {"--index", "--index-url", "--default-index", "--extra-index-url", "--env-file"}
_TAKES_A_VALUE |= {"--constraints", "--directory", "--registry", "--cache", "--prefix"}
_PINNED = {
    "npm": r".@v?\d+\.\d+\.\d+[\w.+-]*$",
    "python": r"(==|@)v?\d[\w.+!-]*$",
}
# A path, a commit or a setting is not the registry's newest release.
_NOT_FROM_A_REGISTRY = r"^(\.|/|file:)|[@#][0-9a-f]{40}\b|\{settings\."


def unpinned_commands(contract: Contract, read: ReadPackageFile) -> Iterator[Finding]:
    for name, upstream in contract.upstreams.items():
        for package in unpinned(upstream.command):
            message = (
                f"the upstream {code(name)} runs {code(package)} with no exact version, so a new "
                "release would run unreviewed. Add one, as in `name@1.2.3`"
            )
            keys = ("upstreams", name, "command")
            yield Finding(UNPINNED_COMMAND, "access", message, name, keys=keys)


def unpinned(command: Sequence[str]) -> list[str]:
    """The packages that a command fetches with no exact version."""
    for start, word in enumerate(command):
        words = [re.sub(r".*[/\\]|\.(cmd|exe)$", "", word), *command[start + 1 :]]
        for kind, runners in (("npm", _NPM_RUNNERS), ("python", _PYTHON_RUNNERS)):
            for runner in (each for each in runners if words[: len(each)] == each):
                packages = _packages(words[len(runner) :], _NAMES_A_PACKAGE[kind])
                fixed = f"{_PINNED[kind]}|{_NOT_FROM_A_REGISTRY}"
                return [package for package in packages if not re.search(fixed, package)]
    return []


def _packages(arguments: Sequence[str], package_options: Sequence[str]) -> list[str]:
    """What options name as packages, or else the first word that is no option."""
    named: list[str] = []
    words = iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if not word.startswith("-"):
            return named or [word]
        if option in package_options:
            named.append(value if has_value else next(words, ""))
        elif word in _TAKES_A_VALUE:
            next(words, None)
    return named
