"""A real Gitea on loopback: offline, on SQLite, and never as root."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2

from .daemons import running, wait_until_ready
from .needs import program
from .serving import free_port

CONFIG = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = OFF
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[repository]
DISABLE_MIGRATIONS = true
[log]
LEVEL = Warn
"""


class Gitea(NamedTuple):
    url: str
    token: str
    """Of the administrator `ada`."""


@contextmanager
def running_gitea():
    binary = program("gitea")
    program("git")
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder:
        port, home = free_port(), Path(folder)
        (home / "app.ini").write_text(CONFIG.format(port=port))
        options = {"cwd": home, "env": {"HOME": folder, "PATH": os.environ["PATH"]}}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            for path in (home, home / "app.ini"):
                shutil.chown(path, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        command = [binary, "--work-path", folder, "--config", str(home / "app.ini")]
        log = home / "output.log"
        with (
            log.open("wb") as output,
            running([*command, "web"], stdout=output, stderr=output, **options) as web,
        ):
            url = f"http://127.0.0.1:{port}"
            with httpx2.Client(base_url=url, trust_env=False) as client:
                wait_until_ready(web, lambda: client.get("/api/healthz").is_success, log)
            user = ["admin", "user", "create", "--username", "ada", "--email", "ada@example.com"]
            user += ["--admin", "--random-password", "--must-change-password=false"]
            user += [
                "--access-token",
                "--access-token-name",
                "tests",
                "--access-token-scopes",
                "all",
            ]
            printed = subprocess.check_output([*command, *user], text=True, **options)
            yield Gitea(url, printed.split()[-1])
