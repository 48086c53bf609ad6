"""Installs the code interpreter in a sandbox, and starts its keeper unless that runs.

The daemon appends the call of start(), and sends this to the first `python3` of the PATH. All the
programs of this folder run on Python 3.8 and later.
"""

from __future__ import annotations

import errno
import os
import socket
import subprocess
import sys

HAS_KERNEL = "import importlib.util as u; raise SystemExit(not u.find_spec('ipykernel'))"


def choose_python() -> str:
    """The first that has ipykernel. Any other still serves for Bash, and to say what is missing."""
    for folder in os.get_exec_path():
        python = os.path.join(folder, "python3")
        if os.path.isabs(python) and os.access(python, os.X_OK):
            probe = [python, "-c", HAS_KERNEL]
            if subprocess.call(probe, cwd="/", stdin=subprocess.DEVNULL) == 0:
                return python
    return sys.executable


def write_program(path: str, text: str) -> None:
    unfinished = f"{path}.{os.getpid()}"
    with open(unfinished, "w", encoding="utf-8") as file:
        file.write(text)
    os.chmod(unfinished, 0o700)
    os.replace(unfinished, path)


def start(folder: str, programs: dict[str, str]) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    messenger = f"#!{sys.executable} -IS\n" + programs.pop("messenger.py")
    for name, text in {**programs, "run-cell": messenger, "contexts": messenger}.items():
        write_program(os.path.join(folder, name), text)

    # An abstract name is free exactly when no keeper runs, also in a copy of the sandbox's files.
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind("\0" + folder)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return
        raise
    listener.listen(socket.SOMAXCONN)
    with open(os.path.join(folder, "keeper.log"), "wb") as log:
        subprocess.Popen(
            [choose_python(), os.path.join(folder, "keeper.py"), str(listener.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
