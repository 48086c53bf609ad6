"""Stands in for a team's change system, which queues requests. Usage: change_system.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

changes = {}


class ChangeSystem(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        change = {"id": f"CHG-{len(changes) + 1}", "state": "queued", **request}
        self.answer(201, changes.setdefault(self.headers["Idempotency-Key"], change))

    def do_GET(self):
        found = [change for change in changes.values() if self.path == f"/changes/{change['id']}"]
        self.answer(200 if found else 404, found[0] if found else {})

    def answer(self, status, document):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode() + b"\n")


HTTPServer(("127.0.0.1", int(sys.argv[1])), ChangeSystem).serve_forever()
