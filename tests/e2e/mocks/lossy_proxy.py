"""A proxy on loopback in front of a daemon's socket, which loses the replies that it is told to."""

import contextlib
import re
import socket
import threading

REQUEST_LINE = re.compile(rb"([A-Z]+ /\S*) HTTP/1\.1\r\n")


class LossyProxy:
    """`requests` logs the method and target of each request."""

    def __init__(self, mocks, user):
        self.socket_path = str(user.home / "provost.sock")
        self.requests = []
        self.losses = []
        self.url = f"http://127.0.0.1:{mocks.tcp(self.serve).port}"

    def lose(self, pattern, after=0, times=1, instead=b""):
        """Of the reply to such a request, passes `after` bytes and then `instead`, and closes."""
        self.losses += [(pattern, after, instead)] * times

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    def serve(self, client):
        pending = []
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(self.socket_path)
            arguments = [client, daemon, pending]
            threading.Thread(target=self.pass_requests, args=arguments, daemon=True).start()
            passed = 0
            for data in iter(lambda: daemon.recv(1 << 16), b""):
                if pending:
                    _, after, instead = pending[0]
                    if passed + len(data) > after:
                        client.send(data[: after - passed] + instead)
                        break
                    passed += len(data)
                client.send(data)
            client.stream.shutdown(socket.SHUT_RDWR)

    def pass_requests(self, client, daemon, pending):
        with contextlib.suppress(OSError):
            for data in iter(client.receive, b""):
                if line := REQUEST_LINE.match(data):
                    self.requests.append(request := line[1].decode())
                    for loss in [loss for loss in self.losses if re.search(loss[0], request)][:1]:
                        self.losses.remove(loss)
                        pending.append(loss)
                daemon.sendall(data)
            daemon.shutdown(socket.SHUT_RDWR)
