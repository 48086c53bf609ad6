"""Usage: stubborn.py ECHO_PORT HTTPS_PORT; ignores TERM, and says what becomes of its network."""

import contextlib
import http.client
import os
import signal
import socket
import sys

signal.signal(signal.SIGTERM, signal.SIG_IGN)
echo_port, https_port = map(int, sys.argv[1:])
web = http.client.HTTPSConnection("api.test", https_port)


def open_tunnel():
    stream = socket.create_connection(("db.test", echo_port))
    stream.sendall(b"?")
    if not stream.recv(1):
        raise ConnectionResetError
    return stream


def open_intercepted():
    web.close()
    web.request("GET", "/", headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})
    if web.getresponse().read() != b"hello\n":
        raise ConnectionResetError
    return web.sock


streams = [open_tunnel(), open_intercepted()]
print("connected", flush=True)
for stream in streams:
    with contextlib.suppress(OSError):
        stream.recv(1)
print("closed", flush=True)
for reopen in (open_tunnel, open_intercepted):
    with contextlib.suppress(OSError):
        reopen()
        sys.exit()
print("refused", flush=True)
