"""A daemon that listens with TLS, and callers who reach it as if from another machine."""

import http.client
import shutil
import socket
import ssl

from driver import PATIENCE
from mocks.certificates import Authority


class Remote:
    def __init__(self, owner, config=""):
        self.owner = owner
        self.authority = Authority(owner.make_folder("certificates"))
        self.certificate = self.renew()
        self.config = "listen: localhost:0\ntls: {certificate: tls.pem, key: tls.key}\n"
        owner.configure(self.config + config)
        self.url = owner.start_daemon()["url"]
        self.port = int(self.url.rpartition(":")[2])

    def renew(self, names=("localhost",), **terms):
        certificate = self.authority.issue(names, **terms)
        shutil.copy(certificate.file, self.owner.home / "tls.pem")
        shutil.copy(certificate.key_file, self.owner.home / "tls.key")
        return certificate

    def caller(self, user="ci", role="agent", tenant="default"):
        """The variables of a CLI that shares no home with the daemon."""
        return {
            "PROVOST_URL": self.url,
            "PROVOST_CA_FILE": str(self.authority.file),
            "PROVOST_TOKEN": self.owner.token(user, role, tenant),
            "PROVOST_HOME": str(self.owner.make_folder("client-home")),
        }

    def context(self):
        return ssl.create_default_context(cafile=self.authority.file)

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def shake_hands(self, context=None):
        return (context or self.context()).wrap_socket(self.dial(), server_hostname="localhost")

    def connect(self):
        connection = http.client.HTTPConnection("localhost", self.port)
        connection.sock = self.shake_hands()
        return connection

    def curl(self, caller, path, *words, **options):
        """The status and the body."""
        flags = ["--silent", "--cacert", self.authority.file, "--write-out", "%{http_code}"]
        if caller:
            flags += ["--header", f"Authorization: Bearer {caller['PROVOST_TOKEN']}"]
        output = self.owner.host(["curl", *flags, *words, self.url + path], **options).stdout
        return int(output[-3:]), output[:-3]
