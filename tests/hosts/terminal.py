"""A program in a terminal, which a test reads and types into."""

import itertools
import shlex
import subprocess
import time
from contextlib import contextmanager

from support.needs import program

_numbers = itertools.count()


class Terminal:
    def __init__(self, folder, env):
        self._folder, self._env = folder, env
        self._socket = f"tmux-{next(_numbers)}"

    def tmux(self, *arguments):
        command = [program("tmux"), "-u", "-f", "/dev/null", "-S", self._socket, *arguments]
        return subprocess.check_output(command, cwd=self._folder, env=self._env, encoding="utf-8")

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            # Keys that come together are taken for pasted text.
            time.sleep(0.3)

    def press_until(self, key, text):
        """Press a key again if the screen does not show its effect, since a host may drop one."""

        def shows():
            self.press(key)
            time.sleep(1)
            return text in self.screen

        self.until(shows)

    def until(self, condition):
        deadline = time.monotonic() + 180
        while not (found := condition()):
            assert time.monotonic() < deadline, (
                f"this screen never changed as expected:\n{self.screen}"
            )
            time.sleep(0.2)
        return found


@contextmanager
def terminal(command, folder, env):
    """Once the command ends, the screen says `exit status N`."""
    opened = Terminal(folder, env)
    script = f'{shlex.join(map(str, command))}; echo "exit status $?"; exec sleep infinity'
    opened.tmux("new-session", "-d", "-x", "120", "-y", "60", "sh", "-c", script)
    try:
        yield opened
    finally:
        opened.tmux("kill-server")
