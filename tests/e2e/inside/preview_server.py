"""Usage: preview_server.py PORT [CERTIFICATE KEY]; a web application with one of everything."""

import base64
import hashlib
import http.server
import json
import ssl
import sys
import threading

released = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def blocks(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left:
            block = self.rfile.read1(min(left, 1 << 16))
            left -= len(block)
            yield block

    def websocket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(
            b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + proof + b"\r\n\r\n\x81\x05hello"
        )
        while (head := self.rfile.read(6)) and head[0] == 0x81:
            masked = self.rfile.read(head[1] & 0x7F)
            text = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked))
            self.wfile.write(bytes([0x81, len(text)]) + text.upper())

    def serve(self):
        if self.path == "/socket":
            self.websocket()
        elif self.path == "/raw":
            self.wfile.write(b"".join(self.blocks()))
        elif self.path == "/events":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n")
            released.wait()
            self.wfile.write(b"data: 2\n")
        elif self.path == "/echo":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for block in self.blocks():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(block), block))
            self.wfile.write(b"0\r\n\r\n")
        else:
            if self.path == "/release":
                released.set()
            seen = {
                "method": self.command,
                "path": self.path,
                "headers": {name.lower(): value for name, value in self.headers.items()},
                "body": b"".join(self.blocks()).decode(),
            }
            body = json.dumps(seen).encode()
            self.wfile.write(
                b"HTTP/1.1 201 Created\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
                b"Content-Length: %d\r\n\r\n%s" % (len(body), body * (self.command != "HEAD"))
            )
        self.close_connection = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
