"""A made-up shop that runs the latest deployment in its history. Usage: shop.py PORT HISTORY

It invents its traffic, 100 requests a second. Release v3 starts and looks healthy, but fails a
fifth of them.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ERROR_RATES = {"v1": 0.001, "v2": 0.002, "v3": 0.2}
started_at = {}


def metrics_of(deployment):
    name = deployment["deployment_id"]
    requests = 100 * (time.monotonic() - started_at.setdefault(name, time.monotonic()))
    errors = requests * ERROR_RATES.get(deployment["release"], 1)
    workers = 4 if deployment["release"] in ERROR_RATES else 0
    return (
        f'shop_requests_total{{deployment="{name}"}} {requests}\n'
        f'shop_errors_total{{deployment="{name}"}} {errors}\n'
        f'shop_workers_ready{{deployment="{name}"}} {workers}\n'
    )


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        deployment = json.loads(Path(sys.argv[2]).read_text().splitlines()[-1])
        is_for_metrics = self.path == "/metrics"
        self.send_response(200 if is_for_metrics or deployment["release"] in ERROR_RATES else 503)
        self.send_header("Content-Type", "text/plain" if is_for_metrics else "application/json")
        self.end_headers()
        text = metrics_of(deployment) if is_for_metrics else json.dumps(deployment)
        self.wfile.write(text.encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
