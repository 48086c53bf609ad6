"""The world outside a sandbox: servers on loopback that log all that reaches them."""

import contextlib
import json
import threading

import websockets.sync.server

from mocks.certificates import Authority
from mocks.tcp import Server
from mocks.web import WebServer, greet

NAMES = ["api.test", "other.test", "git.test", "db.test", "auth.test", "*.cdn.test"]


class Mocks(contextlib.ExitStack):
    """Starts servers, and stops them all at the end. `folder` is readable by every user."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.authority = Authority(folder)
        self.certificate = self.authority.issue(NAMES)

    def tcp(self, serve, **where):
        return self.enter_context(Server(serve, **where))

    def http(self, respond=greet, **where):
        return self.enter_context(WebServer(respond, None, **where))

    def https(self, respond=greet, certificate=None, protocols=("h2", "http/1.1"), **where):
        tls = (certificate or self.certificate).server_context(protocols)
        return self.enter_context(WebServer(respond, tls, **where))

    def websocket(self, talk):
        """The URL of a server over TLS that calls `talk` with each peer. It offers compression."""
        tls = self.certificate.server_context(["http/1.1"])
        server = websockets.sync.server.serve(talk, "127.0.0.1", 0, ssl=tls)
        threading.Thread(target=self.enter_context(server).serve_forever, daemon=True).start()
        return f"wss://api.test:{server.socket.getsockname()[1]}/"

    def configure(self, user, network=None, **sections):
        """Writes a config that names and trusts the mocks, with these additions."""
        usual = {"hosts": dict.fromkeys(NAMES, "127.0.0.1"), "ca_files": [str(self.authority.file)]}
        # A running daemon must never read half of it.
        text = json.dumps({"network": usual | (network or {}), **sections})
        user.write(user.home / "config.new", text).rename(user.home / "config.yaml")
