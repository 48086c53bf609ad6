"""A person's terminal: a real pty, with `provost` as the job in its foreground."""

import fcntl
import os
import pty
import re
import select
import termios
import time

from driver import PATIENCE, wait_for

DETACH_KEYS = "\x10\x11"


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, user, *words, size=(30, 100), **options):
        self.master, self.slave = pty.openpty()
        termios.tcsetwinsize(self.master, size)
        self.usual_mode = self.mode
        self.screen = b""
        self.seen = 0
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        options = {"start_new_session": True, "preexec_fn": take_terminal, **ends, **options}
        self.process = user.start(*words, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.slave)
        if self.master is not None:
            os.close(self.master)

    @property
    def mode(self):
        return termios.tcgetattr(self.slave)

    @property
    def is_raw(self):
        return not self.mode[3] & (termios.ICANON | termios.ISIG | termios.ECHO)

    def await_raw_mode(self):
        wait_for(lambda: self.is_raw, "raw mode")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self, timeout):
        if not select.select([self.master], [], [], timeout)[0]:
            return False
        self.screen += os.read(self.master, 1 << 16)
        return True

    def expect(self, text):
        """Reads until the text appears after what was expected before."""
        deadline = time.monotonic() + PATIENCE
        while (place := self.screen.find(text.encode(), self.seen)) < 0:
            is_running = self.process.poll() is None and time.monotonic() < deadline
            assert self.read(0.05) or is_running, f"no {text!r} in:\n{self.last_words()}"
        self.seen = place + len(text.encode())

    def last_words(self):
        plain = re.sub(rb"\x1b\[[0-9;?]*[a-zA-Z]|\r", b"", self.screen[self.seen :])
        return plain.decode(errors="replace")[-2000:]

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def hang_up(self):
        """As when its window is closed. Returns the exit code."""
        os.close(self.master)
        self.master = None
        return self.process.wait(PATIENCE)

    def finish(self):
        """Returns the exit code."""
        wait_for(lambda: not self.read(0.01) and self.process.poll() is not None, "its end")
        while self.read(0):
            pass
        return self.process.returncode
