"""A real PostgreSQL that takes passwords and client certificates, and a link to it that breaks."""

import contextlib
import shutil
import socket
import subprocess
import threading

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from mocks.services import hand_to_server, postgresql_programs, running, unused_port

ACCESS = """
local all postgres trust
hostssl all certified 127.0.0.1/32 cert
host all clerk 127.0.0.1/32 scram-sha-256
"""


def authority_secret(authority):
    key = authority.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return key.decode() + authority.file.read_text()


class Database:
    """`clerk` has a password, and `certified` a certificate of the mocks' authority.

    Both are superusers, so that only the channel stands between a statement and a write.
    """

    password = "made-up-password-of-the-clerk"

    def __init__(self, mocks):
        programs = postgresql_programs(mocks.folder)
        self.folder = mocks.folder / "postgresql"
        self.folder.mkdir()
        (self.folder / "access").write_text(ACCESS)
        shutil.copy(mocks.certificate.key_file, self.folder / "key")
        (self.folder / "key").chmod(0o600)
        options = hand_to_server(self.folder)
        initdb = [programs / "initdb", "--username=postgres", "--no-sync", "-E", "UTF8", "data"]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        self.port = unused_port()
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "hba_file": self.folder / "access",
            "ssl": "on",
            "ssl_cert_file": mocks.certificate.file,
            "ssl_key_file": self.folder / "key",
            "ssl_ca_file": mocks.authority.file,
            "timezone": "Asia/Tokyo",
            "datestyle": "German",
        }
        server = [programs / "postgres", "-D", "data", "-F"]
        server += [f"--{name}={value}" for name, value in settings.items()]
        self.client = ["-h", self.folder, "-p", str(self.port), "-U", "postgres"]
        ask = ["pg_isready", "--quiet", *self.client]
        mocks.enter_context(running(server, lambda: subprocess.call(ask) == 0, **options))
        self.query(f"CREATE USER clerk SUPERUSER PASSWORD '{self.password}'")
        self.query("CREATE USER certified SUPERUSER")

    def url(self, user="clerk", name="db.test", port=None, options=""):
        return f"postgresql://{user}@{name}:{port or self.port}/postgres{options}"

    def query(self, statements):
        """What psql prints, without Provost."""
        psql = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *self.client, "-c", statements]
        return subprocess.check_output(psql, text=True).strip()

    def active(self, text):
        """The application names of the other sessions that are running a statement with `text`."""
        return self.query(
            "SELECT application_name FROM pg_stat_activity WHERE state = 'active'"
            f" AND pid <> pg_backend_pid() AND query LIKE '%{text}%'"
        ).splitlines()


def breaking_link(port, trigger=None, delivers=True):
    """Relays plain TCP to `port` until the client sends `trigger`. No answer to that comes back."""

    def serve(connection):
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            is_broken = threading.Event()

            def pass_answers():
                with contextlib.suppress(OSError):
                    while (data := upstream.recv(1 << 16)) and not is_broken.is_set():
                        connection.send(data)
                    connection.stream.shutdown(socket.SHUT_RDWR)

            answers = threading.Thread(target=pass_answers, daemon=True)
            answers.start()
            for data in iter(connection.receive, b""):
                if trigger and trigger in data:
                    is_broken.set()
                    if not delivers:
                        break
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_WR)
            answers.join()

    return serve
