"""Runs in a sandbox, and makes the calls that a test sends it, one on each line.

An answer goes out backwards and in hex. So the redaction of output cannot hide from the test that a
secret got in here.
"""

import ast
import contextlib
import socket
import ssl
import subprocess
import sys

PATIENCE = 60
streams = []


def sh(script):
    argv = ["timeout", str(2 * PATIENCE), "sh", "-c", script]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode, done.stdout, done.stderr


def connect(host, port, tls_name=None):
    """The number of the new stream, or None if it was refused or cut."""
    try:
        stream = socket.create_connection((host, port), PATIENCE)
        if tls_name:
            context = ssl.create_default_context()
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            # It is for the gateway to refuse a wrong name, whatever the client puts up with.
            context.check_hostname = tls_name == host
            stream = context.wrap_socket(stream, server_hostname=tls_name)
    except (ConnectionError, ssl.SSLError):
        return None
    streams.append(stream)
    return len(streams) - 1


def certificate(number):
    return streams[number].getpeercert(binary_form=True)


def send(number, data):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        streams[number].sendall(data)


def stop_sending(number):
    streams[number].shutdown(socket.SHUT_WR)


def receive(number, until=None):
    """All that comes until this text has, or else until the stream ends in any way."""
    received = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while not (until and until in received) and (data := streams[number].recv(1 << 16)):
            received += data
    return received


CALLS = {call.__name__: call for call in (sh, connect, certificate, send, stop_sending, receive)}

for line in sys.stdin:
    name, *arguments = ast.literal_eval(line)
    print(repr(CALLS[name](*arguments)).encode()[::-1].hex(), flush=True)
