"""A running operation that a test works step by step, through inside/probe.py."""

import ast
import base64
import binascii
import contextlib
import os
import shlex
import subprocess
from pathlib import Path

from driver import PATIENCE, wait_for

INSIDE = Path(__file__).parent / "inside"
CURL = f"curl --silent --show-error --max-time {PATIENCE}"
BEARER = '--header "Authorization: Bearer $TOKEN"'


def allow(*rules):
    return [word for rule in rules for word in ("--allow", rule)]


def install(user, *names):
    """Puts these programs of inside/ in the workspace."""
    for name in names:
        user.write(name, (INSIDE / name).read_bytes())


def python_packages(*modules):
    """The flags that let a sandbox import these modules of the tests' own Python."""
    (folder,) = {Path(module.__file__).parents[1] for module in modules}
    return ["--mount", f"{folder}:/mnt/packages", "--env", "PYTHONPATH=/mnt/packages"]


def set_secret(user, name, value, *flags):
    user.output("secret", "set", name, *flags, input=f"{value}\n".encode())


def grant_token(user, value, *flags):
    """Sets the secret TOKEN for api.test, and gives the flags that let a run use it there."""
    set_secret(user, "TOKEN", value, "--host", "api.test", *flags)
    return ["--secret", "TOKEN", "--allow", "api.test:*"]


def files_holding(user, *values):
    """Those in PROVOST_HOME with one of the values, be it plain, in hex or in base64."""
    wait_for(lambda: not user.environment_folders(), "the clean-up")
    return stored_files_holding(user, *values)


def stored_files_holding(user, *values):
    """The same while environments live."""
    encodings = [bytes, binascii.hexlify, lambda data: base64.b64encode(data)[:-4]]
    forms = [encode(value.encode()) for value in values for encode in encodings]
    files = stored_files(user.home)
    assert user.postgresql or user.home / "provost.db" in files
    return [path for path, content in files.items() if any(form in content for form in forms)]


def stored_files(home):
    """Their contents by path. The daemon may remove a file or a folder at any moment."""
    contents = {}
    for folder, _, names in os.walk(home):
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if path.is_file():
                    contents[path] = path.read_bytes()
    return contents


def http_request(host, target="/", *headers, method="GET", body="", is_last=True):
    lines = [f"{method} {target} HTTP/1.1", f"Host: {host}", *headers]
    return "\r\n".join([*lines, *["Connection: close"] * is_last, "", body]).encode("latin-1")


def status_of(reply):
    return int(reply.split()[1]) if reply else None


class Sandbox:
    """The operation ends with the `with` block. Its `observation` and `record` are there then."""

    def __init__(self, user, *flags, **options):
        self.user = user
        self.operation_id = f"probe-{os.urandom(6).hex()}"
        self.options = options
        words = ["run", "--operation-id", self.operation_id, *flags, "--", "python3", "-c"]
        probe = (INSIDE / "probe.py").read_text()
        self.process = user.start(*words, probe, stdin=subprocess.PIPE, **options)

    def __enter__(self):
        self.output("true")
        return self

    def __exit__(self, failure, *_):
        with self.process:
            try:
                if failure:
                    return
                self.remarks = self.process.communicate(timeout=PATIENCE)[1].decode()
            finally:
                self.process.kill()
        self.observation = self.user.json("op", "wait", self.operation_id, **self.options)
        self.record = self.user.operation(self.operation_id)

    def call(self, *call):
        os.write(self.process.stdin.fileno(), f"{call!r}\n".encode())
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read().decode()
        return ast.literal_eval(bytes.fromhex(answer.decode())[::-1].decode())

    def sh(self, script):
        return subprocess.CompletedProcess(script, *self.call("sh", script))

    def output(self, script):
        """The standard output of a script that must succeed."""
        done = self.sh(script)
        assert done.returncode == 0, done
        return done.stdout.decode("latin-1")

    def curl(self, url, flags=""):
        """What curl prints, whether or not it succeeds. The flags may use variables."""
        return self.sh(f"{CURL} {flags} {shlex.quote(url)}").stdout.decode("latin-1")

    def status(self, url, flags=""):
        """Of the last reply; 0 if there was none."""
        return int(self.curl(url, f"{flags} --output /dev/null --write-out '%{{http_code}}'"))

    def reaches(self, url, flags=""):
        return self.status(url, flags) == 200

    def connect(self, host, port, tls_name=None):
        """None if the connection or its handshake failed."""
        number = self.call("connect", host, port, tls_name)
        return None if number is None else Stream(self, number)

    def exchange(self, host, port, data, tls_name=None, until=None):
        """What comes back on a new connection; nothing if that fails."""
        stream = self.connect(host, port, tls_name)
        return stream.ask(data, until) if stream else b""

    def ask(self, server, data, name="api.test"):
        """The same with a mock, over TLS if it has that."""
        return self.exchange(name, server.port, data, name if server.tls else None)

    def echoes(self, host, port):
        return self.exchange(host, port, b"ping\n", until=b"\n") == b"ping\n"

    @property
    def blocked(self):
        """The rule that denied each host and port."""
        return {(each["host"], each["port"]): each["rule"] for each in self.observation["blocked"]}


class Stream:
    def __init__(self, sandbox, number):
        self.sandbox = sandbox
        self.number = number

    def certificate(self):
        return self.sandbox.call("certificate", self.number)

    def send(self, data):
        self.sandbox.call("send", self.number, data)

    def stop_sending(self):
        self.sandbox.call("stop_sending", self.number)

    def receive(self, until=None):
        return self.sandbox.call("receive", self.number, until)

    def ask(self, data, until=None):
        self.send(data)
        return self.receive(until)
