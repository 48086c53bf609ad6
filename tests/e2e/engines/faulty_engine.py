"""Stands before a real engine's socket, and can lie."""

import contextlib
import re
import select
import socket
import socketserver
import threading

AGREEMENT = b"HTTP/1.1 204 No Content\r\n\r\n"


class FaultyEngine(socketserver.ThreadingUnixStreamServer):
    """It agrees to requests that match `ignores`, and does not pass them on.

    While it `is_deaf`, nothing passes to or from a relay.
    """

    daemon_threads = True

    def __init__(self, path, real):
        super().__init__(str(path), None)
        self.path = str(path)
        self.real = str(real)
        self.ignores = None
        self.is_deaf = False
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        first = client.recv(1 << 16)
        line = first.split(b" HTTP/")[0].decode()
        self.requests.append(line)
        if self.ignores and re.match(self.ignores, line):
            client.sendall(AGREEMENT)
            return
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self.real)
            engine.sendall(first)
            other = {client: engine, engine: client}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                if not (self.is_deaf and b"Upgrade: tcp" in first and b" 101 " not in data[:20]):
                    other[source].sendall(data)
