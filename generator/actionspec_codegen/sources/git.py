"""Files as a commit has them, read without touching the work tree or the index."""

import errno
import os
import posixpath
import subprocess
from pathlib import Path

from ..spec import SUFFIXES
from .errors import SourceError

_MAX_LEVELS = 32
_MAX_FILES = 50_000
# Git sets these for its hooks, and they would override the repository that holds the specs.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Commit:
    """A commit of the repository that holds `near`. Before the first one, HEAD is empty."""

    def __init__(self, ref: str, near: Path) -> None:
        near = near.resolve()
        found = _git(near if near.is_dir() else near.parent, "rev-parse", "--show-toplevel")
        if found.returncode:
            raise SourceError(f"--against needs a git repository: {_stderr(found)}")
        self.ref = ref
        self.top = Path(os.fsdecode(found.stdout.rstrip(b"\r\n"))).resolve()
        self._id = _commit(self.top, ref)

    def copy(self, path: Path, top: Path) -> Path | None:
        """Copy a file, or a folder's specs, to the same place under another top. None if absent."""
        inside = path.resolve().relative_to(self.top)
        if self._id:
            _copy(self.top, self._id, {"/".join(inside.parts): top / inside}, 0)
        return top / inside if (top / inside).exists() else None

    def read(self, path: Path) -> bytes:
        """What a file of the work tree held. Raises FileNotFoundError if it was not there."""
        name = Path(os.path.relpath(path.absolute(), self.top)).as_posix()
        if self._id and not name.startswith("../") and "\n" not in name:
            asked = os.fsencode(f"{self._id}:{name}\n")
            answer = _checked(self.top, "cat-file", "--batch", "--follow-symlinks", input=asked)
            header, _, body = answer.partition(b"\n")
            if header.split()[1:2] == [b"blob"]:
                return body[:-1]
        raise FileNotFoundError(errno.ENOENT, f"{self.ref} has no such file", name)


def _commit(top: Path, ref: str) -> str | None:
    found = _git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if not found.returncode:
        return found.stdout.decode().strip()
    if ref == "HEAD":
        # A pre-commit hook also runs before the first commit.
        return None
    remotes = os.fsdecode(_git(top, "remote").stdout).split()
    remote, _, branch = ref.partition("/")
    if "~" in ref or "^" in ref:
        fix = "in a shallow clone, run `git fetch --unshallow`"
    elif not remotes:
        fix = "`git branch` lists the branches of this repository, which has no remote"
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
    """The names in a tree that are specs or may hold some."""
    listing = os.fsdecode(_checked(top, "ls-tree", "-z", tree)).split("\0")[:-1]
    return [
        name
        for about, name in (entry.split("\t", 1) for entry in listing)
        if not name.startswith((".", "__")) and not any(c in name for c in "/\\\n")
        if not about.startswith("100") or name.lower().endswith(SUFFIXES)
    ]


def _checked(folder: Path, *arguments: str, input: bytes = b"") -> bytes:
    if (done := _git(folder, *arguments, input=input)).returncode:
        raise SourceError(f"git {arguments[0]} failed: {_stderr(done)}")
    return done.stdout


def _git(folder: Path, *arguments: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        return subprocess.run(
            ["git", *arguments], cwd=folder, input=input, env=env, capture_output=True, check=False
        )
    except OSError as error:
        raise SourceError(f"cannot run git: {error.strerror}") from None


def _stderr(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split())
