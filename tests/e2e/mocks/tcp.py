"""A TCP server with a thread for each connection, and a log of what each one brought."""

import contextlib
import socket
import threading

from driver import PATIENCE


class Connection:
    def __init__(self, stream):
        self.stream = stream
        self.received = bytearray()  # after decryption
        self.is_closed = False

    def receive(self):
        """Empty at the end."""
        data = self.stream.recv(1 << 16)
        self.received += data
        return data

    def send(self, data):
        self.stream.sendall(data)

    def stop_sending(self):
        self.stream.shutdown(socket.SHUT_WR)

    def receive_all(self):
        return b"".join(iter(self.receive, b""))


def echo(connection):
    for data in iter(connection.receive, b""):
        connection.send(data)


class Server:
    """Calls `serve` with each connection, and closes the connection when it returns."""

    def __init__(self, serve, tls=None, address="127.0.0.1", port=0):
        self.serve = serve
        self.tls = tls
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.listener = socket.create_server((address, port), family=family, backlog=512)
        self.port = self.listener.getsockname()[1]
        self.connections = []
        self.acceptor = threading.Thread(target=self.accept_all, daemon=True)

    def __enter__(self):
        self.acceptor.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        self.listener.close()

    @property
    def received(self):
        return b"".join(connection.received for connection in self.connections)

    def at(self, name="api.test"):
        return f"{name}:{self.port}"

    def accept_all(self):
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(self.listener.accept()[0])
                self.connections.append(connection)
                threading.Thread(target=self.attend, args=[connection], daemon=True).start()

    def attend(self, connection):
        try:
            with contextlib.suppress(OSError):
                connection.stream.settimeout(PATIENCE)
                connection.stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.tls:
                    connection.stream = self.tls.wrap_socket(connection.stream, server_side=True)
                self.serve(connection)
        finally:
            connection.stream.close()
            connection.is_closed = True
