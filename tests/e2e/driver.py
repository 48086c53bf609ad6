"""Drives the built programs as one user with a home, a PROVOST_HOME and a daemon of their own."""

import contextlib
import hashlib
import http.client
import json
import os
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 120
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# scripts/test puts there what it does not install.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provost"
MINIO = CACHE / "minio/bin/minio"
NODE = CACHE / "node/bin/node"
VAULT = CACHE / "vault/bin/vault"


def wait_for(condition, what):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def processes_with(marker):
    """The pids of the processes that have this text in their command line."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker.encode() in entry.read_bytes():
                found.append(int(entry.parent.name))
    return found


def content_hash(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def shell_action(script):
    return {"type": "exec", "argv": ["sh", "-c", script]}


def changes_of(record):
    return {change["path"]: change["change"] for change in record["changes"]}


def snapshot(folder):
    """Every path below the folder with its mode and content."""

    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, content(path))
        for path in folder.rglob("*")
    }


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE)
        self.socket_path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.socket_path))


class Provost:
    def __init__(self, programs, folder, uid):
        self.programs = programs
        self.folder = folder
        self.uid = uid
        self.postgresql = None  # the server and the section, if every config is to name one
        self.user_home = self.make_folder("home")
        self.home = self.make_folder("provost-home")
        self.workspace = self.make_folder("workspace")
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(self.user_home),
            "PROVOST_HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    # Files, owned by the user. A relative path is below the workspace.

    def make_folder(self, name):
        path = self.folder / name
        if not path.exists():
            self.make_folder(path.parent)
            path.mkdir()
            self.own(path)
        return path

    def own(self, path):
        if self.uid != os.geteuid():
            os.lchown(path, self.uid, self.uid)

    def write(self, name, content, mode=0o644):
        path = self.workspace / name
        self.make_folder(path.parent)
        if self.postgresql and path in (self.home / "config.yaml", self.home / "config.new"):
            store = f'"store": {json.dumps({"postgresql": self.postgresql[1]})}'
            is_json = content.startswith('{"')
            content = f"{{{store}, {content[1:]}" if is_json else f"{content}\n{store}\n"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.own(path)
        path.chmod(mode)
        return path

    def configure(self, text):
        return self.write(self.home / "config.yaml", text)

    def repository(self, files):
        """Makes the workspace a repository with these files committed. Scripts are executable."""
        for name, content in files.items():
            self.write(name, content, 0o755 if name.endswith(".sh") else 0o644)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "--quiet", "--message", "Start")

    # Processes.

    def spawn(self, argv, env=None, cwd=None, **options):
        if self.uid != os.geteuid():
            options = {"user": self.uid, "group": self.uid, "extra_groups": [], **options}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            argv, env={**self.env, **(env or {})}, cwd=cwd or self.workspace, **streams | options
        )

    def host(self, argv, input=None, **options):
        """Runs any program as the user, outside any sandbox."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.spawn(argv, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def git(self, *words, **options):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = self.host(["git", *identity, *words], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def start(self, *words, **options):
        return self.spawn([self.programs / "provost", *words], **options)

    def cli(self, *words, **options):
        return self.host([self.programs / "provost", *words], **options)

    def output(self, *words, **options):
        """The standard output of a provost command that must succeed."""
        done = self.cli(*words, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words, **options):
        return json.loads(self.cli(*words, "--json", **options).stdout)

    def sh(self, script, *flags, **options):
        return self.cli("run", *flags, "--", "sh", "-c", script, **options)

    def observe(self, script, *flags, **options):
        """The observation of a shell script, with the CLI's exit code under "exit"."""
        done = self.sh(script, "--json", *flags, **options)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "exit": done.returncode}

    def start_script(self, script, *flags, **options):
        """Starts `provost run`, and returns once the script has printed its first line."""
        process = self.start("run", *flags, "--", "sh", "-c", script, **options)
        assert process.stdout.readline(), process.stderr.read()
        return process

    def create_environment(self, *flags, **options):
        """The id of a new living environment that is ready."""
        return self.output("env", "create", *flags, **options).decode().strip()

    def environment(self, environment):
        return self.json("env", "show", environment)

    def sh_in(self, environment, script, *flags, **options):
        return self.cli("exec", environment, *flags, "--", "sh", "-c", script, **options)

    def output_in(self, environment, script, *flags, **options):
        """What a shell script that must succeed prints in a living environment, as text."""
        done = self.sh_in(environment, script, *flags, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def observe_in(self, environment, script, *flags, **options):
        """As observe(), in a living environment."""
        done = self.sh_in(environment, script, "--json", *flags, **options)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "exit": done.returncode}

    def start_script_in(self, environment, script, *flags, **options):
        """Starts `provost exec`, and returns once the script has printed its first line."""
        process = self.start("exec", environment, *flags, "--", "sh", "-c", script, **options)
        assert process.stdout.readline(), process.stderr.read()
        return process

    def detach_in(self, environment, script, *flags, **options):
        """The operation id of a shell script that is left running in a living environment."""
        return self.output_in(environment, script, "--detach", *flags, **options).strip()

    def operation(self, operation_id):
        return self.json("op", "show", operation_id)

    def artifact(self, record, path):
        """The bytes of the artifact with this path in an observation or an operation."""
        (found,) = [item for item in record["artifacts"] if item["path"] == path]
        return self.output("artifact", "get", found["artifact_id"])

    def submit(self, proposal, **options):
        """The observation of a proposal, with the CLI's exit code under "exit"."""
        done = self.cli("submit", "-", "--json", input=json.dumps(proposal).encode(), **options)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "exit": done.returncode}

    def token(self, user, role="agent", tenant="default"):
        flags = ["--tenant", tenant, "--user", user, "--role", role]
        return self.json("token", "create", *flags)["token"]

    def audit_records(self, *flags):
        """The audit log without its signed head."""
        lines = self.output("audit", "export", *flags).splitlines()
        return [json.loads(line) for line in lines[:-1]]

    # The daemon.

    def start_daemon(self, faults="", **options):
        self.output("daemon", "start", env={"PROVOST_FAULTS": faults}, **options)
        return self.json("daemon", "status")

    def kill_daemon(self):
        pidfd = os.pidfd_open(self.json("daemon", "status")["pid"])
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        assert select.select([pidfd], [], [], PATIENCE)[0]
        os.close(pidfd)

    def connect(self, url=None):
        """To `url`, or else to the Unix socket, where only the daemon's own uid is the owner."""
        if url:
            return http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)
        return UnixConnection(self.home / "provost.sock")

    def request(self, method, path, body=None, token=None, url=None):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with contextlib.closing(self.connect(url)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json", **headers})
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.headers), reply.read())

    def environment_folders(self):
        return sorted((self.home / "local/environments").iterdir())
