"""Real servers: git's, PostgreSQL and Vault."""

import base64
import contextlib
import email
import http.client
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from driver import CACHE, PATIENCE, SYSTEM_PATH, VAULT, wait_for
from mocks.web import Response


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def git_backend(root, authorization=None):
    """Serves the repositories in `root`. Only with `authorization` does it take a push."""

    def respond(request):
        if request.headers.get("authorization") != authorization:
            return Response(status=401, headers={"www-authenticate": 'Basic realm="git"'})
        path, _, query = request.target.partition("?")
        variables = {
            "PATH": SYSTEM_PATH,
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REMOTE_USER": "tester" if authorization else "",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = {name.lower(): value for name, value in email.message_from_bytes(head).items()}
        return Response(body, int(headers.pop("status", "200")[:3]), headers)

    return respond


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(argv, is_ready, **options):
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready(), argv[0])
            assert process.poll() is None
            yield
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


def postgresql_programs(folder):
    pattern = "usr/lib/postgresql/*/bin/postgres"
    if installed := sorted(Path("/").glob(pattern)):
        return installed[-1].parent
    # The server does not run as root, and nobody else can enter root's home.
    (server,) = shutil.copytree(CACHE / "postgresql", folder / "unpacked", True).glob(pattern)
    return server.parent


def hand_to_server(folder):
    """Gives the folder and its files to a user other than root. Returns how to run as that one."""
    options = {"cwd": folder, "env": {"PATH": SYSTEM_PATH}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (folder, *folder.iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return options


@contextlib.contextmanager
def postgresql(folder, certificate, password):
    """Gives the port of a server, with or without TLS, whose user is `postgres`."""
    programs = postgresql_programs(folder)
    own = folder / "postgresql"
    own.mkdir()
    (own / "password").write_text(password)
    shutil.copy(certificate.key_file, own / "key")
    (own / "key").chmod(0o600)
    options = hand_to_server(own)
    flags = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"]
    subprocess.run([programs / "initdb", *flags, "data"], check=True, **options)
    port = unused_port()
    flags = [f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
    flags += ["--ssl=on", f"--ssl_cert_file={certificate.file}", f"--ssl_key_file={own}/key"]
    ask = ["pg_isready", "--quiet", "--host=127.0.0.1", f"--port={port}"]
    server = [programs / "postgres", "-D", "data", "-F", *flags]
    with running(server, lambda: subprocess.call(ask) == 0, **options):
        yield port


class Vault:
    """In development mode: in memory, with version 2 of the key-value engine at `secret`."""

    token = "made-up-root-token"

    def __init__(self):
        self.address = f"127.0.0.1:{unused_port()}"

    def started(self, folder):
        flags = [f"-dev-listen-address={self.address}", f"-dev-root-token-id={self.token}"]
        variables = {
            "HOME": str(folder),
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            # Or else a library in it may start a session bus.
            "DBUS_SESSION_BUS_ADDRESS": "unix:path=/dev/null",
        }
        argv = [VAULT, "server", "-dev", "-dev-no-store-token", *flags]
        return running(argv, lambda: self.write("secret/data/ready", {"data": {}}), env=variables)

    def write(self, path, content):
        """Whether it worked."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            headers = {"X-Vault-Token": self.token}
            connection.request("POST", f"/v1/{path}", json.dumps(content), headers)
            return connection.getresponse().status in (200, 204)
        return False
