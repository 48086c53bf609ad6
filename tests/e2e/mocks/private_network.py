"""A network with no route out, in which any address and any name can be a mock's. Needs root."""

import contextlib
import ctypes
import functools
import ipaddress
import os
import socketserver
import subprocess
import threading

import dnslib

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)

# Set aside for documentation, so they are nobody's.
PUBLIC_ADDRESS = "203.0.113.7"
OTHER_PUBLIC_ADDRESS = "203.0.113.8"
PRIVATE_ADDRESS = "10.77.0.5"
OTHER_PRIVATE_ADDRESS = "10.77.1.5"

# An address of the daemon's own interfaces counts as private, so the public ones get only a route.
ADDRESSES = f"""link set lo up
address add {PRIVATE_ADDRESS} dev lo
address add {OTHER_PRIVATE_ADDRESS} dev lo
route add local 203.0.113.0/24 dev lo
"""

# The name service cache would pass a lookup on to the machine's resolver.
WITH_OWN_NAME_SERVICE = """set -e
for file in resolv.conf nsswitch.conf; do mount --bind "$1/$file" "/etc/$file"; done
if [ -d /run/nscd ]; then mount -t tmpfs tmpfs /run/nscd; fi
exec "$2" daemon start"""


def call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), function.__name__)


def enter_new_network():
    call(LIBC.unshare, CLONE_NEWNET)
    subprocess.run(["ip", "-batch", "-"], input=ADDRESSES, text=True, check=True)


@functools.cache
def lasting_network():
    enter_new_network()
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def private_network(is_lasting=False):
    """Moves this thread there, and so the threads and processes that it starts meanwhile.

    A lasting one is the same for the whole process.
    """
    with network_of(None):
        if is_lasting:
            call(LIBC.setns, lasting_network(), CLONE_NEWNET)
        else:
            enter_new_network()
        yield


@contextlib.contextmanager
def network_of(descriptor):
    """Moves this thread to that network, if it is not None, and back at the end."""
    original = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        if descriptor is not None:
            call(LIBC.setns, descriptor, CLONE_NEWNET)
        yield
    finally:
        call(LIBC.setns, original, CLONE_NEWNET)
        os.close(original)


class Resolver(socketserver.UDPServer):
    """Answers from `addresses`, which maps a name to a list, and logs each name in `asked`.

    It answers SERVFAIL for the names in `failing`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 53), None)
        self.addresses = {}
        self.asked = []
        self.failing = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        query = dnslib.DNSRecord.parse(request[0])
        name = str(query.q.qname).removesuffix(".")
        self.asked.append(name)
        reply = query.reply()
        if name in self.failing:
            reply.header.rcode = dnslib.RCODE.SERVFAIL
        elif name not in self.addresses:
            reply.header.rcode = dnslib.RCODE.NXDOMAIN
        for address in map(
            ipaddress.ip_address, [] if name in self.failing else self.addresses.get(name, [])
        ):
            kind = "A" if address.version == 4 else "AAAA"
            if dnslib.QTYPE[query.q.qtype] == kind:
                data = dnslib.RDMAP[kind](tuple(address.packed))
                reply.add_answer(dnslib.RR(name, query.q.qtype, rdata=data))
        self.socket.sendto(reply.pack(), client_address)

    def start_daemon(self, user, folder):
        """Starts a daemon that knows no other resolver."""
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch .\n")
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: dns\n")
        script = ["sh", "-c", WITH_OWN_NAME_SERVICE, "sh", folder, user.programs / "provost"]
        done = user.host(["unshare", "--mount", *script])
        assert done.returncode == 0, done.stderr
