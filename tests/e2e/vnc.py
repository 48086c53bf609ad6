"""A viewer that speaks VNC (RFC 6143) over a WebSocket, as noVNC's page does."""

import struct

from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, modes

from driver import PATIENCE

NO_PASSWORD, PASSWORD = 1, 2


class Viewer:
    def __init__(self, peer):
        self.peer = peer
        self.received = b""
        assert self.read(12) == b"RFB 003.008\n"
        peer.send(b"RFB 003.008\n")
        self.ways_in = list(self.read(self.read(1)[0]))

    def read(self, size):
        while len(self.received) < size:
            self.received += self.peer.recv(PATIENCE)
        wanted, self.received = self.received[:size], self.received[size:]
        return wanted

    def unpack(self, layout):
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def enter(self, password=None):
        """The size of the screen, or None if the server refuses."""
        self.peer.send(bytes([PASSWORD if password else NO_PASSWORD]))
        if password:
            key = bytes(int(f"{byte:08b}"[::-1], 2) for byte in password.encode()[:8])
            cipher = Cipher(TripleDES(key * 3), modes.ECB())
            self.peer.send(cipher.encryptor().update(self.read(16)))
        if self.unpack("!I") != (0,):
            return None
        self.peer.send(b"\1")
        width, height, name_size = self.unpack("!HH16xI")
        self.read(name_size)
        # Four bytes a pixel, of which the first three are red, green and blue.
        self.peer.send(struct.pack("!B3x4B3H3B3x", 0, 32, 24, 0, 1, 255, 255, 255, 0, 8, 16))
        return width, height

    def colour_at(self, x, y):
        """None if the next update is only about other places, such as the pointer's."""
        self.peer.send(struct.pack("!2B4H", 3, 0, x, y, 1, 1))
        message, count = self.unpack("!BxH")
        assert message == 0
        colour = None
        for _ in range(count):
            left, top, width, height, encoding = self.unpack("!4Hi")
            assert encoding == 0
            pixels = self.read(4 * width * height)
            if left <= x < left + width and top <= y < top + height:
                start = 4 * ((y - top) * width + x - left)
                colour = tuple(pixels[start : start + 3])
        return colour

    def move_pointer(self, x, y):
        self.peer.send(struct.pack("!2B2H", 5, 0, x, y))
