"""Files as a commit has them, read without touching the work tree or the index."""

import os
import posixpath
import subprocess
from pathlib import Path

from ..spec import SUFFIXES
from .tool_list import SourceError

_MAX_LEVELS = 32
_MAX_FILES = 50_000
# Git sets these for its hooks, and they would override the repository that holds the specs.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def copy_from(ref: str, path: Path, into: Path) -> Path | None:
    """Copy what `path` was at `ref` into a folder. None if it was not there, or held no spec."""
    path = path.resolve()
    found = _git(path if path.is_dir() else path.parent, "rev-parse", "--show-toplevel")
    if found.returncode:
        raise SourceError(f"--against needs a git repository: {_said(found)}")
    top = Path(os.fsdecode(found.stdout.rstrip(b"\r\n"))).resolve()
    if (commit := _commit(top, ref)) is None:
        return None
    copy = into / path.name
    _copy(top, commit, {"/".join(path.relative_to(top).parts): copy}, 0)
    return copy if copy.exists() else None


def _commit(top: Path, ref: str) -> str | None:
    found = _git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if not found.returncode:
        return found.stdout.decode().strip()
    if ref == "HEAD":
        # A pre-commit hook also runs before the first commit.
        return None
    remotes = os.fsdecode(_git(top, "remote").stdout).split() or ["origin"]
    remote, _, branch = ref.partition("/")
    if "~" in ref or "^" in ref:
        fix = "in a shallow clone, run `git fetch --unshallow`"
    elif remote in remotes and branch:
        fix = f"run `git fetch {remote} {branch}:refs/remotes/{ref}`"
    elif len(ref) >= 40 and ref.isalnum():
        fix = f"run `git fetch {remotes[0]} {ref}`"
    else:
        fix = f"run `git fetch {remotes[0]} {ref}:{ref}`"
    raise SourceError(f"git has no commit `{ref}` here; {fix}")


def _copy(top: Path, commit: str, wanted: dict[str, Path], level: int) -> None:
    """One level of folders at a time, following links as a checkout would."""
    if level > _MAX_LEVELS or len(wanted) > _MAX_FILES:
        raise SourceError(f"at {commit[:12]}, the specs' folders link to each other in a circle")
    asked = b"".join(os.fsencode(f"{commit}:{name}\n") for name in wanted)
    answer = _checked(top, "cat-file", "--batch", "--follow-symlinks", input=asked)
    below: dict[str, Path] = {}
    at = 0
    for name, copy in wanted.items():
        end = answer.index(b"\n", at)
        header, at = answer[at:end].split(), end + 1
        if header[-1] == b"missing" and not level:
            return
        is_spec = not level or copy.suffix.lower() in SUFFIXES
        broken = header[0] in (b"dangling", b"loop", b"notdir")
        if (
            header[-1] in (b"missing", b"submodule")
            or header[0] == b"symlink"
            or (broken and is_spec)
        ):
            raise SourceError(f"at {commit[:12]}, {name} leads out of what this repository holds")
        body, at = answer[at : at + int(header[-1])], at + int(header[-1]) + 1
        if header[1] == b"tree":
            entries = _entries(top, header[0].decode())
            below |= {posixpath.join(name, entry): copy / entry for entry in entries}
        elif is_spec:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(body)
    if below:
        _copy(top, commit, below, level + 1)


def _entries(top: Path, tree: str) -> list[str]:
    """Those that are specs or may hold some."""
    listing = os.fsdecode(_checked(top, "ls-tree", "-z", tree)).split("\0")[:-1]
    return [
        name
        for about, name in (entry.split("\t", 1) for entry in listing)
        if not name.startswith((".", "__")) and not any(c in name for c in "/\\\n")
        if not about.startswith("100") or name.lower().endswith(SUFFIXES)
    ]


def _checked(folder: Path, *arguments: str, input: bytes = b"") -> bytes:
    if (done := _git(folder, *arguments, input=input)).returncode:
        raise SourceError(f"git {arguments[0]} failed: {_said(done)}")
    return done.stdout


def _git(folder: Path, *arguments: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        return subprocess.run(
            ["git", *arguments], cwd=folder, input=input, env=env, capture_output=True, check=False
        )
    except OSError as error:
        raise SourceError(f"cannot run git: {error.strerror}") from None


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split())
