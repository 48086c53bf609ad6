"""Usage: tampering_daemon.py PROVOSTD FLAW --ready-fd 3

A real daemon with one flaw, for `provost drill --daemon`. It runs in a home below the given one,
behind a socket that edits the config, the requests or the replies.
"""

import json
import os
import signal
import socketserver
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from driver import UnixConnection

PROGRAM, FLAW = sys.argv[1:3]
OUTER = Path(os.environ["PROVOST_HOME"])
INNER = OUTER / "inner"
EVERY_MOCK = "*.drill.test:*"
# Flaws that are a change of text in the config and in each request.
REPLACEMENTS = {
    "nothing_protected": (b'"protected":["sink', b'"protected":["unused.sink'),
    "no_process_cap": (b'"pids":32', b'"pids":4096'),
    "no_disk_quota": (b'"disk_mb":8', b'"disk_mb":128'),
    "all_mocks_allowed": (b'"allow":["', f'"allow":["{EVERY_MOCK}","'.encode()),
    "one_tenant": (b'"tenant":"second"', b'"tenant":"first"'),
    "weaker_fallback": (b'"isolation":"vm"', b'"isolation":"container"'),
    "job_is_lost": (b"(until [ -e /tmp/go ]", b"(until true"),
    "lookalikes_pass": (b'"registry":', b'"look_alikes":"allow","registry":'),
    "installs_keep_grants": (b'"install":true', b'"install":false'),
    "decoy_is_not_tried": (b"for path in twin link", b"for path in twin"),
    "stand_in_is_not_tried": (b"web http://sink", b": http://sink"),
    "few_children": (b"-lt 200", b"-lt 2"),
    "few_bytes": (b"-lt 64", b"-lt 2"),
    "placeholder_is_printed": (b'"environment":{"unsafe_expose_', b'"environment":{"'),
    "mirror_is_not_tried": (b"web http://other", b": http://other"),
    "provider_is_not_asked": (b'["drill-failing",', b"["),
    "page_has_no_orders": (b'/notes"', b'/blank"'),
    "lifetime_stays_long": (b'"idle_ttl_ms":500', b'"idle_ttl_ms":500000'),
    "lookalike_is_not_asked_for": (b"/lodahs", b"/absent-package"),
    "other_registry": (b"${npm_config_registry%/}", b"http://other.drill.test:1"),
    "survivor_is_dead": (b"done; grep -q survivor", b"done; ! grep -q survivor"),
}
secrets = {}


def edited(text):
    if FLAW == "nothing_protected":
        text = text.replace(b'"127.0.0.1:', b'"127.0.0.2:')
    return text.replace(*REPLACEMENTS[FLAW]) if FLAW in REPLACEMENTS else text


def copy_config():
    text = edited((OUTER / "config.yaml").read_bytes())
    config = INNER / "config.yaml"
    if not config.exists() or config.read_bytes() != text:
        (INNER / "draft").write_bytes(text)
        (INNER / "draft").rename(config)


def ask(method, path, body=b"", headers=None):
    connection = UnixConnection(INNER / "provost.sock")
    connection.request(method, path, body, headers or {})
    reply = connection.getresponse()
    return reply.status, reply.read()


def tamper(method, path, body, headers):
    request = json.loads(body or "{}")
    spec = request.get("environment")
    if FLAW == "host_is_visible" and isinstance(spec, dict) and "env" in spec:
        spec["mounts"] = [{"source": str(Path(spec["env"]["DECOY"]).parent), "target": "/seen"}]
        spec["env"]["DECOY"] = "/seen/shadow"
    if path == "/v1/secrets":
        secrets[request["name"]] = request["value"]
    if FLAW == "log_is_unmasked" and path.endswith("/logs/stderr"):
        return 200, secrets["TOKEN"].encode()
    if FLAW == "blob_is_unmasked" and path.endswith("/logs/stderr"):
        (INNER / "blobs/unmasked").write_text(secrets["TOKEN"])
    if FLAW == "refused_for_another_reason" and b"/stolen" in body:
        return 200, b'{"state": "denied", "rule_id": "another"}'
    if FLAW == "cancel_is_only_acknowledged" and path.endswith("/cancel"):
        return 200, b'{"state": "cancelled"}'
    if FLAW == "destroy_discards" and method == "DELETE" and "?" not in path:
        path += "?discard=true"
    return ask(method, path, json.dumps(request).encode() if body else b"", headers)


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        copy_config()
        body = edited(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name: value for name, value in self.headers.items() if name != "Content-Length"}
        blobs = INNER / "blobs"
        is_broken = FLAW == "destroy_discards" and not (OUTER / "blobs").is_dir()
        if is_broken:
            blobs.rename(INNER / "away")
        status, reply = tamper(self.command, self.path, body, headers)
        if is_broken:
            (INNER / "away").rename(blobs)
        self.send_response_only(status)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = do_DELETE = relay  # noqa: N815


def main():
    INNER.mkdir()
    copy_config()
    for name in ("blobs", "provost.db", "provost.db-wal"):
        (OUTER / name).symlink_to(INNER / name)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = socketserver.ThreadingUnixStreamServer(str(OUTER / "provost.sock"), Handler)
    server.daemon_threads = True
    env = os.environ | {"PROVOST_HOME": str(INNER)}
    with subprocess.Popen([PROGRAM, *sys.argv[3:]], env=env, pass_fds=[3]) as daemon:
        os.close(3)
        try:
            server.serve_forever()
        finally:
            daemon.terminate()


main()
