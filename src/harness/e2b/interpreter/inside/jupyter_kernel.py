"""A Jupyter kernel, and the part of its protocol that running cells takes.

jupyter_client would double the time to the first cell, and its blocking classes change from one
version to the next.
"""

from __future__ import annotations

import contextlib
import glob
import hmac
import importlib
import importlib.util
import json
import os
import secrets
import site
import socket
import subprocess
import sys
import time
from typing import Any

from held_text import HeldText
from jupyter_events import events_of
from kernel import FOLDER, TICK, Emit, Kernel, RefusalError

CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
DELIMITER = b"<IDS|MSG>"
TICKS_TO_START = 1200  # counted, since the clock goes on while a sandbox is paused
EXTENSION = "__import__('sys').modules['provost_extension']"
# With `-m`, a file in the context's folder could stand in for the kernel.
LAUNCH = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module('ipykernel_launcher', run_name='__main__', alter_sys=True)"
)
LOAD_EXTENSION = f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location("provost_extension", {FOLDER + "/extension.py"!r})
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
module.install()
"""


def installed_specs() -> dict[str, dict[str, Any]]:
    """By language and by name. The first of Jupyter's folders that has one counts."""
    specs: dict[str, dict[str, Any]] = {}
    for folder in importlib.import_module("jupyter_core.paths").jupyter_path("kernels"):
        for path in sorted(glob.glob(glob.escape(folder) + "/*/kernel.json")):
            with contextlib.suppress(OSError, ValueError, KeyError), open(path, "rb") as file:
                spec = {**json.load(file), "resource_dir": os.path.dirname(path)}
                specs.setdefault(spec["language"].lower(), spec)
                specs.setdefault(os.path.basename(spec["resource_dir"]).lower(), spec)
    return specs


def spec_for(language: str) -> dict[str, Any]:
    # It may have been installed a moment ago.
    if site.ENABLE_USER_SITE:
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()
    if importlib.util.find_spec("ipykernel") is None:
        raise RefusalError(
            "unsupported",
            f"`{language}` needs Jupyter, and no python3 of the sandbox has ipykernel. For the "
            "template `base`, run `apt-get install python3-ipykernel python3-matplotlib "
            "python3-pandas` on the daemon's machine; in an image, `pip install ipykernel`",
        )
    if language == "python":
        launch = [sys.executable, "-c", LAUNCH, "-f", "{connection_file}"]
        return {"argv": [*launch, "--HistoryManager.enabled=False"], "resource_dir": ""}
    specs = installed_specs()
    if language not in specs:
        known = ", ".join(sorted({"python", "bash", *specs} - {"python3"}))
        raise RefusalError(
            "unsupported",
            f"the sandbox has no Jupyter kernelspec for `{language}`; it can run {known}",
        )
    return specs[language]


def free_ports() -> dict[str, int]:
    with contextlib.ExitStack() as held:
        probes = {name: held.enter_context(socket.socket()) for name in CHANNELS}
        for probe in probes.values():
            probe.bind(("127.0.0.1", 0))
        return {f"{name}_port": probe.getsockname()[1] for name, probe in probes.items()}


