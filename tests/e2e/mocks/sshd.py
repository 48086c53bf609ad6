"""OpenSSH's server, and keys for it."""

import subprocess

from driver import PATIENCE, SYSTEM_PATH, wait_for
from mocks.services import CACHE

SSHD = CACHE / "sshd/usr/sbin/sshd"


class Key:
    def __init__(self, file, flags="-t ed25519"):
        subprocess.run(["ssh-keygen", "-q", "-N", "", "-f", file, *flags.split()], check=True)
        self.file = file
        self.private = file.read_text()
        self.public = file.with_suffix(".pub").read_text()


class SshServer:
    """Lets the user `git` in with any of `keys`. That user's home is the mocks' folder."""

    def __init__(self, mocks, host_key, keys, *settings):
        self.server = mocks.tcp(self.serve)
        self.port = self.server.port
        self.folder = mocks.folder / f"sshd-{self.port}"
        self.folder.mkdir()
        (self.folder / "passwd").write_text(f"git:*:1000:1000::{mocks.folder}:/bin/sh\n")
        (self.folder / "keys").write_text("".join(key.public for key in keys))
        usual = [f"HostKey {host_key.file}", f"AuthorizedKeysFile {self.folder}/keys"]
        usual += ["StrictModes no", "AuthenticationMethods publickey", "LogLevel VERBOSE"]
        (self.folder / "config").write_text("\n".join([*usual, *settings, ""]))

    def serve(self, connection):
        # As an ordinary user it needs no account for privilege separation and no folder in /run.
        user = ["bwrap", "--die-with-parent", "--unshare-user", "--uid", "1000", "--gid", "1000"]
        user += ["--dev-bind", "/", "/", "--ro-bind", self.folder / "passwd", "/etc/passwd"]
        sshd = [SSHD, "-i", "-f", self.folder / "config", "-E", self.folder / "log"]
        connection.stream.setblocking(True)
        streams = {"stdin": connection.stream, "stdout": connection.stream}
        subprocess.run([*user, *sshd], env={"PATH": SYSTEM_PATH}, timeout=PATIENCE, **streams)

    def at(self, name="git.test"):
        return self.server.at(name)

    def url(self, name="git.test"):
        return f"ssh://git@{self.at(name)}"

    @property
    def log_ins(self):
        """How many signatures it has accepted."""
        connections = self.server.connections
        wait_for(lambda: all(each.is_closed for each in connections), "sshd to end")
        return (self.folder / "log").read_text().count("Accepted publickey")
