"""Serves the repositories in a folder by `git http-backend`, to the holder of a read-only token.

Usage: git_server.py PORT FOLDER TOKEN-FILE
"""

import base64
import email
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

port, root, token_file = sys.argv[1:]
reader = "Basic " + base64.b64encode(b"ci:" + Path(token_file).read_bytes().strip()).decode()


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def serve(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != reader:
            self.reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
            return
        path, _, query = self.path.partition("?")
        # Without REMOTE_USER, git takes no push.
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=sent, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(email.message_from_bytes(head).items())
        self.reply(int(headers.pop("Status", "200")[:3]), headers, body)

    def do_GET(self) -> None:
        self.serve()

    def do_POST(self) -> None:
        self.serve()


ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
