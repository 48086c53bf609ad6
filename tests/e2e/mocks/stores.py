"""Real servers for a daemon's own records and blobs, which a test can stop and start."""

import contextlib
import json
import re
import secrets
import shutil
import signal
import subprocess

from driver import MINIO, PATIENCE, SYSTEM_PATH, wait_for
from mocks.services import hand_to_server, postgresql_programs, unused_port

ACCESS = "local all all trust\nhost all provost all scram-sha-256\n"


class Restartable(contextlib.AbstractContextManager):
    process = None

    def start(self):
        self.process = subprocess.Popen(self.argv, stdin=subprocess.DEVNULL, **self.options)
        wait_for(lambda: self.process.poll() is not None or self.is_ready(), self.argv[0])
        assert self.process.poll() is None

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        self.process.wait(PATIENCE)

    def __exit__(self, *_):
        self.crash()


class Postgresql(Restartable):
    """The user `provost` owns a database of that name, which sorts text as English does."""

    password = "made-up pässword of the daemon"

    def __init__(self, folder, certificate=None, syncs=False, address="127.0.0.1"):
        programs = postgresql_programs(folder)
        self.folder = folder / "records"
        self.folder.mkdir()
        (self.folder / "access").write_text(ACCESS)
        self.port = unused_port()
        settings = {
            "port": self.port,
            "listen_addresses": address,
            "unix_socket_directories": self.folder,
            "hba_file": self.folder / "access",
            "fsync": "on" if syncs else "off",
            # A daemon must not rely on the server's default.
            "synchronous_commit": "off",
            "wal_writer_delay": "10s",
            "logging_collector": "on",
            "log_directory": self.folder,
            "log_filename": "log",
        }
        if certificate:
            shutil.copy(certificate.key_file, self.folder / "key")
            (self.folder / "key").chmod(0o600)
            settings |= {"ssl": "on", "ssl_cert_file": certificate.file}
            settings["ssl_key_file"] = self.folder / "key"
        self.options = hand_to_server(self.folder)
        self.options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        flags = ["--username=postgres", "--no-sync", "--encoding=UTF8"]
        flags += ["--locale-provider=icu", "--icu-locale=en-US"]
        subprocess.run([programs / "initdb", *flags, "data"], check=True, **self.options)
        self.argv = [programs / "postgres", "-D", "data"]
        self.argv += [f"--{name}={value}" for name, value in settings.items()]
        self.client = ["-h", self.folder, "-p", str(self.port), "-U", "postgres"]
        self.socket_url = f"postgresql://provost@/provost?host={self.folder}&port={self.port}"
        self.start()
        self.query(f"CREATE USER provost PASSWORD '{self.password}'", "postgres")
        self.query("CREATE DATABASE provost OWNER provost", "postgres")

    def is_ready(self):
        return subprocess.call(["pg_isready", "--quiet", *self.client]) == 0

    def crash(self):
        """It loses all that it has not written out."""
        self.stop(signal.SIGQUIT)

    def query(self, statement, database="provost"):
        psql = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *self.client, "-d", database]
        env = {"PATH": SYSTEM_PATH, "PGCLIENTENCODING": "UTF8"}
        return subprocess.check_output([*psql, "-c", statement], env=env, text=True).strip()

    def errors(self):
        """The statements that it has refused, also those of which a daemon told nobody."""
        log = (self.folder / "log").read_text(errors="replace")
        return re.findall(r"ERROR: .*(?:\n.*)?", log)

    def section(self):
        """Of a new schema, for any user in any network."""
        return {"url": self.socket_url, "schema": f"test_{secrets.token_hex(6)}"}


class Minio(Restartable):
    """It has the one bucket."""

    bucket = "blobs"
    credentials = json.dumps({"access_key_id": "made-up-id", "secret_access_key": "made-up-key"})

    def __init__(self, folder, certificate=None, address="127.0.0.1"):
        own = folder / "objects"
        (own / "certificates").mkdir(parents=True)
        if certificate:
            shutil.copy(certificate.file, own / "certificates/public.crt")
            shutil.copy(certificate.key_file, own / "certificates/private.key")
        address = f"{address}:{unused_port()}"
        self.endpoint = f"{'https' if certificate else 'http'}://{address}"
        self.argv = [MINIO, "server", "--quiet", "--address", address]
        self.argv += ["--certs-dir", own / "certificates", own / "data"]
        self.user = json.loads(self.credentials).values()
        env = dict(zip(["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"], self.user, strict=True))
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(own)}
        self.options = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.start()
        self.curl("", "-X", "PUT").check_returncode()

    def is_ready(self):
        return self.curl(None).returncode == 0

    def crash(self):
        self.stop(signal.SIGKILL)

    def curl(self, path, *flags, body=b""):
        """Asks below the bucket, or with None for the list of buckets."""
        url = f"{self.endpoint}/{'' if path is None else self.bucket + path}"
        argv = ["curl", "-fsk", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]
        argv += ["--user", ":".join(self.user), "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        return subprocess.run([*argv, *flags, url], input=body, capture_output=True, check=False)

    def listing(self):
        return re.findall("<Key>(.*?)</Key>", self.curl("?list-type=2").stdout.decode())

    def section(self, user, prefix="team/one"):
        file = user.write(user.folder / "s3.yaml", self.credentials, 0o600)
        where = {"endpoint": self.endpoint, "bucket": self.bucket, "prefix": prefix}
        return where | {"credentials_file": str(file)}