class JupyterKernel(Kernel):
    def __init__(self, language: str, cwd: str) -> None:
        self.spec = spec_for(language)
        self.language = language
        self.zmq = importlib.import_module("zmq")
        self.key = secrets.token_hex(32)
        self.session = secrets.token_hex(8)
        self.cell = ""
        self.has_variables = False
        self.held = {stream: HeldText(stream) for stream in ("stdout", "stderr")}
        self.files = f"{FOLDER}/kernel-{self.session}"
        ports = free_ports()
        self.process = self.launch(ports, cwd)
        self.shell = self.connect(self.zmq.DEALER, ports["shell_port"])
        self.control = self.connect(self.zmq.DEALER, ports["control_port"])
        self.iopub = self.connect(self.zmq.SUB, ports["iopub_port"])
        self.iopub.subscribe(b"")
        try:
            self.await_start()
        except RefusalError:
            self.close()
            raise
        if language == "python":
            self.execute(f"exec({LOAD_EXTENSION!r}, {{}})", is_silent=True)

    def launch(self, ports: dict[str, int], cwd: str) -> subprocess.Popen[bytes]:
        connection = {"transport": "tcp", "ip": "127.0.0.1", "signature_scheme": "hmac-sha256"}
        with open(self.files + ".json", "w", encoding="utf-8") as file:
            json.dump({**connection, **ports, "key": self.key}, file)
        argv = [
            word.replace("{connection_file}", self.files + ".json").replace(
                "{resource_dir}", self.spec["resource_dir"]
            )
            for word in self.spec["argv"]
        ]
        env = {**os.environ, **self.spec.get("env", {}), "JPY_PARENT_PID": str(os.getpid())}
        with open(self.files + ".log", "ab") as log:
            try:
                return subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                message = f"cannot start the kernel for `{self.language}`: {error}"
                raise RefusalError("unsupported", message) from error

    def connect(self, kind: int, port: int) -> Any:
        channel = self.zmq.Context.instance().socket(kind)
        channel.linger = 0
        channel.rcvhwm = 0  # beyond such a mark, the kernel would drop output
        channel.reconnect_ivl = 10
        channel.connect(f"tcp://127.0.0.1:{port}")
        return channel

    def await_start(self) -> None:
        """Asks until an answer is seen to be published, so that none is missed later."""
        asked = {self.send(self.shell, "kernel_info_request", {})}
        for _ in range(TICKS_TO_START):
            if self.ending():
                break
            message = self.receive()
            if message and message[0] in asked:
                return
            if self.discard(self.shell):
                asked.add(self.send(self.shell, "kernel_info_request", {}))
        with open(self.files + ".log", encoding="utf-8", errors="replace") as log:
            said = log.read()[-2000:].strip()
        ending = self.ending() or "does not answer"
        raise RefusalError("unsupported", f"the kernel for `{self.language}` {ending}: {said}")

    def sign(self, parts: list[bytes]) -> bytes:
        return hmac.new(self.key.encode(), b"".join(parts), "sha256").hexdigest().encode()

    def send(self, channel: Any, kind: str, content: dict[str, Any]) -> str:
        header = {
            "msg_id": secrets.token_hex(16),
            "msg_type": kind,
            "session": self.session,
            "username": "provost",
            "date": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime()),
            "version": "5.3",
        }
        parts = [json.dumps(part).encode() for part in (header, {}, {}, content)]
        channel.send_multipart([DELIMITER, self.sign(parts), *parts])
        return header["msg_id"]

    def receive(self) -> tuple[str, str, dict[str, Any]] | None:
        """What it answers, its type and its content. Waits up to a TICK."""
        if not self.iopub.poll(TICK * 1000):
            return None
        frames = self.iopub.recv_multipart()
        start = frames.index(DELIMITER) + 2
        header, parent, _, content = (
            json.loads(part.decode(errors="replace"), parse_constant=lambda _: None)
            for part in frames[start : start + 4]
        )
        return (parent or {}).get("msg_id", ""), header["msg_type"], content

    def discard(self, channel: Any) -> bool:
        count = 0
        while count < 10_000 and channel.poll(0):
            channel.recv_multipart()
            count += 1
        return count > 0

    def execute(self, code: str, is_silent: bool) -> str:
        options = {"user_expressions": {}, "allow_stdin": False, "stop_on_error": False}
        content = {"code": code, "silent": is_silent, "store_history": not is_silent, **options}
        return self.send(self.shell, "execute_request", content)

    def begin(self, code: str, variables: dict[str, str]) -> None:
        if variables and self.language != "python":
            raise RefusalError("unsupported", "only Python and Bash cells can have variables")
        if variables:
            self.execute(f"{EXTENSION}.lend_variables({variables!a})", is_silent=True)
        self.has_variables = bool(variables)
        self.cell = self.execute(code, is_silent=False)

    def advance(self, emit: Emit) -> bool:
        message = self.receive()
        _, kind, content = message if message and message[0] == self.cell else ("", "", {})
        is_idle = kind == "status" and content["execution_state"] == "idle"
        for event in events_of(kind, content):
            # Whatever else comes keeps its place after the text that is held.
            for stream, held in self.held.items():
                if stream != event["type"]:
                    held.release(emit, True)
            if event["type"] in self.held:
                self.held[event["type"]].add(event["text"])
            else:
                emit(event)
        for held in self.held.values():
            held.release(emit, is_idle or self.ending() is not None)
        if not is_idle:
            return False
        if self.has_variables:
            self.execute(f"{EXTENSION}.take_variables_back()", is_silent=True)
        return True

    def discard_output(self) -> None:
        for channel in (self.shell, self.control, self.iopub):
            self.discard(channel)
        # ipykernel copies there all that a cell's programs write to their standard error.
        with contextlib.suppress(FileNotFoundError):
            os.truncate(self.files + ".log", 0)

    def interrupt(self) -> None:
        if self.spec.get("interrupt_mode") == "message":
            self.send(self.control, "interrupt_request", {})
        else:
            super().interrupt()
        # In a cell that awaits, ipykernel acts on it only when something wakes its event loop.
        self.send(self.shell, "kernel_info_request", {})

    def close(self) -> None:
        super().close()
        for channel in (self.shell, self.control, self.iopub):
            channel.close()
        for suffix in (".json", ".log"):
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.files + suffix)
